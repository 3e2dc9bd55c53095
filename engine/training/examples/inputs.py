"""Each view's input to training, made once and kept on disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from engine.data.sample import View
from engine.imaging.burn_in import with_any_calipers
from engine.imaging.crop import Frame, Preprocessing
from engine.imaging.echo_statistics import STATISTIC_COUNT
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.models.encoder import ViewEncoder
from engine.models.tuned_end import TunedEnd
from engine.progress import progress
from engine.threads import worked_ahead
from engine.training.examples.augmenting import from_another_scanner, moved, stretched
from engine.training.examples.record_file import RecordFile
from engine.training.recipe import Recipe

_CALIPERS_EVERY, _CALIPER_SHARE = 3, 0.35
_SPARE = 0.14  # of the box, kept beyond the crop for jitter


class InputFile(RecordFile):
    """`vector` has a frozen encoder's output. A tuned one needs `crops`, or the `tokens` that its end takes."""

    def __init__(self, path: Path, width: int, variants: int, tokens: Sequence[int] = (0,)) -> None:
        super().__init__(path, np.dtype([("vector", np.float32, (width,)), ("tokens", np.float16, tokens)]), variants)
        self.crops: CropFile | None = None


class CropFile(RecordFile):
    """Each view's crop, and a wider one from which every epoch cuts another."""

    def __init__(self, path: Path, preprocessing: Preprocessing, recipe: Recipe) -> None:
        self._preprocessing, self._recipe, side = preprocessing, recipe, preprocessing.side
        self._context = 0 if preprocessing.region == "scan" else preprocessing.context
        self._wide_side = wide = round(side * (1 + 2 * self._context + 2 * _SPARE) / (1 + 2 * self._context))
        fields = [("crop", np.uint8, (side, side)), ("wide", np.uint8, (wide, wide)), ("scan_depth", np.float32)]
        super().__init__(path, np.dtype(fields), 1)

    def record_of(self, frame: Frame, box: Box) -> NDArray[Any]:
        record = np.zeros(1, self.record)
        window = (frame.area_box if self._preprocessing.region == "scan" else box).grown(self._context + _SPARE)
        record["crop"], record["wide"] = frame.crop(box, self._preprocessing), frame.window(window, self._wide_side)
        record["scan_depth"] = frame.area_box.height * self._wide_side / np.sqrt(window.width * window.height)
        return record

    def crops(self, views: NDArray[np.int64], random: np.random.Generator | None) -> NDArray[np.uint8]:
        records = self.read(views, 0 * views)
        return np.array([self._augmented(each, random) for each in records] if random else records["crop"])

    def _augmented(self, record: Any, random: np.random.Generator) -> NDArray[np.uint8]:
        image, around = Image.fromarray(record["wide"]), self._context + _SPARE
        box = moved(Box(0, 0, *image.size), np.full(4, -around / (1 + 2 * around)))
        if self._preprocessing.region == "box" and random.random() < _CALIPER_SHARE:
            image = with_any_calipers(image, box, float(record["scan_depth"]), random)
        window = moved(_redrawn(box, self._recipe.box_jitter, random), np.full(4, self._context))
        crop = stretched(image, window, self._preprocessing.side)
        return from_another_scanner(crop, random, self._recipe.scanner_variety)[:, :: random.choice((-1, 1))]


def prepare_inputs(
    path: Path, views: Sequence[View], encoder: ViewEncoder, end: TunedEnd | None, token_width: int, recipe: Recipe
) -> InputFile:
    """Carries on from whatever `path` holds already."""
    frozen, side = recipe.tuning == "frozen", encoder.preprocessing.side
    width = token_width * frozen + STATISTIC_COUNT * recipe.statistics
    tokens = tuple(end.start(encoder.mean.new_zeros(1, side, side)).shape[1:]) if end else (0,)
    inputs = InputFile(path, width, recipe.variants, tokens)
    if not frozen and not end:
        inputs.crops = CropFile(path.with_name(f"{path.name}-crops"), encoder.preprocessing, recipe)
    variants = recipe.variants if inputs.record.itemsize else 1
    mirrored = [variant % 2 == 1 for variant in range(variants)]
    remaining = range((inputs.crops or inputs).complete_views(), len(views))

    def cropped(number: int) -> tuple[Tensor, Tensor, NDArray[Any] | None]:
        view, random = views[number], np.random.default_rng([recipe.seed, number])
        frame = Frame(open_scan(view.image), view.frame)
        box = view.box or frame.area_box
        boxed = [(frame, box)]
        for variant in range(1, variants):
            marked = view.box if variant % _CALIPERS_EVERY == 2 else None
            other = _varied(frame, marked, recipe.scanner_variety, random)
            boxed.append((other, jittered(box, frame, recipe.box_jitter, random)))
        return *encoder.inputs(boxed, mirrored), inputs.crops.record_of(frame, box) if inputs.crops else None

    shown = progress("Encoding images" if frozen or end else "Cropping images", remaining, silent=not remaining)
    for number, cropping in zip(shown, worked_ahead(cropped, remaining), strict=True):
        (crops, statistics, kept), records = cropping.result(), np.zeros(variants, inputs.record)
        records["vector"] = (encoder.describe(crops, statistics) if frozen else statistics).numpy()
        if end:
            records["tokens"] = end.start(crops).numpy()
        inputs.write(number, records)
        if inputs.crops and kept is not None:
            inputs.crops.write(number, kept)
    return inputs


def _varied(frame: Frame, marked: Box | None, variety: float, random: np.random.Generator) -> Frame:
    if marked:
        frame = frame.changed(lambda image: with_any_calipers(image, marked, frame.area_box.height, random))
    if variety:
        frame = frame.changed(lambda image: Image.fromarray(from_another_scanner(image, random, variety)))
    return frame


def _redrawn(box: Box, amount: float, random: np.random.Generator) -> Box:
    """As another reader might have drawn it. Some leave room around a nodule, and some leave none."""
    return moved(box, amount * (random.uniform(-1, 1, 4) + random.uniform(-1.5, 0.75)))


def jittered(box: Box, frame: Frame, amount: float, random: np.random.Generator) -> Box:
    """Redrawn, but never so that it turns from wide to tall or back."""
    other = _redrawn(box, amount, random).clipped(frame.scan.bounds)
    return box if other.is_empty or frame.scan.shape_of(other) != frame.scan.shape_of(box) else other
