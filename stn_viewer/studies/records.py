"""Studies and images as the rest of the app sees them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, StrEnum, auto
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
    REMOVED = "removed"


class Origin(Enum):
    """Where images come from, which says how far their headers are trusted."""

    FILES = auto()
    SENDER = auto()  # pushed by a listed scanner or PACS
    PACS = auto()  # retrieved


class Status(StrEnum):
    RECEIVING = "receiving"
    UNREAD = "unread"
    IN_PROGRESS = "in progress"
    READY = "ready for review"
    SIGNED = "signed"
    AMENDED = "amended"


SIGNED = (Status.SIGNED, Status.AMENDED)


@dataclass(frozen=True)
class StudySummary:
    """Whose a study is, and how far it has got."""

    study_id: int
    identity: Identity
    first_file: str
    synthetic: bool
    status: Status
    details: StudyDetails = field(default_factory=StudyDetails)

    @property
    def title(self) -> str:
        return display_name(self.identity) or self.first_file


@dataclass(frozen=True)
class WorklistEntry:
    summary: StudySummary
    has_late_images: bool = False  # that its signed report does not cover
    has_notice: bool = False
    is_prior: bool = False
    due: date | None = None  # of the follow-up that its report asks for


class Listing(StrEnum):
    """What the worklist can show, besides the studies of one status."""

    ALL = "all studies"
    DUE = "follow-ups due"
    REMOVED = "removed"


@dataclass(frozen=True)
class Patient:
    patient_row: int
    identity: Identity  # without a study
    spellings: tuple[str, ...] = ()
    days: tuple[date | None, ...] = ()  # of their studies


@dataclass(frozen=True)
class Notice:
    notice_id: int
    text: str


def described(identity: Identity) -> str:
    """A patient, in enough words to tell them from another."""
    issuer = f" ({identity.issuer})" if identity.issuer else ""
    return " · ".join(
        (
            display_name(identity) if identity.name else "no name",
            f"ID {identity.patient_id}{issuer}" if identity.patient_id else "no ID",
            f"born {identity.birth_date}" if identity.birth_date else "no birth date",
        )
    )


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
    unreadable: list[str] = field(default_factory=list)  # the files that trying again would not help
    unsaved: list[str] = field(default_factory=list)  # the sound files that the workspace could not take
    undelivered: bool = False  # the PACS did not send all that it has

    @property
    def is_all_there(self) -> bool:
        """Whether trying again would bring nothing more."""
        return not (self.undelivered or self.unsaved)

    def absorb(self, other: "Imported") -> None:
        self.added += other.added
        self.already_there += other.already_there
        self.study_ids = list(dict.fromkeys([*self.study_ids, *other.study_ids]))
        self.failures += other.failures


CarryOn = Callable[[Imported], bool]  # told of each file that has been looked at; False stops the import
