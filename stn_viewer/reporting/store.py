"""Notes, signatures and addenda."""

import hashlib
from datetime import UTC, datetime

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError
from engine.tirads import RULES_VERSION
from stn_viewer.reading.signing import blockers
from stn_viewer.reading.store import begin_report, check_unsigned, reads_of
from stn_viewer.reading.study import Addendum, Notes, OpenStudy, Signed
from stn_viewer.reading.suggestions import SuggestionStore
from stn_viewer.reporting.wording import compose, patient_lines
from stn_viewer.studies.records import ChangedElsewhere
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.tables.reading import AddendumRow
from stn_viewer.workspace.tables.reading import ReportRow

_NOTES, _SIGNED = TypeAdapter(Notes), TypeAdapter(Signed)
MOST_CHARACTERS = 10_000


def report_row(session: Session, study_id: int, reader_id: int) -> ReportRow | None:
    return session.scalar(select(ReportRow).filter_by(study_id=study_id, reader_id=reader_id))


def load_notes(row: ReportRow) -> Notes:
    return _NOTES.validate_python(row.notes)


def load_signed(row: ReportRow) -> Signed | None:
    if row.signed is None:
        return None
    if _hash(row.signed) != row.signed_sha256:
        raise UserError("this study's signed report no longer matches its signature")
    return _SIGNED.validate_json(row.signed)


def load_addenda(session: Session, row: ReportRow) -> list[Addendum]:
    rows = session.scalars(select(AddendumRow).filter_by(report_id=row.id).order_by(AddendumRow.id)).all()
    if any(_hash(each.text) != each.sha256 for each in rows):
        raise UserError("an addendum to this study's report no longer matches its signature")
    # SQLite forgets the zone, which was UTC.
    return [Addendum(each.reader.name, each.created_at.replace(tzinfo=UTC), each.text) for each in rows]


class ReportStore:
    """Each method changes the open study only once the change is on disk."""

    def __init__(self, database: Database, suggestions: SuggestionStore, reader_id: int, reader: str) -> None:
        self._database, self._suggestions, self._reader_id, self._reader = database, suggestions, reader_id, reader

    def save_notes(self, study: OpenStudy, notes: Notes) -> None:
        _check_length(notes.gland, notes.lymph_nodes)
        with self._database.transaction(writing=True) as session:
            row = self._unsigned_row(session, study)
            row.notes, row.revision = _NOTES.dump_python(notes, mode="json"), row.revision + 1
        study.notes, study.notes_revision = notes, study.notes_revision + 1

    def sign(self, study: OpenStudy) -> None:
        if reasons := blockers(study):
            raise UserError(" ".join(reasons).rstrip("."))
        sections, nodules = compose(study)
        signed = Signed(
            reader=self._reader,
            signed_at=datetime.now(UTC).replace(microsecond=0),
            rules=RULES_VERSION,
            models=self._suggestions.models(nodule.read_id for nodule in study.present),
            image_hashes={image_id: image.sha256 for image_id, image in study.images.items()},
            patient=patient_lines(study.summary),
            sections=sections,
            nodules=nodules,
            synthetic=study.summary.synthetic,
        )
        with self._database.transaction(writing=True) as session:
            row = self._unsigned_row(session, study)
            stored = session.scalars(reads_of(study.summary.study_id, self._reader_id))
            if [(read.id, read.revision) for read in stored] != [
                (each.read_id, each.revision) for each in study.nodules
            ]:
                raise ChangedElsewhere
            row.signed = _SIGNED.dump_json(signed).decode()
            row.signed_sha256 = _hash(row.signed)
        study.signed = signed

    def add_addendum(self, study: OpenStudy, text: str) -> None:
        if not (text := text.strip()):
            raise UserError("the addendum is empty")
        _check_length(text)
        with self._database.transaction(writing=True) as session:
            row = report_row(session, study.summary.study_id, self._reader_id)
            if row is None or row.signed is None:
                raise UserError("only a signed report takes addenda")
            session.add(AddendumRow(report_id=row.id, reader_id=self._reader_id, text=text, sha256=_hash(text)))
            addenda = load_addenda(session, row)
        study.addenda = addenda

    def _unsigned_row(self, session: Session, study: OpenStudy) -> ReportRow:
        key = {"study_id": study.summary.study_id, "reader_id": self._reader_id}
        check_unsigned(session, **key)
        row = begin_report(session, **key)
        if row.revision != study.notes_revision:
            raise ChangedElsewhere
        return row


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _check_length(*texts: str) -> None:
    if max(map(len, texts)) > MOST_CHARACTERS:
        raise UserError(f"the text is over the limit of {MOST_CHARACTERS} characters")
