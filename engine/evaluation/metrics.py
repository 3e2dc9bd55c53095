"""Agreement between suggestions and labels, with intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.data.splits import Splits
from engine.errors import UserError
from engine.inference.decoding import decide
from engine.models.classes import Classes, fitting_classes, paper_class
from engine.records import Record, Reliability

Floats = NDArray[np.float64]

METRICS = {
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "weighted_f1": "Weighted F1",
    "kappa": "Kappa",
    "accuracy": "Accuracy",
    "calibration_error": "Calibration error",
}
_RESAMPLES = 1000
_BINS = 10


class Estimate(Record):
    value: float
    interval: tuple[float, float]  # 95%

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """The first draw is the data as it is. The rest are resamples, some of which may lack the task."""
        low, high = np.nanpercentile(draws[1:], [2.5, 97.5]).round(4).tolist()
        return cls(value=round(float(draws[0]), 4), interval=(low, high))

    def __str__(self) -> str:
        return self.to_places(2)

    def to_places(self, places: int) -> str:
        return f"{self.value:.{places}f} ({self.interval[0]:.{places}f} to {self.interval[1]:.{places}f})"

    @property
    def percent(self) -> str:
        return f"{self.value:.1%} ({self.interval[0]:.1%} to {self.interval[1]:.1%})"


class TaskFigures(Record):
    cases: int
    metrics: dict[str, Estimate]
    classes: list[str]
    confusion: list[list[float]]  # rows are labels, columns suggestions; the mean over repeats

    @property
    def reliability(self) -> Reliability:
        kappa = self.metrics["kappa"]
        return Reliability(kappa=kappa.value, interval=kappa.interval, cases=self.cases)


class Report(Record):
    method: str
    tasks: dict[str, TaskFigures]
    mean: dict[str, Estimate]  # over the tasks

    @property
    def quality(self) -> dict[str, Reliability]:
        return {task: figures.reliability for task, figures in self.tasks.items()}

    @property
    def headline(self) -> dict[str, Any]:
        kappas = {task: figures.metrics["kappa"].value for task, figures in self.tasks.items()}
        return {"kappa": kappas, "mean": {metric: estimate.value for metric, estimate in self.mean.items()}}


@dataclass(frozen=True)
class Measured:
    report: Report
    draws: dict[str, dict[str, Floats]]  # by task and metric

    def minus(self, other: "Measured", metric: str) -> Estimate | None:
        """The mean difference over the tasks that both have. It is paired, since both get the same resamples."""
        shared = [self.draws[task][metric] - other.draws[task][metric] for task in self.draws if task in other.draws]
        return Estimate.of(np.mean(shared, axis=0)) if shared else None


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.inf)


def from_confusion(confusion: Floats) -> dict[str, Floats]:
    """For each matrix in the last two axes. F1 averages over the classes that are labelled or suggested."""
    labelled, suggested = confusion.sum(axis=-1), confusion.sum(axis=-2)
    right, total = np.diagonal(confusion, axis1=-2, axis2=-1), labelled.sum(axis=-1)
    chance, f1 = (labelled * suggested).sum(axis=-1), _ratio(2 * right, labelled + suggested)
    return {
        "balanced_accuracy": _ratio(_ratio(right, labelled).sum(axis=-1), (labelled > 0).sum(axis=-1)),
        "f1": _ratio(f1.sum(axis=-1), (labelled + suggested > 0).sum(axis=-1)),
        "weighted_f1": _ratio((f1 * labelled).sum(axis=-1), total),
        "kappa": _ratio(total * right.sum(axis=-1) - chance, total**2 - chance),
        "accuracy": _ratio(right.sum(axis=-1), total),
    }


def resampling_weights(groups: NDArray[np.int64]) -> tuple[Floats, NDArray[np.int64]]:
    """How often each draw takes each group, and each member's column. The first draw takes each once."""
    distinct, columns = np.unique(groups, return_inverse=True)
    resamples = np.random.default_rng(0).multinomial(
        len(distinct), np.full(len(distinct), 1 / len(distinct)), _RESAMPLES
    )
    return np.vstack([np.ones(len(distinct)), resamples]), columns


