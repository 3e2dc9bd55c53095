"""Millimetres from pixels, only where the file's scale can be trusted."""

import math
from dataclasses import dataclass

from engine.imaging.geometry import Box, Point

# Scanners often end a region one pixel past the image. Any more means that the image was resized or cropped.
_OVERHANG_PX = 2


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
            return cls(why_none="the image was resized or cropped after scanning, so its scale cannot be trusted")
        return cls(tuple(regions))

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
