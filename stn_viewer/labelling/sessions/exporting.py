"""Looking over the images as they will leave, redacting or withholding them, and exporting."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps
from psygnal import Signal

from engine.data.formats.export import ExportFormat
from engine.errors import Problems, UserError
from engine.imaging.crop import Frame
from engine.imaging.geometry import Box
from engine.imaging.scan import Pixels
from stn_viewer.labelling.case import Case, CaseView
from stn_viewer.labelling.deidentify import Withheld
from stn_viewer.labelling.export import reasons_left_out
from stn_viewer.labelling.export_tables import write_key
from stn_viewer.labelling.own_columns import is_plain
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.labelling.sessions.figures import unused_path
from stn_viewer.labelling.sessions.jobs import Jobs
from stn_viewer.labelling.store.cleaning import Cleaner
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.store.signed import catch_up
from stn_viewer.studies.records import Picture
from stn_viewer.tasks import Task, Worker
from stn_viewer.wording import counted

THUMBNAIL = (184, 128)
_MOST_THUMBNAILS = 600


@dataclass(frozen=True)
class Inspected:
    picture: Picture
    pixels: Pixels  # as they will leave, or as scanned if they will not
    redactions: list[Box]
    withheld_for: str


class ExportSession:
    listed = Signal()
    changed = Signal()  # a thumbnail, the enlarged image, or what is withheld

    def __init__(self, annotator: Annotator, jobs: Jobs) -> None:
        self.entries: list[tuple[Case, CaseView]] = []
        self.inspected: Inspected | None = None
        self.summary = ""
        self._annotator, self._jobs, self._worker = annotator, jobs, Worker(annotator.station.loop)
        self._label_set, self._cleaner = LabelSet(annotator.workspace), Cleaner(annotator.workspace)
        self._listing, self._inspecting = Task(annotator.background), Task(self._worker)
        self._shrinking = Task(self._worker, priority=1)
        self._cases: list[Case] = []
        self._left_out: dict[int, str] = {}
        self._thumbnails = OrderedDict[str, tuple[Image.Image | None, str]]()
        self._place: int | None = None

    def close(self) -> None:
        self._worker.close()

    def refresh(self) -> None:
        def load() -> list[Case]:
            catch_up(self._annotator.workspace, Problems())  # the export itself stops at any report that fails
            return self._label_set.cases()

        def show(cases: list[Case]) -> None:
            self._cases, self._left_out, self._place, self.inspected = cases, reasons_left_out(cases), None, None
            leaving = [case for case in cases if self._left_out.get(case.case_id, "withheld") == "withheld"]
            self.entries = [(case, view) for case in leaving for view in case.views]
            self.summary = _summary(leaving, len(cases))
            self._inspecting.cancel()
            self._thumbnails.clear()
            self.listed.emit()

        self._listing.cancel()
        if self._annotator.why_answers_hidden:
            show([])
        else:
            self._listing.start(load, show, self._annotator.problem.emit)

    def why_withheld(self, place: int) -> str:
        case, view = self.entries[place]
        return self._left_out.get(case.case_id) or self._thumbnails.get(view.source, (None, ""))[1]

    def thumbnail(self, place: int) -> Image.Image | None:
        """None until `changed`. One is made at a time, so scrolling never builds a queue."""
        view = self.entries[place][1]

        def shrink() -> tuple[Image.Image | None, str]:
            found = self._inspect(view)
            return ImageOps.contain(Image.fromarray(found.pixels), THUMBNAIL), found.withheld_for

        def keep(thumbnail: tuple[Image.Image | None, str]) -> None:
            self._thumbnails[view.source] = thumbnail
            if len(self._thumbnails) > _MOST_THUMBNAILS:
                self._thumbnails.popitem(last=False)
            self.changed.emit()

        if view.source not in self._thumbnails and not self._shrinking.is_running:
            self._shrinking.start(shrink, keep, lambda cause: keep((None, cause)))
        return self._thumbnails.get(view.source, (None, ""))[0]

    def inspect(self, place: int) -> None:
        def show(inspected: Inspected | None) -> None:
            self.inspected = inspected
            self.changed.emit()

        self._place = place
        show(None)
        self._inspecting.start(partial(self._inspect, self.entries[place][1]), show, self._annotator.problem.emit)

    def set_redactions(self, boxes: Sequence[Box]) -> None:
        """For every image with the enlarged one's layout."""
        if not self.inspected or self._place is None:
            return
        if self._saved(partial(self._cleaner.set_redactions, self.inspected.picture.scan, boxes)):
            self._shrinking.cancel()
            self._thumbnails.clear()
            self.inspect(self._place)
            self._annotator.reload()

    def toggle_withheld(self) -> None:
        if self._place is None:
            return
        chosen = next(case for case in self._cases if case.case_id == self.entries[self._place][0].case_id)
        if self._saved(partial(self._label_set.withhold, chosen.case_id, not chosen.withheld)):
            self._cases = [
                replace(case, withheld=not case.withheld) if case is chosen else case for case in self._cases
            ]
            self._left_out = reasons_left_out(self._cases)
            self.changed.emit()

    def export_to(self, parent: Path, kind: ExportFormat | None = None) -> None:
        folder = unused_path(parent, f"stn-{kind or 'labels'}-{{}}")

        def say(result: dict[str, Any]) -> None:
            counts = f"{counted(result['nodules'], 'nodule')} to train on and {result['frozen_nodules']:,} to test on"
            left_out = "".join(f"; left out {count:,}: {why}" for why, count in result["left_out"].items())
            self._annotator.busy.emit(f"Exported version {result['version']} to {folder.name}: {counts}{left_out}")

        self._jobs.run(
            "Exporting…", ["export-labels", str(folder.absolute()), *([f"--format={kind}"] if kind else [])], say
        )

    def save_key(self, parent: Path) -> None:
        annotator, path = self._annotator, unused_path(parent, "stn-key-{}.csv")
        annotator.background.run(
            partial(write_key, annotator.workspace, path),
            lambda _: annotator.busy.emit(f"Wrote {path}. It names patients, so keep it apart from the exports."),
            annotator.problem.emit,
        )

    def _inspect(self, view: CaseView) -> Inspected:
        picture = view.image.open()
        frame, redactions = Frame(picture.scan, view.frame), self._cleaner.redactions(picture.scan)
        if isinstance(pixels := self._cleaner.cleaned(view, frame), Withheld):
            return Inspected(picture, frame.rgb, redactions, pixels.reason)
        return Inspected(picture, pixels, redactions, "")

    def _saved(self, write: Callable[[], None]) -> bool:
        try:
            write()
        except UserError as error:
            self._annotator.problem.emit(f"That was not saved: {error}.")
            return False
        self._annotator.saved.emit()
        return True


def _summary(leaving: Sequence[Case], total: int) -> str:
    parts = [f"{counted(len(leaving), 'nodule')}, {sum(case.frozen for case in leaving):,} of them in the test set."]
    if model_labelled := sum(case.model_labelled for case in leaving):
        parts.append(f"Model-labelled: {model_labelled:,}.")
    if total > len(leaving):
        parts.append(f"Unlabelled, unusable or unsettled: {total - len(leaving):,}.")
    if coded := sorted({head for case in leaving for head, text in case.extra.items() if not is_plain(head, text)}):
        parts.append(f"Your columns that could name someone leave as codes: {', '.join(coded)}.")
    return " ".join(parts)
