"""Putting right how studies are filed. All is logged, nothing is deleted, and signed work needs an administrator."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from engine.errors import UserError
from engine.imaging.scan import Identity
from stn_viewer.studies import patients
from stn_viewer.studies.filing import image_rows, summary_of
from stn_viewer.studies.notices import NoticeKind, add_notice, mark_received, withdraw_notices
from stn_viewer.studies.records import SIGNED, Purpose, Status, described
from stn_viewer.workspace.people import log_event
from stn_viewer.workspace.tables.base import EventRow, in_utc
from stn_viewer.workspace.tables.reading import ChangeRow, ReadRow, ReportRow
from stn_viewer.workspace.tables.studies import (
    DistinctRow,
    ImageRow,
    NoticeRow,
    PatientRow,
    SendingRow,
    StudyKeyRow,
    StudyRow,
)
from stn_viewer.workspace.users import Permission, User
from stn_viewer.workspace.workspace import Workspace

IMPORTED = "imported"  # the action that the audit log has for an import that can be undone


@dataclass(frozen=True)
class PastImport:
    import_id: int
    at: datetime
    images: int
    studies: tuple[str, ...]  # their titles


class Rearranger:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @property
    def _user(self) -> User:
        return self._workspace.user

    def change_identity(self, study_id: int, identity: Identity) -> None:
        """Give a study the patient and date that were typed. Its UID stays."""
        _check_dates(identity.birth_date, identity.study_date)
        with self._workspace.transaction(writing=True) as session:
            study = self._changeable(session, study_id)
            change_identity(session, self._user, study, identity)

    def move(self, study_id: int, patient_row: int, day: date | None) -> None:
        """To a patient who is here already."""
        with self._workspace.transaction(writing=True) as session:
            study = self._changeable(session, study_id)
            _check_dates((patient := session.get_one(PatientRow, patient_row)).birth_date, day)
            _refile(session, self._user, study, patient, day)

    def split(self, study_id: int, image_ids: Collection[int]) -> int:
        """Move some images to a new study of the same patient and date. Gives its id."""
        with self._workspace.transaction(writing=True) as session:
            study = self._changeable(session, study_id)
            images = image_rows(session, study_id)
            if not 0 < len(chosen := [each for each in images if each.id in image_ids]) < len(images):
                raise UserError("choose some of the images, and leave at least one")
            _check_unused(session, study, chosen, "split off the other images instead")
            kept = ("patient", "uid", "study_date", "synthetic", "search_text", "details", "header_key")
            part = StudyRow(**{name: getattr(study, name) for name in kept}, first_file=chosen[0].file_name)
            session.add(part)
            session.flush()
            _move_images(session, chosen, study, part)
            log_event(session, self._user, "split a study", study_id, into=part.id, images=sorted(image_ids))
            log_event(session, self._user, "split from a study", part.id, source=study_id)
            return part.id

    def merge(self, first_id: int, second_id: int) -> int:
        """Make two studies of one patient and day into one: the one that has findings, or the first. Gives its id."""
        with self._workspace.transaction(writing=True) as session:
            target, source = (self._changeable(session, each) for each in (first_id, second_id))
            if target is source:
                raise UserError("a study cannot be merged with itself")
            if _has_work(session, source) or (_is_nameless(target) and not _has_work(session, target)):
                target, source = source, target
            if _has_work(session, source):
                raise UserError("both studies have findings, so they cannot be merged; remove one of them instead")
            if source.patient.person != target.patient.person and not _is_nameless(source):
                raise UserError("the studies are of two patients; change the patient of one of them first")
            if source.study_date not in (None, target.study_date):
                raise UserError("the studies are of different days; change the date of one of them first")
            _move_images(session, image_rows(session, source.id), source, target)
            for table in (StudyKeyRow, NoticeRow):
                session.execute(update(table).filter_by(study_id=source.id).values(study_id=target.id))
            source.purpose = Purpose.REMOVED.value
            for study in (source, target):
                log_event(session, self._user, "merged studies", study.id, source=source.id, into=target.id)
            return target.id

    def remove(self, study_id: int) -> None:
        """It leaves the worklist and its patient's history, and can be put back."""
        with self._workspace.transaction(writing=True) as session:
            self._remove(session, self._changeable(session, study_id))

    def put_back(self, study_id: int) -> None:
        with self._workspace.transaction(writing=True) as session:
            study = self._changeable(session, study_id)
            if not image_rows(session, study_id):
                raise UserError("its images were merged into another study")
            study.purpose = Purpose.READING.value
            log_event(session, self._user, "put a study back", study_id)

    def last_import(self) -> PastImport | None:
        """This user's latest, of those that have not been undone."""
        listed = select(ImageRow.id).join(StudyRow).where(ImageRow.import_id == EventRow.id, ~ImageRow.removed)
        own = select(EventRow).filter_by(action=IMPORTED, reader_id=self._user.user_id)
        query = own.where(listed.where(StudyRow.purpose != Purpose.REMOVED.value).exists())
        with self._workspace.transaction() as session:
            if not (event := session.scalar(query.order_by(EventRow.id.desc()).limit(1))):
                return None
            brought = _brought_by(session, event.id)
            titles = tuple(summary_of(study).title for study in brought)
            return PastImport(event.id, in_utc(event.created_at), sum(map(len, brought.values())), titles)

    def undo_import(self, import_id: int) -> list[int]:
        """Remove the studies that it made, and the images that it added to others. Gives the removed studies."""
        removed = []
        with self._workspace.transaction(writing=True) as session:
            for study, images in _brought_by(session, import_id).items():
                self._changeable(session, study.id)
                if len(images) == len(image_rows(session, study.id)):
                    self._remove(session, study)
                    removed.append(study.id)
                else:
                    _check_unused(session, study, images, "that import cannot be undone")
                    for image in images:
                        image.removed = True
                    study.unprepared += 1
                log_event(session, self._user, "undid an import", study.id, images=[each.id for each in images])
        return removed

    def merge_patients(self, study_id: int, patient_row: int) -> None:
        """They share one history from now on. Each study keeps the name and ID that it came with."""
        with self._workspace.transaction(writing=True) as session:
            own, other = session.get_one(StudyRow, study_id).patient, session.get_one(PatientRow, patient_row)
            if own.person == other.person:
                raise UserError("they are one patient already")
            joining, staying = (patients.rows_of_person(session, each) for each in (own, other))
            if _any_signed(patients.studies_of(session, joining)):
                joining, staying = staying, joining
            self._require(patients.studies_of(session, joining))
            person = staying[0].person
            for row in joining:
                row.merged_into = person
            self._note_patients(session, "merged patients", joining, staying)

    def part_patient(self, patient_row: int) -> None:
        """Undo a merge: this patient's studies leave the history that they share."""
        with self._workspace.transaction(writing=True) as session:
            leaving = session.get_one(PatientRow, patient_row)
            if not (staying := [each for each in patients.rows_of_person(session, leaving) if each is not leaving]):
                raise UserError("that patient is not merged with another")
            # What was signed on either side may rest on the other's history.
            self._require(patients.studies_of(session, [leaving, *staying]))
            leaving.merged_into = staying[0].merged_into = None
            for row in staying[1:]:
                row.merged_into = staying[0].id
            _mark_distinct(session, leaving, staying[0])
            self._note_patients(session, "parted patients", [leaving], staying)

    def mark_distinct(self, study_id: int, patient_row: int) -> None:
        """A near match is another person, and is not asked about again."""
        self._user.require(Permission.READ)
        with self._workspace.transaction(writing=True) as session:
            own = session.get_one(StudyRow, study_id).patient
            _mark_distinct(session, own, session.get_one(PatientRow, patient_row))
            log_event(session, self._user, "told patients apart", study_id, patients=[own.id, patient_row])

    def dismiss(self, notice_id: int) -> None:
        self._user.require(Permission.READ)
        with self._workspace.transaction(writing=True) as session:
            if notice := session.get(NoticeRow, notice_id):
                log_event(session, self._user, "dismissed a notice", notice.study_id, text=notice.text)
                session.delete(notice)

    def _changeable(self, session: Session, study_id: int) -> StudyRow:
        self._require([study := session.get_one(StudyRow, study_id)])
        return study

    def _require(self, studies: Sequence[StudyRow]) -> None:
        self._user.require(Permission.READ)
        if _any_signed(studies) and not self._user.may(Permission.ADMINISTER):
            raise UserError("that would change a signed study, so it needs an administrator")

    def _remove(self, session: Session, study: StudyRow) -> None:
        study.purpose = Purpose.REMOVED.value
        mark_received(session, study)
        _withdraw_unsent(session, study)
        log_event(session, self._user, "removed a study", study.id)

    def _note_patients(
        self, session: Session, action: str, these: Sequence[PatientRow], those: Sequence[PatientRow]
    ) -> None:
        sides = {"patients": [each.id for each in these], "others": [each.id for each in those]}
        for study in patients.studies_of(session, [*these, *those]):
            patients.index_for_search(session, study)
            log_event(session, self._user, action, study.id, **sides)


