"""Which cases are one patient's, and which patients make up the frozen test set."""

from collections import defaultdict
from collections.abc import Sequence

from engine.data.groups import group_samples
from engine.errors import UserError
from stn_viewer.labelling.case import Case


def by_patient(cases: Sequence[Case], alike: Sequence[tuple[int, int]] = ()) -> list[list[Case]]:
    """`alike` are places in `cases` whose images are near copies."""
    patients = defaultdict(list)
    for case, group in zip(cases, group_samples([case.links for case in cases], alike).tolist(), strict=True):
        patients[group].append(case)
    return list(patients.values())


def is_frozen(patient: Sequence[Case]) -> bool:
    return any(case.frozen for case in patient)


def was_seen(patient: Sequence[Case], seen: set[str]) -> bool:
    return any(not seen.isdisjoint(case.digests) for case in patient)


def to_freeze(cases: Sequence[Case], percent: int, seen: set[str]) -> list[Case]:
    """Patients at random, until `percent` are frozen. Those that the model has `seen` come last."""
    if not 0 < percent <= 50:
        raise UserError("the test set must be 1 to 50 percent of the patients")
    patients = [each for each in by_patient(cases) if any(case.views and case.label for case in each)]
    if not patients:
        raise UserError("there are no labelled images to freeze; import some first")
    # Not by `lot`, or the test set and the random sample would be the same cases.
    patients.sort(key=lambda each: (not is_frozen(each), was_seen(each, seen), each[0].key[::-1]))
    return [case for patient in patients[: max(round(len(patients) * percent / 100), 1)] for case in patient]
