"""An image with zoom at the cursor, pan, brightness and contrast."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QPixmap, QResizeEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from engine.imaging.geometry import Box, Point
from engine.imaging.scan import Pixels
from stn_viewer.reporting.qt_images import as_qimage
from stn_viewer.studies.records import Picture

_ZOOM_PER_NOTCH = 1.2
_MAGNIFICATIONS = (0.25, 50)
_NOTCH = 120  # what Qt reports for one click of a wheel
_AS_SCANNED = (0.0, 255.0)


class ImageView(QWidget):
    painted = Signal(object)  # the picture, once it has really reached the screen
    paged = Signal(int, bool)  # by how many places, and whether through a loop's frames

    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self.pixels: Pixels | None = None
        self.levels = _AS_SCANNED  # the values that show as black and as white
        self.area: Box | None = None  # the part that is fitted to the widget, if not all of it
        self.mm_per_px: float | None = None  # across, to match a partner's by
        self.wheel_pages = False  # otherwise it zooms, as it always does with Ctrl
        self._partner: ImageView | None = None
        self._middle: QPointF | None = None
        self._magnification = 1.0  # over the size that fits
        self._turned = 0  # a touchpad turns the wheel by parts of a notch
        # Scaling takes longer than all else in a repaint, and a dragged box repaints often.
        self._backdrop = QPixmap()
        self._backdrop_for: object = None
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(64, 64)

    @property
    def is_matched(self) -> bool:
        """Whether a millimetre is as long here as in its partner."""
        partner = self._partner
        return bool(partner and self.picture and partner.picture and self.mm_per_px and partner.mm_per_px)

    @property
    def screen_px_per_px(self) -> float:
        fitting = self._fitting()
        if self.is_matched:
            assert self.mm_per_px and self._partner and self._partner.mm_per_px
            fitting = min(fitting, self._partner._fitting() * self.mm_per_px / self._partner.mm_per_px)
        return fitting * self._magnification

    def match(self, partner: "ImageView | None") -> None:
        """Keep the two at the same millimetres a pixel, through zooming and paging."""
        if partner is self._partner:
            return
        if self._partner:
            self._partner._partner = None
        self._partner = partner
        if partner:
            partner._partner, self._magnification = self, partner._magnification
        self._update_both()

    def show_picture(self, picture: Picture, pixels: Pixels) -> None:
        """Zoom and brightness stay as they are from frame to frame."""
        same = self.picture and self.picture.path == picture.path
        self.picture = picture
        if pixels is not self.pixels:
            self.pixels, self._backdrop_for = pixels, None
            self.update()
        if not same:
            self.levels, self._middle = _AS_SCANNED, None
            self._magnify(self._magnification if self._partner else 1)

    def reset(self) -> None:
        self.levels, self._middle = _AS_SCANNED, None
        if self._partner:
            self._partner._middle = None
        self._magnify(1)

    def adjust(self, brightness: float, contrast: float) -> None:
        """Display only: the model always sees the image as it was scanned."""
        black, white = self.levels
        centre, width = min(max((black + white) / 2 - brightness, 0), 255), min(max(white - black - contrast, 16), 510)
        self.levels = centre - width / 2, centre + width / 2
        self.update()

    def zoom(self, notches: float, at: QPointF | None = None) -> None:
        if not self.picture:
            return
        middle, factor = self._looking_at(), _ZOOM_PER_NOTCH**notches
        if _MAGNIFICATIONS[0] <= self._magnification * factor <= _MAGNIFICATIONS[1]:
            still = middle if at is None else self.to_image(at)
            self._middle = still + (middle - still) / factor
            self._magnify(self._magnification * factor)

    def pan(self, start: QPointF, end: QPointF) -> None:
        self._middle = self._looking_at() + self.to_image(start) - self.to_image(end)
        self.update()

    def to_image(self, point: QPointF) -> QPointF:
        return self._placing().inverted()[0].map(point)

    def to_screen(self, box: Box) -> QRectF:
        return QRectF(self.point_on_screen(box[:2]), self.point_on_screen(box[2:]))

    def point_on_screen(self, point: Point) -> QPointF:
        return self._placing().map(QPointF(*point))

    def paint_overlays(self, painter: QPainter) -> None:
        """For subclasses, in the screen's coordinates."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn, modifiers = event.angleDelta().y(), event.modifiers()
        if not self.wheel_pages or modifiers & Qt.KeyboardModifier.ControlModifier:
            self.zoom(turn / _NOTCH, event.position())
            return
        frames = bool(modifiers & Qt.KeyboardModifier.ShiftModifier)
        self._turned += turn or frames * event.angleDelta().x()  # macOS turns the wheel sideways under Shift
        if notches := int(self._turned / _NOTCH):
            self._turned -= notches * _NOTCH
            self.paged.emit(-notches, frames)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_both()

    def paintEvent(self, event: QPaintEvent) -> None:
        wanted = self._placing(), self.levels, self.size(), self.devicePixelRatio()
        if wanted != self._backdrop_for:
            self._backdrop, self._backdrop_for = self._scaled(), wanted
            self.painted.emit(self.picture)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            self.paint_overlays(painter)

    def _magnify(self, magnification: float) -> None:
        for view in (self, self._partner or self):
            view._magnification = magnification
        self._update_both()

    def _update_both(self) -> None:
        for view in (self, self._partner or self):
            view.update()

    def _looking_at(self) -> QPointF:
        if self._middle is not None:
            return self._middle
        return QPointF(*(self.area or self.picture.scan.bounds).centre) if self.picture else QPointF()

    def _fitting(self) -> float:
        if not self.picture:
            return 1
        area = self.area or self.picture.scan.bounds
        return min(self.width() / area.width, self.height() / (area.height * self.picture.scan.pixel_aspect))

    def _placing(self) -> QTransform:
        """From the image's pixels to the screen's, with a millimetre as long down as across."""
        middle, zoom = self._looking_at(), self.screen_px_per_px
        aspect = self.picture.scan.pixel_aspect if self.picture else 1
        centred = QTransform.fromTranslate(self.width() / 2, self.height() / 2)
        return centred.scale(zoom, zoom * aspect).translate(-middle.x(), -middle.y())

    def _scaled(self) -> QPixmap:
        backdrop = QPixmap(self.size() * self.devicePixelRatio())
        backdrop.setDevicePixelRatio(self.devicePixelRatio())
        backdrop.fill(Qt.GlobalColor.black)
        if (pixels := self.pixels) is not None:
            if self.levels != _AS_SCANNED:
                pixels = np.interp(range(256), self.levels, (0, 255)).round().astype(np.uint8).take(pixels)
            with QPainter(backdrop) as painter:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.setTransform(self._placing())
                painter.drawImage(0, 0, as_qimage(pixels))
        return backdrop
