"""The finder of format 1 model folders: a small network on the encoder's maps that says which pixels are nodule."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate

from engine.imaging.windows import MASK_SIDE, Hint

_WIDTH, _FINE_WIDTH = 64, 12


def _resized(maps: Tensor, side: int) -> Tensor:
    return interpolate(maps, (side, side), mode="bilinear")


class _Mixer(nn.Module):
    """Each cell hears from its neighbours, and then from the whole window."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.local = nn.Sequential(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation), nn.BatchNorm2d(_WIDTH), nn.GELU()
        )
        self.whole = nn.Conv2d(_WIDTH, _WIDTH, 1)

    def forward(self, cells: Tensor) -> Tensor:
        cells = cells + self.local(cells)
        return cells + self.whole(cells.amax(dim=(2, 3), keepdim=True)) * 0.1


class MapFinderNet(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Conv2d(channels, _WIDTH, 1), nn.BatchNorm2d(_WIDTH), nn.Dropout2d(0.15))
        self.place = nn.Conv2d(len(Hint) + 3, _WIDTH, 1)
        self.mix = nn.Sequential(*map(_Mixer, (1, 2, 4, 1)))
        self.narrow = nn.Conv2d(_WIDTH, _FINE_WIDTH + 1, 1)
        self.detail = nn.Conv2d(len(Hint) + 1, _FINE_WIDTH, 3, padding=1)
        self.sharpen = nn.Conv2d(_FINE_WIDTH, 1, 3, padding=1)

    def forward(self, maps: Tensor, greys: Tensor, hints: Tensor) -> Tensor:
        """Logits, windows x MASK_SIDE x MASK_SIDE. `greys` (0 to 255) and `hints` are of that size too."""
        maps, grid = maps.flatten(1, 2), maps.shape[-1]
        fine = torch.cat([(greys[:, None] - 70) / 50, hints], dim=1)
        steps = torch.linspace(-1, 1, grid, device=maps.device)
        position = torch.stack(torch.meshgrid(steps, steps.abs(), indexing="ij")).expand(maps.shape[0], -1, -1, -1)
        cells = self.mix(self.project(maps) + 2 * self.place(torch.cat([_resized(fine, grid), position], dim=1)))
        coarse = _resized(self.narrow(gelu(cells)), MASK_SIDE)
        return coarse[:, 0] + self.sharpen(gelu(coarse[:, 1:] + self.detail(fine)))[:, 0]
