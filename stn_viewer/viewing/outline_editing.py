"""Correcting an outline with a brush, or by dragging its points."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.imaging.geometry import Point
from engine.imaging.masks import Mask, fill, trace
from engine.imaging.scan import Scan

Outline = tuple[Point, ...]


def brushed(outline: Outline, stroke: Sequence[Point], radius: float, scan: Scan, *, erase: bool) -> Outline:
    """`radius` is in pixels across. An outline is one patch with no holes, so the largest patch is kept."""
    inside = fill(outline, scan.rows, scan.cols)
    swept = _swept(stroke, radius, scan)
    changed = inside & ~swept if erase else inside | swept
    return outline if np.array_equal(changed, inside) else trace(changed)


def handles(outline: Outline, spacing: float) -> list[int]:
    """The points to offer for dragging: about one in every `spacing` pixels along the outline."""
    along, chosen = _distances(outline), [0]
    for index in range(1, len(outline)):
        if along[index] - along[chosen[-1]] >= spacing and along[-1] - along[index] >= spacing / 2:
            chosen.append(index)
    return chosen if len(chosen) >= 3 else list(range(len(outline)))


def pulled(outline: Outline, grips: Sequence[int], held: int, to: Point, scan: Scan) -> Outline:
    """The `held` point goes there. Others follow less and less, up to the handle on either side, which stays."""
    along, place = _distances(outline), grips.index(held)
    before, after = grips[place - 1], grips[(place + 1) % len(grips)]
    weights = np.interp(along[:-1], along[[before, held, after]], (0, 1, 0), period=along[-1])
    moved = np.array(outline) + weights[:, None] * np.subtract(to, outline[held])
    return tuple((x, y) for x, y in moved.clip(0, (scan.cols, scan.rows)).round(2).tolist())


def _distances(outline: Outline) -> NDArray[np.float64]:
    """Along the outline to each point, and last the whole way round."""
    steps = np.diff([*outline, outline[0]], axis=0)
    return np.concatenate([[0], np.hypot(*steps.T).cumsum()])


def _swept(stroke: Sequence[Point], radius: float, scan: Scan) -> Mask:
    """The pixels under a brush that is round on the screen, even where pixels are not square."""
    swept, aspect = np.zeros((scan.rows, scan.cols), bool), scan.pixel_aspect
    for (x0, y0), (x1, y1) in zip(stroke, (*stroke[1:], stroke[-1]), strict=True):
        cols, rows = _reach(x0, x1, radius, scan.cols), _reach(y0, y1, radius / aspect, scan.rows)
        offsets = (cols + 0.5 - x0) + 1j * aspect * (rows[:, None] + 0.5 - y0)
        step = complex(x1 - x0, aspect * (y1 - y0))
        nearest = (offsets / step).real.clip(0, 1) * step if step else 0
        swept[np.ix_(rows, cols)] |= np.abs(offsets - nearest) <= radius
    return swept


def _reach(start: float, end: float, radius: float, limit: int) -> NDArray[np.int_]:
    return np.arange(max(int(min(start, end) - radius), 0), min(int(max(start, end) + radius) + 1, limit))
