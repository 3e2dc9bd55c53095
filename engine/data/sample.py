"""One nodule as training and prediction take it, whatever it was read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.data.outcome import Outcome
from engine.imaging.geometry import Box, Plane, Point
from engine.tirads import Feature, Findings, Level, Location, Size, score

LEVEL = "level"
TASKS = (*(feature.value for feature in Feature), LEVEL)


@dataclass(frozen=True)
class View:
    image: Path
    box: Box | None
    plane: Plane | None = None
    frame: int = 0
    outline: tuple[Point, ...] = field(default=(), repr=False, compare=False)  # where the data has one
    no_nodule: bool = False  # somebody looked and found none; a missing box alone says nothing


def fused_views(views: Sequence[View], *, transverse_only: bool) -> list[View]:
    """The views that a prediction uses. Where planes are unknown, the first stands for the transverse one."""
    return [view for view in views if view.plane is not Plane.LONGITUDINAL][:1] if transverse_only else list(views)


@dataclass(frozen=True)
class Sample:
    id: str
    views: tuple[View, ...]
    origin: str  # the file and row, for messages
    patient: str = ""
    findings: Findings = field(default_factory=Findings)
    location: Location | None = None
    level: Level | None = None
    size: Size | None = None
    outcome: Outcome | None = None
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)  # the user's own columns, by heading

    @property
    def labels(self) -> dict[str, str]:
        """By task. The level is the ACR sum where the features give one, and otherwise as the table has it."""
        labels: dict[str, str] = {feature.value: value for feature, value in self.findings.known().items()}
        if level := score(self.findings).level or self.level:
            labels[LEVEL] = level.value
        return labels


def one_each(image: Sample, nodules: Sequence[tuple[View, ...]]) -> list[Sample]:
    """A sample for each nodule on an image. Of several, the image's labels do not say which they describe."""
    if len(nodules) == 1:
        return [replace(image, views=nodules[0])]
    outcome = image.outcome if image.outcome is Outcome.BENIGN else None
    extra = {**image.extra, "image_outcome": image.outcome.value} if image.outcome else image.extra
    return [
        Sample(f"{image.id}#{number}", views, image.origin, image.patient, outcome=outcome, extra=extra)
        for number, views in enumerate(nodules, 1)
    ]


@dataclass(frozen=True)
class Dataset:
    samples: list[Sample]
    name: str
    credit: str = ""
    terms: str = ""
    notes: tuple[str, ...] = ()  # what was passed over in reading