def share_of(flags: ArrayLike, groups: NDArray[np.int64]) -> Estimate:
    by_group, columns = resampling_weights(groups)
    weights = by_group[:, columns]
    return Estimate.of(weights @ np.asarray(flags, float) / weights.sum(axis=1))


def measure(
    probabilities: Mapping[str, Floats],
    classes: Classes,
    labels: Sequence[Mapping[str, str]],
    groups: NDArray[np.int64],
    method: str,
) -> Measured:
    """`probabilities` are repeats x nodules x classes. Intervals come from resampling whole groups."""
    suggested = _suggestions(probabilities, classes)
    weights, groups = resampling_weights(groups)
    tasks, draws = {}, {}
    for task, values in classes.items():
        if known := [nodule for nodule, own in enumerate(labels) if task in own]:
            truth = [labels[nodule][task] for nodule in known]
            said, chances = suggested[task][:, known], probabilities[task][:, known]
            tasks[task], draws[task] = _measure_task(task, values, truth, said, chances, groups[known], weights)
    if not tasks:
        raise UserError("the nodules to be scored have no label that the model predicts")
    mean = {metric: Estimate.of(np.mean([own[metric] for own in draws.values()], axis=0)) for metric in METRICS}
    return Measured(Report(method=method, tasks=tasks, mean=mean), draws)


def measure_tested(
    probabilities: Mapping[str, Floats],
    classes: Classes,
    labels: Sequence[Mapping[str, str]],
    groups: NDArray[np.int64],
    splits: Splits,
) -> Measured:
    """Given every nodule, it measures those that the splits test."""
    tested = splits.tested
    chosen = {task: each[:, tested] for task, each in probabilities.items()}
    return measure(chosen, classes, [labels[nodule] for nodule in tested], groups[tested], splits.method)


def _measure_task(
    task: str,
    values: tuple[str, ...],
    truth: list[str],
    said: NDArray[np.int64],
    chances: Floats,
    groups: NDArray[np.int64],
    weights: Floats,
) -> tuple[TaskFigures, dict[str, Floats]]:
    """Agreement is on the paper's classes. Calibration is of the descriptor that is shown."""
    merged = {value: paper_class(task, value) or value for value in (*values, *truth)}
    names = list(dict.fromkeys(merged.values()))
    rows, columns = (np.array([names.index(merged[value]) for value in each]) for each in (truth, values))
    confusions = np.zeros((weights.shape[1], len(said), len(names), len(names)))
    np.add.at(confusions, (groups, np.arange(len(said))[:, None], rows, columns[said]), 1)
    draws = {metric: each.mean(axis=1) for metric, each in from_confusion(np.tensordot(weights, confusions, 1)).items()}

    confidence = np.take_along_axis(chances, said[..., None], axis=2)[..., 0]
    right = np.array([fitting_classes(task, values, label) for label in truth])[np.arange(len(truth)), said]
    gaps = np.zeros((weights.shape[1], _BINS))
    np.add.at(gaps, (groups, np.minimum((confidence * _BINS).astype(int), _BINS - 1)), confidence - right)
    counts = weights @ confusions.sum(axis=(1, 2, 3))
    draws["calibration_error"] = _ratio(np.abs(weights @ gaps).sum(axis=1), counts)

    draws = {metric: np.where(counts > 0, each, np.nan) for metric, each in draws.items()}
    figures = TaskFigures(
        cases=len(truth),
        metrics={metric: Estimate.of(each) for metric, each in draws.items()},
        classes=names,
        confusion=confusions.sum(axis=0).mean(axis=0).round(2).tolist(),
    )
    return figures, draws


def _suggestions(probabilities: Mapping[str, Floats], classes: Classes) -> dict[str, NDArray[np.int64]]:
    """The class that a user would be shown, which is not always its head's favourite."""
    chosen = {task: each.argmax(axis=2) for task, each in probabilities.items()}
    for place in np.ndindex(next(iter(chosen.values())).shape):
        heads = {task: dict(zip(classes[task], each[place], strict=True)) for task, each in probabilities.items()}
        for feature, value in decide(heads)[0].known().items():
            chosen[feature][place] = classes[feature].index(value)
    return chosen
