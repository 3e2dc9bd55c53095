"""The study's images in a row, and the cine controls."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QPainter, QPen, QPixmap
from PySide6.QtWidgets import QListWidget, QSlider, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from stn_viewer.studies.records import ImageEntry
from stn_viewer.ui.kit.theme import colour
from stn_viewer.ui.kit.widgets import button, column, label, row
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.viewer.navigator import ImageNavigator

_CELL = QSize(74, 56)
_Index = QModelIndex | QPersistentModelIndex


class _Thumbnails(QStyledItemDelegate):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.entries: list[ImageEntry] = []
        self.uses: dict[int, str] = {}

    def sizeHint(self, _option: QStyleOptionViewItem, _index: _Index) -> QSize:
        return _CELL

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        entry, cell = self.entries[index.row()], option.rect.adjusted(2, 1, -2, -2)
        (pixmap := QPixmap()).loadFromData(entry.thumbnail)
        target = QRect(cell.topLeft(), pixmap.size().scaled(cell.size(), Qt.AspectRatioMode.KeepAspectRatio))
        target.moveCenter(cell.center())
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.fillRect(cell, Qt.GlobalColor.black)
        painter.drawPixmap(target, pixmap)
        align, cine = Qt.AlignmentFlag, f"▶ {entry.frames}" if entry.frames > 1 else ""
        for text, corner, fill in (
            (self.uses.get(entry.image_id), align.AlignTop, "reader_fill"),
            (cine, align.AlignBottom, "window"),
        ):
            if text:
                tag = painter.boundingRect(cell, corner | align.AlignLeft, f" {text} ").intersected(cell)
                painter.fillRect(tag, colour(fill))
                painter.setPen(colour("text"))
                painter.drawText(tag, f" {text}")
        selected = option.state & QStyle.StateFlag.State_Selected
        painter.setPen(QPen(colour("reader" if selected else "line"), 2 if selected else 1))
        painter.drawRect(cell)
        painter.restore()


class Filmstrip(QWidget):
    def __init__(self, desk: Desk, browser: ImageNavigator) -> None:
        super().__init__()
        self._desk, self._browser = desk, browser
        self.list = QListWidget()
        self.list.setFlow(QListWidget.Flow.LeftToRight)
        self.list.setItemDelegate(thumbnails := _Thumbnails(self.list))
        self._thumbnails = thumbnails
        self.list.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setFixedHeight(_CELL.height() + 11)
        self.list.itemPressed.connect(lambda _: browser.show_image(thumbnails.entries[self.list.currentRow()].image_id))
        self.play = button("Play [/]", browser.toggle_playing, "small")
        self.play.setFixedWidth(76)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.actionTriggered.connect(self._scrub)
        self.position = label(role="small")
        self.position.setFixedWidth(60)
        self.cine = QWidget()
        self.cine.setLayout(row(self.play, self.slider, self.position))
        for widget in (self.list, self.slider):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(self.cine, self.list, spacing=3))
        self.hide()
        browser.changed.connect(self._refresh)

    def _scrub(self) -> None:
        frame = self.slider.sliderPosition()
        self._browser.pause()
        self._browser.show_frame(frame)

    def _refresh(self) -> None:
        if not (study := self._desk.study):
            return
        entries, uses = list(study.images.values()), dict.fromkeys(study.images, "")
        for nodule in study.present:
            for plane, view in nodule.read.views.items():
                uses[view.image_id] = f"{uses[view.image_id]} {nodule.number}{plane[0].upper()}".strip()
        if (entries, uses) != (self._thumbnails.entries, self._thumbnails.uses):
            self._thumbnails.entries, self._thumbnails.uses = entries, uses
            while self.list.count() > len(entries):
                self.list.takeItem(self.list.count() - 1)
            self.list.addItems([""] * (len(entries) - self.list.count()))
            self.list.viewport().update()
        self.setVisible(len(entries) > 2 or not all(uses.values()) or any(each.frames > 1 for each in entries))
        # Its room is kept in a study that has a loop, so that the panes do not jump from image to image.
        self.cine.setVisible(any(each.frames > 1 for each in entries))
        entry, source = self._browser.entry(), self._browser.source()
        self.list.setCurrentRow(entries.index(entry) if entry else -1)
        frames = entry.frames if entry else 1
        self.cine.setEnabled(frames > 1)
        self.slider.setMaximum(frames - 1)
        self.slider.setValue(source[1] if source else 0)
        self.position.setText(f"{source[1] + 1} / {frames}" if source and frames > 1 else "")
        self.play.setText("Pause [/]" if self._browser.is_playing else "Play [/]")
