"""A stand-in outline for a nodule that has only a box: the closed path along the strongest edge near its ellipse."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.imaging.geometry import Box
from engine.imaging.windows import Outline

_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_RADII = np.linspace(0.45, 1.2, 31)  # in radii of the ellipse inside the box
_USUAL_RADIUS, _PULL, _BEND = 0.85, 3.5, 0.05  # readers leave some room around a nodule


def traced_in(grey: NDArray[np.uint8], box: Box) -> Outline:
    smooth = ndimage.gaussian_filter(ndimage.grey_opening(grey, 4).astype(np.float32), 1.2)  # opening drops calipers
    directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) * (box.width / 2, box.height / 2)
    points = box.centre + directions[:, None] * _RADII[:, None]
    rays = ndimage.map_coordinates(smooth, [points[..., 1] - 0.5, points[..., 0] - 0.5], order=1, mode="nearest")
    rise = np.gradient(rays, axis=1)
    if rise.mean() < 0:  # the nodule is the brighter
        rise = -rise
    edges = np.tanh(rise / (2 * np.abs(rise).mean() + 0.3))
    radii = _RADII[_best_loop(edges - _PULL * (_RADII - _USUAL_RADIUS) ** 2)]
    outline = box.centre + directions * ndimage.gaussian_filter1d(radii, 1, mode="wrap")[:, None]
    return tuple(map(tuple, outline.clip(box[:2], box[2:]).tolist()))


def _best_loop(scores: NDArray[np.floating]) -> NDArray[np.int64]:
    """A radius for each ray, by dynamic programming. It goes twice round, so that the middle lap nearly closes."""
    places = np.arange(scores.shape[1])
    bends = _BEND * (places[:, None] - places) ** 2
    totals, origins = np.zeros(len(places)), []
    for ray in np.vstack([scores, scores]):
        arriving = totals - bends
        origins.append(arriving.argmax(axis=1))
        totals = arriving.max(axis=1) + ray
    path = [totals.argmax()]
    for origin in origins[:0:-1]:
        path.append(origin[path[-1]])
    half = len(scores) // 2
    return np.roll(np.array(path[::-1])[half : half + len(scores)], half)
