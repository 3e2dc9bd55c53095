"""What follows from the reader's own answers. The model has no part in it."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.imaging.geometry import Plane
from engine.tirads import Recommendation, Score, Size, caption, recommend, score
from stn_viewer.reading.measurement import ACROSS, AXES, Axis, Measurement, SizeSource
from stn_viewer.reading.measuring import scale_of
from stn_viewer.reading.read import Read
from stn_viewer.studies.records import Picture


@dataclass(frozen=True)
class Assessment:
    score: Score
    size: Size | None  # the largest diameter, which the advice rests on
    estimates: tuple[Measurement, ...]  # from the boxes, for the axes that are not measured
    unmeasured: tuple[Axis, ...]
    recommendation: Recommendation | None
    caption: str

    @property
    def size_is_estimate(self) -> bool:
        return self.size is not None and bool(self.unmeasured)


def assess(read: Read, pictures: Mapping[int, Picture]) -> Assessment:
    unmeasured = unmeasured_axes(read)
    from_boxes = _box_sizes(read, pictures)
    estimates = tuple(Measurement(axis, from_boxes[axis], SizeSource.BOX) for axis in unmeasured if axis in from_boxes)
    # An axis with no size at all might be the longest.
    size = max(each.size for each in (*read.sizes, *estimates)) if len(estimates) == len(unmeasured) else None
    result = score(read.findings)
    advised = recommend(result, size, biopsied=read.biopsy is not None)
    return Assessment(result, size, estimates, unmeasured, advised, caption(read.findings, read.location))


def unmeasured_axes(read: Read) -> tuple[Axis, ...]:
    """Of those that the read's views show. A typed largest diameter needs no others."""
    measured = {each.axis for each in read.sizes}
    shown = {Axis.DEPTH, *(ACROSS[plane] for plane in read.views or Plane)}
    return () if Axis.LARGEST in measured else tuple(axis for axis in AXES if axis in shown - measured)


def _box_sizes(read: Read, pictures: Mapping[int, Picture]) -> dict[Axis, Size]:
    sizes: dict[Axis, Size] = {}
    for plane, view in read.views.items():
        if view.box and (sides := scale_of(read, pictures[view.image_id]).measure(view.box)):
            sizes[ACROSS[plane]] = Size.from_mm(sides[0])
            sizes.setdefault(Axis.DEPTH, Size.from_mm(sides[1]))  # the transverse one, where there are both
    return sizes
