"""Text in pixels: where it is, and what it says.

The two PP-OCR networks come from rapidocr's wheel. They are run directly, and rapidocr itself is never imported,
because it logs and can download.
"""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.errors import UserError
from engine.imaging.geometry import Box
from engine.imaging.scan import Pixels

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_DETECTOR, _RECOGNISER = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"
_STRIDE = 32  # the detector's sides are multiples of this
_SPECIMEN = "Thyroid ultrasound 12 MHz    Gain 54    Depth 40    Frame rate 31"
_INK_FROM = 0.25
_UNSHRINK = 1.6  # the detector marks a line's core, and this is the growth that it was trained to need
_LINE_HEIGHT = 48
_LONGEST_LINE = 2400


class TextBox(NamedTuple):
    box: Box
    score: float
    elongation: float  # length over height, along the line's own direction


class Text(NamedTuple):
    characters: str
    chances: tuple[float, ...]  # of each character

    @property
    def confidence(self) -> float:
        return float(np.mean(self.chances)) if self.chances else 0.0


def with_gamma(rgb: Pixels, gamma: float) -> Pixels:
    """A gamma above 1 darkens tissue, and lifts white or coloured writing off it."""
    return np.asarray(cv2.LUT(rgb, np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)), np.uint8)


def find_text(rgb: Pixels, zoom: float = 1.0) -> list[TextBox]:
    """Boxes around what may be lines of text. Time goes with the zoomed image's area."""
    rows, cols = rgb.shape[:2]
    size = max(1, round(cols * zoom)), max(1, round(rows * zoom))
    zoomed = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    below = _STRIDE + -size[1] % _STRIDE
    padded = cv2.copyMakeBorder(zoomed, 0, below, 0, -size[0] % _STRIDE, cv2.BORDER_CONSTANT)
    # Shown no text at all, the detector takes patches of tissue for giant letters. A line below the image stops that.
    cv2.putText(padded, _SPECIMEN, (8, len(padded) - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255))
    chances = _run(_DETECTOR, np.asarray(padded, np.uint8))[0, : size[1], : size[0]]
    _, labels, stats, _ = cv2.connectedComponentsWithStats((chances > _INK_FROM).astype(np.uint8))
    found = []
    for label, (x, y, width, height, area) in enumerate(stats.tolist()[1:], 1):
        if area < 9:
            continue
        core = Box(x, y, x + width, y + height)
        inside = labels[core.slices] == label
        short, long = sorted(side + 1 for side in cv2.minAreaRect(np.argwhere(inside).astype(np.float32))[1])
        reach = _UNSHRINK * long * short / (2 * (long + short))
        corners = (np.array(core) + np.array([-reach, -reach, reach, reach])) / zoom
        box = Box.around(corners.reshape(2, 2).tolist()).clipped(Box(0, 0, cols, rows))
        elongation = (long + 2 * reach) / (short + 2 * reach)
        if not box.is_empty:
            found.append(TextBox(box, float(chances[core.slices][inside].mean()), elongation))
    return found


def read_text(patch: Pixels) -> Text:
    """One line, which fills the patch from left to right."""
    width = min(max(round(patch.shape[1] * _LINE_HEIGHT / patch.shape[0]), 16), _LONGEST_LINE)
    line = cv2.resize(patch, (width, _LINE_HEIGHT), interpolation=cv2.INTER_CUBIC)
    steps = _run(_RECOGNISER, np.asarray(line, np.uint8))
    best = steps.argmax(axis=1)
    starts = np.flatnonzero(np.diff(best, prepend=-1))  # a character may last for several steps
    chances = np.maximum.reduceat(steps.max(axis=1), starts)
    written = best[starts] != 0
    return Text("".join(_alphabet()[index] for index in best[starts][written]), tuple(chances[written].tolist()))


def _run(name: str, rgb: Pixels) -> NDArray[np.float32]:
    session = _session(name)
    bgr = rgb[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1
    return session.run(None, {session.get_inputs()[0].name: bgr})[0][0]


@cache
def _alphabet() -> list[str]:
    return ["", *_session(_RECOGNISER).get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


@cache
def _session(name: str) -> "InferenceSession":
    import onnxruntime

    path = Path(str(distribution("rapidocr").locate_file(f"rapidocr/models/{name}")))
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors reach us as exceptions
    options.intra_op_num_threads = 1  # callers give each core an image
    options.enable_cpu_mem_arena = False  # an arena would keep the memory of the largest image for good
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except FileNotFoundError:
        raise UserError(f'text cannot be read, as rapidocr lacks {name}; run: pip install "rapidocr~=3.10.1"') from None
