"""How often changes that should not matter change a suggestion."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engine.data.sample import Sample, View
from engine.evaluation.metrics import Estimate, share_of
from engine.imaging.burn_in import with_calipers
from engine.imaging.formats.raster import write_png
from engine.imaging.geometry import Box
from engine.imaging.suitability import Unsuitable
from engine.inference.predictor import Predictor
from engine.inference.suggestion import Suggestion
from engine.progress import progress
from engine.records import Record

Change = Callable[[Image.Image, Box, np.random.Generator], tuple[Image.Image, Box]]


class Steadiness(Record):
    nodules: int
    features_changed: dict[str, Estimate]  # by kind of change
    levels_changed: dict[str, Estimate]
    unfamiliar: Estimate  # how many of the nodules are flagged as they are


def _edge_moved(image: Image.Image, box: Box, random: np.random.Generator) -> tuple[Image.Image, Box]:
    edges, edge = list(box), random.integers(4)
    edges[edge] += round(random.choice((-0.05, 0.05)) * (box.height if edge % 2 else box.width))
    return image, Box(*edges).clipped(Box(0, 0, *image.size))


def _compressed(image: Image.Image, box: Box, _: np.random.Generator) -> tuple[Image.Image, Box]:
    image.save(file := io.BytesIO(), "JPEG", quality=70)
    return Image.open(file), box


def _doubled(image: Image.Image, box: Box, _: np.random.Generator) -> tuple[Image.Image, Box]:
    return image.resize((2 * image.width, 2 * image.height), Image.Resampling.BICUBIC), Box(*(2 * each for each in box))


def _with_calipers(image: Image.Image, box: Box, random: np.random.Generator) -> tuple[Image.Image, Box]:
    return with_calipers(image, box, random), box


CHANGES: dict[str, Change] = {
    "One edge of each box moved by 5%": _edge_moved,
    "JPEG at quality 70": _compressed,
    "Enlarged twice": _doubled,
    "Four white calipers burned in": _with_calipers,
}


def measure_steadiness(
    predictor: Predictor, samples: Sequence[Sample], groups: NDArray[np.int64], work: Path
) -> Steadiness:
    """On boxed nodules that the model has not seen. A refusal counts as a change. `work` must be a private folder."""
    rows = []
    for number, sample in enumerate(progress("Testing steadiness", samples)):
        with TemporaryDirectory(dir=work) as scratch:
            random = np.random.default_rng(number)
            before = predictor.predict(sample.views)
            row = [float(before.unfamiliar)]
            for place, change in enumerate(CHANGES.values()):
                files = (Path(scratch, f"{place}-{each}.png") for each in range(len(sample.views)))
                views = [_changed(predictor, view, change, random, next(files)) for view in sample.views]
                row += _differences(predictor, before, views)
            rows.append(row)
    unfamiliar, *rates = (share_of(column, groups) for column in np.transpose(rows))
    return Steadiness(
        nodules=len(samples),
        features_changed=dict(zip(CHANGES, rates[::2], strict=True)),
        levels_changed=dict(zip(CHANGES, rates[1::2], strict=True)),
        unfamiliar=unfamiliar,
    )


def _changed(predictor: Predictor, view: View, change: Change, random: np.random.Generator, file: Path) -> View:
    frame = predictor.viewer.frame(view)
    image, box = change(Image.fromarray(frame.rgb), predictor.viewer.box(view), random)
    if change is _edge_moved:
        return replace(view, box=box)
    write_png(file, image, synthetic=frame.scan.synthetic, compress_level=1)
    return View(file, box, view.plane)


def _differences(predictor: Predictor, before: Suggestion, views: list[View]) -> list[float]:
    """The share of the model's features that differ, and whether the level does."""
    try:
        after = predictor.predict(views)
    except Unsuitable:
        return [1, 1]
    modelled = [name for name, feature in before.features.items() if feature.source == "model"]
    return [
        np.mean([before.findings[name] != after.findings[name] for name in modelled]).item(),
        before.level != after.level,
    ]
