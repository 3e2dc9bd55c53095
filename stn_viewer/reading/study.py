"""The open study: its read, its signed versions, and the patient's lesions at their other visits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime

from engine.assembly.records import Assembly
from engine.imaging.scan import Identity
from engine.tirads.cytology import Biopsy
from engine.tirads.systems import ACR, RiskSystem
from stn_viewer.reading.finding import Finding, Kind, Presence
from stn_viewer.reading.measurement import Calibration
from stn_viewer.reading.read import History, Read
from stn_viewer.studies.records import ImageEntry, Picture, StudySummary


@dataclass(frozen=True)
class Signature:
    """What a version of the report rests on."""

    signer: str
    signed_at: datetime
    identity: Identity
    image_hashes: Mapping[int, str]
    read: Read
    addenda: tuple[str, ...] = ()  # free text from the first release, which its values do not reflect


@dataclass(frozen=True)
class Version:
    report_id: int
    number: int
    signature: Signature
    document: str = field(repr=False)  # JSON, which `stn_viewer.reporting` writes and reads


@dataclass(frozen=True)
class RecordedBiopsy:
    biopsy_id: int
    biopsy: Biopsy
    entered_by: str


@dataclass(frozen=True)
class Visit:
    """A finding in another study of the same patient: as last signed, or as drafted if it never was."""

    study_id: int
    day: date | None
    finding: Finding
    signer: str | None
    calibrations: tuple[Calibration, ...] = ()
    biopsies: tuple[RecordedBiopsy, ...] = ()
    addenda: tuple[str, ...] = ()


@dataclass
class OpenStudy:
    summary: StudySummary
    images: dict[int, ImageEntry]  # in acquisition order
    read: Read = field(default_factory=Read)
    read_id: int | None = None  # None until the first edit
    revision: int = 0
    history: History = field(default_factory=History)
    is_second_read: bool = False
    locked: bool = False  # signed, and not being amended
    versions: tuple[Version, ...] = ()
    biopsies: Mapping[int, tuple[RecordedBiopsy, ...]] = field(default_factory=dict)  # entered here, by finding
    visits: tuple[Visit, ...] = ()  # the oldest first
    other_studies: tuple[StudySummary, ...] = ()  # of this patient, read or not, the oldest first
    cautions: tuple[str, ...] = ()  # about its identity, or how it arrived
    has_near_match: bool = False  # another patient may be this one
    removed: bool = False
    assembly: Assembly | None = None  # what the scanner's marks add up to, once they have been read
    skipped: set[object] = field(default_factory=set)  # the offers that the reader has passed over since it opened
    viewed: set[int] = field(default_factory=set)  # the images that this user has looked at
    pictures: dict[int, Picture] = field(default_factory=dict)  # the images that have been opened
    system: RiskSystem = ACR

    @property
    def study_id(self) -> int:
        return self.summary.study_id

    @property
    def day(self) -> date | None:
        return self.summary.identity.study_date

    @property
    def is_being_amended(self) -> bool:
        return bool(self.versions) and not self.locked

    @property
    def late_images(self) -> list[int]:
        """Those that arrived after the last signature."""
        return [key for key in self.images if self.versions and key not in self.versions[-1].signature.image_hashes]

    def picture(self, image_id: int) -> Picture:
        if image_id not in self.pictures:
            self.pictures[image_id] = self.images[image_id].open()
        return self.pictures[image_id]

    def findings(self, *kinds: Kind) -> dict[int, Finding]:
        """Those of these kinds that were seen."""
        every = self.read.findings.items()
        return {key: each for key, each in every if each.kind in kinds and each.presence is Presence.SEEN}

    def visits_of(self, lesion: str) -> list[Visit]:
        return [visit for visit in self.visits if visit.finding.lesion == lesion]

    def earlier_visits(self, lesion: str) -> list[Visit]:
        return [visit for visit in self.visits_of(lesion) if self._is_earlier(visit.day, visit.study_id)]

    def biopsies_of(self, key: int, finding: Finding) -> list[RecordedBiopsy]:
        """At whichever visit they were entered."""
        elsewhere = [each for visit in self.visits_of(finding.lesion) for each in visit.biopsies]
        return [*elsewhere, *self.biopsies.get(key, ())]

    @property
    def unlinked(self) -> list[Visit]:
        """The latest visit of each of the patient's lesions that this read has no finding for."""
        here = {finding.lesion for finding in self.read.findings.values()}
        latest = {visit.finding.lesion: visit for visit in self.visits if visit.finding.kind is not Kind.LOBE}
        return [visit for lesion, visit in latest.items() if lesion not in here]

    @property
    def awaited(self) -> list[Visit]:
        """Lesions that were there at their last visit. Each must be marked as seen, not seen or removed."""
        last = (visits[-1] for each in self.unlinked if (visits := self.earlier_visits(each.finding.lesion)))
        return [visit for visit in last if visit.finding.presence is Presence.SEEN]

    def number(self, finding: Finding) -> int:
        """A lesion keeps its first number, unless another has it, as after two patients were merged."""
        return _numbers([*self._in_order_of_claim(), finding])[finding.kind, finding.lesion]

    def next_number(self, kind: Kind) -> int:
        numbers = _numbers(self._in_order_of_claim())
        return max((number for (own, _), number in numbers.items() if own is kind), default=0) + 1

    def title(self, finding: Finding) -> str:
        if finding.kind is Kind.LOBE and finding.location:
            return finding.location.phrase.capitalize()
        return f"{finding.kind.title} {self.number(finding)}"

    def _in_order_of_claim(self) -> list[Finding]:
        """What was signed comes before any draft, and then the earlier study first."""
        claims = [((not v.signer, v.day or date.max, v.study_id), v.finding) for v in self.visits]
        own = not self.versions or self.is_second_read, self.day or date.max, self.study_id
        claims += [(own, finding) for finding in self.read.findings.values()]
        return [finding for _, finding in sorted(claims, key=lambda claim: claim[0])]

    def _is_earlier(self, day: date | None, study_id: int) -> bool:
        return day is not None and self.day is not None and (day, study_id) < (self.day, self.study_id)


def _numbers(findings: Iterable[Finding]) -> dict[tuple[Kind, str], int]:
    numbers: dict[tuple[Kind, str], int] = {}
    for finding in findings:
        if (finding.kind, finding.lesion) not in numbers:
            taken = {number for (kind, _), number in numbers.items() if kind is finding.kind}
            numbers[finding.kind, finding.lesion] = max(taken) + 1 if finding.number in taken else finding.number
    return numbers
