"""How a format 1 finder searches: on the encoder's maps, with a hint of what is meant."""

import numpy as np

from engine.imaging.crop import Frame
from engine.imaging.geometry import Box, Point
from engine.imaging.windows import CLOSER, Hint, Outline, ellipse_in, hint_maps, patches_in, shrunk, to_cells
from engine.inference.runtimes.runtime import Floats, Runtime, Stage

_SECOND_PLACE = 0.75  # a pane seldom shows two nodules


class MapSearch:
    def __init__(self, side: int, runtime: Runtime) -> None:
        self._side, self._runtime = side, runtime

    def candidates(self, frame: Frame, pane: Box, click: Point | None) -> list[tuple[Box, float]]:
        hints = hint_maps(Hint.CLICK, to_cells(pane, [click])) if click else hint_maps()
        return [
            (Box.around(outline), chance * (_SECOND_PLACE if place and not click else 1))
            for place, (outline, chance) in enumerate(self._look(frame, pane, pane, hints))
        ]

    def refined(self, frame: Frame, pane: Box, rough: Box) -> tuple[Box, Outline]:
        outline, _ = self._look_closer(frame, pane, rough, Hint.ROUGH)
        return Box.around(outline), outline

    def outline(self, frame: Frame, pane: Box, box: Box) -> tuple[Outline, float]:
        """It touches each side of the box."""
        outline, chance = self._look_closer(frame, pane, box, Hint.EXACT)
        unit = (outline - np.min(outline, axis=0)) / np.maximum(np.ptp(outline, axis=0), 1e-6)
        return tuple(map(tuple, (box[:2] + unit * (box.width, box.height)).round(2).tolist())), chance

    def _look_closer(self, frame: Frame, pane: Box, box: Box, hint: Hint) -> tuple[Outline, float]:
        window = box.grown(CLOSER)
        hints = hint_maps(hint, to_cells(window, [box[:2], box[2:]]))
        return (self._look(frame, pane, window, hints) or [(ellipse_in(box), 0)])[0]

    def _look(self, frame: Frame, pane: Box, window: Box, hints: Floats) -> list[tuple[Outline, float]]:
        """Averaged with the mirror image."""
        crop = frame.window(window, self._side, pane)
        crops, greys, both = (np.array([each, each[..., ::-1]], np.float32) for each in (crop, shrunk(crop), hints))
        (logits,) = self._runtime.run(Stage.FINDER, self._runtime.run(Stage.ENCODER, crops)[1], greys, both)
        chances = 0.5 + 0.5 * np.tanh((logits[0] + logits[1, :, ::-1]) / 4)
        return patches_in(chances, window) or patches_in(chances, window, chances.max() / 2)
