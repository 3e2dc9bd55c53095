"""Agreement between out-of-fold suggestions and labels."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from engine.inference.decoding import decide
from engine.inference.records import Record, Reliability
from engine.models.classes import LEVEL, Classes, fitting_classes
from engine.tirads import DESCRIPTORS, Feature

Floats = NDArray[np.float64]

_RESAMPLES = 1000


class TaskFigures(Record):
    reliability: Reliability
    balanced_accuracy: float
    calibration_error: float
    classes: list[str]
    confusion: list[list[float]]  # rows are labels, columns suggestions; the mean over repeats


class Report(Record):
    repeats: int
    folds: int
    tasks: dict[str, TaskFigures]
    mean_kappa: float | None  # over the features
    mean_kappa_interval: tuple[float, float] | None


def kappa(confusion: Floats) -> Floats:
    """Cohen's kappa of each matrix in the last two axes; 0 where there is nothing to agree on."""
    total = confusion.sum(axis=(-2, -1))
    chance = (confusion.sum(axis=-1) * confusion.sum(axis=-2)).sum(axis=-1)
    possible = total**2 - chance
    return (total * np.trace(confusion, axis1=-2, axis2=-1) - chance) / np.where(possible > 0, possible, np.inf)


def balanced_accuracy(confusion: Floats) -> float:
    labelled = confusion.sum(axis=1)
    return float(np.mean(np.diag(confusion)[labelled > 0] / labelled[labelled > 0]))


def calibration_error(confidence: Floats, right: NDArray[np.bool_]) -> float:
    """Expected calibration error of the suggested class, in ten equal bins."""
    bins = np.minimum((confidence * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(confidence))


def scored_class(task: str, value: str) -> str:
    """Agreement is measured on the paper's classes, which merge descriptors that do not change the level."""
    if task == LEVEL:
        return value
    descriptors = DESCRIPTORS[Feature(task)]
    if (code := descriptors[value].code) is None:
        return value
    alike = [entry for entry in descriptors.values() if entry.code == code]
    return next((entry.value for entry in alike if entry.covers), alike[0].value)


def measure(
    probabilities: Mapping[str, Floats],
    classes: Classes,
    labels: Sequence[Mapping[str, str]],
    groups: NDArray[np.int64],
    folds: int,
) -> Report:
    """`probabilities` are repeats x nodules x classes. Intervals are 95%, from resampling whole groups."""
    suggested = _suggestions(probabilities, classes)
    count = int(groups.max()) + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    tasks, resampled = {}, {}
    for task, values in classes.items():
        known = [nodule for nodule, own in enumerate(labels) if task in own]
        truth = [scored_class(task, labels[nodule][task]) for nodule in known]
        names = list(dict.fromkeys([*(scored_class(task, value) for value in values), *truth]))
        said = suggested[task][:, known]
        columns = np.array([names.index(scored_class(task, value)) for value in values])[said]
        by_group = np.zeros((count, len(said), len(names), len(names)))
        rows = np.array([names.index(name) for name in truth])
        np.add.at(by_group, (groups[known], np.arange(len(said))[:, None], rows, columns), 1)
        confusion = by_group.sum(axis=0)
        resampled[task] = kappa(np.tensordot(draws, by_group, 1)).mean(axis=1)
        allowed = np.array([fitting_classes(task, values, labels[nodule][task]) for nodule in known])
        confidence = np.take_along_axis(probabilities[task][:, known], said[..., None], axis=2)
        right = allowed[np.arange(len(known)), said]
        tasks[task] = TaskFigures(
            reliability=Reliability(
                kappa=round(kappa(confusion).mean(), 4), interval=_interval(resampled[task]), cases=len(known)
            ),
            balanced_accuracy=round(balanced_accuracy(confusion.mean(axis=0)), 4),
            calibration_error=round(calibration_error(confidence.ravel(), right.ravel()), 4),
            classes=names,
            confusion=confusion.mean(axis=0).round(2).tolist(),
        )
    features = [task for task in tasks if task != LEVEL]
    return Report(
        repeats=len(next(iter(probabilities.values()))),
        folds=folds,
        tasks=tasks,
        mean_kappa=round(fmean(tasks[task].reliability.kappa for task in features), 4) if features else None,
        mean_kappa_interval=_interval(np.mean([resampled[task] for task in features], axis=0)) if features else None,
    )


def _suggestions(probabilities: Mapping[str, Floats], classes: Classes) -> dict[str, NDArray[np.int64]]:
    """The class that a user would be shown, which is not always its head's favourite."""
    chosen = {task: each.argmax(axis=2) for task, each in probabilities.items()}
    for place in np.ndindex(next(iter(chosen.values())).shape):
        heads = {task: dict(zip(classes[task], each[place], strict=True)) for task, each in probabilities.items()}
        for feature, value in decide(heads)[0].known().items():
            chosen[feature][place] = classes[feature].index(value)
    return chosen


def _interval(resampled: Floats) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5]).round(4).tolist()
    return low, high
