"""What the store hands to the rest of the app."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from engine.errors import UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.scan import Identity, Scan, StudyDetails

MOST_LISTED = 200  # studies in the worklist


class ChangedElsewhere(UserError):
    """Another window saved first."""

    def __init__(self, message: str = "this study was changed in another window, and now shows those changes") -> None:
        super().__init__(message)


@dataclass(frozen=True)
class Picture:
    """An archived image, opened."""

    image_id: int
    name: str
    path: Path
    scan: Scan


@dataclass(frozen=True)
class ImageEntry:
    """An archived image, as the filmstrip lists it."""

    image_id: int
    name: str
    path: Path
    frames: int
    thumbnail: bytes = field(repr=False)

    @property
    def sha256(self) -> str:
        return self.path.name

    def open(self) -> Picture:
        try:
            return Picture(self.image_id, self.name, self.path, open_scan(self.path))
        except UserError as error:
            raise UserError(
                f"the workspace's copy of {self.name} is missing or damaged; open the original again to restore it"
            ) from error


class Purpose(StrEnum):
    READING = "reading"
    LABELLING = "labelling"  # such a study stays out of the worklist


class Status(StrEnum):
    RECEIVING = "receiving"
    UNREAD = "unread"
    IN_PROGRESS = "in progress"
    READY = "ready for review"
    SIGNED = "signed"
    AMENDED = "amended"


@dataclass(frozen=True)
class StudySummary:
    """A line of the worklist."""

    study_id: int
    identity: Identity
    first_file: str
    synthetic: bool
    status: Status
    details: StudyDetails = field(default_factory=StudyDetails)

    @property
    def title(self) -> str:
        return display_name(self.identity) or self.first_file


def display_name(identity: Identity) -> str:
    # A name has up to three spellings, any of which may be blank.
    family, *given = next(filter(None, identity.name.split("=")), "").split("^")
    return ", ".join(part for part in (family, " ".join(given).strip()) if part) or identity.patient_id


@dataclass
class Imported:
    total: int
    looked_at: int = 0
    added: int = 0
    already_there: int = 0
    study_ids: list[int] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def absorb(self, other: "Imported") -> None:
        self.added += other.added
        self.already_there += other.already_there
        self.study_ids += other.study_ids
        self.failures += other.failures
