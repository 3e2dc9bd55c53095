"""A PACS, by whichever protocol: searching it, finding priors, and retrieving a whole study. Every call blocks."""

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from pydicom import Dataset, dcmread

from engine.errors import UserError
from engine.imaging.formats.dicom_header import numbers_of, read_details, read_identity, text_of
from engine.imaging.scan import Identity, StudyDetails
from stn_viewer.studies.identity import folded, is_near_match, real_id
from stn_viewer.studies.pacs.settings import PacsSettings, Unreachable, listed
from stn_viewer.workspace.folders import writing_to

MOST_FOUND = 200
MOST_PRIORS = 5
SECONDS_OF_SILENCE = 30.0
_MOST_EXAMINED = 40  # of a patient's earlier studies, each of which may cost a query
_MOST_INSTANCES = 5000
_STUDY_FIELDS = (
    *("StudyInstanceUID", "StudyDate", "StudyDescription", "AccessionNumber", "NumberOfStudyRelatedInstances"),
    *("PatientID", "PatientName", "PatientBirthDate", "IssuerOfPatientID"),
)
_BODY_PART_FIELDS = ("BodyPartExamined", "SeriesDescription", "ProtocolName")
_THYROID = re.compile(r"thyr|tiroid|tireoid|schilddr|schildklier|甲状腺")
_NECK = re.compile(r"\b(neck|hals\w*|cuello|cou|collo|pescoco)\b|颈部")
_VESSELS = re.compile(r"carot|karot|arter|vein|venous|vascul|gefass|颈动脉")
_NO_BODY_PART = re.compile(r"us|ultrasound|ultraschall|sono\w*|ech?o\w*|small|parts?|exam\w*|study|free|form|\d+")


@dataclass(frozen=True)
class FoundStudy:
    identity: Identity
    details: StudyDetails = field(default_factory=StudyDetails)
    modalities: tuple[str, ...] = ()  # empty where the server does not say
    instances: int = 0  # likewise


@dataclass(frozen=True)
class Found:
    studies: list[FoundStudy]  # the latest first
    why_cut_short: str = ""


@dataclass(frozen=True)
class Instance:
    series_uid: str
    uid: str
    sop_class: str


@dataclass(frozen=True)
class Retrieval:
    arrived: int
    expected: int
    trouble: str = ""


class Spool:
    """A folder for one study's files, which takes no other's and none twice."""

    def __init__(self, folder: Path, study_uid: str) -> None:
        self._folder, self.study_uid = folder, study_uid
        self.instances: set[str] = set()
        self.files = 0

    def take(self, encoded: bytes) -> bool:
        header = dcmread(io.BytesIO(encoded), stop_before_pixels=True, force=True)
        if text_of(header, "StudyInstanceUID") != self.study_uid:
            return False
        if (instance := text_of(header, "SOPInstanceUID")) not in self.instances:
            self.files += 1
            with writing_to(self._folder):
                (self._folder / f"IM{self.files}").write_bytes(encoded)
            self.instances.add(instance)
        return True


