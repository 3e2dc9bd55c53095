"""How well a reader, a risk system or a model foretold cancer, with 95% intervals from resampling patients."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.data.outcome import Outcome
from engine.evaluation.agreement import Rating, estimate, patient_draws, ratio, resampled_sums
from engine.evaluation.metrics import Estimate
from engine.tirads import score

_Z = 1.96


@dataclass(frozen=True)
class Call:
    """What was said of one nodule, and what it proved to be. Whatever is missing is left out of its figure."""

    outcome: Outcome
    patient: Hashable = ""  # blank: a patient of its own
    level: str | None = None
    score: float | None = None  # higher is more suspicious
    fna: bool | None = None

    @property
    def malignant(self) -> bool:
        return self.outcome == Outcome.MALIGNANT


@dataclass(frozen=True)
class Share:
    count: int
    of: int
    rate: Estimate | None


@dataclass(frozen=True)
class Accuracy:
    cases: int
    malignant: int
    by_level: dict[str, Share]  # malignant, from the level with the lowest scores up
    # These take advice to biopsy as the positive test.
    sensitivity: Share
    specificity: Share
    ppv: Share
    npv: Share
    biopsies_avoided: Share  # of all the nodules, against a biopsy of every one
    auc: Estimate | None


def acr_call(rating: Rating, outcome: Outcome) -> Call:
    """Scored by ACR's points."""
    result = score(rating.findings)
    return Call(outcome, rating.whose, rating.acr_level, result.points if result.level else None, rating.fna)


def measure_outcomes(calls: Iterable[Call]) -> Accuracy:
    calls = list(calls)
    advised = [call for call in calls if call.fna is not None]
    levels: dict[str, list[Call]] = {}
    for call in calls:
        if call.level is not None:
            levels.setdefault(str(call.level), []).append(call)
    order = sorted(levels)
    if all(any(call.score is not None for call in own) for own in levels.values()):
        order.sort(key=lambda level: min(call.score for call in levels[level] if call.score is not None))
    return Accuracy(
        cases=len(calls),
        malignant=sum(call.malignant for call in calls),
        by_level={level: _share(levels[level], lambda call: call.malignant) for level in order},
        sensitivity=_share([call for call in advised if call.malignant], lambda call: bool(call.fna)),
        specificity=_share([call for call in advised if not call.malignant], lambda call: not call.fna),
        ppv=_share([call for call in advised if call.fna], lambda call: call.malignant),
        npv=_share([call for call in advised if not call.fna], lambda call: not call.malignant),
        biopsies_avoided=_share(advised, lambda call: not call.fna),
        auc=_auc([call for call in calls if call.score is not None]),
    )


def _patients(calls: Sequence[Call]) -> list[Hashable]:
    return [(place,) if call.patient in ("", None) else ("patient", call.patient) for place, call in enumerate(calls)]


def _share(calls: Sequence[Call], counts: Callable[[Call], bool]) -> Share:
    if not calls:
        return Share(0, 0, None)
    patients, count = _patients(calls), sum(map(counts, calls))
    if count in (0, len(calls)):
        # Every resample of none or all is the same, so this takes Wilson's interval over the patients.
        reach = round(_Z**2 / (len(set(patients)) + _Z**2), 4)
        rate = Estimate(value=1, interval=(1 - reach, 1)) if count else Estimate(value=0, interval=(0, reach))
        return Share(count, len(calls), rate)
    total, counted = resampled_sums(patients, [(1, counts(call)) for call in calls])
    return Share(count, len(calls), estimate(counted / total))


def _auc(calls: Sequence[Call]) -> Estimate | None:
    """The chance that a cancer scores higher than a benign nodule, with ties counting half."""
    malignant = np.array([call.malignant for call in calls], bool)
    if malignant.all() or not malignant.any():
        return None
    _, ranks = np.unique(np.array([call.score for call in calls], float), return_inverse=True)
    weights, columns = patient_draws(_patients(calls))
    members, won, pairs = np.array(columns), [], []
    for draw in weights:
        cancers, benign = (np.bincount(ranks, draw[members] * kind) for kind in (malignant, ~malignant))
        won.append(cancers @ (benign.cumsum() - benign / 2))
        pairs.append(cancers.sum() * benign.sum())
    return estimate(ratio(np.array(won), np.array(pairs)))
