"""Nodules from the finder: a look at each whole pane, and then a closer one at each candidate."""

import numpy as np

from engine.imaging.crop import Frame
from engine.imaging.geometry import Box, Point
from engine.imaging.panes import find_panes, pane_at
from engine.imaging.suitability import Unsuitable, check_suitable, check_ultrasound
from engine.inference.map_search import MapSearch
from engine.inference.runtimes.runtime import Runtime
from engine.inference.search import Search
from engine.inference.suggestion import Proposal
from engine.inference.viewing import check_may_judge
from engine.model_folder.manifest import Manifest

SHOWN_FROM = 0.5
_MOST_IN_A_PANE = 3


class Finder:
    def __init__(self, search: Search | MapSearch, *, synthetic_only: bool) -> None:
        self._search, self._synthetic_only = search, synthetic_only

    @classmethod
    def of(cls, manifest: Manifest, runtime: Runtime) -> "Finder":
        if not manifest.finder:
            raise Unsuitable("this model was trained without a finder")
        search = MapSearch(manifest.preprocessing.side, runtime) if manifest.finder.channels else Search(runtime)
        return cls(search, synthetic_only=manifest.finder.synthetic_only)

    def propose(self, frame: Frame, shown_from: float = SHOWN_FROM) -> list[Proposal]:
        """The likeliest first."""
        self._check(frame)
        found: list[Proposal] = []
        for pane in find_panes(frame):
            for rough, score in self._search.candidates(frame, pane, None)[:_MOST_IN_A_PANE]:
                closer = self._look_closer(frame, pane, rough, score) if score >= shown_from else None
                if closer and all(closer.box.iou(each.box) < 0.2 for each in found):
                    found.append(closer)
        return sorted(found, key=lambda each: -each.score)

    def at(self, frame: Frame, point: Point) -> Proposal:
        """The nodule that a reader has clicked in."""
        self._check(frame)
        x, y = map(int, point)
        if not (0 <= x < frame.scan.cols and 0 <= y < frame.scan.rows and frame.area[y, x]):
            raise Unsuitable("that is outside the scan area")
        pane = pane_at(frame, point)
        for rough, score in self._search.candidates(frame, pane, point):
            if rough.grown(0.1).holds(Box(x, y, x, y)) and (closer := self._look_closer(frame, pane, rough, score)):
                return closer
        raise Unsuitable("no nodule was found there; drag a box around it")

    def within(self, frame: Frame, box: Box) -> Proposal:
        """The outline in a reader's box."""
        self._check(frame)
        check_suitable(frame, box)
        outline, chance = self._search.outline(frame, pane_at(frame, box.centre), box)
        return Proposal(box=box, score=round(chance, 4), outline=outline)

    def _check(self, frame: Frame) -> None:
        check_ultrasound(frame)
        check_may_judge([frame], synthetic_only=self._synthetic_only)

    def _look_closer(self, frame: Frame, pane: Box, rough: Box, score: float) -> Proposal | None:
        if rough.is_empty:
            return None
        box, outline = self._search.refined(frame, pane, rough)
        if (box := box.clipped(pane)).is_empty:
            return None
        try:
            check_suitable(frame, box)
        except Unsuitable:
            return None
        return Proposal(box=box, score=round(score, 4), outline=np.clip(outline, box[:2], box[2:]).tolist())
