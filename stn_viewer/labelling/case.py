"""A nodule in the labelling set, as the store hands it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from engine.data.outcome import Outcome
from engine.data.sample import Sample, View
from engine.imaging.geometry import Box, Plane
from stn_viewer.labelling.labels import Kind, Label, Stage, Vote
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.studies.records import ImageEntry


class Lane(StrEnum):
    NEW = "Unlabelled images"
    FIRST = "First reads"
    SECOND = "Second reads"
    SETTLE = "Adjudication"

    @property
    def stage(self) -> Stage:
        stages = Stage.UNLABELLED, Stage.WAITING, Stage.READ_ONCE, Stage.CONTESTED
        return dict(zip(Lane, stages, strict=True))[self]


@dataclass(frozen=True)
class CaseView:
    image: ImageEntry
    frame: int
    plane: Plane | None

    @property
    def source(self) -> str:
        """The same for every case that this frame shows."""
        return f"{self.image.sha256} {self.frame}"


@dataclass(frozen=True)
class Case:
    case_id: int
    key: str
    name: str
    patient: str
    views: tuple[CaseView, ...]
    links: tuple[str, ...]
    digests: tuple[str, ...]
    signatures: tuple[str, ...]
    random_key: float
    stage: Stage
    label: Label | None
    frozen: bool
    withheld: bool
    model_labelled: bool  # its answers are a model's, and no person's
    credit: str
    terms: str
    outcome: Outcome | None = None
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)  # the user's own columns

    def planes(self, label: Label) -> list[Plane | None]:
        """A nodule has one view in each plane, so a later view that claims the same one counts as unknown."""
        named = [label.marking(place).plane or view.plane for place, view in enumerate(self.views)]
        return [None if plane in named[:place] else plane for place, plane in enumerate(named)]

    def sample(self, label: Label) -> Sample:
        """For the engine, on the workspace's own copies of the images."""
        markings = map(label.marking, range(len(self.views)))
        views = tuple(
            View(view.image.path, marking.box, plane, view.frame, marking.outline, label.no_nodule)
            for view, marking, plane in zip(self.views, markings, self.planes(label), strict=True)
        )
        answers = label.findings, label.location, label.level, label.size
        outcome = None if label.no_nodule else self.outcome
        return Sample(str(self.case_id), views, f"case {self.case_id}", "", *answers, outcome)


@dataclass(frozen=True)
class Sight:
    """What a reader may see of a case. `visibility.sight_of` decides it, and the store loads nothing else."""

    model: bool  # suggestions and proposed boxes
    others: bool  # other readers' answers, the case's name, and writing in the image
    boxes: bool  # the box that somebody else drew
    why: str = ""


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
    sight: Sight
    draft: Label
    edits: int  # how often their own vote has been saved
    seen_revision: int  # the case's revision, or 0 if the other votes are hidden
    votes: list[Vote]
    opinion: Opinion | None
    neighbours: list[list[Box]]  # for each view, the other nodules on it
    # What has been on screen, which the vote records.
    saw_model: bool
    saw_others: bool
    saw_box: bool


class Unplaced(NamedTuple):
    """A case whose embedding has yet to be worked out."""

    case: Case
    revision: int
