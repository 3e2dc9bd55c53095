"""The finder's training loop. It runs a fixed number of steps, and carries on to the same result after a kill."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad
from torchvision.ops import generalized_box_iou_loss  # type: ignore[import-untyped]

from engine.files import written_whole
from engine.imaging.windows import PANE_SIDE
from engine.models.finder import cell_centres
from engine.progress import progress
from engine.training.classifier.loop import rate_factor
from engine.training.examples.record_file import RecordFile
from engine.training.finder.examples import close_example, pane_example

# From a network, a batch of records, and the share of the steps that is done.
Loss = Callable[[nn.Module, NDArray[Any], float, np.random.Generator], Tensor]

CHECKPOINT_EVERY_STEPS = 100
_BATCH = 16
_EARLY_SIDE, _EARLY_SHARE = 160, 0.6  # a step on smaller panes takes two thirds of the time
_CENTRE_SPREAD = 0.3  # in radii
_BOX_WEIGHT = 4


@dataclass(frozen=True)
class Lessons:
    examples: RecordFile
    chances: NDArray[np.floating]  # that each example is drawn
    rate: float
    seed: int

    def fit(self, network: nn.Module, loss: Loss, steps: int, checkpoint: Path) -> None:
        network.to(memory_format=torch.channels_last).train()
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        done = 0
        if checkpoint.exists():
            saved = torch.load(checkpoint, "cpu", weights_only=True)
            network.load_state_dict(saved["network"])
            optimiser.load_state_dict(saved["optimiser"])
            done = saved["steps"]
        for step in progress(f"Fitting the {checkpoint.name}", range(done, steps)):
            random = np.random.default_rng([self.seed, step])
            drawn = random.choice(len(self.chances), _BATCH, p=self.chances)
            optimiser.param_groups[0]["lr"] = self.rate * rate_factor(step, steps, 0.04)
            optimiser.zero_grad()
            loss(network, self.examples.read(drawn, 0 * drawn), step / steps, random).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimiser.step()
            if (step + 1) % CHECKPOINT_EVERY_STEPS == 0 or step + 1 == steps:
                state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "steps": step + 1}
                with written_whole(checkpoint) as partial:
                    torch.save(state, partial)
        network.eval()


def detector_loss(network: nn.Module, records: NDArray[Any], done: float, random: np.random.Generator) -> Tensor:
    """Cross-entropy over the cells and "nothing here", and the overlap of the central cells' boxes with the mark."""
    side = _EARLY_SIDE if done < _EARLY_SHARE else PANE_SIDE
    panes, marks = zip(*(pane_example(record, side, random) for record in records), strict=True)
    logits, boxes = network(_batch(panes, network))
    log_chances, centres = pad(logits, (0, 1)).log_softmax(dim=1), cell_centres(side // 8, logits.device)
    total = -log_chances[[not len(own) for own in marks], -1].sum()
    for row, own in enumerate(marks):
        for box in torch.tensor(own, dtype=torch.float32, device=logits.device):
            radii = ((box[2:] - box[:2]) / 2).clamp(min=8 / side)
            away = (centres - (box[:2] + box[2:]) / 2) / (radii * _CENTRE_SPREAD)
            wanted = (-away.square().sum(dim=1) / 2).softmax(dim=0)
            misfit = generalized_box_iou_loss(boxes[row], box.expand_as(boxes[row]))
            total = total + wanted @ (_BOX_WEIGHT * misfit - log_chances[row, :-1]) / len(own)
    return total / len(records)


def outliner_loss(network: nn.Module, records: NDArray[Any], _: float, random: np.random.Generator) -> Tensor:
    windows, masks = zip(*(close_example(record, random) for record in records), strict=True)
    return 4 * binary_cross_entropy_with_logits(network(_batch(windows, network)), _batch(masks, network))


def _batch(arrays: tuple[NDArray[Any], ...], network: nn.Module) -> Tensor:
    return torch.from_numpy(np.array(arrays)).to(next(network.parameters()).device, torch.float32)
