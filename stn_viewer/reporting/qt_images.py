"""Our pixels as Qt takes them."""

import numpy as np
from PIL import Image
from PySide6.QtGui import QImage

from engine.imaging.scan import Pixels


def as_qimage(rgb: Pixels | Image.Image) -> QImage:
    """A copy, in the format that Qt scales fastest."""
    packed = np.ascontiguousarray(rgb)
    rows, cols, _ = packed.shape
    image = QImage(packed.data, cols, rows, 3 * cols, QImage.Format.Format_RGB888)
    return image.convertToFormat(QImage.Format.Format_RGB32)
