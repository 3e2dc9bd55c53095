"""A size, and where it came from."""

from dataclasses import dataclass
from enum import StrEnum

from engine.imaging.geometry import Plane, Point
from engine.tirads import Size


class Axis(StrEnum):
    WIDTH = "width"
    DEPTH = "depth"
    LENGTH = "length"
    LARGEST = "largest"  # one typed number, on no stated axis


AXES = (Axis.WIDTH, Axis.DEPTH, Axis.LENGTH)
ACROSS = {Plane.TRANSVERSE: Axis.WIDTH, Plane.LONGITUDINAL: Axis.LENGTH}


class SizeSource(StrEnum):
    TYPED = "typed"
    BOX = "box"
    CALIPER = "caliper"


@dataclass(frozen=True)
class Caliper:
    image_id: int
    frame: int
    start: Point
    end: Point

    @property
    def source(self) -> tuple[int, int]:
        return self.image_id, self.frame

    def axis(self, plane: Plane, pixel_aspect: float) -> Axis:
        """The one that it runs most nearly along."""
        across, down = abs(self.end[0] - self.start[0]), abs(self.end[1] - self.start[1]) * pixel_aspect
        return Axis.DEPTH if down > across else ACROSS[plane]


@dataclass(frozen=True)
class Measurement:
    axis: Axis
    size: Size
    source: SizeSource
    caliper: Caliper | None = None


@dataclass(frozen=True)
class Calibration:
    """A scale that the reader took from the ruler of an image that has none."""

    image_id: int
    mm_per_px: float  # across
