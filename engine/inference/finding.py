"""Nodules from the finder: a look at each whole pane, and then a closer one at each candidate."""

import numpy as np

from engine.imaging.crop import Frame
from engine.imaging.geometry import Box, Point
from engine.imaging.panes import find_panes, pane_at
from engine.imaging.suitability import Unsuitable, check_suitable, check_ultrasound
from engine.imaging.windows import Hint, Outline, ellipse_in, hint_maps, patches_in, shrunk, to_cells
from engine.inference.runtimes.runtime import Floats, Runtime, Stage
from engine.inference.suggestion import Proposal
from engine.inference.viewing import check_may_judge
from engine.model_folder.manifest import FinderSpec, Manifest

CLOSER = 0.3  # of a box's sides, added around it for the second look
_MOST_IN_A_PANE = 3
SHOWN_FROM = 0.5
_SECOND_PLACE = 0.75  # a pane seldom shows two nodules


class Finder:
    def __init__(self, spec: FinderSpec, side: int, runtime: Runtime) -> None:
        self._spec, self._side, self._runtime = spec, side, runtime

    @classmethod
    def of(cls, manifest: Manifest, runtime: Runtime) -> "Finder":
        if not manifest.finder:
            raise Unsuitable("this model was trained without a finder")
        return cls(manifest.finder, manifest.preprocessing.side, runtime)

    def propose(self, frame: Frame, shown_from: float = SHOWN_FROM) -> list[Proposal]:
        """The likeliest first."""
        self._check(frame)
        found: list[Proposal] = []
        for pane in find_panes(frame):
            for place, (outline, chance) in enumerate(self._look(frame, pane, pane, hint_maps())[:_MOST_IN_A_PANE]):
                closer = self._look_closer(frame, pane, outline, chance * (_SECOND_PLACE if place else 1))
                if closer and closer.score >= shown_from and all(closer.box.iou(each.box) < 0.2 for each in found):
                    found.append(closer)
        return sorted(found, key=lambda each: -each.score)

    def at(self, frame: Frame, point: Point) -> Proposal:
        """The nodule that a reader has clicked in."""
        self._check(frame)
        x, y = map(int, point)
        if not (0 <= x < frame.scan.cols and 0 <= y < frame.scan.rows and frame.area[y, x]):
            raise Unsuitable("that is outside the scan area")
        pane = pane_at(frame, point)
        for outline, chance in self._look(frame, pane, pane, hint_maps(Hint.CLICK, to_cells(pane, [point]))):
            clicked = Box.around(outline).grown(0.1).holds(Box(x, y, x, y))
            if clicked and (closer := self._look_closer(frame, pane, outline, chance)):
                return closer
        raise Unsuitable("no nodule was found there; drag a box around it")

    def within(self, frame: Frame, box: Box) -> Proposal:
        """The outline in a reader's box. It touches each side, since the box says how far the nodule reaches."""
        self._check(frame)
        check_suitable(frame, box)
        window = box.grown(CLOSER)
        hints = hint_maps(Hint.EXACT, to_cells(window, [box[:2], box[2:]]))
        outline, chance = (self._look(frame, pane_at(frame, box.centre), window, hints) or [(ellipse_in(box), 0)])[0]
        unit = (outline - np.min(outline, axis=0)) / np.maximum(np.ptp(outline, axis=0), 1e-6)
        fitted = box[:2] + unit * (box.width, box.height)
        return Proposal(box=box, score=round(chance, 4), outline=fitted.round(2).tolist())

    def _check(self, frame: Frame) -> None:
        check_ultrasound(frame)
        check_may_judge([frame], synthetic_only=self._spec.synthetic_only)

    def _look_closer(self, frame: Frame, pane: Box, outline: Outline, chance: float) -> Proposal | None:
        if (rough := Box.around(outline)).is_empty:
            return None
        window = rough.grown(CLOSER)
        hints = hint_maps(Hint.ROUGH, to_cells(window, [rough[:2], rough[2:]]))
        outline, _ = (self._look(frame, pane, window, hints) or [(outline, 0)])[0]
        if (box := Box.around(outline).clipped(pane)).is_empty:
            return None
        try:
            check_suitable(frame, box)
        except Unsuitable:
            return None
        return Proposal(box=box, score=round(chance, 4), outline=np.clip(outline, box[:2], box[2:]).tolist())

    def _look(self, frame: Frame, pane: Box, window: Box, hints: Floats) -> list[tuple[Outline, float]]:
        """Averaged with the mirror image."""
        crop = frame.window(window, self._side, pane)
        crops, greys, both = (np.array([each, each[..., ::-1]], np.float32) for each in (crop, shrunk(crop), hints))
        (logits,) = self._runtime.run(Stage.FINDER, self._runtime.run(Stage.ENCODER, crops)[1], greys, both)
        chances = 0.5 + 0.5 * np.tanh((logits[0] + logits[1, :, ::-1]) / 4)
        return patches_in(chances, window) or patches_in(chances, window, chances.max() / 2)
