"""A version of a report, as it is stored. Every export comes from this, and nothing in it is worked out again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache

from pydantic import TypeAdapter

from engine.imaging.geometry import Box, Plane, Point
from engine.imaging.scan import Identity, StudyDetails
from engine.tirads import Advice, Size
from stn_viewer.reading.study import Version

TITLE = "Thyroid ultrasound report"
IMPRESSION, AMENDMENT = "Impression", "Amendment"
ADDENDUM = "Addendum"  # only in reports from the first release
HEADINGS = {
    "indication": "Indication",
    "comparison": "Comparison",
    "technique": "Technique",
    "gland": "Gland",
    "nodules": "Nodules",
    "lymph_nodes": "Lymph nodes",
    "other": "Other findings",
    "impression": IMPRESSION,
}


@dataclass(frozen=True)
class Section:
    heading: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class ReportedCaliper:
    start: Point
    end: Point
    size: Size


@dataclass(frozen=True)
class ReportedView:
    """A key image."""

    image_id: int
    frame: int = 0
    plane: Plane | None = None
    box: Box | None = None
    calipers: tuple[ReportedCaliper, ...] = ()


@dataclass(frozen=True)
class ReportedLesion:
    kind: str  # "nodule", "node", "bed" or "parathyroid"
    number: int
    title: str  # "Nodule 2"
    tracking_uid: str  # the same at every visit
    place: str = ""  # in words
    side: str | None = None  # "right", "left" or "isthmus"
    pole: str | None = None
    sizes: Mapping[str, Size] = field(default_factory=dict)  # by axis
    size_text: str = ""  # in the site's unit and order of axes
    earlier: tuple[str, ...] = ()  # a line for each earlier scan, the latest first
    descriptors: Mapping[str, str] = field(default_factory=dict)
    system: str = ""  # the key of the risk system that gave `category`
    category: str = ""  # "TR4"
    category_label: str = ""  # "TR4", "EU-TIRADS 4", "suspicious"
    rank: int = 0  # of suspicion, from 1; 0 where it has none
    points: int | None = None
    advice: Advice | None = None
    advice_text: str = ""  # a few words, for a table
    due: date | None = None
    views: tuple[ReportedView, ...] = ()


@dataclass(frozen=True)
class SignedReport:
    uid_seed: str  # shared by the versions of one report; their DICOM UIDs come from it
    version: int  # from 1
    identity: Identity
    signer: str
    signed_at: datetime  # with the offset of the place of signing
    header: tuple[str, ...]
    sections: tuple[Section, ...]  # all of them, from any amendment to the signature
    text: str
    details: StudyDetails = field(default_factory=StudyDetails)
    lesions: tuple[ReportedLesion, ...] = ()  # the most important first
    absent_lobes: tuple[str, ...] = ()  # "right", "left" and "isthmus"
    image_hashes: Mapping[int, str] = field(default_factory=dict)  # of every image that the study had
    letterhead: tuple[str, ...] = ()
    models: tuple[str, ...] = ()  # whose suggestions were made for its nodules
    rules: str = ""
    synthetic: bool = False

    @property
    def impression(self) -> str:
        return "\n".join(line for section in self.sections if section.heading == IMPRESSION for line in section.lines)

    @property
    def due(self) -> date | None:
        """The next scan that it asks for."""
        return min((lesion.due for lesion in self.lesions if lesion.due), default=None)

    def to_json(self) -> str:
        return _adapter().dump_json(self).decode()


def report_of(version: Version) -> SignedReport:
    return _adapter().validate_json(version.document)


@cache
def _adapter() -> TypeAdapter[SignedReport]:
    return TypeAdapter(SignedReport)  # built on first use, to keep start-up short


def sections_text(sections: Iterable[Section]) -> str:
    return "\n\n".join("\n".join((section.heading.upper(), *section.lines)) for section in sections) + "\n"


def report_text(header: Sequence[str], sections: Iterable[Section]) -> str:
    return sections_text([Section(TITLE, tuple(header)), *sections])
