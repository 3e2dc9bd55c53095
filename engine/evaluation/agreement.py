"""Agreement between readers, with 95% intervals from resampling patients.

Kappa and AC1 follow Gwet, Handbook of Inter-Rater Reliability, in the forms that let cases have different readers.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from engine.evaluation.metrics import Estimate, Floats, resampling_weights
from engine.imaging.geometry import Box, Point
from engine.imaging.masks import fill
from engine.tirads import DESCRIPTORS, Advice, Feature, Findings, Level, Size, choices, meanings, parts, score
from engine.tirads.descriptors import FOCUS_KINDS
from engine.tirads.systems import ACR

Answer = TypeVar("Answer")
Shape = TypeVar("Shape")
Cases = Sequence[Sequence["Rating"]]

_FOCI_BY_POINTS = ("none_or_comet_tail", "macro", "peripheral", "punctate")


@dataclass(frozen=True)
class Rating:
    """One reader's answers for one nodule. Whatever is missing is left out of its figure."""

    case: Hashable
    reader: str
    patient: Hashable = ""  # blank: the case is a patient of its own
    findings: Findings = field(default_factory=Findings)
    size: Size | None = None
    level: Level | None = None  # counts only where the features give none
    boxes: Mapping[Hashable, Box] = field(default_factory=dict)  # by image
    outlines: Mapping[Hashable, Sequence[Point]] = field(default_factory=dict)

    @property
    def whose(self) -> Hashable:
        return ("patient", self.patient) if self.patient not in ("", None) else ("case", self.case)

    @property
    def acr_level(self) -> Level | None:
        return score(self.findings).level or self.level

    @property
    def fna(self) -> bool | None:
        """Whether ACR advises a biopsy. None without a level, or without a size where that decides."""
        level = self.acr_level
        advice = ACR.category(level).thresholds.advice(self.size) if level else Advice.SIZE_NEEDED
        return None if advice is Advice.SIZE_NEEDED else advice is Advice.FNA


@dataclass(frozen=True)
class Categorical:
    cases: int  # with two readers or more
    observed: Estimate | None = None  # the share of pairs of readers who agree
    kappa: Estimate | None = None  # Fleiss's; None where everybody gave one answer throughout
    ac1: Estimate | None = None  # Gwet's; with weights it is called AC2


@dataclass(frozen=True)
class SizeAgreement:
    cases: int
    mean_difference_mm: Estimate | None = None  # absolute, between two readers
    limit_mm: Estimate | None = None  # 95% of differences between two readers are smaller
    icc: Estimate | None = None  # one-way, of single readings


@dataclass(frozen=True)
class Overlap:
    cases: int
    mean: Estimate | None = None


@dataclass(frozen=True)
class Agreement:
    cases: int
    readers: int
    features: dict[Feature, Categorical]  # foci by the kind with the most points
    foci: dict[str, Categorical]  # each kind, as present or absent
    level: Categorical  # with quadratic weights
    fna: Categorical
    sizes: SizeAgreement
    box_iou: Overlap
    outline_dice: Overlap


def measure_agreement(ratings: Iterable[Rating]) -> Agreement:
    """Of the cases that two readers or more have rated. A reader's last rating of a case counts."""
    by_case: dict[Hashable, dict[str, Rating]] = {}
    for rating in ratings:
        by_case.setdefault(rating.case, {})[rating.reader] = rating
    cases = [list(own.values()) for own in by_case.values() if len(own) > 1]
    steps = np.arange(len(Level))
    quadratic = 1 - (np.subtract.outer(steps, steps) / steps[-1]) ** 2
    return Agreement(
        cases=len(cases),
        readers=len({rating.reader for own in cases for rating in own}),
        features={feature: _feature_agreement(cases, feature) for feature in Feature},
        foci={kind: _focus_agreement(cases, kind) for kind in FOCUS_KINDS},
        level=_categorical(cases, lambda rating: rating.acr_level, list(Level), quadratic),
        fna=_categorical(cases, lambda rating: rating.fna, [False, True]),
        sizes=_size_agreement(cases),
        box_iou=_overlap(cases, lambda rating: rating.boxes, Box.iou),
        outline_dice=_overlap(cases, lambda rating: rating.outlines, dice),
    )


def patient_draws(patients: Sequence[Hashable]) -> tuple[Floats, list[int]]:
    """How often each draw takes each patient, and each member's patient. The first draw is the data as it is."""
    numbers = {patient: number for number, patient in enumerate(dict.fromkeys(patients))}
    weights, columns = resampling_weights(np.array([numbers[patient] for patient in patients]))
    return weights, columns.tolist()


def resampled_sums(patients: Sequence[Hashable], values: ArrayLike) -> Floats:
    """For each column of `values`, its sum in each draw."""
    weights, columns = patient_draws(patients)
    rows = np.asarray(values, float)
    by_patient = np.zeros((weights.shape[1], rows.shape[1]))
    np.add.at(by_patient, columns, rows)
    return (weights @ by_patient).T


def ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(np.abs(bottom) > 1e-9, bottom, np.nan)


def estimate(draws: Floats) -> Estimate | None:
    """None where the figure is not defined."""
    return None if np.isnan(draws[0]) or np.isnan(draws[1:]).all() else Estimate.of(draws)


