"""Looking over the images as they will leave, redacting them, and exporting."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QEvent, QModelIndex, QPersistentModelIndex, QSize, Qt
from PySide6.QtGui import QKeyEvent, QPixmap, QShowEvent
from PySide6.QtWidgets import QListView, QWidget

from engine.data.formats.export import ExportFormat
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.labelling.sessions.exporting import THUMBNAIL, ExportSession
from stn_viewer.reporting.qt_images import as_qimage
from stn_viewer.ui.kit.dialogs import choose_folder
from stn_viewer.ui.kit.fields import Choice
from stn_viewer.ui.kit.theme import colour
from stn_viewer.ui.kit.widgets import button, column, label, row, sentence, set_role
from stn_viewer.ui.viewer.canvas import Tool
from stn_viewer.ui.viewer.pane import Pane

_Index = QModelIndex | QPersistentModelIndex
_ARROWS = (Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down)
_FORMATS: dict[object, str] = {
    None: "Label table",
    ExportFormat.COCO: "COCO",
    ExportFormat.YOLO: "YOLO",
    ExportFormat.MASKS: "Masks",
    ExportFormat.NNUNET: "nnU-Net",
}


class Gallery(QAbstractListModel):
    def __init__(self, session: ExportSession) -> None:
        super().__init__()
        self._session, self._blank = session, QPixmap(*THUMBNAIL)
        self._blank.fill(colour("panel"))

    def rowCount(self, _parent: _Index | None = None) -> int:
        return len(self._session.entries)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        session, place = self._session, index.row()
        if role == Qt.ItemDataRole.DisplayRole:
            return ("Withheld: " if session.why_withheld(place) else "") + session.entries[place][0].name
        if role == Qt.ItemDataRole.ForegroundRole:
            return colour("danger" if session.why_withheld(place) else "muted")
        if role == Qt.ItemDataRole.SizeHintRole:
            return QSize(*THUMBNAIL) + QSize(8, 26)
        if role == Qt.ItemDataRole.DecorationRole:
            return QPixmap.fromImage(as_qimage(image)) if (image := session.thumbnail(place)) else self._blank
        return None


class _GalleryView(QListView):
    def event(self, event: QEvent) -> bool:
        """It keeps the arrows, which on the Queue tab move a box."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride and event.key() in _ARROWS:
            event.accept()
            return True
        return super().event(event)


class ExportPage(QWidget):
    def __init__(self, annotator: Annotator, session: ExportSession) -> None:
        super().__init__()
        self._annotator, self._session = annotator, session
        self.gallery, self.list, self.pane = Gallery(session), _GalleryView(), Pane()
        self.list.setViewMode(QListView.ViewMode.IconMode)
        self.list.setResizeMode(QListView.ResizeMode.Adjust)
        self.list.setMovement(QListView.Movement.Static)
        self.list.setLayoutMode(QListView.LayoutMode.Batched)
        self.list.setUniformItemSizes(True)
        self.list.setProperty("role", "gallery")
        self.list.setModel(self.gallery)
        self.list.selectionModel().currentChanged.connect(self._inspect)
        self.pane.canvas.tool, self.pane.canvas.editable = Tool.REDACT, True
        self.pane.pressed.connect(self.list.setFocus)
        self.pane.canvas.redactions_dropped.connect(session.set_redactions)
        self.summary, self.format = label(wrap=True), Choice(bool)
        self.format.present(_FORMATS, None)
        self.format.setFixedWidth(130)
        self._actions = QWidget()
        self._actions.setLayout(
            row(
                button("Withhold, or put back [Del]", session.toggle_withheld),
                button("Save the key…", self._choose_key, tip="From the pseudonyms back to ids"),
                self.format,
                button("Export…", self._choose_folder, "primary"),
            )
        )
        header, body = row(self.summary, self._actions), row(self.list, self.pane)
        for layout, place in ((header, 0), (body, 0), (body, 1)):
            layout.setStretch(place, 1)
        self.setLayout(page := column(header, body, margin=10))
        page.setStretch(1, 1)
        session.listed.connect(self._list)
        session.changed.connect(self._present)
        for signal in (annotator.cases_changed, annotator.station.blind_changed):
            signal.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()
        self.list.setFocus()

    def _refresh(self) -> None:
        if self.isVisible():
            self._session.refresh()

    def _choose_folder(self) -> None:
        kind = list(_FORMATS)[self.format.currentIndex()]
        choose_folder(
            self,
            "Where to put the export",
            lambda parent: self._session.export_to(parent, ExportFormat(str(kind)) if kind else None),
        )

    def _choose_key(self) -> None:
        choose_folder(self, "Where to put the key, away from any export", self._session.save_key)

    def _list(self) -> None:
        hidden = self._annotator.why_answers_hidden
        self.gallery.beginResetModel()
        self.gallery.endResetModel()
        self.summary.setText(sentence(hidden) or self._session.summary)
        self._actions.setEnabled(not hidden)
        self.list.setCurrentIndex(self.gallery.index(0))
        self._present()

    def _inspect(self, index: QModelIndex) -> None:
        if index.isValid():
            self._session.inspect(index.row())

    def _present(self) -> None:
        self.list.viewport().update()
        pane, inspected, index = self.pane, self._session.inspected, self.list.currentIndex()
        if not (inspected and index.isValid()):
            pane.canvas.cancel_drag()
            pane.title.clear()
            pane.show_notice("Removing the writing…" if self._session.entries else "")
            return
        reason = inspected.withheld_for or self._session.why_withheld(index.row())
        pane.title.setText(
            "As it will leave" if not reason else "Withheld" if reason == "withheld" else f"Withheld: {reason}"
        )
        set_role(pane.title, "danger" if reason else "heading")
        pane.hint.setText("Drag a box to black it out in every image of this size. Click in one to remove it.")
        pane.canvas.redactions = list(inspected.redactions)
        pane.canvas.show_picture(inspected.picture, inspected.pixels)
        pane.show_canvas()
        pane.canvas.update()
