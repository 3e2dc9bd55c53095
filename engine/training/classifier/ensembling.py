"""The whole fitting procedure. Every choice is made on the nodules that it is given."""

import numpy as np
import torch
from torch import Tensor

from engine.data.folds import assign_folds
from engine.data.splits import Indices
from engine.models.cmcnet import Ensemble
from engine.models.losses import focal_loss
from engine.training.classifier.job import Job
from engine.training.classifier.loop import fit_network

_TEMPERATURES = np.geomspace(0.3, 3, 41).tolist()
_FOLDS_FOR_ONE_NETWORK = 8


def fit_ensemble(job: Job, number: int, nodules: Indices, validation: Indices) -> Ensemble:
    """Validation chooses each member's epoch, and the temperatures. With none given, each member holds out a fold.

    A tuned encoder is left as the member needs it.
    """
    corpus, recipe = job.corpus, job.recipe
    count = min(recipe.members if recipe.members > 1 else _FOLDS_FOR_ONE_NETWORK, len(set(corpus.groups[nodules])))
    folds = assign_folds(corpus.strata(nodules), corpus.groups[nodules], count, recipe.seed * 1000 + number)
    members, held_out, logits = [], [], []
    for member in range(recipe.members):
        own = folds == member % count
        training, checking = (nodules, validation) if len(validation) else (nodules[~own], nodules[own])
        learner = fit_network(
            job, job.folder / f"fit-{number}-{member}", training, checking, [recipe.seed, number, member]
        )
        members.append(learner.network)
        held_out.append(checking)
        logits.append(learner.logits(checking))
    ensemble = Ensemble(members, corpus.classes).to(corpus.device)
    for index, (task, allowed) in enumerate(corpus.allowed.items()):
        pooled = torch.cat([each[task] for each in logits])
        ensemble.temperatures[index] = _best_temperature(pooled, allowed[np.concatenate(held_out)])
    return ensemble


def _best_temperature(logits: Tensor, allowed: Tensor) -> float:
    if not allowed.any():
        return 1.0
    return min(_TEMPERATURES, key=lambda temperature: focal_loss(logits / temperature, allowed, gamma=0).item())
