"""Calipers from a nodule's outline: its longest chord across, and the longest at right angles to that."""

import numpy as np
from numpy.typing import NDArray

from engine.imaging.geometry import Point

Line = tuple[Point, Point]
_MOST_TILT = np.radians(30)
_POINTS = 240


def calipers_for(outline: tuple[Point, ...], pixel_aspect: float) -> tuple[Line, Line]:
    """Across and down, in pixels. `pixel_aspect` is a pixel's height over its width."""
    corners = np.array([*outline, outline[0]]) @ (1, 1j * pixel_aspect)
    points = np.interp(np.linspace(0, len(outline), _POINTS, endpoint=False), np.arange(len(corners)), corners)
    first, second = _longest(points, 1, _MOST_TILT)
    lines = (first, second), _longest(points, 1j * (second - first), np.radians(2))
    across, down = (tuple((round(end.real, 2), round(end.imag / pixel_aspect, 2)) for end in line) for line in lines)
    return (across[0], across[1]), (down[0], down[1])


def _longest(points: NDArray[np.complex128], direction: complex, tolerance: float) -> tuple[complex, complex]:
    chords = points - points[:, None]
    lengths = np.abs(chords) * (np.abs(np.angle(chords * direction.conjugate())) <= tolerance)
    start, end = np.unravel_index(lengths.argmax(), lengths.shape)
    return complex(points[start]), complex(points[end])
