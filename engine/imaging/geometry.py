"""Boxes in pixels. Coordinates are pixel edges: (0, 0) is the top left corner of the first pixel."""

import math
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Self

from engine.errors import UserError

SMALLEST_SIDE = 4

Point = tuple[float, float]


class Plane(StrEnum):
    TRANSVERSE = "transverse"
    LONGITUDINAL = "longitudinal"

    @property
    def other(self) -> "Plane":
        return Plane.LONGITUDINAL if self is Plane.TRANSVERSE else Plane.TRANSVERSE


class Box(NamedTuple):
    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def around(cls, points: Iterable[tuple[float, float]]) -> Self:
        xs, ys = zip(*points, strict=True)
        return cls(round(min(xs)), round(min(ys)), round(max(xs)), round(max(ys)))

    @classmethod
    def parse(cls, text: str) -> Self:
        words = re.split(r"[\s,;]+", text.strip().strip("[]()").strip())
        try:
            x0, y0, x1, y1 = (round(float(word)) for word in words)
        except (ValueError, OverflowError):
            raise UserError(f"{text!r} is not a box; give x0 y0 x1 y1 in pixels") from None
        box = cls(x0, y0, x1, y1)
        if box.is_empty:
            raise UserError(f"the box {box} is empty: x1 and y1 must exceed x0 and y0 by {SMALLEST_SIDE} pixels")
        return box

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def is_empty(self) -> bool:
        return min(self.width, self.height) < SMALLEST_SIDE

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def grown(self, fraction: float) -> "Box":
        dx, dy = math.ceil(self.width * fraction), math.ceil(self.height * fraction)
        return Box(self.x0 - dx, self.y0 - dy, self.x1 + dx, self.y1 + dy)

    def shifted(self, dx: int, dy: int) -> "Box":
        return Box(self.x0 + dx, self.y0 + dy, self.x1 + dx, self.y1 + dy)

    def clipped(self, bounds: "Box") -> "Box":
        x0, x1 = (min(max(x, bounds.x0), bounds.x1) for x in (self.x0, self.x1))
        y0, y1 = (min(max(y, bounds.y0), bounds.y1) for y in (self.y0, self.y1))
        return Box(x0, y0, x1, y1)

    def holds(self, other: "Box") -> bool:
        return other.clipped(self) == other

    def overlaps(self, other: "Box") -> bool:
        shared = other.clipped(self)
        return shared.width > 0 and shared.height > 0

    def iou(self, other: "Box") -> float:
        shared = other.clipped(self)
        both = shared.width * shared.height
        return both / max(self.width * self.height + other.width * other.height - both, 1)

    def __str__(self) -> str:
        return f"{self.x0} {self.y0} {self.x1} {self.y1}"
