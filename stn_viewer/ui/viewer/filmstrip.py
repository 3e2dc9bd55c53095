"""The study's images as labelled thumbnails, and the controls of a cine loop."""

from dataclasses import dataclass

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRect, QSize, Qt, QTimer
from PySide6.QtGui import QPainter, QPen, QPixmap, QPixmapCache, QWheelEvent
from PySide6.QtWidgets import (
    QApplication,
    QListWidget,
    QSlider,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from stn_viewer.studies.records import ImageEntry
from stn_viewer.ui.kit.theme import colour
from stn_viewer.ui.kit.widgets import button, row, set_plain_tip
from stn_viewer.viewing.marks import image_uses
from stn_viewer.viewing.navigator import PRIOR, ImageNavigator

_CELL = QSize(108, 82)
_SCROLL_BAR = 10
THICKNESS = _CELL + QSize(_SCROLL_BAR, _SCROLL_BAR)  # its width when upright, and its height when it lies
_Index = QModelIndex | QPersistentModelIndex
_Align = Qt.AlignmentFlag


@dataclass(frozen=True)
class Thumbnail:
    entry: ImageEntry
    use: str = ""  # the findings that it is a view of
    unviewed: bool = False
    late: bool = False  # it arrived after signing

    @property
    def description(self) -> str:
        notes = self.entry.name, self.use, "not looked at" * self.unviewed, "arrived after signing" * self.late
        return " · ".join(filter(None, notes))


class _Painter(QStyledItemDelegate):
    def __init__(self, strip: "Filmstrip") -> None:
        super().__init__(strip)
        self._strip = strip

    def sizeHint(self, _option: QStyleOptionViewItem, _index: _Index) -> QSize:
        return _CELL

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        thumbnail = self._strip.thumbnails[index.row()]
        entry, cell = thumbnail.entry, QRect(option.rect.topLeft(), _CELL).adjusted(2, 2, -2, -2)
        if not QPixmapCache.find(entry.sha256, pixmap := QPixmap()):
            pixmap.loadFromData(entry.thumbnail)
            QPixmapCache.insert(entry.sha256, pixmap)
        target = QRect(cell.topLeft(), pixmap.size().scaled(cell.size(), Qt.AspectRatioMode.KeepAspectRatio))
        target.moveCenter(cell.center())
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing)
        painter.fillRect(cell, Qt.GlobalColor.black)
        painter.drawPixmap(target, pixmap)
        number = f"{index.row() + 1}  ▶ {entry.frames}" if entry.frames > 1 else str(index.row() + 1)
        _paint_tag(painter, cell, number, _Align.AlignTop | _Align.AlignLeft, "text", "window")
        _paint_tag(painter, cell, thumbnail.use, _Align.AlignBottom | _Align.AlignLeft, "text", "reader_fill")
        if thumbnail.late:
            _paint_tag(painter, cell, "After signing", _Align.AlignCenter, "window", "danger")
        if thumbnail.unviewed:
            painter.setPen(QPen(colour("window"), 2))
            painter.setBrush(colour("text"))
            painter.drawEllipse(QPointF(cell.right() - 8, cell.top() + 9), 5, 5)
        selected = option.state & QStyle.StateFlag.State_Selected
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(colour("reader" if selected else "line"), 2 if selected else 1))
        painter.drawRect(cell)
        painter.restore()


def _paint_tag(painter: QPainter, cell: QRect, text: str, corner: Qt.AlignmentFlag, ink: str, fill: str) -> None:
    if text:
        text = painter.fontMetrics().elidedText(f" {text} ", Qt.TextElideMode.ElideRight, cell.width())
        tag = painter.boundingRect(cell, corner, text)
        painter.fillRect(tag, colour(fill))
        painter.setPen(colour(ink))
        painter.drawText(tag, text)


