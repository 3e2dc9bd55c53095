"""The crosses at calipers' ends. A filter lists whatever is cross-like, and a small network judges each."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import expit

from engine.assembly.network import Floats, Network
from engine.imaging.scan import Pixels

PATCH = 25
# Its outputs: whether a cross is there, its offset in x and y, and whether it is a × and not a +.
NETWORK = Network("marks", (2, PATCH, PATCH), ((12, 1), (24, 2), (32, 2), (32, 2)), 4)

_MOST_CANDIDATES = 250
_FAINTEST = 8  # grey levels by which a cross's weakest arm must stand out
_LONGEST_SIDE = 1700  # beyond this, crosses are drawn larger than any that the network has seen
_UPRIGHT, _SLANTED = ((1, 0), (-1, 0), (0, 1), (0, -1)), ((1, 1), (1, -1), (-1, 1), (-1, -1))
_BETWEEN = tuple((a * x, b * y) for x, y in ((2, 1), (1, 2)) for a, b in _SLANTED)


class Mark(NamedTuple):
    x: float
    y: float
    chance: float
    slanted: bool = False
    tint: tuple[float, float] = (0, 0)  # red and blue, less green


def find_marks(rgb: Pixels, least_chance: float = 0.5) -> list[Mark]:
    """The likeliest first."""
    shrink = -(-max(rgb.shape) // _LONGEST_SIDE)
    if shrink > 1:
        rgb = np.asarray(cv2.resize(rgb, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA), np.uint8)
    places, patches = candidates(rgb)
    if not len(places):
        return []
    outputs = NETWORK(patches)
    marks: list[Mark] = []
    for index in np.argsort(-outputs[:, 0]):
        logit, dx, dy, slanted = outputs[index].tolist()
        if (chance := float(expit(logit))) < least_chance:
            break
        column, row = places[index].tolist()
        x, y = (column + 0.5 + dx) * shrink, (row + 0.5 + dy) * shrink
        if all(abs(x - mark.x) + abs(y - mark.y) > 5 * shrink for mark in marks):
            marks.append(Mark(round(x, 1), round(y, 1), chance, slanted > 0, _tint(rgb, column, row)))
    return marks


def candidates(rgb: Pixels) -> tuple[NDArray[np.intp], Floats]:
    """The column and row of each cross-like place, and the patch around it as the network takes it."""
    ink, colour = ink_and_colour(rgb)
    likeness = np.maximum(_likeness(ink, (2, 3), (2,)), _likeness(ink, (3, 4, 5, 6), (3, 4)))
    rows, columns = np.nonzero((likeness >= cv2.dilate(likeness, np.ones((5, 5), np.uint8))) & (likeness > _FAINTEST))
    best = np.argsort(-likeness[rows, columns], kind="stable")[:_MOST_CANDIDATES]
    rows, columns = rows[best], columns[best]
    layers = [np.pad(layer, PATCH // 2) for layer in (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), colour)]
    patches = np.stack([sliding_window_view(layer, (PATCH, PATCH))[rows, columns] for layer in layers], axis=1)
    return np.column_stack([columns, rows]), (patches / np.float32(128) - 0.5).astype(np.float32)


def ink_and_colour(rgb: Pixels) -> tuple[Floats, NDArray[np.uint8]]:
    """Ink is high for white and for any strong colour, even over bright tissue."""
    red, green, blue = cv2.split(rgb)
    brightest = np.maximum(np.maximum(red, green), blue)
    colour = (brightest - np.minimum(np.minimum(red, green), blue)).astype(np.uint8)
    return (brightest + np.float32(0.6) * colour).astype(np.float32), colour


def _likeness(ink: Floats, upright: tuple[int, ...], slanted: tuple[int, ...]) -> Floats:
    """How far the weakest of four arms stands above what lies between them. A hollow centre does not matter."""

    def mean(directions: tuple[tuple[int, int], ...], steps: tuple[int, ...]) -> Floats:
        return np.asarray(cv2.filter2D(ink, -1, _kernel(directions, steps)), np.float32)

    plus, cross = ([mean((way,), steps) for way in ways] for ways, steps in ((_UPRIGHT, upright), (_SLANTED, slanted)))
    gaps = mean(_BETWEEN, (2,))
    as_plus = np.minimum.reduce(plus) - np.minimum(sum(cross) / 4, gaps)
    as_cross = np.minimum.reduce(cross) - np.minimum(sum(plus) / 4, gaps)
    return np.maximum(as_plus, as_cross)


@cache
def _kernel(directions: tuple[tuple[int, int], ...], steps: tuple[int, ...]) -> Floats:
    offsets = np.array([(y * step, x * step) for x, y in directions for step in steps])
    reach = np.abs(offsets).max(axis=0)
    kernel = np.zeros(2 * reach + 1, np.float32)
    kernel[tuple((offsets + reach).T)] = 1 / len(offsets)
    return kernel


def _tint(rgb: Pixels, column: int, row: int) -> tuple[float, float]:
    around = rgb[max(row - 4, 0) : row + 5, max(column - 4, 0) : column + 5]
    inkiest = np.argsort(ink_and_colour(np.ascontiguousarray(around))[0].ravel())[-8:]
    red, green, blue = around.reshape(-1, 3)[inkiest].mean(axis=0).tolist()
    return red - green, blue - green
