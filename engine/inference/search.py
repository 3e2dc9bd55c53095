"""How the finder searches: the detector on a whole pane, and then the outliner on each candidate."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from engine.imaging.crop import Frame
from engine.imaging.geometry import Box, Point
from engine.imaging.windows import CLOSE_SIDE, CLOSER, PANE_SIDE, Outline, ellipse_in, patches_in
from engine.inference.runtimes.runtime import Runtime, Stage

Floats = NDArray[np.floating]

_VOTERS = 120  # the likeliest cells
_SAME_NODULE_IOU = 0.4
_CLICK_REACH = 0.35  # how far from a nodule's middle people click, in its radii
_LIFT = 0.65 / 0.35  # of the odds: a chance of 0.35 did best on validation images, and so scores 0.5


class Search:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def candidates(self, frame: Frame, pane: Box, click: Point | None) -> list[tuple[Box, float]]:
        """Cells that give nearly the same box pool their chances, and the box is their mean. The likeliest first."""
        chances, boxes = self._cells(frame, pane)
        if click:
            away = (boxes[:, :2] + boxes[:, 2:] - 2 * np.array(click)) / (boxes[:, 2:] - boxes[:, :2])
            near = np.exp(-0.5 * np.square(away / _CLICK_REACH).sum(axis=1)) * (np.abs(away) < 1).all(axis=1)
            chances = chances * near / max((chances * near).sum(), 1e-30)
        voters = np.argsort(-chances)[:_VOTERS]
        chances, boxes, found = chances[voters], boxes[voters], []
        overlap, inside = _overlaps(boxes)
        while chances.any():
            best = ((overlap > _SAME_NODULE_IOU) @ chances).argmax()
            votes = chances * (overlap[best] > _SAME_NODULE_IOU)
            corners = np.average(boxes, axis=0, weights=votes).reshape(2, 2)
            chance = float(votes.sum())
            found.append(
                (Box.around((x, y) for x, y in corners.tolist()), _LIFT * chance / (_LIFT * chance + 1 - chance))
            )
            chances = chances * (votes == 0) * (inside[best] < 0.7)
        return found

    def refined(self, frame: Frame, pane: Box, rough: Box) -> tuple[Box, Outline]:
        """The box lies between the detector's and the outline's, and holds the outline."""
        outline, _ = self._traced(frame, pane, rough)
        between = (np.array(rough) + Box.around(outline)) / 2
        return Box.around([*outline, *between.reshape(2, 2).tolist()]), outline

    def outline(self, frame: Frame, pane: Box, box: Box) -> tuple[Outline, float]:
        """It stays inside the box, and need not touch it, since readers leave some room."""
        outline, chance = self._traced(frame, pane, box)
        return tuple(map(tuple, np.clip(outline, box[:2], box[2:]).tolist())), chance

    def _cells(self, frame: Frame, pane: Box) -> tuple[Floats, Floats]:
        """Each cell's chance and its box in the frame, from the pane and from its mirror image."""
        grey = frame.window(pane, PANE_SIDE, pane)
        logits, boxes = self._runtime.run(Stage.DETECTOR, np.array([grey, grey[:, ::-1]], np.float32))
        chances = softmax(np.pad(logits.astype(float), ((0, 0), (0, 1))), axis=1)[:, :-1] / 2
        shares = np.vstack([boxes[0], boxes[1][:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)])
        return chances.ravel(), shares * np.tile((pane.width, pane.height), 2) + np.tile(pane[:2], 2)

    def _traced(self, frame: Frame, pane: Box, box: Box) -> tuple[Outline, float]:
        window = box.grown(CLOSER)
        (logits,) = self._runtime.run(Stage.OUTLINER, frame.window(window, CLOSE_SIDE, pane)[None].astype(np.float32))
        return (patches_in(expit(logits[0]), window) or [(ellipse_in(box), 0)])[0]


def _overlaps(boxes: Floats) -> tuple[Floats, Floats]:
    """For each pair: their IoU, and the share of the second that lies in the first."""
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2])
    shared = sides.clip(min=0).prod(axis=2)
    areas = shared.diagonal()
    return shared / (areas[:, None] + areas - shared), shared / areas
