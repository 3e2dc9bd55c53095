"""The lines of writing on a screen. They hold names, so they never leave this process's memory."""

import re
from collections import deque
from typing import NamedTuple

import numpy as np

from engine.assembly.text.ocr import Text, find_text, read_text, with_gamma
from engine.imaging.geometry import Box
from engine.imaging.scan import Pixels

_SEARCHED_PIXELS = 420_000  # a screen is zoomed towards this, which keeps a scanner's lettering about 10 pixels high
_GAMMA = 1.8
_REMEMBERED = 150
_VALUE = re.compile(r"[=:]? ?\d+[.,]\d+ ?(cm|mm|$)|(cm|mm)\b", re.IGNORECASE)


class Line(NamedTuple):
    text: str
    box: Box
    clear: bool  # every digit was read with confidence


class LineReader:
    """Most of a screen's writing is the same on each image of a study, and is recognised only once."""

    def __init__(self) -> None:
        self._remembered = deque[tuple[Box, Pixels, Text]](maxlen=_REMEMBERED)

    def read(self, rgb: Pixels) -> list[Line]:
        share = _SEARCHED_PIXELS / (rgb.shape[0] * rgb.shape[1])
        zoom = min(share**0.5, 1.5) if share > 0.5 else min((2.4 * share) ** 0.5, 0.7)
        bounds, pieces = Box(0, 0, rgb.shape[1], rgb.shape[0]), []
        rgb = with_gamma(rgb, _GAMMA)
        boxes = [box for box, score, _ in find_text(rgb, zoom) if score > 0.4]
        for box in _merged([box for box in boxes if box.height < min(1.6 * box.width, 0.15 * bounds.height)]):
            margin = box.height // 5
            text = self._recognise(rgb, box._replace(x0=box.x0 - margin, x1=box.x1 + margin).clipped(bounds))
            if text.confidence > 0.6 and text.characters.strip():
                digits = [chance for each, chance in zip(text.characters, text.chances, strict=True) if each.isdigit()]
                pieces.append(Line(text.characters.strip(), box, min(digits, default=1) > 0.8))
        return _joined(pieces)

    def _recognise(self, rgb: Pixels, box: Box) -> Text:
        for known, pixels, text in tuple(self._remembered):
            same_place = max(abs(mine - theirs) for mine, theirs in zip(box, known, strict=True)) <= 3
            if same_place and np.array_equal(rgb[known.slices], pixels):
                return text
        text = read_text(rgb[box.slices])
        self._remembered.append((box, rgb[box.slices].copy(), text))
        return text


def _merged(boxes: list[Box]) -> list[Box]:
    """Boxes that touch along a row become one. Read apart, both would hold the digit between them."""
    merged: list[Box] = []
    for box in sorted(boxes):
        touching = [each for each in merged if _in_a_row(each, box) and box.x0 - each.x1 < 0.4 * box.height]
        merged = [each for each in merged if each not in touching] + [_around(box, *touching)]
    return merged


def _in_a_row(one: Box, other: Box) -> bool:
    lower, taller = sorted((one.height, other.height))
    return abs(one.centre[1] - other.centre[1]) < 0.35 * taller and taller < 2 * lower


def _around(*boxes: Box) -> Box:
    return Box.around(corner for box in boxes for corner in (box[:2], box[2:]))


def _joined(pieces: list[Line]) -> list[Line]:
    """Words of one row. A value may stand far to the right of its name."""
    lines: list[Line] = []
    for piece in sorted(pieces, key=lambda each: each.box.x0):
        box, reach = piece.box, 7 if _VALUE.match(piece.text) else 1.3
        beside = [
            (box.x0 - line.box.x1, index)
            for index, line in enumerate(lines)
            if _in_a_row(line.box, box) and box.x0 - line.box.x1 < reach * box.height
        ]
        if not beside:
            lines.append(piece)
            continue
        line = lines[index := min(beside)[1]]
        lines[index] = Line(f"{line.text} {piece.text}", _around(line.box, box), line.clear and piece.clear)
    return sorted(lines, key=lambda line: (line.box.y0, line.box.x0))
