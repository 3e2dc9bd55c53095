"""The finder's examples: each marked nodule's pane and close-up, kept on disk, and the random windows cut from them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engine.data.scenes import Mark, Scene
from engine.imaging.burn_in import with_any_calipers
from engine.imaging.geometry import Box
from engine.imaging.panes import pane_at
from engine.imaging.windows import CLOSE_SIDE, CLOSER, MASK_SIDE, filled
from engine.progress import progress
from engine.threads import worked_ahead
from engine.training.examples.augmenting import Grey, from_another_scanner, moved, stretched
from engine.training.examples.record_file import RecordFile
from engine.training.finder.contour import traced_in

_PANE = Box(0, 0, 320, 320)
_CLOSE, _CLOSE_CONTEXT = Box(0, 0, 160, 160), 0.5
_MOST_NEIGHBOURS = 8
_RECORD = np.dtype(
    [
        ("pane", np.uint8, _PANE[2:]),
        ("boxes", np.int32, (_MOST_NEIGHBOURS, 4)),  # in the pane: this nodule's, then its neighbours', then zeros
        ("close", np.uint8, _CLOSE[2:]),
        ("mask", np.uint8, _CLOSE[2:]),
        ("scan_depth", np.float32),  # in the close-up's pixels
    ]
)
_EMPTY_SHARE = 0.27  # of the detector's windows
_NARROWEST = 0.33  # of the pane's width


def prepare_examples(path: Path, marks: Sequence[tuple[Scene, Mark | None]]) -> RecordFile:
    """Carries on from whatever `path` holds already."""
    file = RecordFile(path, _RECORD, 1)
    remaining = range(file.complete_views(), len(marks))
    records = worked_ahead(lambda number: _record(*marks[number]), remaining)
    for number, record in zip(progress("Cropping for the finder", remaining), records, strict=True):
        file.write(number, record.result())
    return file


def _record(scene: Scene, mark: Mark | None) -> NDArray[Any]:
    """An unmarked half of a split screen may well show a nodule, so only the mark's own pane is kept."""
    frame, record = scene.open(), np.zeros(1, _RECORD)
    if mark is None:
        record["pane"] = frame.window(pane := pane_at(frame, frame.area_box.centre), _PANE.width, pane)
        return record
    pane, around = pane_at(frame, mark.box.centre), mark.box.grown(_CLOSE_CONTEXT)
    boxes = [mark.box, *(each.box for each in scene.marks if each != mark and pane.holds(each.box.grown(-0.25)))]
    record["pane"] = frame.window(pane, _PANE.width, pane)
    for place, box in enumerate(boxes[:_MOST_NEIGHBOURS]):
        record["boxes"][0, place] = _as_seen(box, pane, _PANE.width)
    record["close"] = close = frame.window(around, _CLOSE.width, pane)
    if mark.drawn:
        record["mask"] = filled([mark.drawn], around, _CLOSE[2:])
    else:
        record["mask"] = filled([traced_in(close, _as_seen(mark.box, around, _CLOSE.width))], _CLOSE, _CLOSE[2:])
    record["scan_depth"] = pane.height * _CLOSE.width / np.sqrt(around.width * around.height)
    return record


def _as_seen(box: Box, window: Box, side: int) -> Box:
    corners = (np.reshape(box, (2, 2)) - window[:2]) * side / (window.width, window.height)
    x0, y0, x1, y1 = np.rint(corners).astype(int).ravel().tolist()
    return Box(x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))


def pane_example(record: Any, side: int, random: np.random.Generator) -> tuple[Grey, NDArray[np.float64]]:
    """A window, and the boxes in it as shares of it. Some show only tissue beside the nodules, and have no box."""
    image, boxes = Image.fromarray(record["pane"]), [Box(*each) for each in record["boxes"].tolist() if any(each)]
    empty = None if boxes else _most_of_the_pane(random)
    if boxes and random.random() < _EMPTY_SHARE:
        empty = _beside(boxes, random)
    window = empty or _around(boxes[0], random)
    if boxes and random.random() < 0.2:
        image = with_any_calipers(image, boxes[0], _PANE.height, random)
    if random.random() < (0.3 if empty else 0.08):  # lobes are measured too, so calipers must not mean a nodule
        image = with_any_calipers(image, moved(window, -random.uniform(0.1, 0.47, 4)), _PANE.height, random)
    grey = from_another_scanner(stretched(image, window, side), random, strength=1.5)
    shown = [box.clipped(window) for box in boxes if box.clipped(window).iou(box) > 0.4]
    shares = (np.reshape(shown, (-1, 4)) - np.tile(window[:2], 2)) / np.tile((window.width, window.height), 2)
    if random.random() < 0.5:
        return grey[:, ::-1], shares[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
    return grey, shares


def _around(box: Box, random: np.random.Generator) -> Box:
    """Most of the pane; or a part as narrow as those with no nodule, so that the zoom does not give the answer."""
    if random.random() < 0.55:
        window = _most_of_the_pane(random)
    else:
        width = _PANE.width * random.uniform(_NARROWEST, 0.75)
        left = np.clip(box.centre[0] - width * random.uniform(0.2, 0.8), 0, _PANE.width - width)
        window = _strip(round(left), round(left + width), random)
    kept = moved(box, random.uniform(-0.08, 0.15, 4)).clipped(_PANE)
    return Box.around([window[:2], window[2:], kept[:2], kept[2:]])


def _most_of_the_pane(random: np.random.Generator) -> Box:
    return moved(_PANE, random.uniform((-0.15, -0.07, -0.15, -0.3), (0.06, 0.04, 0.06, 0.1)))


def _beside(boxes: Sequence[Box], random: np.random.Generator) -> Box | None:
    """The strip to one side of all the nodules, if one is wide enough."""
    sides = (0, min(box.x0 for box in boxes) - 3), (max(box.x1 for box in boxes) + 3, _PANE.width)
    if not (wide := [side for side in sides if side[1] - side[0] >= _NARROWEST * _PANE.width]):
        return None
    return _strip(*wide[random.integers(len(wide))], random)


def _strip(left: int, right: int, random: np.random.Generator) -> Box:
    top, bottom = np.rint(_PANE.height * random.uniform((-0.03, 0.55), (0.08, 1.05))).astype(int).tolist()
    return Box(left, top, right, bottom)


def close_example(record: Any, random: np.random.Generator) -> tuple[Grey, NDArray[np.floating]]:
    """A window around a box that is a little off, as a reader or the detector gives it, and the mask in that."""
    image, mask = Image.fromarray(record["close"]), Image.fromarray(record["mask"])
    tight = Box(*(mask.getbbox() or _CLOSE))
    if random.random() < 0.4:
        image = with_any_calipers(image, tight.grown(0.05), float(record["scan_depth"]), random)
    error = random.choice((0.03, 0.07, 0.11))
    window = moved(tight, random.uniform(-0.02, 0.13) + random.normal(0, error, 4).clip(-0.2, 0.3)).grown(CLOSER)
    grey = from_another_scanner(stretched(image, window, CLOSE_SIDE), random, strength=1.5)
    wanted = np.asarray(mask.crop(window).resize((MASK_SIDE, MASK_SIDE), Image.Resampling.BOX), np.float32) / 255
    step = random.choice((-1, 1))
    return grey[:, ::step], wanted[:, ::step]
