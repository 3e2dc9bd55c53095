"""An image in pyqtgraph, with zoom at the cursor, pan, brightness and contrast."""

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QResizeEvent, QWheelEvent

from engine.imaging.geometry import Box, Point
from engine.imaging.scan import Pixels
from stn_viewer.review.records import Picture

_ZOOM_PER_NOTCH = 1.2
_SPAN_LIMITS = (0.02, 4)  # of the image's width


class ImageView(pg.GraphicsView):
    def __init__(self) -> None:
        self.picture: Picture | None = None
        self._pixels: Pixels | None = None
        self._fitted = True
        super().__init__(background="k")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAcceptDrops(False)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.camera = pg.ViewBox(invertY=True, enableMouse=False, enableMenu=False, defaultPadding=0)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.camera.addItem(self.image)
        self.setCentralItem(self.camera)
        self._centre, self._width = 127.5, 255.0

    def show_picture(self, picture: Picture, pixels: Pixels) -> None:
        """Zoom and brightness stay as they are from frame to frame."""
        same = self.picture and self.picture.path == picture.path
        self.picture = picture
        if pixels is not self._pixels:
            self._pixels = pixels
            self.image.setImage(pixels, autoLevels=False)
        if not same:
            self.camera.setAspectLocked(True, 1 / picture.scan.pixel_aspect)
            self.reset()

    def reset(self) -> None:
        self._centre, self._width = 127.5, 255.0
        self.adjust(0, 0)
        self._fit()

    def adjust(self, brightness: float, contrast: float) -> None:
        """Display only: the model always sees the image as it was scanned."""
        self._centre = min(max(self._centre - brightness, 0), 255)
        self._width = min(max(self._width - contrast, 16), 510)
        self.image.setLevels((self._centre - self._width / 2, self._centre + self._width / 2))

    def zoom(self, notches: float, at: QPointF | None = None) -> None:
        if not self.picture:
            return
        factor = _ZOOM_PER_NOTCH**-notches
        span = self.camera.viewRect().width() * factor / self.picture.scan.cols
        if (span > _SPAN_LIMITS[0] or notches < 0) and (span < _SPAN_LIMITS[1] or notches > 0):
            self._fitted = False
            self.camera.scaleBy((factor, factor), None if at is None else self.to_image(at))

    def pan(self, start: QPointF, end: QPointF) -> None:
        self._fitted = False
        self.camera.translateBy(self.to_image(start) - self.to_image(end))

    def to_image(self, point: QPointF) -> QPointF:
        return self.camera.mapSceneToView(self.viewportTransform().inverted()[0].map(point))

    def to_screen(self, box: Box) -> QRectF:
        return QRectF(self.point_on_screen(box[:2]), self.point_on_screen(box[2:]))

    def point_on_screen(self, point: Point) -> QPointF:
        return self.viewportTransform().map(self.camera.mapViewToScene(QPointF(*point)))

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(event.angleDelta().y() / 120, event.position())

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if self._fitted:
            self._fit()

    def _fit(self) -> None:
        self._fitted = True
        if self.picture:
            self.camera.setRange(QRectF(0, 0, self.picture.scan.cols, self.picture.scan.rows), padding=0)
