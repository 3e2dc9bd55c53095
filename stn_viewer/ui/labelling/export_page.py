"""Looking over the images as they will leave, and exporting."""

from collections import OrderedDict
from itertools import count
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QLabel, QListView, QSizePolicy, QWidget

from engine.errors import Problems, UserError
from engine.imaging.crop import Frame
from stn_viewer.labelling.case import Case, CaseView
from stn_viewer.labelling.deidentify import blanked
from stn_viewer.labelling.export import images_of, why_left_out
from stn_viewer.reporting.qt_images import as_qimage
from stn_viewer.ui.kit.background import Background
from stn_viewer.ui.kit.dialogs import choose_folder
from stn_viewer.ui.kit.theme import colour
from stn_viewer.ui.kit.widgets import button, column, label, row
from stn_viewer.ui.labelling.annotator import Annotator
from stn_viewer.ui.labelling.jobs import Jobs
from stn_viewer.wording import counted

_THUMBNAIL = QSize(184, 128)
_MOST_THUMBNAILS = 600
_Index = QModelIndex | QPersistentModelIndex
_FIT = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation


def _as_exported(view: CaseView, size: QSize) -> QImage:
    return as_qimage(blanked(Frame(view.image.open().scan, view.frame))).scaled(size, *_FIT)


class Gallery(QAbstractListModel):
    """Only what is on screen is decoded, one image at a time, so scrolling never builds a queue."""

    arrived = Signal()

    def __init__(self, background: Background) -> None:
        super().__init__(background)
        self.entries: list[tuple[Case, CaseView]] = []
        self.withheld: dict[int, Case] = {}
        self._withheld_images: set[Path] = set()
        self._background, self._decoding = background, False
        self._thumbnails: OrderedDict[CaseView, QPixmap] = OrderedDict()
        self._blank = QPixmap(_THUMBNAIL)
        self._blank.fill(colour("panel"))

    def show_cases(self, cases: list[Case]) -> None:
        self.beginResetModel()
        self.entries = [(case, view) for case in cases for view in case.views]
        self.set_withheld([case for case in cases if case.withheld])
        self.endResetModel()

    def set_withheld(self, cases: list[Case]) -> None:
        self.withheld, self._withheld_images = {case.case_id: case for case in cases}, images_of(cases)

    def rowCount(self, _parent: _Index | None = None) -> int:
        return len(self.entries)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        case, view = self.entries[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return f"Withheld: {case.name}" if why_left_out(case, self._withheld_images) else case.name
        if role == Qt.ItemDataRole.ForegroundRole:
            return colour("danger" if why_left_out(case, self._withheld_images) else "muted")
        if role == Qt.ItemDataRole.SizeHintRole:
            return _THUMBNAIL + QSize(8, 26)
        return self._thumbnail(view) if role == Qt.ItemDataRole.DecorationRole else None

    def _thumbnail(self, view: CaseView) -> QPixmap:
        def keep(thumbnail: QPixmap) -> None:
            self._thumbnails[view], self._decoding = thumbnail, False
            if len(self._thumbnails) > _MOST_THUMBNAILS:
                self._thumbnails.popitem(last=False)
            self.arrived.emit()

        if view not in self._thumbnails and not self._decoding:
            self._decoding = True
            self._background.run(
                lambda: _as_exported(view, _THUMBNAIL), lambda image: keep(QPixmap(image)), lambda _: keep(self._blank)
            )
        return self._thumbnails.get(view, self._blank)


class ExportPage(QWidget):
    def __init__(self, annotator: Annotator, jobs: Jobs) -> None:
        super().__init__()
        self._annotator, self._jobs = annotator, jobs
        self.background = Background(self)
        self.gallery, self.list = Gallery(self.background), QListView()
        self.list.setViewMode(QListView.ViewMode.IconMode)
        self.list.setResizeMode(QListView.ResizeMode.Adjust)
        self.list.setMovement(QListView.Movement.Static)
        self.list.setLayoutMode(QListView.LayoutMode.Batched)
        self.list.setUniformItemSizes(True)
        self.list.setProperty("role", "gallery")
        self.list.setModel(self.gallery)
        self.list.selectionModel().currentChanged.connect(self._enlarge)
        self.gallery.arrived.connect(self.list.viewport().update)
        self.large = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.large.setProperty("role", "pane")
        self.large.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.summary = label(role="heading")
        self._wanted: CaseView | None = None
        self.withhold = button("Withhold this nodule, or put it back [Del]", self.toggle_withheld)
        advice = label(
            "These are the images as they will leave, with everything outside the scan area blanked. A name can lie "
            "inside the scan too, so look them over with the arrow keys, and withhold any that shows one.",
            "muted",
            wrap=True,
        )
        header = row(self.summary, None, self.withhold, button("Export…", self.choose_folder, "primary"))
        body = row(self.list, self.large)
        body.setStretch(0, 1)
        body.setStretch(1, 1)
        self.setLayout(column(header, advice, body, margin=10))

    def showEvent(self, _event: object) -> None:
        self.refresh()
        self.list.setFocus()

    def refresh(self) -> None:
        def listed() -> tuple[list[Case], int]:
            self._annotator.workspace.take_in_signed(Problems())  # the export itself stops at any that fails
            cases = self._annotator.workspace.label_set.cases()
            return [case for case in cases if case.withheld or not why_left_out(case)], len(cases)

        def show(found: tuple[list[Case], int]) -> None:
            cases, total = found
            self.gallery.show_cases(cases)
            frozen, unsettled = sum(case.frozen for case in cases), total - len(cases)
            self.summary.setText(
                f"{counted(len(cases), 'nodule')} to look over, {frozen:,} of them in the test set. "
                f"Unusable or unsettled: {unsettled:,}."
            )
            self.list.setCurrentIndex(self.gallery.index(0))

        if self.isVisible():
            self.background.run(listed, show, self._annotator.problem.emit)

    def toggle_withheld(self) -> None:
        if not (index := self.list.currentIndex()).isValid():
            return
        case, withheld = self.gallery.entries[index.row()][0], dict(self.gallery.withheld)
        if not withheld.pop(case.case_id, None):
            withheld[case.case_id] = case
        try:
            self._annotator.workspace.label_set.withhold(case.case_id, case.case_id in withheld)
        except UserError as error:
            self._annotator.problem.emit(f"That was not saved: {error}.")
            return
        self.gallery.set_withheld(list(withheld.values()))
        self._annotator.saved.emit()
        self.list.viewport().update()

    def choose_folder(self) -> None:
        choose_folder(self, "Where to put the export", self.export_to)

    def export_to(self, parent: Path) -> None:
        folder = next(each for number in count(1) if not (each := parent / f"stn-labels-{number}").exists())

        def say(result: dict[str, Any]) -> None:
            counts = f"{counted(result['nodules'], 'nodule')} to train on and {result['frozen_nodules']:,} to test on"
            self._annotator.busy.emit(f"Exported version {result['version']} to {folder.name}: {counts}")

        self._jobs.run("Exporting…", ["export-labels", str(folder.absolute())], say)

    def _enlarge(self, index: QModelIndex) -> None:
        self.large.clear()
        if not index.isValid():
            return
        view, size = self.gallery.entries[index.row()][1], self.large.size() - QSize(4, 4)
        self._wanted = view
        self.background.run(
            lambda: _as_exported(view, size) if self._wanted is view else None,
            lambda image: self.large.setPixmap(QPixmap(image)) if image and self._wanted is view else None,
            self._annotator.problem.emit,
        )
