"""An image with zoom at the cursor, pan, brightness and contrast."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPixmap, QTransform, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from engine.imaging.geometry import Box, Point
from engine.imaging.scan import Pixels
from stn_viewer.reporting.qt_images import as_qimage
from stn_viewer.studies.records import Picture

_ZOOM_PER_NOTCH = 1.2
_SPAN_LIMITS = (0.02, 4)  # of the image's width
_AS_SCANNED = (0.0, 255.0)


class ImageView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self.pixels: Pixels | None = None
        self.levels = _AS_SCANNED  # the values that show as black and as white
        self._camera: tuple[QPointF, float] | None = None  # the point in the middle, and the zoom; None fits the image
        # Scaling takes longer than all else in a repaint, and a dragged box repaints often.
        self._backdrop = QPixmap()
        self._backdrop_for: object = None
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(64, 64)

    def show_picture(self, picture: Picture, pixels: Pixels) -> None:
        """Zoom and brightness stay as they are from frame to frame."""
        same = self.picture and self.picture.path == picture.path
        self.picture = picture
        if pixels is not self.pixels:
            self.pixels, self._backdrop_for = pixels, None
            self.update()
        if not same:
            self.reset()

    def reset(self) -> None:
        self.levels, self._camera = _AS_SCANNED, None
        self.update()

    def adjust(self, brightness: float, contrast: float) -> None:
        """Display only: the model always sees the image as it was scanned."""
        black, white = self.levels
        centre, width = min(max((black + white) / 2 - brightness, 0), 255), min(max(white - black - contrast, 16), 510)
        self.levels = centre - width / 2, centre + width / 2
        self.update()

    def zoom(self, notches: float, at: QPointF | None = None) -> None:
        if not self.picture:
            return
        (middle, zoom), factor = self._aim(), _ZOOM_PER_NOTCH**notches
        span = self.width() / (zoom * factor * self.picture.scan.cols)
        if (span > _SPAN_LIMITS[0] or notches < 0) and (span < _SPAN_LIMITS[1] or notches > 0):
            still = middle if at is None else self.to_image(at)
            self._camera = still + (middle - still) / factor, zoom * factor
            self.update()

    def pan(self, start: QPointF, end: QPointF) -> None:
        middle, zoom = self._aim()
        self._camera = middle + self.to_image(start) - self.to_image(end), zoom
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
        self.zoom(event.angleDelta().y() / 120, event.position())

    def paintEvent(self, event: QPaintEvent) -> None:
        wanted = self._placing(), self.levels, self.size(), self.devicePixelRatio()
        if wanted != self._backdrop_for:
            self._backdrop, self._backdrop_for = self._scaled(), wanted
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            self.paint_overlays(painter)

    def _aim(self) -> tuple[QPointF, float]:
        if self._camera:
            return self._camera
        if not self.picture:
            return QPointF(), 1
        scan = self.picture.scan
        fitting = min(self.width() / scan.cols, self.height() / (scan.rows * scan.pixel_aspect))
        return QPointF(scan.cols, scan.rows) / 2, fitting

    def _placing(self) -> QTransform:
        """From the image's pixels to the screen's, with a millimetre as long down as across."""
        (middle, zoom), aspect = self._aim(), self.picture.scan.pixel_aspect if self.picture else 1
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
