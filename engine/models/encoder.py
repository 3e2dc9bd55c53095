"""The frozen image encoder that both views share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from engine.errors import UserError
from engine.imaging.crop import Frame, Preprocessing
from engine.imaging.echo_statistics import echo_statistics
from engine.imaging.geometry import Box
from engine.models.encoder_spec import EncoderSpec
from engine.models.hub import sha256

# Radii, in units of the ellipse inside the box, that part the nodule's core, its margin and its surroundings.
_ZONE_EDGES = (0.7, 1.2)


class ViewEncoder(nn.Module):
    """Pools patch tokens inside, along and outside the nodule's edge."""

    mean: Tensor
    std: Tensor
    zones: Tensor

    def __init__(self, spec: EncoderSpec, preprocessing: Preprocessing, weights: Path) -> None:
        super().__init__()
        if sha256(weights) != spec.sha256:
            raise UserError(f"{weights} is damaged, or is not {spec.hub_name}; delete it and fetch it again")
        if spec.architecture not in timm.list_models():
            raise UserError(f"the installed timm has no architecture {spec.architecture!r}")
        self.trunk = timm.create_model(spec.architecture, pretrained=False, num_classes=0)
        self.trunk.load_state_dict(load_file(weights), strict=True)
        self.trunk.set_input_size((preprocessing.side, preprocessing.side))
        self.blocks = list(spec.blocks)
        self.preprocessing = preprocessing
        self.register_buffer("mean", torch.tensor(spec.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(spec.std).view(1, 3, 1, 1))
        self.register_buffer("zones", _zone_weights(self.trunk.patch_embed.grid_size[0], preprocessing.context))
        self.width: int = self.trunk.num_features * len(self.blocks) * len(self.zones)
        self.requires_grad_(False).eval()

    def forward(self, crops: Tensor) -> Tensor:
        """From grey bytes, views x side x side."""
        images = (crops[:, None] / 255 - self.mean) / self.std
        layers = self.trunk.forward_intermediates(
            images, indices=self.blocks, norm=True, stop_early=True, output_fmt="NLC", intermediates_only=True
        )
        return torch.cat([(self.zones @ tokens).flatten(1) for tokens in layers], dim=1)

    @torch.no_grad()
    def describe(self, frame: Frame, boxes: Sequence[Box], mirrored: Sequence[bool] = (False,)) -> Tensor:
        """A vector for each box, on the CPU: pooled tokens, then echo statistics (which mirroring does not change)."""
        crops = [frame.crop(box, self.preprocessing) for box in boxes]
        stacked = np.stack([np.fliplr(crop) if flip else crop for crop, flip in zip(crops, mirrored, strict=True)])
        statistics = np.stack([echo_statistics(frame, box) for box in boxes])
        pooled = self(torch.from_numpy(stacked).to(self.mean.device)).cpu()
        return torch.cat([pooled, torch.from_numpy(statistics)], dim=1)


def _zone_weights(grid: int, context: float) -> Tensor:
    centres = ((torch.arange(grid) + 0.5) / grid * 2 - 1) * (1 + 2 * context)
    zone = torch.bucketize(torch.hypot(centres[:, None], centres[None]).flatten(), torch.tensor(_ZONE_EDGES))
    members = nn.functional.one_hot(zone).T.float()
    return members / members.sum(dim=1, keepdim=True)