def change_identity(session: Session, by: User, study: StudyRow, identity: Identity) -> bool:
    """Gives whether anything changed."""
    patient = study.patient
    if patients.identity_of_patient(patient) != replace(identity, study_uid="", study_date=None):
        patient = patients.patient_for(session, identity)
    return _refile(session, by, study, patient, identity.study_date)


def _refile(session: Session, by: User, study: StudyRow, patient: PatientRow, day: date | None) -> bool:
    before, moved = patients.identity_of(study), patient is not study.patient or day != study.study_date
    study.patient, study.study_date = patient, day
    patients.index_for_search(session, study)
    if moved:
        withdraw_notices(session, study.id, NoticeKind.IDENTITY)
        if study.status in SIGNED:
            _withdraw_unsent(session, study)
            text = f"Its report was signed for {described(before)}. Amend the report to issue it as it is now filed."
            add_notice(session, study.id, NoticeKind.IDENTITY, text)
        facts = json.loads(json.dumps({"was": asdict(before), "now": asdict(patients.identity_of(study))}, default=str))
        log_event(session, by, "changed patient or date", study.id, **facts)
    return moved


def _withdraw_unsent(session: Session, study: StudyRow) -> None:
    reports = select(ReportRow.id).join(ReadRow).where(ReadRow.study_id == study.id)
    session.execute(delete(SendingRow).where(SendingRow.report_id.in_(reports), SendingRow.sent_at.is_(None)))


