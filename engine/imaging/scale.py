"""Millimetres from pixels, only where the file's scale can be trusted."""

import math
from dataclasses import dataclass

from engine.imaging.geometry import Box, Point

# Scanners often end a region one pixel past the image. Any more means that the image was resized or cropped.
_OVERHANG_PX = 2
_PLAUSIBLE_MM_PER_PX = (0.001, 5.0)
_MOST_STRETCH = 10  # a pixel's long side over its short one
RESIZED = "the image was resized or cropped after scanning, so its scale cannot be trusted"


def is_a_shape(first: float, second: float) -> bool:
    """A damaged ratio would stretch the image until it filled the memory."""
    return 0 < first < math.inf and first / _MOST_STRETCH <= second <= first * _MOST_STRETCH


def is_plausible(first_mm: float, second_mm: float) -> bool:
    low, high = _PLAUSIBLE_MM_PER_PX
    return low <= first_mm <= high and low <= second_mm <= high and is_a_shape(first_mm, second_mm)


@dataclass(frozen=True)
class Region:
    """A part of the image that shows tissue at one scale."""

    box: Box
    mm_per_px: tuple[float, float]  # x, y

    def same_scale(self, other: "Region") -> bool:
        return all(math.isclose(a, b, rel_tol=1e-3) for a, b in zip(self.mm_per_px, other.mm_per_px, strict=True))


@dataclass(frozen=True)
class Scale:
    regions: tuple[Region, ...] = ()
    why_none: str = "the image has no scale"

    @classmethod
    def checked(cls, regions: list[Region], image: Box) -> "Scale":
        if any(max(region.box.x1 - image.x1, region.box.y1 - image.y1) > _OVERHANG_PX for region in regions):
            return cls(why_none=RESIZED)
        return cls(tuple(regions))

    @classmethod
    def of_spacing(cls, mm_x: float, mm_y: float, image: Box) -> "Scale":
        """Converters fill in a spacing of 1 where they know none."""
        return cls((Region(image, (mm_x, mm_y)),)) if is_plausible(mm_x, mm_y) and max(mm_x, mm_y) < 1 else cls()

    @property
    def main(self) -> Region | None:
        return max(self.regions, key=lambda region: region.box.width * region.box.height, default=None)

    def measure(self, box: Box) -> tuple[float, float] | None:
        """Width and height in millimetres, if one region holds the box and none of another scale touches it."""
        holder = next((region for region in self.regions if region.box.holds(box)), None)
        if holder is None or any(other.box.overlaps(box) and not other.same_scale(holder) for other in self.regions):
            return None
        return box.width * holder.mm_per_px[0], box.height * holder.mm_per_px[1]

    def length(self, start: Point, end: Point) -> float | None:
        """Millimetres between two points, under the same rule."""
        (x0, x1), (y0, y1) = sorted((start[0], end[0])), sorted((start[1], end[1]))
        left, top = math.floor(x0), math.floor(y0)
        around = Box(left, top, max(math.ceil(x1), left + 1), max(math.ceil(y1), top + 1))
        if (sides := self.measure(around)) is None:
            return None
        return math.hypot((x1 - x0) * sides[0] / around.width, (y1 - y0) * sides[1] / around.height)

    @property
    def why_unmeasured(self) -> str:
        return "it is not inside one calibrated region" if self.regions else self.why_none
