"""CMCNet (Yu et al., arXiv:2608.13939) from the encoder's output onwards."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from engine.imaging.echo_statistics import STATISTIC_COUNT
from engine.imaging.geometry import Plane
from engine.models.architecture import Architecture
from engine.models.classes import OUTCOME, Classes, without_outcome
from engine.models.heads import Heads


class Views(NamedTuple):
    """Nodules with any number of views each, padded to the same number."""

    vectors: Tensor  # nodules x views x width
    planes: Tensor  # nodules x views x 2; all zero where the plane is unknown
    present: Tensor  # nodules x views
    fusing: Tensor  # those that the prediction uses; the others serve only the auxiliary loss


class Outputs(NamedTuple):
    logits: dict[str, Tensor]  # nodules x classes
    view_logits: dict[str, Tensor]  # nodules x views x classes: the same heads on each view alone
    fused: Tensor  # F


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
    """With no text side, it is FLaMM-Net."""

    def __init__(self, sizes: Architecture, classes: Classes) -> None:
        super().__init__()
        self.sizes = sizes
        fused_width = sizes.branch_width * (1 + sizes.statistics)
        self.view_scale = Standardise(sizes.token_width + STATISTIC_COUNT * sizes.statistics)
        # A branch each, so that thousands of token values do not drown a few dozen statistics.
        self.token_branch = nn.Sequential(nn.Dropout(sizes.dropout), nn.Linear(sizes.token_width, sizes.branch_width))
        if sizes.statistics:
            self.statistic_branch = nn.Linear(STATISTIC_COUNT, sizes.branch_width)
        # Zero, so that a plane which training never named changes nothing.
        self.plane_offsets = nn.Parameter(torch.zeros(len(Plane), fused_width))
        self.heads = Heads(fused_width, sizes, classes)
        if sizes.text_width:
            self.image_projector = nn.Linear(fused_width, sizes.aligned_width)
            self.text_scale = Standardise(sizes.text_width)
            self.text_projector = nn.Linear(sizes.text_width, sizes.aligned_width)

    def forward(self, views: Views) -> Outputs:
        scaled, width = self.view_scale(views.vectors), self.sizes.token_width
        # Scaled so that a step of the optimiser moves this branch as far, whatever the encoder's width.
        each = self.token_branch(scaled[..., :width] * (STATISTIC_COUNT / width) ** 0.5)
        if self.sizes.statistics:
            each = torch.cat([each, self.statistic_branch(scaled[..., width:])], dim=-1)
        each = nn.functional.gelu(each + views.planes @ self.plane_offsets)
        # Both fusions work with one view missing, and with views in any order.
        fusing = views.fusing[..., None]
        if self.sizes.fusion == "max":
            fused = each.masked_fill(~fusing, -torch.inf).amax(dim=1)
        else:
            fused = (each * fusing).sum(dim=1) / fusing.sum(dim=1)
        return Outputs(self.heads(fused), self.heads(each), fused)

    def align_image(self, fused: Tensor) -> Tensor:
        """S: images in the space that they share with text."""
        return normalize(self.image_projector(fused), dim=-1)

    def align_text(self, embeddings: Tensor) -> Tensor:
        """T: captions in that space. Raw embeddings are nearly parallel, hence the standardising."""
        return normalize(self.text_projector(self.text_scale(embeddings)), dim=-1)


class Ensemble(nn.Module):
    """Several CMCNets on one pass of the encoder, with a temperature for each task."""

    temperatures: Tensor

    def __init__(self, members: Sequence[CMCNet], classes: Classes) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.classes = classes
        self.register_buffer("temperatures", torch.ones(len(classes)))
        self.eval()

    @property
    def first(self) -> CMCNet:
        return cast(CMCNet, self.members[0])

    def features_only(self) -> "Ensemble":
        """A copy with no head for the outcome."""
        members = [cast(CMCNet, member) for member in copy.deepcopy(self.members)]
        if OUTCOME in self.classes:
            for member in members:
                del member.heads.classifiers[OUTCOME]
        copied = Ensemble(members, without_outcome(self.classes))
        copied.temperatures = self.temperatures[[task != OUTCOME for task in self.classes]]
        return copied

    @torch.no_grad()
    def forward(self, views: Views) -> dict[str, Tensor]:
        """Probabilities by task, on the CPU."""
        views = Views(*(part.to(self.temperatures.device) for part in views))
        return {task: each.cpu() for task, each in self.agreed([member(views) for member in self.members]).items()}

    def agreed(self, outputs: Sequence[Outputs]) -> dict[str, Tensor]:
        return {
            task: (torch.stack([each.logits[task] for each in outputs]).mean(dim=0) / temperature).softmax(dim=-1)
            for task, temperature in zip(self.classes, self.temperatures, strict=True)
        }
