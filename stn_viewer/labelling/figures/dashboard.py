"""Agreement, class counts and correction rates of the labelling set."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import betaincinv

from engine.evaluation.metrics import from_confusion
from engine.models.classes import paper_class
from engine.tirads import DESCRIPTORS, Feature, Findings
from stn_viewer.labelling.case import Case
from stn_viewer.labelling.labels import Kind, Stage, Vote, standing, was_corrected

MODEL, SETTLED = "The model", "Labels made without it"
Rater = Mapping[int, Findings]  # by case


@dataclass(frozen=True)
class Confusion:
    cells: dict[tuple[str, str], list[int]]  # the cases that got each pair of answers
    classes: list[str]

    @property
    def cases(self) -> int:
        return sum(map(len, self.cells.values()))

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa, or None if only one class was ever given."""
        counts = [[len(self.cells.get((first, second), ())) for second in self.classes] for first in self.classes]
        return float(from_confusion(np.array(counts, float))["kappa"]) if len(self.classes) > 1 else None


def confusion(first: Rater, second: Rater, feature: Feature) -> Confusion:
    """On the classes that a model's own kappa uses, so that the two compare."""
    merged = {value: paper_class(feature, value) or value for value in DESCRIPTORS[feature]}
    cells = defaultdict(list)
    for case_id in sorted(first.keys() & second.keys()):
        if (one := first[case_id][feature]) and (other := second[case_id][feature]):
            cells[merged[one], merged[other]].append(case_id)
    used = {value for pair in cells for value in pair}
    return Confusion(dict(cells), [value for value in dict.fromkeys(merged.values()) if value in used])


@dataclass(frozen=True)
class Rate:
    corrected: int
    reviewed: int

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, 95%."""
        wrong, right = self.corrected, self.reviewed - self.corrected
        low = betaincinv(wrong, right + 1, 0.025) if wrong else 0
        return float(low), float(betaincinv(wrong + 1, right, 0.975) if right else 1)


@dataclass(frozen=True)
class Dashboard:
    pairs: dict[tuple[str, str], dict[Feature, Confusion]]
    stages: dict[Stage, list[int]]
    classes: dict[Feature, dict[str, list[int]]]
    corrections: Rate  # of the imported labels that were reviewed, which the queue picked for being doubtful
    by_feature: Counter[Feature]
    sampled: Rate  # of a random sample, which estimates the whole import's
    frozen: int


def dashboard(
    cases: Sequence[Case], votes: Mapping[int, Sequence[Vote]], suggested: Rater, skipped: set[int]
) -> Dashboard:
    readers: dict[str, dict[int, Findings]] = defaultdict(dict)
    unaided: dict[str, dict[int, Findings]] = defaultdict(dict)  # only these are compared with the model
    stages: dict[Stage, list[int]] = {stage: [] for stage in Stage}
    classes: dict[Feature, dict[str, list[int]]] = {feature: defaultdict(list) for feature in Feature}
    corrected: dict[int, list[Feature] | None] = {}  # for imported cases; None until they are reviewed
    for case in cases:
        own = votes.get(case.case_id, ())
        stages[case.stage].append(case.case_id)
        for vote in own:
            if vote.label.has_answers and (vote.is_independent or vote.model_labelled):
                reader = f"{vote.reader} (model-labelled)" if vote.model_labelled else vote.reader
                readers[reader][case.case_id] = vote.label.findings
                if not vote.saw_model:
                    unaided[reader][case.case_id] = vote.label.findings
        if case.label and not any(vote.is_assisted for vote in standing(own) if vote.label.has_answers):
            unaided[SETTLED][case.case_id] = case.label.findings
        for feature, value in case.label.findings.known().items() if case.label else ():
            classes[feature][value].append(case.case_id)
        imported = next((vote.label for vote in own if vote.kind is Kind.IMPORTED and vote.label.has_answers), None)
        if imported and imported.findings.known() and case.label and case.views:
            corrected[case.case_id] = None if case.stage is Stage.WAITING else was_corrected(imported, case.label)

    # The sample is every case in the order of its random key, up to the first that waits, whatever brought each up.
    sample = []
    for case in sorted((case for case in cases if case.case_id in corrected), key=lambda case: case.random_key):
        if (features := corrected[case.case_id]) is not None:
            sample.append(features)
        elif case.case_id not in skipped:
            break
    reviewed = [features for features in corrected.values() if features is not None]
    with_model = [((name, unaided[name]), (MODEL, suggested)) for name in (SETTLED, *sorted(readers))]
    return Dashboard(
        pairs={
            (one, other): {feature: confusion(first, second, feature) for feature in Feature}
            for (one, first), (other, second) in (*combinations(sorted(readers.items()), 2), *with_model)
            if not first.keys().isdisjoint(second)
        },
        stages=stages,
        classes=classes,
        corrections=Rate(sum(map(bool, reviewed)), len(reviewed)),
        by_feature=Counter(feature for features in reviewed for feature in features),
        sampled=Rate(sum(map(bool, sample)), len(sample)),
        frozen=sum(case.frozen for case in cases),
    )
