"""What the training images look like, and how strange one of their kind may be."""

from collections.abc import Sequence

import numpy as np
import torch

from engine.data.splits import Indices
from engine.models.familiarity import Familiarity
from engine.training.classifier.job import Job

_MOST_NODULES = 600
_FOLDS = 5
_FAMILIAR_SHARE = 0.99
_LEEWAY = 1.1  # for new patients, who differ a little more; an early stage's scores lie too close for it


def some_of(nodules: Indices) -> Indices:
    return nodules[:: -(-len(nodules) // _MOST_NODULES)]


@torch.no_grad()
def fit_familiarity(learned: Sequence[tuple[Job, Indices]], early_channels: int) -> tuple[Familiarity, float]:
    """From the nodules of each data set. The limit comes from views of patients that each fit had not seen."""
    width = learned[0][0].architecture.token_width
    batches = [views for job, nodules in learned for views in job.corpus.in_batches(some_of(nodules), job.encode)]
    tokens = torch.cat([views.vectors[views.present] for views in batches])[:, :width].cpu()
    counts = torch.cat([views.present.sum(dim=1) for views in batches]).cpu().numpy()
    groups = np.concatenate([job.corpus.groups[some_of(nodules)] for job, nodules in learned])
    folds = np.repeat(np.unique(groups, return_inverse=True)[1] % _FOLDS, counts)
    unseen = [
        Familiarity(width, early_channels).fit(tokens[folds != fold])(tokens[folds == fold])
        for fold in set(folds.tolist())
    ]
    limit = (1 if early_channels else _LEEWAY) * torch.cat(unseen).quantile(_FAMILIAR_SHARE).item()
    return Familiarity(width, early_channels).fit(tokens), round(limit, 4)
