"""Each view's input to training, made once and kept on disk, so that memory does not grow with the images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.sample import View
from engine.imaging.crop import Frame
from engine.imaging.echo_statistics import STATISTIC_COUNT
from engine.imaging.files import open_scan
from engine.imaging.geometry import Box
from engine.models.encoder import ViewEncoder
from engine.progress import progress
from engine.training.recipe import Recipe


class InputFile:
    """A record for each variant of each view. `vector` has a frozen encoder's output; a tuned one needs `crop`."""

    def __init__(self, path: Path, width: int, side: int, variants: int) -> None:
        self.path, self.variants = path, variants
        self.record = np.dtype([("vector", np.float32, (width,)), ("crop", np.uint8, (side, side))])

    def complete_views(self) -> int:
        return self.path.stat().st_size // (self.record.itemsize * self.variants) if self.path.exists() else 0

    def write(self, view: int, records: NDArray[Any]) -> None:
        self.path.touch(mode=0o600)
        with self.path.open("r+b") as file:
            file.seek(view * self.variants * self.record.itemsize)
            file.write(records.tobytes())

    def read(self, views: NDArray[np.int64], variants: NDArray[np.int64]) -> NDArray[Any]:
        size = self.record.itemsize
        records = bytearray()
        with self.path.open("rb", buffering=0) as file:
            for row in (views * self.variants + variants).tolist():
                file.seek(row * size)
                records += file.read(size)
        return np.frombuffer(records, self.record)


def prepare_inputs(
    path: Path, views: Sequence[View], encoder: ViewEncoder, token_width: int, recipe: Recipe
) -> InputFile:
    """Carries on from whatever `path` holds already."""
    frozen = recipe.tuning == "frozen"
    width = token_width * frozen + STATISTIC_COUNT * recipe.statistics
    inputs = InputFile(path, width, 0 if frozen else encoder.preprocessing.side, recipe.variants)
    mirrored = [variant % 2 == 1 for variant in range(recipe.variants)]
    remaining = range(inputs.complete_views(), len(views))
    for number in progress("Encoding images" if frozen else "Cropping images", remaining, silent=not remaining):
        view, random = views[number], np.random.default_rng([recipe.seed, number])
        frame = Frame(open_scan(view.image), view.frame)
        box = view.box or frame.area_box
        boxes = [box, *(jittered(box, frame, recipe.box_jitter, random) for _ in mirrored[1:])]
        records = np.zeros(recipe.variants, inputs.record)
        if frozen:
            records["vector"] = encoder.describe(frame, boxes, mirrored).numpy()
        else:
            records["crop"], records["vector"] = (each.numpy() for each in encoder.inputs(frame, boxes, mirrored))
        inputs.write(number, records)
    return inputs


def jittered(box: Box, frame: Frame, amount: float, random: np.random.Generator) -> Box:
    """As another reader might have drawn it, but never so that it turns from wide to tall or back."""
    moves = random.uniform(-amount, amount, 4) * (box.width, box.height, box.width, box.height)
    moved = Box(*np.rint(np.array(box) + moves).astype(int).tolist()).clipped(frame.scan.bounds)
    return box if moved.is_empty or frame.scan.shape_of(moved) != frame.scan.shape_of(box) else moved
