"""What the model draws on a view. None of it is part of the read until the reader takes it."""

from dataclasses import dataclass

from engine.imaging.geometry import Point
from engine.inference.suggestion import HeatMap, Proposal
from stn_viewer.reading.measurement import Axis
from stn_viewer.reading.outline_calipers import Line


@dataclass(frozen=True)
class Marks:
    proposals: tuple[Proposal, ...] = ()  # Enter takes the first
    outline: tuple[Point, ...] = ()
    calipers: tuple[tuple[Axis, Line], ...] = ()
    heat: HeatMap | None = None
    hint: str = ""
