"""A nodule in the labelling set, as the store hands it out."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from engine.data.sample import Sample, View
from engine.imaging.geometry import Plane
from stn_viewer.labelling.labels import Kind, Label, Stage, Vote
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.studies.records import ImageEntry


class Lane(StrEnum):
    FIRST = "First reads"
    SECOND = "Second reads"
    SETTLE = "Adjudication"

    @property
    def stage(self) -> Stage:
        return {Lane.FIRST: Stage.WAITING, Lane.SECOND: Stage.READ_ONCE, Lane.SETTLE: Stage.CONTESTED}[self]

    @property
    def kind(self) -> Kind:
        return Kind.RULING if self is Lane.SETTLE else Kind.READ


@dataclass(frozen=True)
class CaseView:
    image: ImageEntry
    frame: int
    plane: Plane | None


@dataclass(frozen=True)
class Case:
    case_id: int
    key: str
    name: str
    patient: str
    views: tuple[CaseView, ...]
    links: tuple[str, ...]
    digests: tuple[str, ...]
    lot: float
    stage: Stage
    label: Label | None
    frozen: bool
    withheld: bool
    credit: str
    terms: str

    def sample(self, label: Label) -> Sample:
        """For the engine, on the workspace's own copies of the images."""
        views = tuple(
            View(view.image.path, box, view.plane, view.frame)
            for view, box in zip(self.views, label.boxes, strict=True)
        )
        origin = f"case {self.case_id}"
        return Sample(str(self.case_id), views, origin, "", label.findings, label.location, label.level, label.size)


@dataclass(frozen=True)
class LoggedChange:
    reader: str
    at: datetime
    action: str
    before: Label | None
    after: Label | None


@dataclass
class OpenCase:
    """One reader's work on a case. Whatever they may not see was never loaded into it."""

    case: Case
    kind: Kind
    draft: Label
    revision: int  # of their own vote
    knew: int  # the case's revision, or 0 if they are blind
    votes: list[Vote]
    opinion: Opinion | None
    shows_others: bool


class Unplaced(NamedTuple):
    """A case whose embedding has yet to be worked out."""

    case: Case
    revision: int
