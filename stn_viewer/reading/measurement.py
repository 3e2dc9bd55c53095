"""A size, and where it came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from engine.imaging.geometry import Box, Plane, Point
from engine.tirads import Size

Source = tuple[int, int]  # an image and a frame


class Axis(StrEnum):
    WIDTH = "width"
    DEPTH = "depth"  # on the transverse view, where shape is judged
    LENGTH = "length"
    LONGITUDINAL_DEPTH = "longitudinal depth"
    OBLIQUE = "oblique"  # a further line, along no axis
    LARGEST = "largest"  # one typed number, on no stated axis


AXES = (Axis.WIDTH, Axis.DEPTH, Axis.LENGTH)
ACROSS = {Plane.TRANSVERSE: Axis.WIDTH, Plane.LONGITUDINAL: Axis.LENGTH}
DOWN = {Plane.TRANSVERSE: Axis.DEPTH, Plane.LONGITUDINAL: Axis.LONGITUDINAL_DEPTH}


class SizeSource(StrEnum):
    TYPED = "typed"
    BOX = "box"
    CALIPER = "caliper"
    SCANNER = "scanner"  # its read-out or structured report, taken by the reader


@dataclass(frozen=True)
class Caliper:
    image_id: int
    frame: int
    start: Point
    end: Point
    plane: Plane

    @property
    def source(self) -> Source:
        return self.image_id, self.frame

    @property
    def middle(self) -> Point:
        return (self.start[0] + self.end[0]) / 2, (self.start[1] + self.end[1]) / 2

    @property
    def length_px(self) -> float:
        return math.dist(self.start, self.end)

    def angle(self, pixel_aspect: float) -> float:
        """In degrees from the horizontal, from 0 to 180."""
        across, down = self.end[0] - self.start[0], (self.end[1] - self.start[1]) * pixel_aspect
        return math.degrees(math.atan2(down, across)) % 180


@dataclass(frozen=True)
class Measurement:
    axis: Axis
    size: Size
    source: SizeSource
    caliper: Caliper | None = None


@dataclass(frozen=True)
class Calibration:
    """A scale that a reader gave to an image that has none. Every finding on that image shares it."""

    image_id: int
    mm_per_px: float  # across
    pane: Box | None = None  # the half of a split screen that it holds for; None for the whole image
    ruler_x: float | None = None  # where it was drawn


def by_axis(sizes: Sequence[Measurement]) -> dict[Axis, Size]:
    """The longest of each axis. The longitudinal view's depth is the depth where the transverse view has none."""
    found = {each.axis: each.size for each in sorted(sizes, key=lambda each: each.size)}
    if Axis.DEPTH not in found and Axis.LONGITUDINAL_DEPTH in found:
        found[Axis.DEPTH] = found.pop(Axis.LONGITUDINAL_DEPTH)
    return {axis: found[axis] for axis in Axis if axis in found}
