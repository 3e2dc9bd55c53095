"""The image encoder that both views share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from timm.models import group_parameters
from torch import Tensor, nn
from torch.nn.functional import interpolate

from engine.imaging.crop import Frame, Preprocessing
from engine.imaging.echo_statistics import echo_statistics
from engine.imaging.geometry import Box
from engine.imaging.zones import zone_weights
from engine.models.architecture import Design
from engine.models.encoder_spec import EncoderSpec
from engine.models.trunks import State, build_trunk


class ViewEncoder(nn.Module):
    mean: Tensor
    std: Tensor
    zones: Tensor

    def __init__(self, spec: EncoderSpec, preprocessing: Preprocessing, design: Design, weights: Path | None) -> None:
        super().__init__()
        self.spec, self.preprocessing = spec, preprocessing
        self.trunk = build_trunk(spec, preprocessing.side, weights)
        self.register_buffer("mean", torch.tensor(spec.mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("zones", torch.zeros(0, 0), persistent=False)
        if design.pooling == "zones" and spec.blocks:
            self.trunk.prune_intermediate_layers(list(spec.blocks))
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

    @property
    def early_channels(self) -> int:
        """How many of each zone's channels are from a convolutional network's earlier stage; otherwise 0."""
        if self.design.pooling != "zones" or len(self.spec.blocks) < 2:
            return 0
        first, last = (self.trunk.feature_info[self.spec.blocks[place]]["num_chs"] for place in (0, -1))
        return int(first) if first != last else 0

    def trained_state(self) -> State:
        """What training changes, and so what a model folder must hold."""
        trained = {name for name, parameter in self.named_parameters() if parameter.requires_grad}
        return {key: each for key, each in self.state_dict().items() if key in trained or self.design.tuning == "full"}

    def forward(self, crops: Tensor) -> Tensor:
        """From grey levels 0 to 255, views x side x side."""
        if self.design.pooling == "zones":
            return self.pooled(self.maps(crops))
        pooled = self.trunk(self.normalised(crops))
        # A trunk with no pooling of its own gives a map, or a class token and then patches.
        if pooled.ndim == 4:
            return pooled.mean(dim=(2, 3))
        return pooled[:, 1:].mean(dim=1) if pooled.ndim == 3 else pooled

    def maps(self, crops: Tensor) -> Tensor:
        """Views x blocks x channels x rows x columns."""
        images = self.normalised(crops)
        if not hasattr(self.trunk, "forward_intermediates"):
            return getattr(self.trunk, "forward_features", self.trunk)(images)[:, None]
        blocks = list(self.spec.blocks) or 1
        maps = self.trunk.forward_intermediates(images, indices=blocks, norm=True, intermediates_only=True)
        if all(each.shape == maps[0].shape for each in maps):
            return torch.stack(maps, dim=1)
        # A convolutional network's stages differ in width and grid, so they become one block on the finest grid.
        return torch.cat([interpolate(each, maps[0].shape[-2:]) for each in maps], dim=1)[:, None]

    def pooled(self, maps: Tensor) -> Tensor:
        if self.zones.shape[1] != maps.shape[-1] ** 2:  # the grid is known only once the trunk has run
            self.zones = torch.tensor(zone_weights(maps.shape[-1], self.preprocessing.context), device=maps.device)
        return (self.zones.to(maps.dtype) @ maps.flatten(3).mT).flatten(1)

    def normalised(self, crops: Tensor) -> Tensor:
        images = (crops[:, None] / 255 - self.mean) / self.std
        # Convolutions train far faster this way round.
        return images.contiguous(memory_format=torch.channels_last) if self.training else images

    def inputs(self, boxed: Sequence[tuple[Frame, Box]], mirrored: Sequence[bool]) -> tuple[Tensor, Tensor]:
        """Crops, and the echo statistics that join their tokens. Mirroring does not change those."""
        crops = [frame.crop(box, self.preprocessing) for frame, box in boxed]
        stacked = np.stack([np.fliplr(crop) if flip else crop for crop, flip in zip(crops, mirrored, strict=True)])
        statistics = [echo_statistics(frame, box) if self.design.statistics else () for frame, box in boxed]
        return torch.from_numpy(stacked), torch.from_numpy(np.array(statistics, np.float32))

    @torch.no_grad()
    def describe(self, crops: Tensor, statistics: Tensor) -> Tensor:
        """A vector for each of the `inputs`, on the CPU."""
        return torch.cat([self(crops.to(self.mean.device)).float().cpu(), statistics], dim=1)
