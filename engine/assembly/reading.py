"""One image to a record of its labels, measurements and anatomy."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import cv2
import numpy as np

from engine.assembly.anatomy import read_anatomy
from engine.assembly.calipers import FAINT_MARK, cross, measure
from engine.assembly.marks import Mark, find_marks, ink_and_colour
from engine.assembly.records import THUMBNAIL, Found, ImageReading, Label, Measurement, PaneReading
from engine.assembly.text.labels import Phrase, Words, label_of, parse_label
from engine.assembly.text.lines import Line, LineReader
from engine.assembly.text.readouts import Readout, parse_readouts
from engine.imaging.crop import Frame
from engine.imaging.geometry import Box
from engine.imaging.panes import find_panes
from engine.imaging.scan import Scan
from engine.imaging.suitability import Unsuitable, check_suitable, check_ultrasound

_PLACE = {"side", "plane"}
_FRAMES_TRIED = 7  # of a cine loop
_UNEQUAL_HALVES = 0.06  # of the scan's width


class Proposal(Protocol):
    @property
    def box(self) -> Box: ...
    @property
    def score(self) -> float: ...


FindNodules = Callable[[Frame], Sequence[Proposal]]


class ImageReader:
    """Make one for each study: it remembers the writing that a study's images share. Threads may share it."""

    def __init__(self, finder: FindNodules | None = None, words: Words | None = None) -> None:
        self._finder, self._words, self._lines = finder, words or Words(), LineReader()

    def read(self, scan: Scan) -> ImageReading:
        index, frame, found = self._best_frame(scan)
        return ImageReading(
            cols=scan.cols,
            rows=scan.rows,
            frame=index,
            pixel_aspect=scan.pixel_aspect,
            has_scale=bool(scan.scale.regions),
            panes=self._panes(frame, found),
            thumbnail=_thumbnail(frame),
        )

    def _best_frame(self, scan: Scan) -> tuple[int, Frame, list[Found]]:
        """Where the finder sees a nodule most surely and at its largest, or else the sharpest."""
        count = min(scan.frames, _FRAMES_TRIED)
        indexes = [(2 * step + 1) * scan.frames // (2 * count) for step in range(count)]
        frames = ((index, Frame(scan, index)) for index in indexes)

        def merit(tried: tuple[int, Frame, list[Found]]) -> tuple[float, float]:
            _, frame, found = tried
            nodule = max((each.score * (each.box.width * each.box.height) ** 0.5 for each in found), default=0)
            return nodule, float(cv2.Laplacian(frame.rgb[..., 1], cv2.CV_32F).std()) if count > 1 else 0

        return max(((index, frame, self._find(frame)) for index, frame in frames), key=merit)

    def _find(self, frame: Frame) -> list[Found]:
        try:
            return [Found(box=each.box, score=each.score) for each in (self._finder(frame) if self._finder else ())]
        except Unsuitable:
            return []

    def _panes(self, frame: Frame, found: list[Found]) -> tuple[PaneReading, ...]:
        try:
            check_ultrasound(frame)
        except Unsuitable:
            return ()
        if not (boxes := find_panes(frame)):
            return ()
        lines = self._lines.read(frame.rgb)
        readouts, phrases, legends = self._parse(lines, frame)
        marks = [mark for mark in find_marks(frame.rgb, FAINT_MARK) if _may_be_caliper(mark, frame, lines, legends)]
        ink = ink_and_colour(frame.rgb)[0]
        boxes, measurements = _split(boxes, phrases, partial(measure, marks, readouts, ink, frame.scan))
        seam = boxes[1].x0 if len(boxes) == 2 else None

        def pane_of(x: float) -> int:
            return int(seam is not None and x >= seam)

        whole = label_of(phrase for _, phrase in phrases)
        panes = []
        for index, box in enumerate(boxes):
            label, contradicted = whole
            if seam:
                label, contradicted = _half_label(label, [p for at, p in phrases if pane_of(at.centre[0]) == index])
            own = [each for each in measurements if pane_of(each.caliper[0] if each.caliper else 0) == index]
            panes.append(
                PaneReading(
                    box=box,
                    label=label,
                    contradicted=tuple(contradicted),
                    anatomy=read_anatomy(frame, box),
                    measurements=tuple(own),
                    found=tuple(each for each in found if pane_of(each.box.centre[0]) == index),
                    marked=any(each.caliper for each in own) or _has_flow(frame, box),
                )
            )
        return tuple(panes)

    def _parse(self, lines: list[Line], frame: Frame) -> tuple[list[Readout], list[tuple[Box, Phrase]], list[Box]]:
        """The read-outs, the labels with their places, and the places of the read-outs."""
        readouts, legends, others = [], [], []
        name = set(self._words.tokens(frame.scan.identity.name))
        for line in lines:
            own, rest = parse_readouts(line.text, self._words)
            readouts += [each if line.clear else each._replace(certain=False) for each in own]
            legends += [line.box] * any(each.certain for each in own)
            spelled = {token for token in self._words.tokens(rest) if token.isalpha()}
            if not (len(spelled) > 1 and spelled <= name):
                others.append(line._replace(text=rest))
        sure = [line.box for line in others if parse_label(line.text, self._words)]
        phrases = []
        for text, box, _ in others:
            near = box._replace(y0=box.y0 - box.height, y1=box.y1 + box.height)
            if phrase := parse_label(text, self._words, any(each != box and near.overlaps(each) for each in sure)):
                phrases.append((box, phrase))
        return readouts, _without_names(phrases, frame.area_box.y0), legends


def _without_names(phrases: list[tuple[Box, Phrase]], scan_top: int) -> list[tuple[Box, Phrase]]:
    """A name such as LI LONG reads as a label. It gives way to a purer line, or to one that is not above the scan."""
    below = {field for box, phrase in phrases if box.y1 > scan_top and phrase.pure for field in phrase.values}
    phrases = [(box, phrase) for box, phrase in phrases if box.y1 > scan_top or not below & _PLACE & set(phrase.values)]
    pure = {field for _, phrase in phrases if phrase.pure for field in phrase.values}
    return [(box, phrase) for box, phrase in phrases if phrase.pure or not pure >= set(phrase.values)]


def _may_be_caliper(mark: Mark, frame: Frame, lines: list[Line], legends: list[Box]) -> bool:
    """Not a letter, the sign before a read-out, or a tick beside the scan. The scan's black depths do count."""
    at = Box(int(mark.x), int(mark.y), int(mark.x) + 1, int(mark.y) + 1)
    written = [line.box for line in lines if sum(each.isalpha() and each != "十" for each in line.text) > 2]
    if any(box.holds(at) for box in written + [box._replace(x0=box.x0 - 2 * box.height) for box in legends]):
        return False
    if regions := frame.scan.scale.regions:
        return any(region.box.holds(at) for region in regions)
    return frame.area_box._replace(y1=frame.scan.rows).grown(0.01).holds(at)


def _split(
    boxes: list[Box], phrases: list[tuple[Box, Phrase]], measured: Callable[[int | None], list[Measurement]]
) -> tuple[list[Box], list[Measurement]]:
    """A split screen's seam can be faint, and a shadow's edge can pass for one. Labels and calipers tell."""
    whole, undivided = Box.around([boxes[0][:2], boxes[-1][2:]]), measured(None)
    has_seam = len(boxes) == 2 and abs(boxes[0].width - boxes[1].width) < _UNEQUAL_HALVES * whole.width
    seam = boxes[1].x0 if has_seam else round(whole.centre[0])
    left, right = (label_of(p for box, p in phrases if (box.centre[0] < seam) == first)[0] for first in (True, False))
    two_planes, two_sides = (a and b and a != b for a, b in ((left.plane, right.plane), (left.side, right.side)))
    if not (has_seam or two_planes or two_sides):
        return [whole], undivided

    def merit(measurements: list[Measurement]) -> tuple[int, int, int]:
        calipers = [each.caliper for each in measurements if each.caliper]
        crossings = sum(cross(*two) for two in itertools.combinations(calipers, 2))
        return sum(each.checked for each in measurements), len(calipers), crossings

    divided = measured(seam)
    if merit(divided) < merit(undivided):
        return [whole], undivided
    return boxes if has_seam else [whole._replace(x1=seam), whole._replace(x0=seam)], divided


def _half_label(whole: Label, own: list[Phrase]) -> tuple[Label, list[str]]:
    """A split screen's label serves both halves, except its plane: the halves are most often one of each."""
    label, contradicted = label_of(own)
    return whole.model_copy(update=label.model_dump(exclude_none=True) | {"plane": label.plane}), contradicted


def _has_flow(frame: Frame, pane: Box) -> bool:
    try:
        check_suitable(frame, pane)
    except Unsuitable:
        return True
    return False


def _thumbnail(frame: Frame) -> str:
    grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY) * frame.area
    return np.asarray(cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8).tobytes().hex()
