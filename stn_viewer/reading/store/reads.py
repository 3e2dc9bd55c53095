"""Reads in the database. Each method changes the open study only once the change is on disk."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError
from engine.inference.suggestion import Suggestion
from engine.tirads.cytology import Biopsy
from stn_viewer.reading.finding import Finding
from stn_viewer.reading.read import Change, ChangeKind, Read
from stn_viewer.reading.signing import Weight, checks
from stn_viewer.reading.store import rows
from stn_viewer.reading.study import OpenStudy, Signature, Version
from stn_viewer.studies.filing import load_images, studies_of_patient, summary_of
from stn_viewer.studies.notices import notices_of
from stn_viewer.studies.patients import near_matches
from stn_viewer.studies.prepared import load_prepared
from stn_viewer.studies.records import ChangedElsewhere, ImageEntry, Purpose, Status
from stn_viewer.workspace.people import log_event
from stn_viewer.workspace.tables.reading import BiopsyRow, ChangeRow, ReadRow, ReportRow, SuggestionRow, report_hash
from stn_viewer.workspace.tables.studies import ImageRow, StudyRow, ViewingRow
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace


class ReadingStore:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def open(self, study_id: int, *, second_read: bool = False) -> OpenStudy:
        """The team's read, or this user's independent one. Nothing is written."""
        with self._workspace.transaction() as session:
            study = self._load(session, study_id, second_read)
        for finding in study.read.findings.values():
            for view in finding.views.values():
                study.picture(view.image_id)
        return study

    def images(self, study_id: int) -> dict[int, ImageEntry]:
        with self._workspace.transaction() as session:
            return load_images(session, self._workspace.archive, study_id)

    def is_others_work(self, study_id: int) -> bool:
        """Whether anyone else has entered or signed anything in the team's read."""
        with self._workspace.transaction() as session:
            if not (row := rows.read_row(session, study_id)):
                return False
            people = (select(table.reader_id).filter_by(read_id=row.id) for table in (ChangeRow, ReportRow))
            return any(set(session.scalars(query)) - {self._workspace.user.user_id} for query in people)

    def last_edited(self) -> tuple[int, bool] | None:
        """The study that this user changed last, and whether that was a second read."""
        query = select(ReadRow).join(ChangeRow).where(ChangeRow.reader_id == self._workspace.user.user_id)
        query = query.join(StudyRow).where(StudyRow.purpose == Purpose.READING.value)
        with self._workspace.transaction() as session:
            row = session.scalar(query.order_by(ChangeRow.id.desc()).limit(1))
            return (row.study_id, row.second_reader_id is not None) if row else None

    def edit(self, study: OpenStudy, label: str, after: Read, *, continues: bool = False) -> None:
        """An edit that `continues` the last one, as the next keystroke does, is undone together with it."""
        before = study.read.patched(study.history.done[-1].before) if continues else study.read
        self._change(study, ChangeKind.EDIT, label, before, after, continues=continues)

    def undo(self, study: OpenStudy) -> None:
        last = study.history.done[-1]
        self._change(study, ChangeKind.UNDO, last.label, study.read, study.read.patched(last.before))

    def redo(self, study: OpenStudy) -> None:
        last = study.history.undone[-1]
        self._change(study, ChangeKind.REDO, last.label, study.read, study.read.patched(last.after))

    def mark_ready(self, study: OpenStudy) -> None:
        """Hand the draft over for review."""
        if study.is_second_read or study.versions:
            raise UserError("only the team's unsigned read can be marked as ready for review")
        with self._workspace.transaction(writing=True) as session:
            self._editable_row(session, study)
            status = _advance(session, study, Status.READY, Status.UNREAD, Status.IN_PROGRESS)
            log_event(session, self._workspace.user, "marked as ready for review", study.study_id)
        study.summary = replace(study.summary, status=status)

    def sign(
        self,
        study: OpenStudy,
        document: str,
        signed_at: datetime,
        due: date | None = None,
        confirmed: Collection[str] = (),
        also: Callable[[Session, int], object] = lambda _session, _report_id: None,
    ) -> Version:
        """The next version. `confirmed` are the texts of the checks that the reader stood by.

        `also` runs in the same transaction, with the new report's id.
        """
        user = self._workspace.user
        user.require(Permission.SIGN)
        for check in checks(study):
            if check.weight is Weight.BLOCKS or (check.weight is Weight.CONFIRM and check.text not in confirmed):
                raise UserError(check.text.rstrip("."))
        hashes = {image_id: image.sha256 for image_id, image in study.images.items()}
        signature = Signature(user.name, signed_at, study.summary.identity, hashes, study.read)
        record, number = rows.SIGNATURE.dump_json(signature).decode(), len(study.versions) + 1
        with self._workspace.transaction(writing=True) as session:
            _check_unchanged(study, self._load(session, study.study_id, study.is_second_read))
            row = self._editable_row(session, study)
            row.locked, digest = True, report_hash(record, document)
            stored = {"record": record, "document": document, "sha256": digest, "due": due}
            report = ReportRow(read_id=row.id, version=number, revision=row.revision, reader_id=user.user_id, **stored)
            session.add(report)
            session.flush()
            status = _advance(session, study, Status.AMENDED if study.versions else Status.SIGNED, *Status)
            details = {"report": report.id, "sha256": digest, "confirmed": list(confirmed)}
            log_event(session, user, "amended" if study.versions else "signed", study.study_id, **details)
            also(session, report.id)
            read_id, version = row.id, Version(report.id, number, signature, document)
        study.read_id, study.locked, study.versions = read_id, True, (*study.versions, version)
        study.summary = replace(study.summary, status=status)
        study.history.settle()
        return version

    def begin_amendment(self, study: OpenStudy) -> None:
        """The read can be edited again. The signed version stays in force until the next one is signed."""
        self._workspace.user.require(Permission.SIGN)
        if not study.locked:
            raise UserError("only a signed report can be amended")
        self._set_locked(study, False, "began an amendment")

    def abandon_amendment(self, study: OpenStudy) -> None:
        self._workspace.user.require(Permission.SIGN)
        if study.is_being_amended:
            if study.read != (signed := study.versions[-1].signature.read):
                self.edit(study, "abandon the amendment", signed)
            self._set_locked(study, True, "abandoned an amendment")

    def add_biopsy(self, study: OpenStudy, key: int, biopsy: Biopsy) -> None:
        """Also after signing, which changes no version of the report."""
        user, result = self._workspace.user, biopsy.result.value if biopsy.result else rows.UNKNOWN_RESULT
        user.require(Permission.READ)
        assert study.read_id
        with self._workspace.transaction(writing=True) as session:
            session.add(
                BiopsyRow(read_id=study.read_id, finding=key, reader_id=user.user_id, result=result, day=biopsy.day)
            )
            log_event(session, user, "entered a biopsy", study.study_id, finding=key, result=result)
            biopsies = rows.load_biopsies(session, study.read_id)
        study.biopsies = biopsies

    def withdraw_biopsy(self, study: OpenStudy, biopsy_id: int) -> None:
        self._workspace.user.require(Permission.READ)
        with self._workspace.transaction(writing=True) as session:
            session.get_one(BiopsyRow, biopsy_id).withdrawn = True
            log_event(session, self._workspace.user, "withdrew a biopsy", study.study_id, biopsy=biopsy_id)
            now = self._load(session, study.study_id, study.is_second_read)
        study.biopsies, study.visits = now.biopsies, now.visits

    def note_viewed(self, image_id: int) -> None:
        key = {"image_id": image_id, "reader_id": self._workspace.user.user_id}
        with self._workspace.transaction(writing=True) as session:
            if not session.scalar(select(ViewingRow.id).filter_by(**key)):
                session.add(ViewingRow(**key))

    def keep_suggestion(self, read_id: int, finding: Finding, suggestion: Suggestion) -> None:
        key = {"read_id": read_id, "boxes": _boxes(finding), "model": suggestion.model}
        with self._workspace.transaction(writing=True) as session:
            if not session.scalar(select(SuggestionRow.id).filter_by(**key)):
                session.add(SuggestionRow(**key, body=suggestion.model_dump(mode="json")))

    def stored_suggestion(self, study: OpenStudy, finding: Finding) -> Suggestion | None:
        """For exactly these boxes: the last one shown, or else the one made when the study was prepared."""
        query = select(SuggestionRow.body).filter_by(read_id=study.read_id, boxes=_boxes(finding))
        with self._workspace.transaction() as session:
            if body := session.scalar(query.order_by(SuggestionRow.id.desc())):
                return Suggestion.model_validate(body)
            prepared = load_prepared(session, study.study_id)
        views = {plane: (*view.source, view.box) for plane, view in finding.views.items()}
        return prepared.suggestion_for(views) if prepared else None

    def models(self, study: OpenStudy) -> tuple[str, ...]:
        """Those whose suggestions were shown for this read."""
        with self._workspace.transaction() as session:
            query = select(SuggestionRow.model).filter_by(read_id=study.read_id).distinct()
            return tuple(sorted(session.scalars(query)))

    def _load(self, session: Session, study_id: int, second_read: bool) -> OpenStudy:
        user_id, own = self._workspace.user.user_id, session.get_one(StudyRow, study_id)
        others = [each for each in studies_of_patient(session, own) if each.id != study_id]
        viewed = select(ViewingRow.image_id).join(ImageRow).where(ImageRow.study_id == study_id)
        study = OpenStudy(
            summary_of(own),
            load_images(session, self._workspace.archive, study_id),
            is_second_read=second_read,
            visits=rows.load_visits(session, others),
            other_studies=tuple(map(summary_of, rows.in_date_order(others))),
            cautions=tuple(notice.text for notice in notices_of(session, own)),
            has_near_match=bool(near_matches(session, own)),
            removed=own.purpose == Purpose.REMOVED,
            viewed=set(session.scalars(viewed.where(ViewingRow.reader_id == user_id))),
        )
        if prepared := load_prepared(session, study_id):
            study.assembly = prepared.assembly
        if row := rows.read_row(session, study_id, user_id if second_read else None):
            study.read_id, study.revision, study.locked = row.id, row.revision, row.locked
            study.read, study.history = rows.READ.validate_python(row.value), rows.load_history(session, row.id)
            study.versions, study.biopsies = rows.load_versions(session, row.id), rows.load_biopsies(session, row.id)
        return study

    def _editable_row(self, session: Session, study: OpenStudy) -> ReadRow:
        self._workspace.user.require(Permission.READ)
        second_reader_id = self._workspace.user.user_id if study.is_second_read else None
        if not (row := rows.read_row(session, study.study_id, second_reader_id)):
            session.add(row := ReadRow(study_id=study.study_id, second_reader_id=second_reader_id, value={}))
            session.flush()
        if row.locked:
            raise ChangedElsewhere("this study has been signed; to correct it, amend the report")
        if row.revision != study.revision:
            raise ChangedElsewhere
        return row

    def _change(
        self, study: OpenStudy, kind: ChangeKind, label: str, before: Read, after: Read, *, continues: bool = False
    ) -> None:
        user = self._workspace.user
        change = Change(kind, label, before.difference(after), after.difference(before), user.name)
        with self._workspace.transaction(writing=True) as session:
            row = self._editable_row(session, study)
            if continues:
                logged = session.scalars(select(ChangeRow).filter_by(read_id=row.id, revision=row.revision)).one()
            else:
                logged = ChangeRow(read_id=row.id, reader_id=user.user_id, kind=kind.value, label=label)
            row.revision, row.value = row.revision + 1, rows.READ.dump_python(after, mode="json")
            logged.revision = row.revision
            logged.before, logged.after = rows.dump_patch(change.before), rows.dump_patch(change.after)
            session.add(logged)
            status, read_id = _advance(session, study, Status.IN_PROGRESS, Status.UNREAD, Status.READY), row.id
        study.read, study.read_id, study.revision = after, read_id, study.revision + 1
        study.summary = replace(study.summary, status=status)
        study.history.record(change, continues=continues)

    def _set_locked(self, study: OpenStudy, locked: bool, action: str) -> None:
        with self._workspace.transaction(writing=True) as session:
            row = session.get_one(ReadRow, study.read_id)
            versions = len(rows.load_versions(session, row.id))
            if (row.revision, row.locked, versions) != (study.revision, study.locked, len(study.versions)):
                raise ChangedElsewhere
            row.locked = locked
            log_event(session, self._workspace.user, action, study.study_id)
        study.locked = locked