class Filmstrip(QListWidget):
    """It lists the prior's images while the prior's pane is the active one."""

    def __init__(self, navigator: ImageNavigator) -> None:
        super().__init__()
        self._navigator = navigator
        self.thumbnails: list[Thumbnail] = []
        self.setItemDelegate(_Painter(self))
        self.setUniformItemSizes(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.itemPressed.connect(self._show_pressed)
        self.set_upright(False)

    def set_upright(self, upright: bool) -> None:
        needed, never = Qt.ScrollBarPolicy.ScrollBarAsNeeded, Qt.ScrollBarPolicy.ScrollBarAlwaysOff
        self.setFlow(QListWidget.Flow.TopToBottom if upright else QListWidget.Flow.LeftToRight)
        self.setVerticalScrollBarPolicy(needed if upright else never)
        self.setHorizontalScrollBarPolicy(never if upright else needed)
        unlimited = 2**24 - 1
        self.setMinimumSize(QSize(THICKNESS.width(), 0) if upright else QSize(0, THICKNESS.height()))
        self.setMaximumSize(QSize(THICKNESS.width(), unlimited) if upright else QSize(unlimited, THICKNESS.height()))
        QTimer.singleShot(0, self, self._centre)  # once it has its new size

    def wheelEvent(self, event: QWheelEvent) -> None:
        lying = self.flow() is QListWidget.Flow.LeftToRight
        QApplication.sendEvent(self.horizontalScrollBar() if lying else self.verticalScrollBar(), event)
        event.accept()

    def refresh(self) -> None:
        if (thumbnails := self._thumbnails()) != self.thumbnails:
            self.thumbnails = thumbnails
            while self.count() > len(thumbnails):
                self.takeItem(self.count() - 1)
            self.addItems([""] * (len(thumbnails) - self.count()))
            for place, each in enumerate(thumbnails):
                set_plain_tip(self.item(place), each.description)  # type: ignore[arg-type]
            self.viewport().update()
        source = self._navigator.source()
        self.setCurrentRow(list(self._navigator.images()).index(source[0]) if source else -1)

    def _centre(self) -> None:
        self.scrollTo(self.currentIndex(), QListWidget.ScrollHint.PositionAtCenter)

    def _show_pressed(self) -> None:
        self._navigator.show_image(self.thumbnails[self.currentRow()].entry.image_id)

    def _thumbnails(self) -> list[Thumbnail]:
        navigator, study = self._navigator, self._navigator.session.study
        if not study:
            return []
        if navigator.prior and navigator.slot == PRIOR:
            uses = image_uses(study, navigator.prior.findings)
            return [Thumbnail(entry, f"Prior {uses.get(key, '')}".strip()) for key, entry in navigator.images().items()]
        uses, late = image_uses(study, study.read.findings.values()), set(study.late_images)
        return [
            Thumbnail(entry, uses.get(key, ""), key not in study.viewed, key in late)
            for key, entry in study.images.items()
        ]


class CineBar(QWidget):
    def __init__(self, navigator: ImageNavigator) -> None:
        super().__init__()
        self._navigator = navigator
        self.play = button("Play [/]", navigator.toggle_playing, "small")
        self.play.setFixedWidth(76)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slider.actionTriggered.connect(self._scrub)
        self.setLayout(row(self.play, self.slider))
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(navigator.advance)

    def refresh(self) -> None:
        navigator = self._navigator
        entry, source = navigator.entry(), navigator.source()
        # Its room is kept in a study that has a loop, so that the panes do not jump from image to image.
        self.setVisible(any(count > 1 for study in navigator.frame_counts() for count in study))
        frames = entry.frames if entry else 1
        self.setEnabled(frames > 1)
        self.slider.setMaximum(frames - 1)
        self.slider.setValue(source[1] if source else 0)
        self.play.setText("Pause [/]" if navigator.is_playing else "Play [/]")
        if not navigator.is_playing:
            self._timer.stop()
        elif not self._timer.isActive() and entry and (decoded := navigator.frames.latest_of(entry)):
            self._timer.start(round(decoded.picture.scan.frame_ms))

    def _scrub(self) -> None:
        frame = self.slider.sliderPosition()
        self._navigator.pause()
        self._navigator.show_frame(frame)
