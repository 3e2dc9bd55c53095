"""A new model against the one in use, on the frozen test set."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

import numpy as np

from engine.data.sample import TASKS
from engine.evaluation.metrics import Estimate, Measured, measure
from engine.model_folder.manifest import Manifest
from engine.records import Record
from stn_viewer.wording import counted

Answers = Mapping[str, str]  # by task

FEWEST_PATIENTS = 10


class Outcome(StrEnum):
    BETTER = "better"
    UNCLEAR = "not clearly better"
    WORSE = "worse"


class Kappas(Record):
    cases: int
    old: Estimate | None
    new: Estimate | None
    gain: Estimate | None


class ModelComparison(Record):
    old: str
    new: str
    nodules: int
    synthetic: bool
    tasks: dict[str, Kappas]
    gain: Estimate | None  # the mean over the features, and the level, that both answer
    outcome: Outcome
    notes: list[str]

    @property
    def is_better(self) -> bool:
        return self.outcome is Outcome.BETTER

    @property
    def summary(self) -> str:
        data = f"{self.nodules} frozen{' synthetic' if self.synthetic else ''} nodules"
        gain = f" Mean gain in kappa: {self.gain}." if self.gain else ""
        return " ".join([f"{self.new} is {self.outcome}, against {self.old} on {data}.{gain}", *self.notes])


def compare(
    truths: Sequence[Answers], old: Sequence[Answers], new: Sequence[Answers], patients: Sequence[int]
) -> tuple[dict[str, Kappas], Estimate | None, Outcome, list[str]]:
    """Both are scored on the same answers and the same resamples of patients. A refusal has no answers."""
    answers = [{task for own in said for task in own} for said in (old, new)]
    labels = [
        {
            task: value
            for task, value in truth.items()
            if all(task in own or task not in ever for own, ever in zip(said, answers, strict=True))
        }
        for truth, *said in zip(truths, old, new, strict=True)
    ]
    before, after = (_measured(said, labels, patients) for said in (old, new))
    tasks = {task: kappas for task in TASKS if (kappas := _kappas(task, before, after))}
    gain = after.minus(before, "kappa") if before and after else None

    harms = [f"It is worse at {task}." for task, each in tasks.items() if each.gain and each.gain.interval[1] < 0]
    harms += [f"It does not assess {task}." for task in TASKS if task in answers[0] - answers[1]]
    if declined := sum(bool(first) and not second for first, second in zip(old, new, strict=True)):
        harms.append(f"It declines {counted(declined, 'nodule')} that the model in use answers for.")
    if harms or (gain and gain.value < 0):
        return tasks, gain, Outcome.WORSE, harms
    if len(set(patients)) < FEWEST_PATIENTS:
        return tasks, gain, Outcome.UNCLEAR, [f"A comparison needs at least {FEWEST_PATIENTS} frozen patients."]
    return tasks, gain, Outcome.BETTER if gain and gain.interval[0] > 0 else Outcome.UNCLEAR, []


def compare_finders(old: Sequence[bool], new: Sequence[bool]) -> tuple[bool, str]:
    """Whether the new finder misses more of the same nodules than chance explains (McNemar, 95%), and in words."""
    lost, gained = (sum(a and not b for a, b in zip(*pair, strict=True)) for pair in ((old, new), (new, old)))
    words = f"Its finder proposes {sum(new)} of {len(new)} boxed nodules, and the one in use {sum(old)}."
    return lost - gained > 2 * (lost + gained) ** 0.5, words


def lost_abilities(old: Manifest, new: Manifest) -> list[str]:
    """What promoting the new model would take away, whatever the test set holds."""
    losses = []
    if old.finder and not new.finder:
        losses.append("It has no finder, so boxes and outlines would no longer be proposed.")
    if old.risk and not new.risk:
        losses.append("It has no risk score.")
    return losses


def _measured(said: Sequence[Answers], labels: Sequence[Answers], patients: Sequence[int]) -> Measured | None:
    classes = {
        task: tuple(sorted(values))
        for task in TASKS
        if (values := {own[task] for own in said if task in own}) and any(task in own for own in labels)
    }
    if not classes:
        return None
    # What a reader would be shown, as certainties. A task that was not answered has no label here either.
    shown = {
        task: np.array([[[own.get(task) == value for value in values] for own in said]], float)
        for task, values in classes.items()
    }
    return measure(shown, classes, labels, np.array(patients), "the frozen test set")


def _kappas(task: str, before: Measured | None, after: Measured | None) -> Kappas | None:
    having = [each if each and task in each.draws else None for each in (before, after)]
    if not (either := having[0] or having[1]):
        return None
    old, new = (each.draws[task]["kappa"] if each else None for each in having)
    return Kappas(
        cases=either.report.tasks[task].cases,
        old=None if old is None else Estimate.of(old),
        new=None if new is None else Estimate.of(new),
        gain=None if old is None or new is None else Estimate.of(new - old),
    )
