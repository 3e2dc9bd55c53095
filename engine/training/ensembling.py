"""The whole fitting procedure, and cross-validation of it. Every choice is made inside the training folds."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.data.splits import assign_folds
from engine.models.cmcnet import Ensemble
from engine.models.losses import focal_loss
from engine.training.alignment import Alignment
from engine.training.corpus import Corpus, Indices
from engine.training.loop import fit_network
from engine.training.recipe import Recipe

_TEMPERATURES = np.geomspace(0.3, 3, 41).tolist()


def fit_ensemble(
    corpus: Corpus, alignment: Alignment, nodules: Indices, recipe: Recipe, seed: int, tick: Callable[[], object]
) -> Ensemble:
    """Each member holds out one fold. Those folds choose its epoch and, together, the temperatures."""
    folds = assign_folds(corpus.strata(nodules), corpus.groups[nodules], recipe.members, seed)
    members, held_out, logits = [], [], []
    for fold in range(recipe.members):
        validation = nodules[folds == fold]
        member = fit_network(corpus, alignment, nodules[folds != fold], validation, recipe, seed * 100 + fold)
        with torch.no_grad():
            logits.append(member(corpus.views(validation)).logits)
        members.append(member)
        held_out.append(validation)
        tick()
    ensemble = Ensemble(members, corpus.classes).to(corpus.vectors.device)
    for index, (task, allowed) in enumerate(corpus.allowed.items()):
        pooled = torch.cat([each[task] for each in logits])
        ensemble.temperatures[index] = _best_temperature(pooled, allowed[np.concatenate(held_out)])
    return ensemble


def cross_validate(
    corpus: Corpus, alignment: Alignment, recipe: Recipe, tick: Callable[[], object]
) -> dict[str, NDArray[np.float64]]:
    """By task, repeats x nodules x classes: probabilities from an ensemble that never saw the nodule's group."""
    everyone = np.arange(len(corpus.samples))
    results = {task: np.zeros((recipe.repeats, len(everyone), len(each))) for task, each in corpus.classes.items()}
    for repeat in range(recipe.repeats):
        seed = recipe.seed + repeat
        folds = assign_folds(corpus.strata(everyone), corpus.groups, recipe.folds, seed)
        for fold in range(recipe.folds):
            ensemble = fit_ensemble(corpus, alignment, everyone[folds != fold], recipe, seed * 100 + fold, tick)
            for task, probabilities in ensemble(corpus.views(everyone[folds == fold])).items():
                results[task][repeat, folds == fold] = probabilities.numpy()
    return results


def _best_temperature(logits: Tensor, allowed: Tensor) -> float:
    return min(_TEMPERATURES, key=lambda temperature: focal_loss(logits / temperature, allowed, gamma=0).item())