def _answers(cases: Cases, answer: Callable[[Rating], Answer | None]) -> tuple[list[Hashable], list[list[Answer]]]:
    """The patient and the answers of each case that has two answers or more."""
    given = [[each for rating in own if (each := answer(rating)) is not None] for own in cases]
    kept = [place for place, own in enumerate(given) if len(own) > 1]
    return [cases[place][0].whose for place in kept], [given[place] for place in kept]


def _categorical(
    cases: Cases, answer: Callable[[Rating], Answer | None], classes: Sequence[Answer], weights: Floats | None = None
) -> Categorical:
    patients, answers = _answers(cases, answer)
    if not answers:
        return Categorical(0)
    weights = np.eye(len(classes)) if weights is None else weights
    counts = np.array([[own.count(each) for each in classes] for own in answers])
    readers = counts.sum(axis=1)
    agreeing = (counts * (counts @ weights - 1)).sum(axis=1) / (readers * (readers - 1))
    sums = resampled_sums(patients, np.column_stack([np.ones(len(counts)), agreeing, counts / readers[:, None]]))
    observed, shares = sums[1] / sums[0], sums[2:] / sums[0]
    fleiss = (shares * (weights @ shares)).sum(axis=0)
    gwet = weights.sum() / (len(classes) * (len(classes) - 1)) * (shares * (1 - shares)).sum(axis=0)
    kappa, ac1 = (estimate(ratio(observed - chance, 1 - chance)) for chance in (fleiss, gwet))
    return Categorical(len(answers), estimate(observed), kappa, ac1)


def _feature_agreement(cases: Cases, feature: Feature) -> Categorical:
    """Where any reader gave a merged class, such as "cystic or spongiform", every reader's answer is merged."""
    if feature is Feature.FOCI:
        return _categorical(cases, _worst_focus, _FOCI_BY_POINTS)
    used = {value for own in cases for rating in own if (value := rating.findings[feature])}
    merged = {value: value for value in (*choices(feature), *used) if value != "undetermined" or value in used}
    merged |= {part: value for value in used for part in DESCRIPTORS[feature][value].covers}
    classes = sorted(set(merged.values()))
    return _categorical(cases, lambda rating: merged.get(rating.findings[feature] or ""), classes)


def _possible_foci(rating: Rating) -> list[list[str]]:
    """A merged class stands for several sets of foci."""
    return [parts(each) for each in meanings(Feature.FOCI, rating.findings.foci)] if rating.findings.foci else []


def _worst_focus(rating: Rating) -> str | None:
    points = {max(DESCRIPTORS[Feature.FOCI][kind].points for kind in kinds) for kinds in _possible_foci(rating)}
    return _FOCI_BY_POINTS[points.pop()] if len(points) == 1 else None


def _focus_agreement(cases: Cases, kind: str) -> Categorical:
    def present(rating: Rating) -> bool | None:
        answers = {kind in kinds for kinds in _possible_foci(rating)}
        return answers.pop() if len(answers) == 1 else None

    return _categorical(cases, present, [False, True])


def _size_agreement(cases: Cases) -> SizeAgreement:
    patients, sizes = _answers(cases, lambda rating: rating.size.tenths / 10 if rating.size else None)
    if not sizes:
        return SizeAgreement(0)
    rows = [
        (1, len(own), len(own) ** 2, sum(own), sum(own) ** 2 / len(own), np.var(own) * len(own), _mean_difference(own))
        for own in sizes
    ]
    nodules, readings, squared_counts, total, between, within, difference = resampled_sums(patients, rows)
    # The one-way analysis of variance, for groups of unequal size.
    within_variance = within / (readings - nodules)
    between_variance = ratio(between - total**2 / readings, nodules - 1)
    readers = ratio(readings - squared_counts / readings, nodules - 1)
    icc = ratio(between_variance - within_variance, between_variance + (readers - 1) * within_variance)
    limit = 1.96 * np.sqrt(2 * within_variance)
    return SizeAgreement(len(sizes), estimate(difference / nodules), estimate(limit), estimate(icc))


def _mean_difference(sizes: Sequence[float]) -> float:
    return float(np.mean([abs(first - second) for first, second in combinations(sizes, 2)]))


def _overlap(
    cases: Cases, shapes: Callable[[Rating], Mapping[Hashable, Shape]], compare: Callable[[Shape, Shape], float]
) -> Overlap:
    """Each case counts once, by the mean over its pairs of readers and the images that both have marked."""
    patients, rows = [], []
    for own in cases:
        pairs = combinations(map(shapes, own), 2)
        if found := [compare(a[image], b[image]) for a, b in pairs for image in a if a[image] and b.get(image)]:
            patients.append(own[0].whose)
            rows.append((1, sum(found) / len(found)))
    if not rows:
        return Overlap(0)
    count, total = resampled_sums(patients, rows)
    return Overlap(len(rows), estimate(total / count))


def dice(first: Sequence[Point], second: Sequence[Point]) -> float:
    around = Box.around([*first, *second])
    ours, theirs = (
        fill([(x - around.x0, y - around.y0) for x, y in outline], around.height, around.width)
        for outline in (first, second)
    )
    return float(2 * (ours & theirs).sum() / max(ours.sum() + theirs.sum(), 1))
