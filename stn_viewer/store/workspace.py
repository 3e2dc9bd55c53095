"""A workspace folder, as one reader sees it. Safe to call from any thread."""

import getpass
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from platformdirs import user_data_path
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError, located
from engine.imaging.files import open_scan
from engine.imaging.scan import Scan, check_one_nodule
from stn_viewer.review.history import Change, History
from stn_viewer.review.open_read import OpenRead
from stn_viewer.review.planes import assign_planes
from stn_viewer.review.read import Read, ReadView
from stn_viewer.review.records import Picture, ReadSummary
from stn_viewer.store import reads, studies
from stn_viewer.store.archive import Archive
from stn_viewer.store.database import Database
from stn_viewer.store.suggestions import SuggestionStore
from stn_viewer.store.tables import ImageRow, NoduleRow, ReaderRow, ReadRow, ViewRow

DATABASE_FILE = "workspace.sqlite3"


def default_home() -> Path:
    return user_data_path("stn-viewer", appauthor=False)


class Workspace:
    def __init__(self, home: Path, reader: str | None = None) -> None:
        self.home = home.resolve()
        self.reader = reader or getpass.getuser()
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = Database(self.home / DATABASE_FILE)
            self._archive = Archive(self.home / "images")
        except OSError as error:
            raise UserError(f"{home} cannot be used as a workspace: {error.strerror}") from error
        self.suggestions = SuggestionStore(self._database)
        with self._database.transaction(writing=True) as session:
            row = session.scalar(select(ReaderRow).filter_by(name=self.reader)) or ReaderRow(name=self.reader)
            session.add(row)
            session.flush()
            self._reader_id = row.id

    def close(self) -> None:
        self._database.engine.dispose()

    def worklist(self) -> list[ReadSummary]:
        """The newest study first."""
        query = select(ReadRow).join(NoduleRow).where(ReadRow.reader_id == self._reader_id)
        with self._database.transaction() as session:
            rows = session.scalars(query.order_by(NoduleRow.study_id.desc(), NoduleRow.number))
            return [reads.summary_of(row) for row in rows]

    def last_edited(self) -> int | None:
        query = select(ReadRow.id).filter_by(reader_id=self._reader_id).order_by(ReadRow.updated_at.desc())
        with self._database.transaction() as session:
            return session.scalar(query.limit(1))

    def import_views(self, paths: Sequence[Path]) -> int:
        """The read of one nodule's one or two views: a new one, unless these images have one already."""
        if len(paths) > 2:
            raise UserError(f"{len(paths)} files were given; open one nodule's transverse and longitudinal views")
        scans = [open_scan(path) for path in paths]
        with located(" and ".join(path.name for path in paths)):
            check_one_nodule(scans[0].identity, scans[-1].identity)
        arrivals = [self._take_in(path, scan) for path, scan in zip(paths, scans, strict=True)]
        planes = assign_planes([f"{arrival.file_name} {arrival.scan.description}" for arrival in arrivals])
        with self._database.transaction(writing=True) as session:
            study = studies.study_for(session, arrivals)
            image_ids = [studies.image_for(session, study.id, arrival) for arrival in arrivals]
            if existing := self._read_showing(session, set(image_ids)):
                return existing
            read = Read()
            for plane, image_id in zip(planes, image_ids, strict=True):
                read = read.with_view(plane, ReadView(image_id))
            return reads.create_read(session, studies.new_nodule(session, study.id), self._reader_id, read)

    def import_into(self, summary: ReadSummary, path: Path) -> Picture:
        """One more image for an existing read's study."""
        scan = open_scan(path)
        with located(path.name):
            if summary.identity.is_blank and not scan.identity.is_blank:
                raise UserError(
                    "it belongs to a named patient or study, and the open read does not; "
                    "if they show one nodule, open both files together"
                )
            check_one_nodule(summary.identity, scan.identity)
        arrival = self._take_in(path, scan)
        with self._database.transaction(writing=True) as session:
            image_id = studies.image_for(session, summary.study_id, arrival)
        return self._picture(image_id, arrival.file_name, arrival.sha256)

    def add_nodule(self, summary: ReadSummary, beside: Read) -> int:
        """A blank read of another nodule on the same images."""
        read = Read()
        for plane, view in beside.views.items():
            read = read.with_view(plane, replace(view, box=None))
        with self._database.transaction(writing=True) as session:
            return reads.create_read(session, studies.new_nodule(session, summary.study_id), self._reader_id, read)

    def open(self, read_id: int) -> OpenRead:
        with self._database.transaction() as session:
            row = session.get_one(ReadRow, read_id)
            summary, revision = reads.summary_of(row), row.revision
            read, history = reads.load_read(session, row), History(reads.load_log(session, read_id))
            states = [read, *(change.before for change in history.done), *(change.after for change in history.undone)]
            image_ids = {view.image_id for state in states for view in state.views.values()}
            columns = select(ImageRow.id, ImageRow.file_name, ImageRow.sha256)
            images = session.execute(columns.where(ImageRow.id.in_(image_ids))).all()
        pictures = {image.id: self._picture(*image) for image in images}
        return OpenRead(summary, read, revision, history, pictures, partial(self._save, read_id))

    def _save(self, read_id: int, revision: int, change: Change) -> None:
        with self._database.transaction(writing=True) as session:
            reads.save_change(session, read_id, revision, change)

    def _take_in(self, path: Path, scan: Scan) -> studies.Arrival:
        name = os.fsencode(path.name).decode(errors="replace")
        try:
            return studies.Arrival(name, self._archive.add(path), scan)
        except OSError as error:
            raise UserError(f"{name} could not be copied into the workspace: {error.strerror}") from error

    def _picture(self, image_id: int, name: str, sha256: str) -> Picture:
        path = self._archive.path(sha256)
        try:
            scan = open_scan(path)
        except UserError as error:
            raise UserError(
                f"the workspace's copy of {name} is missing or damaged; open the original again to restore it"
            ) from error
        return Picture(image_id, name, path, scan, scan.decode(0))

    def _read_showing(self, session: Session, image_ids: set[int]) -> int | None:
        query = select(ReadRow.id).filter_by(reader_id=self._reader_id)
        for image_id in image_ids:
            query = query.where(ReadRow.id.in_(select(ViewRow.read_id).filter_by(image_id=image_id)))
        return session.scalar(query.order_by(ReadRow.id))
