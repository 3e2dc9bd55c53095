"""Windows on each marked pane, encoded once and kept on disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from engine.imaging.crop import Frame
from engine.imaging.geometry import Box
from engine.imaging.panes import pane_at
from engine.imaging.windows import MASK_SIDE, filled, shrunk
from engine.models.encoder import ViewEncoder
from engine.progress import progress
from engine.training.finder.scenes import Mark, Scene
from engine.training.record_file import RecordFile

Pane = tuple[int, Box, list[Mark]]  # its scene's number, where it is, and its nodules
_CLOSE_EVERY = 3


def marked_panes(scenes: Sequence[Scene]) -> list[Pane]:
    """An unmarked half of a split screen may well show a nodule, so it teaches nothing."""
    panes: dict[tuple[int, Box], list[Mark]] = {}
    for number, scene in enumerate(scenes):
        frame = scene.open()
        for mark in scene.marks:
            panes.setdefault((number, pane_at(frame, mark.box.centre)), []).append(mark)
    return [(*place, marks) for place, marks in panes.items()]


@torch.no_grad()
def prepare_examples(
    path: Path, scenes: Sequence[Scene], panes: Sequence[Pane], encoder: ViewEncoder, windows: int, seed: int
) -> RecordFile:
    """Carries on from whatever `path` holds already."""
    side, square = encoder.preprocessing.side, (MASK_SIDE, MASK_SIDE)
    maps = encoder.maps(encoder.mean.new_zeros(1, side, side)).shape[1:]
    levels = [(name, np.uint8, square) for name in ("grey", "all", "one")]
    file = RecordFile(path, np.dtype([("maps", np.float16, maps), *levels, ("close", np.bool_)]), windows)
    for number in progress("Encoding for the finder", range(file.complete_views(), len(panes))):
        (scene, pane, marks), random = panes[number], np.random.default_rng([seed, number])
        frame, records = scenes[scene].open(), np.zeros(windows, file.record)
        crops = [_fill(record, variant, frame, pane, marks, side, random) for variant, record in enumerate(records)]
        encoded = encoder.maps(torch.from_numpy(np.array(crops)).to(encoder.mean.device))
        records["maps"] = encoded.clamp(-6e4, 6e4).cpu().numpy()
        file.write(number, records)
    return file


def _fill(
    record: Any, variant: int, frame: Frame, pane: Box, marks: list[Mark], side: int, random: np.random.Generator
) -> NDArray[np.uint8]:
    """The first window is the pane as it is. Others are moved, mirrored and lit differently, and some are close up."""
    mark = marks[random.integers(len(marks))]
    record["close"] = close = variant % _CLOSE_EVERY == 1
    around, least, most = (mark.box, 0.05, 0.6) if close else (pane, -0.18, 0.06)
    moves = random.uniform(least, most, 4) * (-around.width, -around.height, around.width, around.height)
    window = Box(*np.rint(around + moves).astype(int).tolist()) if variant else pane
    crop = frame.window(window, side, pane)
    if variant:
        gain, gamma = random.uniform(0.85, 1.2), np.exp(random.uniform(-0.25, 0.25))
        crop = (255 * gain * (crop / 255) ** gamma).clip(0, 255).astype(np.uint8)
    step = -1 if variant and random.random() < 0.5 else 1
    record["grey"] = shrunk(crop)[:, ::step]
    for name, shown in (("all", marks), ("one", [mark])):
        record[name] = shrunk(filled([each.outline for each in shown], window, (4 * MASK_SIDE,) * 2))[:, ::step]
    return crop[:, ::step]
