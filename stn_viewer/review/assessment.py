"""What follows from the reader's own answers. The model has no part in it."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.tirads import Recommendation, Score, Size, caption, recommend, score
from stn_viewer.review.read import Read
from stn_viewer.review.records import Picture


@dataclass(frozen=True)
class Assessment:
    score: Score
    size: Size | None  # the one that the advice rests on
    size_is_estimate: bool
    box_size: Size | None
    why_no_box_size: str
    recommendation: Recommendation | None
    caption: str


def assess(read: Read, pictures: Mapping[int, Picture]) -> Assessment:
    box_size, why_not = _box_size(read, pictures)
    size, result = read.size or box_size, score(read.findings)
    return Assessment(
        score=result,
        size=size,
        size_is_estimate=size is not None and read.size is None,
        box_size=box_size,
        why_no_box_size=why_not,
        recommendation=recommend(result, size),
        caption=caption(read.findings, read.location),
    )


def _box_size(read: Read, pictures: Mapping[int, Picture]) -> tuple[Size | None, str]:
    """The longest side of any box. One box that cannot be measured might be the longest, so then there is none."""
    sides: list[float] = []
    for view in read.views.values():
        if view.box:
            scale = pictures[view.image_id].scan.scale
            if (measured := scale.measure(view.box)) is None:
                return None, scale.why_unmeasured
            sides += measured
    return (Size.from_mm(max(sides)), "") if sides else (None, "there is no box yet")
