"""Where the ultrasound is in a frame. Names, grades and rulers lie outside it, and no model may see them."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

_WORKING_SIDE = 800
_BRIGHTEST_BACKGROUND = 48
_NOISE_FLOOR = 2
_SMALLEST_SCAN = 8  # pixels a side
_SMALLEST_PANE = 0.1  # of the largest patch of tissue


def find_scan_area(grey: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The convex hull of the large, textured patches that are brighter than the screen behind them.

    The hull takes in cysts and shadows, which can be as black as the screen.
    """
    step = -(-max(grey.shape) // _WORKING_SIDE)
    small = grey[::step, ::step]
    stroke = max(3, round(min(small.shape) / 40)) | 1  # wider than any lettering
    lit = small > _background(small) + _NOISE_FLOOR
    solid = ndimage.maximum_filter(ndimage.minimum_filter(lit, stroke), stroke)
    patches, count = ndimage.label(solid)
    areas = np.bincount(patches.ravel(), minlength=count + 1)
    changing = np.diff(small, axis=0, prepend=0) != 0
    texture = np.bincount(patches[changing], minlength=count + 1) / np.maximum(areas, 1)
    areas[texture < 0.3] = 0  # banners and panels are flat
    areas[0] = 0
    if not areas.any() or min(small.shape) < _SMALLEST_SCAN:
        return np.zeros(grey.shape, bool)
    return _hull((areas >= _SMALLEST_PANE * areas.max())[patches], step, grey.shape)


def _background(grey: NDArray[np.uint8]) -> int:
    """The screen's level: the darkest that fills much of the border. An image cropped to its scan has none."""
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    common = np.bincount(border, minlength=256)[: _BRIGHTEST_BACKGROUND + 1] > 0.15 * border.size
    return int(common.argmax())


def _hull(tissue: NDArray[np.bool_], step: int, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    rows = np.flatnonzero(tissue.any(axis=1))
    first = tissue[rows].argmax(axis=1)
    last = tissue.shape[1] - 1 - tissue[rows, ::-1].argmax(axis=1)
    points = np.concatenate([np.column_stack([first, rows]), np.column_stack([last, rows])]) * step
    canvas = Image.new("1", (shape[1], shape[0]))
    corners = points[ConvexHull(points, qhull_options="QJ").vertices]
    ImageDraw.Draw(canvas).polygon([(int(x), int(y)) for x, y in corners], fill=1)
    return np.array(canvas)
