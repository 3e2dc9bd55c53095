"""The thyroid as the reader faces the patient, with nodules on it. The window and the PDF both draw it."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from engine.tirads import Location

SIDE = 100  # it is drawn in a square of this many units
LEVEL_COLOURS = {"TR1": "#7fd6a0", "TR2": "#b3dd85", "TR3": "#f0e07a", "TR4": "#ffa070", "TR5": "#ff7b7b"}
_RANK_COLOURS = ("#c5ccd6", *LEVEL_COLOURS.values())
_RADIUS = 7
_Place = tuple[Location, str | None]
_LOBE = {"upper": (24, 26), "mid": (22, 50), "lower": (26, 74)}
_PLACES: dict[_Place, tuple[float, float]] = {
    (Location.ISTHMUS, None): (50, 64),
    **{(Location.RIGHT, pole): (x, y) for pole, (x, y) in _LOBE.items()},
    **{(Location.LEFT, pole): (SIDE - x, y) for pole, (x, y) in _LOBE.items()},
}
_PARTS = {"right": QRectF(0, 0, 41, SIDE), "isthmus": QRectF(41, 0, 18, SIDE), "left": QRectF(59, 0, 41, SIDE)}


@dataclass(frozen=True)
class Marker:
    number: int
    side: str | None
    pole: str | None
    rank: int  # its category's; 0 while it has none


def rank_colour(rank: int) -> str:
    return _RANK_COLOURS[min(rank, len(_RANK_COLOURS) - 1)]


def _outline() -> QPainterPath:
    halves = QPainterPath()
    for across in (lambda x: x, lambda x: SIDE - x):
        half = QPainterPath(QPointF(across(51), 54))
        for curve in (
            (38, 54, 38, 44, 35, 30),
            (33, 18, 29, 6, 23, 7),
            (13, 9, 5, 40, 7, 64),
            (9, 88, 28, 96, 38, 82),
            (42, 76, 45, 75, 51, 75),
        ):
            half.cubicTo(*(QPointF(across(x), y) for x, y in zip(curve[::2], curve[1::2], strict=True)))
        half.closeSubpath()
        halves = halves.united(half)
    return halves


def place_at(x: float, y: float) -> _Place:
    return min(_PLACES, key=lambda place: math.dist(_PLACES[place], (x, y)))


def marker_centres(markers: Sequence[Marker]) -> dict[int, QPointF]:
    """Nodules in one place sit side by side. One with no pole is drawn in the middle."""
    together = defaultdict(list)
    for marker in markers:
        if marker.side:
            side = Location(marker.side)
            together[side, None if side is Location.ISTHMUS else marker.pole or "mid"].append(marker.number)
    return {
        number: QPointF(
            _PLACES[place][0] + (index - (len(numbers) - 1) / 2) * min(13, 30 / len(numbers)), _PLACES[place][1]
        )
        for place, numbers in together.items()
        for index, number in enumerate(numbers)
    }


def paint_diagram(
    painter: QPainter,
    markers: Sequence[Marker],
    fill: QColor,
    ink: QColor,
    current: int | None = None,
    absent: Collection[str] = (),
) -> None:
    """A part of the gland that is `absent` is only a dotted outline."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    font = painter.font()
    font.setPixelSize(8)
    font.setBold(True)
    painter.setFont(font)
    present = _outline()
    if absent:
        painter.strokePath(present, QPen(ink, 0.5, Qt.PenStyle.DotLine))
    for part in absent:
        removed = QPainterPath()
        removed.addRect(_PARTS[part])
        present = present.subtracted(removed)
    painter.setPen(QPen(ink, 0.7))
    painter.setBrush(fill)
    painter.drawPath(present)
    for side, x in (("R", 0), ("L", SIDE - 10)):
        painter.drawText(QRectF(x, 2, 10, 10), Qt.AlignmentFlag.AlignCenter, side)
    ranks = {marker.number: marker.rank for marker in markers}
    for number, centre in marker_centres(markers).items():
        painter.setBrush(QColor(rank_colour(ranks[number])))
        painter.setPen(QPen(QColor("white"), 1.6) if number == current else QPen(ink, 0.5))
        painter.drawEllipse(centre, _RADIUS, _RADIUS)
        painter.setPen(QColor("black"))
        painter.drawText(QRectF(centre, centre).adjusted(-9, -9, 9, 9), Qt.AlignmentFlag.AlignCenter, str(number))
