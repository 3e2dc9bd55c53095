"""The finder's part of a training run."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from engine.data.scenes import Scene
from engine.models.finder import FINDER_ENCODER, FinderNets
from engine.models.hub import fetch_weights
from engine.training.finder.examples import prepare_examples
from engine.training.finder.fitting import Lessons, detector_loss, outliner_loss
from engine.training.recipe import Recipe

_RATE, _RATE_TO_CARRY_ON = 1.2e-3, 1e-4
_OUTLINER_SHARE = 0.3  # its steps, for each of the detector's
_DRAWN_OUTLINE_WEIGHT = 4  # against an outline traced in a box


def train_finder(
    scenes: Sequence[Scene], recipe: Recipe, start: FinderNets | None, work: Path, device: torch.device
) -> FinderNets:
    marks = [(scene, mark) for scene in scenes for mark in scene.marks or (None,)]
    examples = prepare_examples(work / "inputs-finder", marks)
    torch.manual_seed(recipe.seed)
    networks = (copy.deepcopy(start) if start else FinderNets(fetch_weights(FINDER_ENCODER))).to(device)
    rate = _RATE_TO_CARRY_ON if start else _RATE
    by_source = _source_weights([scene.source for scene, _ in marks])
    by_outline = np.array([0 if mark is None else _DRAWN_OUTLINE_WEIGHT if mark.drawn else 1 for _, mark in marks])
    Lessons(examples, by_source / by_source.sum(), rate, recipe.seed).fit(
        networks.detector, detector_loss, recipe.finder_steps, work / "detector"
    )
    if not start or any(mark and mark.drawn for _, mark in marks):  # boxes alone have nothing to add to what it knows
        Lessons(examples, by_outline / by_outline.sum(), rate, recipe.seed).fit(
            networks.outliner, outliner_loss, round(recipe.finder_steps * _OUTLINER_SHARE), work / "outliner"
        )
    return networks.eval()


def _source_weights(sources: Sequence[int]) -> NDArray[np.floating]:
    """A small data set's examples are drawn more often, since each set is another scanner."""
    return np.bincount(sources)[list(sources)] ** -0.3