def _advance(session: Session, study: OpenStudy, status: Status, *only_from: Status) -> Status:
    """The study's status afterwards. A second read never changes it."""
    row = session.get_one(StudyRow, study.study_id)
    if not study.is_second_read and row.status in only_from:
        row.status = status.value
    return Status(row.status)


def _check_unchanged(shown: OpenStudy, now: OpenStudy) -> None:
    """A signature covers only what the reader had before them."""
    if len(now.versions) != len(shown.versions):
        raise ChangedElsewhere("this study has been signed in another window, and now shows that report")
    if (now.visits, now.biopsies) != (shown.visits, shown.biopsies):
        raise ChangedElsewhere("this patient's history has changed since the study was opened; look at it again")
    if now.images.keys() != shown.images.keys() or now.summary.status is Status.RECEIVING:
        raise ChangedElsewhere("this study's images have changed since it was opened; look at them again")
    if now.removed or now.has_near_match > shown.has_near_match or not set(now.cautions) <= set(shown.cautions):
        raise ChangedElsewhere("this study has been removed, or has a new notice; look at it again")
    if now.summary.identity != shown.summary.identity:
        raise ChangedElsewhere("this study's patient or date has changed since it was opened; look at it again")


def _boxes(finding: Finding) -> str:
    return "; ".join(
        f"{plane} image {view.image_id} frame {view.frame} box {view.box}"
        for plane, view in finding.views.items()
        if view.box
    )
