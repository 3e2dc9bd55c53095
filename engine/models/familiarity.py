"""How unlike the training images a view is."""

import torch
from torch import Tensor, nn

from engine.models.cmcnet import Standardise

_DIRECTIONS = 8


class Familiarity(nn.Module):
    """Nodules differ among themselves mostly along a few directions. Other things lie off them."""

    directions: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = Standardise(width)
        self.register_buffer("directions", torch.zeros(_DIRECTIONS, width))

    def fit(self, tokens: Tensor) -> "Familiarity":
        self.scale.fit(tokens)
        found = torch.linalg.svd(self.scale(tokens), full_matrices=False).Vh[:_DIRECTIONS]
        self.directions[: len(found)] = found
        return self

    def forward(self, vectors: Tensor) -> Tensor:
        """The outlier score: what those directions leave unexplained, in standard deviations."""
        scaled = self.scale(vectors[..., : self.directions.shape[1]])
        return (scaled - scaled @ self.directions.T @ self.directions).square().mean(dim=-1).sqrt()
