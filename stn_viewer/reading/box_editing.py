"""Grabbing, moving and resizing a box. It always stays inside the image."""

from enum import Flag, auto

from engine.imaging.geometry import SMALLEST_SIDE, Box


class Grip(Flag):
    """The edges that a drag carries. All four move the box."""

    NONE = 0
    LEFT = auto()
    TOP = auto()
    RIGHT = auto()
    BOTTOM = auto()
    WHOLE = LEFT | TOP | RIGHT | BOTTOM


def grip_at(box: Box, point: tuple[float, float], reach: tuple[float, float]) -> Grip:
    """`reach` is how far from an edge, in image pixels across and down, still takes it."""
    across = _edge_at(point[0], box.x0, box.x1, reach[0], Grip.LEFT, Grip.RIGHT)
    down = _edge_at(point[1], box.y0, box.y1, reach[1], Grip.TOP, Grip.BOTTOM)
    if across is None or down is None:
        return Grip.NONE
    return (across | down) or Grip.WHOLE


def _edge_at(at: float, low: int, high: int, reach: float, low_grip: Grip, high_grip: Grip) -> Grip | None:
    if not low - reach <= at <= high + reach:
        return None
    inward = min(reach, (high - low) / 4)  # a small box keeps a middle to move it by
    return low_grip if at <= low + inward else high_grip if at >= high - inward else Grip.NONE


def dragged(box: Box, grip: Grip, dx: int, dy: int, bounds: Box) -> Box:
    """An edge stops short of the opposite one, so a drag never empties a box."""
    if grip == Grip.WHOLE:
        dx = min(max(dx, bounds.x0 - box.x0), bounds.x1 - box.x1)
        dy = min(max(dy, bounds.y0 - box.y0), bounds.y1 - box.y1)
        return box.shifted(dx, dy)
    return Box(
        min(box.x0 + dx, box.x1 - SMALLEST_SIDE) if Grip.LEFT in grip else box.x0,
        min(box.y0 + dy, box.y1 - SMALLEST_SIDE) if Grip.TOP in grip else box.y0,
        max(box.x1 + dx, box.x0 + SMALLEST_SIDE) if Grip.RIGHT in grip else box.x1,
        max(box.y1 + dy, box.y0 + SMALLEST_SIDE) if Grip.BOTTOM in grip else box.y1,
    ).clipped(bounds)
