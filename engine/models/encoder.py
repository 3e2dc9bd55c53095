"""The image encoder that both views share."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import torch
from timm.models import group_parameters
from torch import Tensor, nn

from engine.imaging.crop import Frame, Preprocessing
from engine.imaging.echo_statistics import echo_statistics
from engine.imaging.geometry import Box
from engine.models.architecture import Design
from engine.models.encoder_spec import EncoderSpec
from engine.models.trunks import State, build_trunk

# Radii, in units of the ellipse inside the box, that part the nodule's core, its margin and its surroundings.
_ZONE_EDGES = (0.7, 1.2)


class ViewEncoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: EncoderSpec, preprocessing: Preprocessing, design: Design, weights: Path | None) -> None:
        super().__init__()
        self.spec, self.preprocessing = spec, preprocessing
        self.trunk = build_trunk(spec, preprocessing.side, weights)
        self.register_buffer("mean", torch.tensor(spec.mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std).view(1, 3, 1, 1), persistent=False)
        self.tune_as(design)

    def tune_as(self, design: Design) -> None:
        self.design = design
        self.requires_grad_(design.tuning == "full").eval()
        if design.tuning == "partial":
            groups = group_parameters(self.trunk, self.trunk.group_matcher(coarse=True), return_values=True)
            for group in sorted(groups)[-design.tuned_blocks :]:
                for parameter in groups[group]:
                    parameter.requires_grad_(True)

    def train(self, mode: bool = True) -> Self:
        """Batch statistics move only when every weight does."""
        return super().train(mode and self.design.tuning == "full")

    def trained_state(self) -> State:
        """What training changes, and so what a model folder must hold."""
        trained = {name for name, parameter in self.named_parameters() if parameter.requires_grad}
        return {key: each for key, each in self.state_dict().items() if key in trained or self.design.tuning == "full"}

    def forward(self, crops: Tensor) -> Tensor:
        """From grey levels 0 to 255, views x side x side."""
        images = (crops[:, None] / 255 - self.mean) / self.std
        if self.design.pooling == "global":
            pooled = self.trunk(images)
            # A trunk with no pooling of its own gives a map, or a class token and then patches.
            return (
                pooled.mean(dim=(2, 3))
                if pooled.ndim == 4
                else pooled[:, 1:].mean(dim=1)
                if pooled.ndim == 3
                else pooled
            )
        if hasattr(self.trunk, "forward_intermediates"):
            blocks = list(self.spec.blocks) or 1
            maps = self.trunk.forward_intermediates(images, indices=blocks, norm=True, intermediates_only=True)
        else:
            maps = [getattr(self.trunk, "forward_features", self.trunk)(images)]
        context = self.preprocessing.context
        return torch.cat(
            [(_zones(each.shape[-1], context).to(each) @ each.flatten(2).mT).flatten(1) for each in maps], dim=1
        )

    def inputs(self, frame: Frame, boxes: Sequence[Box], mirrored: Sequence[bool]) -> tuple[Tensor, Tensor]:
        """Crops, and the echo statistics that join their tokens. Mirroring does not change those."""
        crops = [frame.crop(box, self.preprocessing) for box in boxes]
        stacked = np.stack([np.fliplr(crop) if flip else crop for crop, flip in zip(crops, mirrored, strict=True)])
        statistics = [echo_statistics(frame, box) if self.design.statistics else () for box in boxes]
        return torch.from_numpy(stacked), torch.from_numpy(np.array(statistics, np.float32))

    @torch.no_grad()
    def describe(self, frame: Frame, boxes: Sequence[Box], mirrored: Sequence[bool] = (False,)) -> Tensor:
        """A vector for each box, on the CPU."""
        crops, statistics = self.inputs(frame, boxes, mirrored)
        return torch.cat([self(crops.to(self.mean.device)).float().cpu(), statistics], dim=1)


@cache
def _zones(grid: int, context: float) -> Tensor:
    """Weights that average a map inside, along and outside the nodule's edge."""
    centres = ((torch.arange(grid) + 0.5) / grid * 2 - 1) * (1 + 2 * context)
    zone = torch.bucketize(torch.hypot(centres[:, None], centres[None]).flatten(), torch.tensor(_ZONE_EDGES))
    members = nn.functional.one_hot(zone, len(_ZONE_EDGES) + 1).T.float()
    return members / members.sum(dim=1, keepdim=True).clamp(min=1)
