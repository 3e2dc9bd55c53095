"""The separate pictures in a scan area: one, or the two halves of a split screen."""

import numpy as np
from scipy import ndimage

from engine.imaging.crop import Frame
from engine.imaging.geometry import Box, Point

# Of the likeness of columns nearby. On DDTI, seams stay under 0.5 and shadows' edges over 0.6.
_SEAM = 0.55
_NEARBY = slice(5, 25)  # columns


def find_panes(frame: Frame) -> list[Box]:
    """From left to right. None where the frame holds no scan."""
    if not frame.area.any():
        return []
    whole = frame.area_box
    declared = [region.box.clipped(whole) for region in frame.scan.scale.regions]
    halves = sorted(box for box in declared if whole.width / 4 < box.width < whole.width * 3 / 4)
    if len(halves) == 2 and halves[0].x1 <= halves[1].x0 + 2:
        return halves
    if (seam := _seam(frame)) is None:
        return [whole]
    return [whole._replace(x1=seam), whole._replace(x0=seam)]


def pane_at(frame: Frame, point: Point) -> Box:
    """Or the nearest one. The frame must hold a scan."""
    return min(find_panes(frame), key=lambda pane: max(pane.x0 - point[0], point[0] - pane.x1))


def _seam(frame: Frame) -> int | None:
    """Speckle runs on from one column to the next, except where two pictures meet."""
    standard = frame.standard
    width = standard.grey.shape[1]
    if width < 8 * _NEARBY.stop:
        return None
    # Calipers and their dotted lines would break it too. Opening drops thin marks, and clipping tames the rest.
    grey = ndimage.grey_opening(standard.grey, (1, 5))
    fine, broad = (ndimage.gaussian_filter1d(grey, sigma, axis=0) for sigma in (1, 4))
    speckle = (fine - broad)[10:-10]
    usual = np.percentile(np.abs(speckle[:, width // 3 : -width // 3]), 70) + 1e-3
    speckle = speckle.clip(-usual, usual)
    speckle /= np.linalg.norm(speckle, axis=0) + 1e-3
    likeness = (speckle[:, 2:] * speckle[:, :-2]).sum(axis=0)
    first, last = round(0.4 * width), round(0.6 * width)
    # The middle of the least alike columns, as there may be a black gap.
    least = first + np.flatnonzero(likeness[first:last] <= likeness[first:last].min() + 0.02)
    column = int(np.median(least))
    nearby = min(np.median(likeness[least[0] :: -1][_NEARBY]), np.median(likeness[least[-1] :][_NEARBY]))
    if nearby < 0.3 or likeness[column] > _SEAM * nearby:
        return None
    return standard.origin[0] + round((column + 1.5) / standard.zoom[0])
