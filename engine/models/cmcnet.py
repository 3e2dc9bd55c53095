"""CMCNet (Yu et al., arXiv:2608.13939) from the encoder's output onwards."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from engine.imaging.geometry import Plane
from engine.models.architecture import Architecture
from engine.models.classes import Classes


class Views(NamedTuple):
    """Nodules with any number of views each, padded to the same number."""

    vectors: Tensor  # nodules x views x width
    planes: Tensor  # nodules x views x 2; all zero where the plane is unknown
    present: Tensor  # nodules x views

    @classmethod
    def of_one(cls, vectors: Tensor, planes: Sequence[Plane | None]) -> "Views":
        return cls(vectors[None], plane_flags(planes)[None], torch.ones(1, len(planes), dtype=torch.bool))


class Outputs(NamedTuple):
    logits: dict[str, Tensor]  # nodules x classes
    view_logits: dict[str, Tensor]  # nodules x views x classes: the same heads on each view alone
    aligned: Tensor  # S: the image in the space it shares with text


def plane_flags(planes: Sequence[Plane | None]) -> Tensor:
    return torch.tensor([[plane is each for each in Plane] for plane in planes], dtype=torch.float32)


class Standardise(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))

    def fit(self, examples: Tensor) -> None:
        self.mean.copy_(examples.mean(dim=0))
        self.std.copy_(examples.std(dim=0, correction=0) + 1e-3)

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.std).clamp(-6, 6)


class CMCNet(nn.Module):
    def __init__(self, sizes: Architecture, classes: Classes) -> None:
        super().__init__()
        self.sizes = sizes
        fused_width = 2 * sizes.branch_width
        self.view_scale = Standardise(sizes.token_width + sizes.statistic_count)
        # A branch each, so that thousands of token values do not drown a few dozen statistics.
        self.token_branch = nn.Sequential(nn.Dropout(sizes.dropout), nn.Linear(sizes.token_width, sizes.branch_width))
        self.statistic_branch = nn.Linear(sizes.statistic_count, sizes.branch_width)
        # Zero, so that a plane which training never named changes nothing.
        self.plane_offsets = nn.Parameter(torch.zeros(len(Plane), fused_width))
        self.head_projector = nn.Sequential(
            nn.Dropout(sizes.dropout), nn.Linear(fused_width, sizes.head_width), nn.GELU(), nn.Dropout(sizes.dropout)
        )
        self.heads = nn.ModuleDict({task: nn.Linear(sizes.head_width, len(values)) for task, values in classes.items()})
        self.image_projector = nn.Linear(fused_width, sizes.aligned_width)
        self.text_scale = Standardise(sizes.text_width)
        self.text_projector = nn.Linear(sizes.text_width, sizes.aligned_width)

    def forward(self, views: Views) -> Outputs:
        tokens, statistics = self.view_scale(views.vectors).split(
            [self.sizes.token_width, self.sizes.statistic_count], dim=-1
        )
        # Scaled so that a step of the optimiser moves both branches about as far.
        tokens = tokens * (self.sizes.statistic_count / self.sizes.token_width) ** 0.5
        each = torch.cat([self.token_branch(tokens), self.statistic_branch(statistics)], dim=-1)
        each = nn.functional.gelu(each + views.planes @ self.plane_offsets)
        # A mean works with one view missing, and with views in any order.
        present = views.present[..., None]
        fused = (each * present).sum(dim=1) / present.sum(dim=1)
        return Outputs(self._classify(fused), self._classify(each), normalize(self.image_projector(fused), dim=-1))

    def align_text(self, embeddings: Tensor) -> Tensor:
        """T: captions in the shared space. Raw embeddings are nearly parallel, hence the standardising."""
        return normalize(self.text_projector(self.text_scale(embeddings)), dim=-1)

    def _classify(self, features: Tensor) -> dict[str, Tensor]:
        projected = self.head_projector(features)
        return {task: head(projected) for task, head in self.heads.items()}


class Ensemble(nn.Module):
    """Several CMCNets on one pass of the encoder, with a temperature for each task."""

    temperatures: Tensor

    def __init__(self, members: Sequence[CMCNet], classes: Classes) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.classes = classes
        self.register_buffer("temperatures", torch.ones(len(classes)))
        self.eval()

    @torch.no_grad()
    def forward(self, views: Views) -> dict[str, Tensor]:
        """Probabilities by task, on the CPU."""
        views = Views(*(part.to(self.temperatures.device) for part in views))
        outputs = [member(views).logits for member in self.members]
        return {
            task: (torch.stack([logits[task] for logits in outputs]).mean(dim=0) / temperature).softmax(dim=-1).cpu()
            for task, temperature in zip(self.classes, self.temperatures, strict=True)
        }
