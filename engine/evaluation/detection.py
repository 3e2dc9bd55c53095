"""How well the finder's proposals match marked nodules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.evaluation.metrics import Estimate, Floats, resampling_weights
from engine.imaging.crop import Frame
from engine.imaging.geometry import Box
from engine.imaging.windows import Outline, filled
from engine.inference.finding import SHOWN_FROM, Finder
from engine.inference.suggestion import Proposal
from engine.records import Record

_MATCHES_FROM_IOU = 0.5
_WANTED_PRECISION = 0.8


class Detection(Record):
    images: int
    patients: int
    outlined: bool  # False where ellipses in boxes stand for outlines
    dice: Estimate  # of all that is proposed on an image, with all that is marked
    recall: Estimate
    precision: Estimate
    recall_at_80_precision: Estimate


@dataclass(frozen=True)
class Tally:
    """One image's outcome."""

    marked: int
    dice: float
    guesses: list[tuple[float, bool]]  # each proposal's score, however low, and whether it matched a mark

    @classmethod
    def of(cls, finder: Finder, frame: Frame, marks: Sequence[tuple[Box, Outline]]) -> "Tally":
        return cls.comparing(finder.propose(frame, shown_from=0), marks, frame.scan.bounds)

    @classmethod
    def comparing(cls, proposals: Sequence[Proposal], marks: Sequence[tuple[Box, Outline]], image: Box) -> "Tally":
        """`proposals` come best first. A mark is matched once."""
        unmatched, guesses = [box for box, _ in marks], []
        for proposal in proposals:
            best = max(unmatched, key=proposal.box.iou, default=None)
            guesses.append((proposal.score, bool(best and proposal.box.iou(best) >= _MATCHES_FROM_IOU)))
            if best and guesses[-1][1]:
                unmatched.remove(best)
        shown = [each.outline for each in proposals if each.score >= SHOWN_FROM]
        ours, theirs = (filled(each, image, image[2:]) > 0 for each in (shown, [outline for _, outline in marks]))
        return cls(len(marks), 2 * (ours & theirs).sum() / max(ours.sum() + theirs.sum(), 1), guesses)


def measure_detection(tallies: Sequence[Tally], groups: NDArray[np.int64], *, outlined: bool) -> Detection:
    """Intervals come from resampling whole groups."""
    by_group, columns = resampling_weights(groups)
    weights = by_group[:, columns]
    # The first row is no guess at all, so that a finder with none still has figures.
    guesses = [(score, right, image) for image, tally in enumerate(tallies) for score, right in tally.guesses]
    scores, right, images = map(np.array, zip((np.inf, False, 0), *sorted(guesses, key=lambda g: -g[0]), strict=True))
    counted = weights[:, images] * np.isfinite(scores)
    hits, marked = np.cumsum(counted * right, axis=1), weights @ [tally.marked for tally in tallies]
    recall: Floats = hits / np.maximum(marked, 1)[:, None]
    precision: Floats = hits / np.maximum(np.cumsum(counted, axis=1), 1)
    last_shown = np.sum(scores >= SHOWN_FROM) - 1
    with_nodules = weights * [tally.marked > 0 for tally in tallies]
    return Detection(
        images=len(tallies),
        patients=by_group.shape[1],
        outlined=outlined,
        dice=Estimate.of(with_nodules @ [tally.dice for tally in tallies] / np.maximum(with_nodules.sum(axis=1), 1)),
        recall=Estimate.of(recall[:, last_shown]),
        precision=Estimate.of(precision[:, last_shown]),
        recall_at_80_precision=Estimate.of((recall * (precision >= _WANTED_PRECISION)).max(axis=1)),
    )
