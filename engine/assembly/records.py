"""What is read from each image, and what a study's images add up to. All of it is a proposal, in plain JSON."""

from enum import StrEnum

from pydantic import Field

from engine.imaging.geometry import Box, Plane
from engine.records import Record
from engine.tirads import Location

READING_VERSION = 1  # raised when reading improves, so that stored readings are made again
THUMBNAIL = 32, 24  # too coarse to hold any writing

Caliper = tuple[float, float, float, float]  # x0, y0, x1, y1 of its two ends


class Pole(StrEnum):
    UPPER = "upper"
    MID = "mid"
    LOWER = "lower"


class Axis(StrEnum):
    WIDTH = "width"
    DEPTH = "depth"
    LENGTH = "length"


class Subject(StrEnum):
    NODULE = "nodule"
    LOBE = "lobe"
    NODE = "node"  # or anything else that is labelled as outside the gland


class Source(StrEnum):
    LABEL = "label"
    ANATOMY = "anatomy"
    READOUT = "read-out"
    CALIPERS = "calipers"
    REPORT = "report"  # the scanner's structured report
    FINDER = "finder"


class Label(Record):
    """What burned-in words, or a structured report's names, say."""

    side: Location | None = None
    plane: Plane | None = None
    pole: Pole | None = None
    subject: Subject | None = None
    number: int | None = None
    level: int | None = None  # of the neck, 1 to 7
    axis: Axis | None = None


class Conflict(Record):
    """Something that the reader must settle."""

    about: str  # "side", "plane", "pole", "subject", "size", or an axis
    message: str  # a whole sentence
    images: tuple[str, ...] = ()
    choices_mm: tuple[float, ...] = ()


class Measurement(Record):
    """A read-out, a pair of calipers, or both."""

    readout_mm: float | None = None
    caliper: Caliper | None = None
    caliper_mm: float | None = None  # by the file's own scale
    step_mm: float = 0.1  # of the read-out's last digit
    checked: bool = False  # the read-out and the calipers agree
    disputed: bool = False  # they disagree, so neither is offered
    name: Label = Label()  # from the words before the read-out

    @property
    def mm(self) -> float | None:
        return None if self.disputed else self.readout_mm or self.caliper_mm


class Anatomy(Record):
    """The plane and side that the picture itself suggests."""

    plane: Plane
    plane_chance: float
    side: Location | None = None
    side_chance: float = 0.0


class Found(Record):
    box: Box
    score: float


class PaneReading(Record):
    """One picture: the whole scan, or half of a split screen."""

    box: Box
    label: Label = Label()
    contradicted: tuple[str, ...] = ()  # the label's fields for which two answers were written
    anatomy: Anatomy | None = None
    measurements: tuple[Measurement, ...] = ()
    found: tuple[Found, ...] = ()  # by the finder
    marked: bool = False  # calipers or colour flow lie over the tissue


class ImageReading(Record):
    """All that is kept of one image. It holds no text but what was parsed."""

    version: int = READING_VERSION
    cols: int
    rows: int
    frame: int = 0  # the one that was read: the best of a cine loop
    pixel_aspect: float = 1.0
    has_scale: bool = False
    panes: tuple[PaneReading, ...] = ()
    thumbnail: str = ""  # grey levels in hexadecimal, to tell twin frames by


class ReportedSize(Record):
    name: Label
    mm: float


class ReportReading(Record):
    """The sizes in a scanner's structured report."""

    version: int = READING_VERSION
    sizes: tuple[ReportedSize, ...] = ()
    not_understood: tuple[str, ...] = ()  # the coded names of other numbers


class ProposedSize(Record):
    mm: float
    axis: Axis
    checked: bool
    source: Source
    plane: Plane | None = None
    image: str | None = None
    frame: int = 0
    caliper: Caliper | None = None


class ProposedView(Record):
    image: str
    frame: int = 0
    plane: Plane | None
    plane_source: Source | None
    box: Box
    box_source: Source
    measured_on: str | None = None  # differs from `image` where that is a twin frame without calipers


class Structure(Record):
    """A proposed nodule, lobe, isthmus or node."""

    side: Location | None = None
    side_source: Source | None = None
    pole: Pole | None = None
    number: int | None = None  # the sonographer's, which may restart in each lobe
    level: int | None = None
    sizes: dict[Axis, ProposedSize] = Field(default_factory=dict)  # an axis in conflict is left out
    other_sizes: tuple[ProposedSize, ...] = ()  # repeats, and a depth from the longitudinal view as well
    views: tuple[ProposedView, ...] = ()  # the best of each plane, transverse first
    images: tuple[str, ...] = ()  # every one that shows it
    conflicts: tuple[Conflict, ...] = ()

    @property
    def size_mm(self) -> dict[Axis, float | None]:
        return {axis: self.sizes[axis].mm if axis in self.sizes else None for axis in Axis}


class ProposedScale(Record):
    """For a pane of an image that has no scale of its own."""

    pane: Box
    mm_per_px: tuple[float, float]
    checked: bool  # a second read-out gives the same


class ImageSummary(Record):
    """Plane and side are None for a split screen whose halves differ."""

    image: str
    frame: int = 0
    plane: Plane | None = None
    plane_source: Source | None = None
    side: Location | None = None
    side_source: Source | None = None
    pole: Pole | None = None
    number: int | None = None
    calipers: tuple[Caliper, ...] = ()
    measurements: tuple[Measurement, ...] = ()
    scales: tuple[ProposedScale, ...] = ()
    unmeasured: tuple[Found, ...] = ()  # what the finder sees and nobody measured
    conflicts: tuple[Conflict, ...] = ()


class Assembly(Record):
    images: tuple[ImageSummary, ...] = ()
    nodules: tuple[Structure, ...] = ()
    right_lobe: Structure | None = None
    left_lobe: Structure | None = None
    isthmus: Structure | None = None  # its thickness is the depth
    nodes: tuple[Structure, ...] = ()
    unassigned: tuple[Structure, ...] = ()  # measured, with nothing to say what it is
    not_understood: tuple[str, ...] = ()
