"""What each head chooses between: the classes that the training data holds."""

from collections.abc import Iterable

from engine.data.outcome import Outcome
from engine.data.sample import LEVEL
from engine.tirads import DESCRIPTORS, Feature, Level, meanings

Classes = dict[str, tuple[str, ...]]  # by task: a feature's name, LEVEL or OUTCOME
OUTCOME = "outcome"


def classes_for(task: str, labels: Iterable[str]) -> tuple[str, ...]:
    """A merged class stays merged, and takes in its members, unless the data shows each member by itself."""
    seen = set(labels)
    if task in (LEVEL, OUTCOME):
        return tuple(str(value) for value in (*Level, Outcome.BENIGN, Outcome.MALIGNANT) if value in seen)
    descriptors = DESCRIPTORS[Feature(task)]
    for value in [value for value in seen if descriptors[value].covers]:
        members = set(descriptors[value].covers)
        seen -= {value} if members <= seen else members
    return tuple(value for value in descriptors if value in seen)


def without_outcome(classes: Classes) -> Classes:
    return {task: values for task, values in classes.items() if task != OUTCOME}


def fitting_classes(task: str, classes: tuple[str, ...], label: str | None) -> list[bool]:
    """Which classes a label allows: none if it is missing, several if it is a merged one."""
    if label is None or task in (LEVEL, OUTCOME):
        return [value == label for value in classes]
    return [bool(meanings(Feature(task), value) & meanings(Feature(task), label)) for value in classes]


def paper_class(task: str, value: str) -> str | None:
    """The paper merges descriptors that score alike, and takes only the highest focus. It has no "undetermined"."""
    if task == LEVEL:
        return value
    descriptors = DESCRIPTORS[Feature(task)]
    if (code := descriptors[value].code) is None:
        return None
    alike = [entry for entry in descriptors.values() if entry.code == code]
    return next((entry.value for entry in alike if entry.covers), alike[0].value)
