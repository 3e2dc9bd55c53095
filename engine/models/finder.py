"""The nodule finder's two networks: a detector for whole panes, and an outliner for one box."""

from pathlib import Path
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from engine.imaging.windows import MASK_SIDE
from engine.models.encoder_spec import ENCODERS
from engine.models.trunks import build_trunk

FINDER_ENCODER = ENCODERS["mobilenet"]
_STAGES = {4: (slice(0, 2), 24), 8: (slice(2, 3), 40), 16: (slice(3, 5), 112), 32: (slice(5, 6), 160)}  # by stride


def _unit(inputs: int, outputs: int, kernel: int, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class _Pyramid(nn.Module):
    """A MobileNet whose maps at these strides are merged, from coarse to fine."""

    def __init__(self, width: int, strides: tuple[int, ...], outputs: int, weights: Path | None) -> None:
        super().__init__()
        trunk = build_trunk(FINDER_ENCODER, FINDER_ENCODER.side, weights)
        grey = nn.Conv2d(1, trunk.conv_stem.out_channels, 3, stride=2, padding=1, bias=False)
        grey.weight.data = trunk.conv_stem.weight.data.sum(dim=1, keepdim=True)
        self.stem = nn.Sequential(grey, trunk.bn1)
        self.stages = nn.ModuleList(trunk.blocks[part] for stride, (part, _) in _STAGES.items() if stride <= strides[0])
        widths = [_STAGES[stride][1] for stride in strides]
        self.whole = nn.Conv2d(widths[0], width, 1)
        self.sideways = nn.ModuleList(_unit(each, width, 1) for each in widths)
        self.mix = nn.ModuleList(
            nn.Sequential(_unit(width, width, 3, groups=width), _unit(width, width, 1)) for _ in strides
        )
        self.last = nn.Conv2d(width, outputs, 3, padding=1)
        self.last.weight.data *= 0.1

    def forward(self, windows: Tensor) -> Tensor:
        """From grey levels 0 to 255, windows x side x side."""
        maps = [self.stem((windows[:, None] / 255 - 0.35) / 0.225)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        merged = self.whole(maps[-1].mean(dim=(2, 3), keepdim=True))
        for sideways, mix, finer in zip(self.sideways, self.mix, maps[::-1], strict=False):
            merged = interpolate(merged, finer.shape[-2:]) + sideways(finer)
            merged = merged + mix(merged)
        return cast(Tensor, self.last(merged))


class Detector(nn.Module):
    """Each cell of a pane bids to be a nodule's centre, against the others and against "nothing here", which bids 0."""

    def __init__(self, weights: Path | None = None) -> None:
        super().__init__()
        self.pyramid = _Pyramid(64, (32, 16, 8), 5, weights)

    def forward(self, panes: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, panes x cells; and each cell's box as shares of the pane, panes x cells x 4."""
        cells = self.pyramid(panes).flatten(2).mT
        centres = cell_centres(panes.shape[-1] // 8, panes.device).to(cells.dtype)
        reach = 0.1 * cells[..., 1:].clamp(max=4).exp()
        return 2 * cells[..., 0] - 5, torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)


class Outliner(nn.Module):
    def __init__(self, weights: Path | None = None) -> None:
        super().__init__()
        self.pyramid = _Pyramid(32, (16, 8, 4), 1, weights)

    def forward(self, windows: Tensor) -> Tensor:
        """Logits that each cell is in the nodule at the window's middle, windows x MASK_SIDE x MASK_SIDE."""
        return 2 * interpolate(self.pyramid(windows), (MASK_SIDE, MASK_SIDE), mode="bilinear")[:, 0]


class FinderNets(nn.Module):
    def __init__(self, weights: Path | None = None) -> None:
        """`weights` are the pretrained encoder's. Without them, the caller must load every tensor itself."""
        super().__init__()
        self.detector, self.outliner = Detector(weights), Outliner(weights)


def cell_centres(grid: int, device: torch.device) -> Tensor:
    """Cells x 2: x and y as shares of the pane, row by row."""
    steps = (torch.arange(grid, device=device) + 0.5) / grid
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1).flatten(0, 1)
