"""Which cases are one patient's, and which patients make up the frozen test set."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from engine.data.groups import group_samples
from engine.errors import UserError
from stn_viewer.labelling.case import Case
from stn_viewer.labelling.labels import Stage


def by_patient(cases: Sequence[Case], alike: Sequence[tuple[int, int]] = ()) -> list[list[Case]]:
    """`alike` are places in `cases` whose images are near copies."""
    patients = defaultdict(list)
    for case, group in zip(cases, group_samples([case.links for case in cases], alike).tolist(), strict=True):
        patients[group].append(case)
    return list(patients.values())


def patient_numbers(cases: Sequence[Case]) -> dict[int, int]:
    return {case.case_id: number for number, patient in enumerate(by_patient(cases)) for case in patient}


def is_frozen(patient: Sequence[Case]) -> bool:
    return any(case.frozen for case in patient)


def to_freeze(
    cases: Sequence[Case], percent: int, trained_on: Callable[[Case], bool], assisted: Collection[int] = ()
) -> list[Case]:
    """Patients at random, until `percent` are frozen.

    Those that the model has trained on come last, and before them those whose labels it `assisted` with.
    """
    if not 0 < percent <= 50:
        raise UserError("the test set must be 1 to 50 percent of the patients")
    patients = [each for each in by_patient(cases) if any(map(_could_be_tested, each))]
    if not patients:
        raise UserError("there are no images to freeze; import some first")

    def order(patient: list[Case]) -> tuple[bool, bool, bool, str]:
        was_assisted = any(case.case_id in assisted for case in patient)
        # Not by `random_key`, or the test set and the random sample would be the same cases.
        return not is_frozen(patient), any(map(trained_on, patient)), was_assisted, patient[0].key[::-1]

    patients.sort(key=order)
    return [case for patient in patients[: max(round(len(patients) * percent / 100), 1)] for case in patient]


def _could_be_tested(case: Case) -> bool:
    return bool(case.views) and (case.label is not None or case.stage is Stage.UNLABELLED)
