"""A workspace folder, as one reader sees it. Safe to call from any thread."""

import getpass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import select

from engine.errors import Problems, UserError
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.labelling.store.cases import reader_named
from stn_viewer.labelling.store.queue import LabelQueue
from stn_viewer.labelling.store.similar import SimilarStore
from stn_viewer.labelling.store.votes import VoteStore
from stn_viewer.reading import store as reads
from stn_viewer.reading.history import Change, History
from stn_viewer.reading.open_read import OpenRead
from stn_viewer.reading.read import Read
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reading.suggestions import SuggestionStore
from stn_viewer.reporting import store as reports
from stn_viewer.reporting.documents import Document, load_document, load_images
from stn_viewer.reporting.outbox import Outbox
from stn_viewer.studies import worklist
from stn_viewer.studies.intake import Intake
from stn_viewer.studies.records import ImageEntry, Status, StudySummary
from stn_viewer.workspace.access import make_private
from stn_viewer.workspace.archive import Archive, archived_files
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.layout import DATABASE_FILE, IMAGES_FOLDER, MODELS_FOLDER, OWN_NAMES
from stn_viewer.workspace.scratch import sweep
from stn_viewer.workspace.tables import NoduleRow, ReaderRow, ReadRow, ReportRow
from stn_viewer.workspace.team import load_team

if TYPE_CHECKING:  # they would slow every start
    from stn_viewer.labelling.store.intake import LabelIntake
    from stn_viewer.labelling.store.label_set import LabelSet
    from stn_viewer.workspace.verification import Checked


class Workspace:
    def __init__(self, home: Path, reader: str | None = None) -> None:
        self.home = home.resolve()
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.team = load_team(self.home)
            self.reader = reader or (self.team.reader if self.team else getpass.getuser())
            shared = self.team.shared_folder() if self.team else self.home
            where, images = self.team.url if self.team else self.home / DATABASE_FILE, shared / IMAGES_FOLDER
            # Before anything else is touched, since it may be a newer release's.
            self._database = Database(where, self.home, may_be_new=not any(archived_files(images)))
            self.archive = Archive(images, shared=bool(self.team))
            for folder in (self.home, shared, images, shared / MODELS_FOLDER):
                sweep(folder)
            if not (self.team and shared == self.home):
                make_private(self.home, OWN_NAMES)
        except OSError as error:
            raise UserError(f"{home} cannot be used as a workspace: {error.strerror}") from error
        self.suggestions = SuggestionStore(self._database)
        with self._database.transaction() as session:
            is_new = not session.scalar(select(ReaderRow.id).filter_by(name=self.reader))
        with self._database.transaction(writing=is_new) as session:
            row = reader_named(session, self.reader)
            self._reader_id, self.blind = row.id, row.blind
        self.intake = Intake(self._database, self.archive, self._reader_id)
        self.reports = reports.ReportStore(self._database, self.suggestions, self._reader_id, self.reader)
        self.similar = SimilarStore(self._database, self.archive)
        self.outbox = Outbox(self._database)
        self.queue = LabelQueue(self._database, self._reader_id)
        self.votes = VoteStore(self._database, self.archive, self._reader_id)
        self.models = ModelRegistry(self._database, shared / MODELS_FOLDER, self._reader_id, shared=bool(self.team))

    @cached_property
    def label_intake(self) -> "LabelIntake":
        from stn_viewer.labelling.store.intake import LabelIntake

        return LabelIntake(self._database, self.archive)

    @cached_property
    def label_set(self) -> "LabelSet":
        from stn_viewer.labelling.store.label_set import LabelSet

        return LabelSet(self._database, self.archive, self._reader_id)

    def close(self) -> None:
        self._database.close()

    def verify(self) -> "Checked":
        from stn_viewer.workspace.verification import verify

        return verify(self._database, self.archive, self.models)

    def back_up(self, file: Path) -> "Checked":
        from stn_viewer.workspace.backup import back_up

        return back_up(self.home, self._database, self.archive, self.models, file)

    def set_blind(self, blind: bool) -> None:
        """While `blind` is set, nothing may show this reader the model's or another reader's answers."""
        with self._database.transaction(writing=True) as session:
            session.get_one(ReaderRow, self._reader_id).blind = blind
        self.blind = blind

    def take_in_signed(self, problems: Problems) -> None:
        if self.label_intake.adopt_signed(problems):
            self.label_set.freeze_newcomers()

    def worklist(self, text: str = "", status: Status | None = None) -> list[StudySummary]:
        with self._database.transaction() as session:
            return worklist.search(session, self._reader_id, text, status)

    def last_edited(self) -> tuple[int, int] | None:
        """Its study and its read."""
        query = select(NoduleRow.study_id, ReadRow.id).join(ReadRow.nodule).where(ReadRow.reader_id == self._reader_id)
        with self._database.transaction() as session:
            row = session.execute(query.order_by(ReadRow.updated_at.desc()).limit(1)).first()
            return (row[0], row[1]) if row else None

    def images(self, study_id: int) -> dict[int, ImageEntry]:
        with self._database.transaction() as session:
            return load_images(session, self.archive, study_id)

    def add_nodule(self, study_id: int, read: Read) -> int:
        with self._database.transaction(writing=True) as session:
            return reads.create_read(session, study_id, self._reader_id, read)

    def open(self, study_id: int) -> OpenStudy:
        """A study always has a nodule to work on, even if it is blank or marked as no nodule."""
        query = reads.reads_of(study_id, self._reader_id)
        with self._database.transaction() as session:
            is_new = session.scalar(query) is None
        if is_new:
            self.add_nodule(study_id, Read())
        with self._database.transaction() as session:
            study = OpenStudy(
                summary=worklist.summary_of(session, study_id, self._reader_id),
                images=load_images(session, self.archive, study_id),
                pictures={},
                nodules=[],
                priors=worklist.priors_of(session, study_id, self._reader_id, blind=self.blind),
            )
            for row in session.scalars(query):
                read, history = reads.load_read(session, row), History(reads.load_log(session, row.id))
                nodule, save = row.nodule, partial(self._save, row.id)
                study.nodules.append(
                    OpenRead(row.id, nodule.id, nodule.number, read, row.revision, history, study.pictures, save)
                )
            if report := reports.report_row(session, study_id, self._reader_id):
                study.notes, study.notes_revision = reports.load_notes(report), report.revision
                study.signed, study.addenda = reports.load_signed(report), reports.load_addenda(session, report)
        for image_id in {image_id for nodule in study.nodules for image_id in nodule.reachable_images()}:
            study.pictures[image_id] = study.images[image_id].open()
        return study

    def signed_reports(self) -> list[int]:
        """Everyone's."""
        query = select(ReportRow.id).where(ReportRow.signed.is_not(None)).order_by(ReportRow.id)
        with self._database.transaction() as session:
            return list(session.scalars(query))

    def report_id(self, study: OpenStudy) -> int:
        """Of this reader's signed report."""
        with self._database.transaction() as session:
            report = reports.report_row(session, study.summary.study_id, self._reader_id)
            assert report
            assert report.signed
            return report.id

    def document(self, report_id: int) -> Document:
        with self._database.transaction() as session:
            return load_document(session, self.archive, report_id)

    def _save(self, read_id: int, revision: int, change: Change) -> None:
        with self._database.transaction(writing=True) as session:
            reads.save_change(session, read_id, revision, change)