class Pacs(ABC):
    def __init__(self, settings: PacsSettings) -> None:
        self.settings = settings

    @abstractmethod
    def abort(self) -> None:
        """From any thread: end whatever is in progress."""

    @abstractmethod
    def echo(self) -> None: ...

    @abstractmethod
    def store(self, objects: Sequence[Dataset]) -> None:
        """An object that the server has already counts as stored."""

    @abstractmethod
    def _query(self, level: str, keys: dict[str, str], most: int) -> tuple[list[Dataset], str]:
        """The matches, and why there may be more. A blank key asks for that field."""

    @abstractmethod
    def _retrieve(self, spool: Spool, instance: Instance | None) -> int:
        """One instance, or the whole study. Gives how many the server said that there were, or 0."""

    def find(
        self,
        patient_id: str = "",
        name: str = "",
        days: Sequence[date] = (),
        accession: str = "",
        most: int = MOST_FOUND,
    ) -> Found:
        """Ultrasound studies. `days` is one day, or the first and the last."""
        keys = dict.fromkeys(_STUDY_FIELDS, "") | {"ModalitiesInStudy": "US", "PatientID": patient_id}
        keys |= {"AccessionNumber": accession, "StudyDate": "-".join(day.strftime("%Y%m%d") for day in days)}
        pattern = "*".join(words) + "*" if (words := name.replace(",", " ").split()) else ""
        found: dict[Identity, FoundStudy] = {}
        why_cut_short = ""
        # Whether a name's case counts is up to the server.
        for spelling in dict.fromkeys((pattern, pattern.upper(), pattern.title(), pattern.lower())):
            matches, why = self._query("STUDY", keys | {"PatientName": spelling}, most)
            found |= {study.identity: study for study in map(_found_study, matches)}
            why_cut_short = why_cut_short or why
        # Matching on the modality is optional too.
        studies = [study for study in found.values() if not study.modalities or "US" in study.modalities]
        return Found(
            sorted(studies, key=lambda each: each.identity.study_date or date.min, reverse=True), why_cut_short
        )

    def priors(self, study: Identity) -> list[FoundStudy]:
        """The patient's latest earlier ultrasounds of the neck, and then any that name no body part."""
        if not (real_id(study) and study.study_date):
            return []
        earlier = [
            each
            for each in self.find(study.patient_id).studies
            # The ID is checked again, since * and ? in it are wildcards to the server.
            if each.identity.patient_id == study.patient_id and is_near_match(each.identity, study)
            if (each.identity.study_date or date.max) < study.study_date
        ]
        verdicts = [(self.is_thyroid(each), each) for each in earlier[:_MOST_EXAMINED]]
        return [each for wanted in (True, None) for verdict, each in verdicts if verdict is wanted][:MOST_PRIORS]

    def is_thyroid(self, study: FoundStudy) -> bool | None:
        """Whether it is an ultrasound of the thyroid or neck. None for an ultrasound that does not say."""
        text, modalities = study.details.description, set(study.modalities)
        if not (modalities and self._names_thyroid(text)):
            series = self._series(study.identity.study_uid, "Modality", *_BODY_PART_FIELDS)
            modalities |= {text_of(each, "Modality") for each in series}
            text = " ".join([text, *(text_of(each, keyword) for each in series for keyword in _BODY_PART_FIELDS)])
        if "US" not in modalities:
            return False
        if self._names_thyroid(text):
            return True
        return None if all(map(_NO_BODY_PART.fullmatch, re.findall(r"[^\W_]+", folded(text)))) else False

    def instances(self, study_uid: str) -> list[Instance]:
        found = []
        for series_uid in filter(None, (text_of(each, "SeriesInstanceUID") for each in self._series(study_uid))):
            keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid}
            matches, _ = self._query("IMAGE", keys | {"SOPInstanceUID": "", "SOPClassUID": ""}, _MOST_INSTANCES)
            found += [
                Instance(series_uid, text_of(each, "SOPInstanceUID"), text_of(each, "SOPClassUID")) for each in matches
            ]
        return [each for each in found if each.uid]

    def retrieve(self, study: FoundStudy, folder: Path) -> Retrieval:
        """Writes the study's files. Some servers give up at the first that fails, so the rest are asked for singly."""
        if not study.identity.study_uid:
            raise UserError("the PACS gave no UID for that study")  # a blank one would match every study
        spool, expected, trouble = Spool(folder, study.identity.study_uid), study.instances, ""
        try:
            try:
                expected = max(expected, self._retrieve(spool, None))
            except Unreachable:
                raise
            except UserError as error:
                trouble = str(error)
            if trouble or spool.files < expected:
                instances = self.instances(spool.study_uid)
                expected = len(instances) or expected
                for instance in instances:
                    trouble = self._retrieve_missing(spool, instance) or trouble
        except UserError as error:
            trouble = trouble or str(error)
        return Retrieval(spool.files, max(expected, spool.files), "" if 0 < expected <= spool.files else trouble)

    def _retrieve_missing(self, spool: Spool, instance: Instance) -> str:
        """Gives why it failed."""
        try:
            if instance.uid not in spool.instances:
                self._retrieve(spool, instance)
        except Unreachable:
            raise
        except UserError as error:
            return str(error)
        return ""

    def _series(self, study_uid: str, *fields: str) -> list[Dataset]:
        keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": ""} | dict.fromkeys(fields, "")
        with suppress(Refused):  # not every server answers below the study
            return self._query("SERIES", keys, MOST_FOUND)[0] if study_uid else []
        return []

    def _names_thyroid(self, text: str) -> bool:
        text = folded(text).replace("_", " ")
        own = any(folded(word).replace("_", " ") in text for word in listed(self.settings.thyroid_words))
        return own or bool(_THYROID.search(text) or (_NECK.search(text) and not _VESSELS.search(text)))


class Refused(UserError):
    """The server answered, and said no."""


def connect(settings: PacsSettings) -> Pacs:
    if settings.url:
        from stn_viewer.studies.pacs.dicomweb import WebPacs

        return WebPacs(settings)
    from stn_viewer.studies.pacs.dimse import DimsePacs

    return DimsePacs(settings)


def _found_study(match: Dataset) -> FoundStudy:
    modalities = tuple(listed(text_of(match, "ModalitiesInStudy")))
    instances = int(next(iter(numbers_of(match, "NumberOfStudyRelatedInstances")), 0))
    return FoundStudy(read_identity(match), read_details(match), modalities, instances)