def _check_dates(born: date | None, day: date | None) -> None:
    if day and day > date.today():
        raise UserError("the date of the study is in the future")
    if born and born > (day or date.today()):
        raise UserError("the birth date is after the date of the study")


def _any_signed(studies: Sequence[StudyRow]) -> bool:
    return any(study.status in SIGNED for study in studies)


def _is_nameless(study: StudyRow) -> bool:
    return patients.identity_of_patient(study.patient).is_blank


def _has_work(session: Session, study: StudyRow) -> bool:
    reads = session.scalars(select(ReadRow).filter_by(study_id=study.id))
    return study.status in SIGNED or any(read.locked or read.value.get("findings") for read in reads)


def _mark_distinct(session: Session, first: PatientRow, second: PatientRow) -> None:
    session.add_all(DistinctRow(patient_id=a.id, other_id=b.id) for a, b in ((first, second), (second, first)))


def _brought_by(session: Session, import_id: int) -> dict[StudyRow, list[ImageRow]]:
    query = select(StudyRow, ImageRow).join(ImageRow).where(ImageRow.import_id == import_id, ~ImageRow.removed)
    brought: dict[StudyRow, list[ImageRow]] = {}
    for study, image in session.execute(query.order_by(ImageRow.id)):
        if study.purpose != Purpose.REMOVED:
            brought.setdefault(study, []).append(image)
    return brought


def _check_unused(session: Session, study: StudyRow, images: Sequence[ImageRow], advice: str) -> None:
    """The log counts too, since undo would bring back a view of an image that has gone."""
    log = session.scalars(select(ChangeRow.after).join(ReadRow).where(ReadRow.study_id == study.id))
    used = set(_image_ids(list(log)))
    if image := next((each for each in images if each.id in used), None):
        raise UserError(f"a finding has used the image {image.file_name}, so it stays in its study; {advice}")


def _image_ids(value: Any) -> Iterator[int]:
    if isinstance(value, dict):
        if "image_id" in value:
            yield value["image_id"]
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _image_ids(each)


def _move_images(session: Session, images: Sequence[ImageRow], source: StudyRow, target: StudyRow) -> None:
    copied = ("sha256", "file_name", "content", "position", "frames", "thumbnail", "import_id")
    for image in images:
        there = session.scalar(select(ImageRow).filter_by(study_id=target.id, content=image.content))
        there = there or ImageRow(study_id=target.id, **{name: getattr(image, name) for name in copied})
        there.removed, there.moved_to = False, None
        session.add(there)
        session.flush()
        image.removed, image.moved_to = True, there.id
    for study in (source, target):
        study.unprepared += 1
    if target.status == Status.READY:
        target.status = Status.IN_PROGRESS.value
