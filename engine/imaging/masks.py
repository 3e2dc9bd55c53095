"""Outlines from masks and masks from outlines. Tracing a patch and filling its outline gives the same pixels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.imaging.geometry import Point

Mask = NDArray[np.bool_]


def trace(patch: Mask) -> tuple[Point, ...]:
    """The outer edge of the largest patch, through the middle of each pixel's outer side. Holes are ignored."""
    import cv2  # slow to import

    rows, cols = np.flatnonzero(patch.any(axis=1)), np.flatnonzero(patch.any(axis=0))
    if not len(rows):
        return ()
    # OpenCV walks pixel centres. At twice the size, each of those lies beside one corner of a real pixel.
    doubled = patch[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1].repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    corners = (max(contours, key=cv2.contourArea)[:, 0] + 1) // 2 + (cols[0], rows[0])
    corners = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
    middles = (corners + np.roll(corners, 1, axis=0)) / 2
    steps = middles - np.roll(middles, 1, axis=0)
    turns = (steps != np.roll(steps, -1, axis=0)).any(axis=1)
    return tuple((x, y) for x, y in middles[turns].tolist())


def fill(outline: Sequence[Point], rows: int, cols: int) -> Mask:
    """The pixels whose centres lie inside the outline."""
    crossings = np.zeros((rows, cols + 1), np.uint8)
    for (x0, y0), (x1, y1) in zip(outline, (*outline[1:], *outline[:1]), strict=True):
        first, last = (int(np.clip(np.ceil(y - 0.5), 0, rows)) for y in sorted((y0, y1)))
        if first < last:
            crossed = np.arange(first, last)
            x = x0 + (crossed + 0.5 - y0) * (x1 - x0) / (y1 - y0)
            crossings[crossed, np.clip(np.ceil(x - 0.5), 0, cols).astype(int)] ^= 1
    return np.bitwise_xor.accumulate(crossings, axis=1)[:, :cols].astype(bool)
