"""The finder's training loop. It runs a fixed number of steps, so there is nothing to choose."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

from engine.data.splits import Indices
from engine.imaging.windows import Hint, hint_maps
from engine.models.finder import FinderNet
from engine.training.loop import rate_factor
from engine.training.recipe import Recipe
from engine.training.record_file import RecordFile

_BATCH = 12
_RATE, _RATE_TO_CARRY_ON = 3e-3, 7e-4
_MOST_BLENDED, _HIDDEN_CHANNELS, _HIDDEN_CELLS = 0.35, 0.45, 0.3  # a few hundred panes are soon learned by heart


def fit_finder(
    examples: RecordFile,
    panes: Indices,
    recipe: Recipe,
    start: FinderNet | None,
    device: torch.device,
    tick: Callable[[], object],
) -> FinderNet:
    torch.manual_seed(recipe.seed)
    random = np.random.default_rng(recipe.seed)
    network = FinderNet(int(np.prod(examples.record["maps"].shape[:2])))
    if start:
        network.load_state_dict(start.state_dict())
    optimiser = torch.optim.AdamW(network.to(device).parameters(), weight_decay=0.1, fused=True)
    for step in range(recipe.finder_steps):
        records = examples.read(random.choice(panes, _BATCH), random.integers(examples.variants, size=_BATCH))
        hints, masks = zip(*(_asked(record, random) for record in records), strict=True)
        batch = [
            torch.from_numpy(np.array(each)).to(device).float()
            for each in (records["maps"], records["grey"], hints, masks)
        ]
        *inputs, wanted = _augmented(batch, random)
        optimiser.param_groups[0]["lr"] = (_RATE_TO_CARRY_ON if start else _RATE) * rate_factor(
            step, recipe.finder_steps, 0.1
        )
        optimiser.zero_grad()
        _loss(network(*inputs), wanted / 255).backward()
        optimiser.step()
        tick()
    return network.eval()


def _asked(record: Any, random: np.random.Generator) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    """A hint as the app would give it, and the answer: one nodule with a hint, and all of them without."""
    cells = np.argwhere(record["one"] > 127)[:, ::-1].astype(np.float32)
    if not len(cells) or (not record["close"] and random.random() < 0.75):
        return hint_maps(), record["all"]
    if not record["close"]:  # people click near the middle
        return hint_maps(Hint.CLICK, random.choice(cells, 2).mean(axis=0, keepdims=True) + 0.5), record["one"]
    corners = np.array([cells.min(axis=0), cells.max(axis=0) + 1])
    kind, error = (Hint.EXACT, 0.015) if random.random() < 0.3 else (Hint.ROUGH, 0.16)
    return hint_maps(kind, corners + random.normal(0, error, (2, 2)) * np.ptp(corners, axis=0)), record["one"]


def _augmented(batch: list[Tensor], random: np.random.Generator) -> list[Tensor]:
    """What can be done after encoding: mirroring, blending each example with another, and hiding parts of the maps."""
    if random.random() < 0.5:
        batch = [each.flip(-1) for each in batch]
    share = random.uniform(0, _MOST_BLENDED)
    maps, *rest = (each.lerp(each.roll(1, 0), share) for each in batch)
    channels = dropout(maps.new_ones(*maps.shape[:3], 1, 1), _HIDDEN_CHANNELS)
    cells = dropout(maps.new_ones(len(maps), 1, 1, *maps.shape[3:]), _HIDDEN_CELLS)
    return [maps.mul_(channels).mul_(cells), *rest]


def _loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """Dice makes a small nodule count as much as a large one."""
    chances, pixels = logits.sigmoid(), (1, 2)
    dice = (2 * (chances * wanted).sum(pixels) + 1) / ((chances**2 + wanted**2).sum(pixels) + 1)
    return binary_cross_entropy_with_logits(logits, wanted) + (1 - dice).mean()
