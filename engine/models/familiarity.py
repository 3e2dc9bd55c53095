"""How unlike the training images a view is."""

import torch
from torch import Tensor, nn

from engine.imaging.zones import ZONES
from engine.models.cmcnet import Standardise

_DIRECTIONS, _EARLY_DIRECTIONS = 8, 64


class Familiarity(nn.Module):
    """Nodules differ among themselves mostly along a few directions. Other things lie off them."""

    directions: Tensor

    def __init__(self, width: int, early_channels: int = 0) -> None:
        """With `early_channels`, it reads only those of each zone. A tuned late stage takes anything for a nodule."""
        super().__init__()
        self._width, self._early, read = width, early_channels, ZONES * early_channels or width
        self.scale = Standardise(read)
        self.register_buffer("directions", torch.zeros(_EARLY_DIRECTIONS if early_channels else _DIRECTIONS, read))

    def fit(self, tokens: Tensor) -> "Familiarity":
        self.scale.fit(tokens := self._read(tokens))
        found = torch.linalg.svd(self.scale(tokens), full_matrices=False).Vh[: len(self.directions)]
        self.directions[: len(found)] = found
        return self

    def _read(self, vectors: Tensor) -> Tensor:
        tokens = vectors[..., : self._width]
        return tokens.unflatten(-1, (ZONES, -1))[..., : self._early].flatten(-2) if self._early else tokens

    def forward(self, vectors: Tensor) -> Tensor:
        """The outlier score: what those directions leave unexplained, in standard deviations."""
        scaled = self.scale(self._read(vectors))
        return (scaled - scaled @ self.directions.T @ self.directions).square().mean(dim=-1).sqrt()
