"""What each head chooses between: the classes that the training data holds."""

from collections.abc import Iterable

from engine.tirads import DESCRIPTORS, Feature, Level, meanings

LEVEL = "level"

Classes = dict[str, tuple[str, ...]]  # by task: a feature's name, or LEVEL


def classes_for(task: str, labels: Iterable[str]) -> tuple[str, ...]:
    """A merged class stays merged, and takes in its members, unless the data shows each member by itself."""
    seen = set(labels)
    if task == LEVEL:
        return tuple(str(level) for level in Level if level in seen)
    descriptors = DESCRIPTORS[Feature(task)]
    for value in [value for value in seen if descriptors[value].covers]:
        members = set(descriptors[value].covers)
        seen -= {value} if members <= seen else members
    return tuple(value for value in descriptors if value in seen)


def fitting_classes(task: str, classes: tuple[str, ...], label: str | None) -> list[bool]:
    """Which classes a label allows: none if it is missing, several if it is a merged one."""
    if label is None or task == LEVEL:
        return [value == label for value in classes]
    return [bool(meanings(Feature(task), value) & meanings(Feature(task), label)) for value in classes]
