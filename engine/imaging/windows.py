"""The finder looks through windows: parts of a frame, stretched to a square, with a hint of what is meant."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from engine.imaging.geometry import Box, Point

Floats = NDArray[np.float32]
Outline = tuple[Point, ...]

PANE_SIDE, CLOSE_SIDE = 192, 112  # pixels of the detector's window and of the outliner's
CLOSER = 0.3  # of a box's sides, added around it for the outliner
MASK_SIDE = 56
_RAYS = 48
_SMALLEST_PATCH = 8  # cells
_CLICK_RADIUS = 3.0


class Hint(IntEnum):
    CLICK = 0  # a point inside the nodule
    ROUGH = 1  # a box that may be well off
    EXACT = 2  # a reader's box


def shrunk(crop: NDArray[np.uint8]) -> Floats:
    return np.asarray(Image.fromarray(crop).resize((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX), np.float32)


def to_cells(window: Box, points: NDArray[np.floating] | list[Point]) -> Floats:
    return ((np.asarray(points) - window[:2]) * MASK_SIDE / (window.width, window.height)).astype(np.float32)


def hint_maps(kind: Hint | None = None, corners: Floats | None = None) -> Floats:
    """`corners` are a box's two in cells, or the one point of a click."""
    maps = np.zeros((len(Hint), MASK_SIDE, MASK_SIDE), np.float32)
    centres = np.arange(MASK_SIDE) + 0.5
    if kind is not None and corners is not None:
        if kind is Hint.CLICK:
            across, down = np.exp(-0.5 * ((centres - corners[0][:, None]) / _CLICK_RADIUS) ** 2)
            maps[kind] = 3 * np.outer(down, across)
        else:
            # Rising towards the middle, so that each cell knows how far the box's edge is.
            across, down = (2 * centres - corners.sum(axis=0)[:, None]) / np.maximum(np.ptp(corners, axis=0), 1)[
                :, None
            ]
            maps[kind] = np.clip(3 * (1.4 - np.hypot(down[:, None], across)), 0, 2.5)
    return maps


def filled(outlines: list[Outline], window: Box, size: tuple[int, int]) -> NDArray[np.uint8]:
    """255 inside the outlines, as seen through a window that is stretched to `size`."""
    canvas = Image.new("L", size)
    for outline in outlines:
        points = (np.array(outline) - window[:2]) * size / (window.width, window.height) - 0.5
        ImageDraw.Draw(canvas).polygon(points.round().ravel().tolist(), fill=255)
    return np.asarray(canvas)


def ellipse_in(box: Box) -> Outline:
    return tuple(map(tuple, (box.centre + _directions() * (box.width / 2, box.height / 2)).tolist()))


def patches_in(chances: Floats, window: Box, level: float = 0.5) -> list[tuple[Outline, float]]:
    """Each patch above `level` as an outline in the frame's pixels, with its mean chance. The weightiest come first."""
    labels, count = ndimage.label(chances > level)
    patches = sorted((labels == number + 1 for number in range(count)), key=lambda patch: -chances[patch].sum())
    return [
        (_traced(chances * ndimage.binary_dilation(patch), patch, window, level), float(chances[patch].mean()))
        for patch in patches
        if patch.sum() >= _SMALLEST_PATCH
    ]


def _directions() -> NDArray[np.float64]:
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _traced(chances: Floats, patch: NDArray[np.bool_], window: Box, level: float) -> Outline:
    """The last point above `level` on each ray from the centre, which also fills holes."""
    cells = np.argwhere(patch)[:, ::-1] + 0.5
    centre, reach = cells.mean(axis=0), np.ptp(cells, axis=0) + 2
    rays = centre + np.linspace(0, 1, 200)[:, None, None] * _directions() * reach
    along = ndimage.map_coordinates(chances, [rays[..., 1] - 0.5, rays[..., 0] - 0.5], order=1, mode="nearest")
    inside = (along > level) & ((rays >= 0) & (rays <= MASK_SIDE)).all(axis=2)
    last = (inside * np.arange(len(rays))[:, None]).max(axis=0)
    points = rays[last, np.arange(_RAYS)] * (window.width, window.height) / MASK_SIDE + window[:2]
    return tuple(map(tuple, points.round(1).tolist()))
