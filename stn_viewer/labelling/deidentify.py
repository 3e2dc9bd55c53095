"""An image as it leaves the workspace: the scan area alone, in square pixels."""

import numpy as np
from PIL import Image

from engine.imaging.crop import Frame
from engine.imaging.geometry import Box
from engine.imaging.scan import Pixels


def _stretch(frame: Frame) -> tuple[float, float]:
    """A PNG cannot say that its pixels are oblong, and a model would take the nodule for another shape."""
    aspect = frame.scan.pixel_aspect
    return (1, 1) if abs(aspect - 1) < 0.01 else (max(1 / aspect, 1), max(aspect, 1))


def blanked(frame: Frame) -> Pixels:
    across, down = _stretch(frame)
    size = round(frame.scan.cols * across), round(frame.scan.rows * down)
    return np.asarray(Image.fromarray(frame.rgb * frame.area[..., None]).resize(size, Image.Resampling.BICUBIC))


def box_on_blanked(frame: Frame, box: Box) -> Box:
    across, down = _stretch(frame)
    return Box.around([(box.x0 * across, box.y0 * down), (box.x1 * across, box.y1 * down)])
