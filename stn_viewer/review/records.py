"""What the store hands to the rest of the app."""

from dataclasses import dataclass
from pathlib import Path

from engine.imaging.scan import Identity, Pixels, Scan
from engine.tirads import Findings


@dataclass(frozen=True)
class Picture:
    """An archived image, with the frame that a read shows already decoded."""

    image_id: int
    name: str
    path: Path
    scan: Scan
    pixels: Pixels


@dataclass(frozen=True)
class ReadSummary:
    """A line of the worklist."""

    read_id: int
    study_id: int
    nodule_number: int
    identity: Identity
    first_file: str
    synthetic: bool
    findings: Findings

    @property
    def title(self) -> str:
        family, *given = self.identity.name.split("=")[0].split("^")
        name = ", ".join(part for part in (family, " ".join(given).strip()) if part)
        return name or self.identity.patient_id or self.first_file
