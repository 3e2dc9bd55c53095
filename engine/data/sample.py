"""One nodule as training and prediction take it, whatever it was read from."""

from dataclasses import dataclass, field
from pathlib import Path

from engine.imaging.geometry import Box, Plane
from engine.tirads import Findings, Level, Location, Size


@dataclass(frozen=True)
class View:
    image: Path
    box: Box | None
    plane: Plane | None = None
    frame: int = 0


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

    @property
    def boxed_views(self) -> list[tuple[View, Box]]:
        return [(view, view.box) for view in self.views if view.box]


@dataclass(frozen=True)
class Dataset:
    samples: list[Sample]
    name: str
    credit: str = ""
    terms: str = ""
    notes: tuple[str, ...] = ()  # what was passed over in reading
