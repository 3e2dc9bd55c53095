"""What the store hands to the rest of the app."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from pathlib import Path

from engine.errors import UserError
from engine.imaging.files import open_scan
from engine.imaging.scan import Identity, Scan
from stn_viewer.review.read import Read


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


class Status(StrEnum):
    UNREAD = "unread"
    STARTED = "in progress"
    SIGNED = "signed"


@dataclass(frozen=True)
class StudySummary:
    """A line of the worklist."""

    study_id: int
    identity: Identity
    first_file: str
    synthetic: bool
    status: Status

    @property
    def title(self) -> str:
        return display_name(self.identity) or self.first_file


def display_name(identity: Identity) -> str:
    # A name has up to three spellings, any of which may be blank.
    family, *given = next(filter(None, identity.name.split("=")), "").split("^")
    return ", ".join(part for part in (family, " ".join(given).strip()) if part) or identity.patient_id


@dataclass(frozen=True)
class Prior:
    """A nodule as it was read in an earlier study of the same patient."""

    nodule_id: int
    study_id: int
    number: int
    study_date: date
    read: Read
