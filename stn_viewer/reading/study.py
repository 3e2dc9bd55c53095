"""The study on screen: its images, its nodules' reads, and the reader's notes on the rest of the neck."""

from dataclasses import dataclass, field
from datetime import datetime

from engine.tirads import Advice, Size
from stn_viewer.reading.open_read import OpenRead
from stn_viewer.reading.read import Read
from stn_viewer.studies.records import ImageEntry, Picture, Prior, StudySummary


@dataclass(frozen=True)
class Notes:
    right_lobe: tuple[Size, ...] = ()
    left_lobe: tuple[Size, ...] = ()
    isthmus: tuple[Size, ...] = ()
    gland: str = ""
    lymph_nodes: str = ""


@dataclass(frozen=True)
class Section:
    heading: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class ReportedNodule:
    number: int
    read: Read
    advice: Advice  # as finally given
    advice_text: str


@dataclass(frozen=True)
class Signed:
    """A report as it was signed. Everything exported comes from this, and it never changes."""

    reader: str
    signed_at: datetime
    rules: str
    models: tuple[str, ...]  # whose suggestions were made for these nodules
    image_hashes: dict[int, str]
    patient: tuple[str, ...]
    sections: tuple[Section, ...]
    nodules: tuple[ReportedNodule, ...]
    synthetic: bool


@dataclass(frozen=True)
class Addendum:
    reader: str
    added_at: datetime
    text: str


@dataclass
class OpenStudy:
    summary: StudySummary
    images: dict[int, ImageEntry]  # in acquisition order
    pictures: dict[int, Picture]
    nodules: list[OpenRead]
    priors: dict[int, Prior]
    notes: Notes = field(default_factory=Notes)
    notes_revision: int = 0
    signed: Signed | None = None
    addenda: list[Addendum] = field(default_factory=list)

    @property
    def present(self) -> list[OpenRead]:
        return [nodule for nodule in self.nodules if not nodule.read.removed]

    def is_ahead_of(self, copy: "OpenStudy") -> bool:
        """Whether this has a change that another copy of the same study lacks."""
        if copy.summary.study_id != self.summary.study_id:
            return False
        revisions = {nodule.read_id: nodule.revision for nodule in copy.nodules}
        return (
            any(nodule.revision > revisions.get(nodule.read_id, -1) for nodule in self.nodules)
            or self.notes_revision > copy.notes_revision
            or (self.signed is not None, len(self.addenda)) > (copy.signed is not None, len(copy.addenda))
        )
