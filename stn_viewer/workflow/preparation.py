"""Preparing studies: reading each image, assembling them, and asking the model about the proposed nodules.

It is slow, so it runs in the service or in a child process, and never in the window's.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from sqlalchemy import select

from engine import cli
from engine.assembly.grouping import assemble
from engine.assembly.reading import ImageReader, Proposal
from engine.assembly.records import READING_VERSION, ImageReading, ReportReading, Structure
from engine.data.sample import View
from engine.files import fingerprint_of, sha256
from engine.imaging.crop import Frame
from engine.imaging.scan import Pixels
from engine.inference.protocol import Task
from engine.inference.suggestion import Suggestion
from engine.model_folder.manifest import read_manifest
from engine.threads import worked_ahead
from stn_viewer.studies.filing import load_images
from stn_viewer.studies.headers import site_words
from stn_viewer.studies.prepared import Prepared, keep_prepared, unprepared_studies
from stn_viewer.studies.records import ImageEntry, Status
from stn_viewer.workflow.waited_model import WaitedModel
from stn_viewer.workspace.layout import WORDS_FILE
from stn_viewer.workspace.tables.studies import ImageReadingRow, ScannerReportRow, StudyKeyRow, StudyRow
from stn_viewer.workspace.workspace import Workspace


class Preparation:
    """Each image's reading is stored as it is made, so the work carries on after a kill."""

    def __init__(self, workspace: Workspace, model: WaitedModel) -> None:
        self._workspace, self.model = workspace, model
        self._in_hand = threading.local()  # the frame that each thread decoded last, for the model process to open
        self._words = site_words(workspace.home)
        self._unreadable: set[str] = set()
        self._last_reader: tuple[int, ImageReader] | None = None

    def prepare_all(self) -> Iterator[int]:
        """Gives each study as it becomes ready, the latest first. One that is still arriving has its images read."""
        tried: set[tuple[int, int]] = set()
        while True:
            with self._workspace.transaction() as session:
                waiting = [each for each in unprepared_studies(session) if each not in tried]
            if not waiting:
                return
            tried.add(waiting[0])
            if self._prepare(*waiting[0]):
                yield waiting[0][0]

    @cached_property
    def _reader_name(self) -> str:
        """Readings that were made in any other way are made again."""
        words = self._workspace.home / WORDS_FILE
        model = read_manifest(self.model.folder)[1] if self.model.folder and self.model.is_available() else ""
        return fingerprint_of(READING_VERSION, model, sha256(words) if words.exists() else "")

    def _reader_for(self, study_id: int) -> ImageReader:
        if not self._last_reader or self._last_reader[0] != study_id:
            self._last_reader = study_id, ImageReader(self._find if self.model.is_available() else None, self._words)
        return self._last_reader[1]

    def _read(self, reader: ImageReader, image: ImageEntry) -> ImageReading:
        def decode(frame: int) -> Pixels:
            self._in_hand.view = View(image.path, None, frame=frame)
            return scan.decode(frame)

        scan = image.open().scan
        return reader.read(replace(scan, decode=decode))

    def _find(self, _frame: Frame) -> Sequence[Proposal]:
        """The reader asks about each frame as soon as it has decoded it."""
        return self.model.ask(Task.FIND, [self._in_hand.view]).nodules

    def _prepare(self, study_id: int, changes: int) -> bool:
        with self._workspace.transaction() as session:
            images = load_images(session, self._workspace.archive, study_id)
        readings = self._readings(study_id, list(images.values()))
        keys = select(StudyKeyRow.key).filter_by(study_id=study_id)
        with self._workspace.transaction() as session:
            if session.get_one(StudyRow, study_id).status == Status.RECEIVING:
                return False
            bodies = session.scalars(select(ScannerReportRow.body).where(ScannerReportRow.key.in_(keys))).all()
        assembly = assemble(
            {str(image_id): readings[image.sha256] for image_id, image in images.items() if image.sha256 in readings},
            list(map(ReportReading.model_validate_json, bodies)),
        )
        prepared = Prepared(
            assembly=assembly,
            suggestions=tuple(self._suggestion(nodule, images) for nodule in assembly.nodules),
            unread=tuple(image_id for image_id, image in images.items() if image.sha256 not in readings),
        )
        with self._workspace.transaction(writing=True) as session:
            return keep_prepared(session, study_id, changes, prepared)

    def _readings(self, study_id: int, images: Sequence[ImageEntry]) -> dict[str, ImageReading]:
        """By the hash of the file."""
        stored = select(ImageReadingRow).filter_by(reader=self._reader_name)
        with self._workspace.transaction() as session:
            rows = session.scalars(stored.where(ImageReadingRow.sha256.in_([image.sha256 for image in images])))
            readings = {row.sha256: ImageReading.model_validate_json(row.body) for row in rows}
        wanted = [image for image in images if image.sha256 not in readings and image.sha256 not in self._unreadable]
        reader = self._reader_for(study_id)
        for image, job in zip(wanted, worked_ahead(partial(self._read, reader), wanted), strict=True):
            if error := job.exception():  # its message may quote the file's name
                cli.say(f"Study {study_id}: image {image.image_id} could not be read ({type(error).__name__})")
                self._unreadable.add(image.sha256)
            else:
                readings[image.sha256] = job.result()
                self._keep_reading(image.sha256, job.result())
        return readings

    def _keep_reading(self, digest: str, reading: ImageReading) -> None:
        with self._workspace.transaction(writing=True) as session:
            row = session.scalar(select(ImageReadingRow).filter_by(sha256=digest)) or ImageReadingRow(sha256=digest)
            row.reader, row.body = self._reader_name, reading.model_dump_json()
            session.add(row)

    def _suggestion(self, nodule: Structure, images: dict[int, ImageEntry]) -> Suggestion | None:
        views = [View(images[int(view.image)].path, view.box, view.plane, view.frame) for view in nodule.views]
        return self.model.ask(Task.SUGGEST, views).suggestion if views and self.model.is_available() else None
