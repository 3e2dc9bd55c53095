"""Whether a fast path says what fp32 says. It is tried on phantoms, the only scans that every computer has."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageFilter

from engine.data.phantom.nodule import random_nodule
from engine.data.phantom.render import render
from engine.imaging.crop import Frame
from engine.imaging.echo_statistics import echo_statistics
from engine.imaging.geometry import Box, Plane
from engine.imaging.scan import Scan
from engine.inference.runtimes.runtime import Floats, Runtime, Stage
from engine.model_folder.manifest import Manifest

CALIBRATION_SEEDS, CHECK_SEEDS = range(900_000, 900_016), range(910_000, 910_012)
MOST_DIFFERENCE = 0.006  # in a probability, on average


@lru_cache(maxsize=len(CALIBRATION_SEEDS) + len(CHECK_SEEDS))
def _phantom(seed: int) -> tuple[Frame, Box]:
    view = render(random_nodule(seed), list(Plane)[seed % 2])
    # Scanners differ in gain, contrast, sharpness and compression more than the phantom does.
    gain, gamma, blur, zoom, quality = np.random.default_rng(seed).uniform(
        (0.7, 0.8, 0, 0.6, 50), (1.2, 1.4, 0.8, 1, 95)
    )
    image = Image.fromarray((255 * gain * (view.grey / 255) ** gamma).clip(0, 255).astype(np.uint8))
    image = image.filter(ImageFilter.GaussianBlur(float(blur))).resize(
        (round(zoom * image.width), round(zoom * image.height))
    )
    image.save(file := io.BytesIO(), "JPEG", quality=round(quality))
    rgb = np.asarray(Image.open(file).convert("RGB"))
    box = Box(*(round(zoom * edge) for edge in view.box)).grown(0.2 * (seed % 3))
    return Frame(Scan(image.height, image.width, lambda _: rgb)), box


def phantom_crops(manifest: Manifest, seeds: Iterable[int]) -> Floats:
    return np.array([frame.crop(box, manifest.preprocessing) for frame, box in map(_phantom, seeds)], np.float32)


@dataclass(frozen=True)
class Check:
    crops: Floats
    statistics: Floats

    @classmethod
    def of(cls, manifest: Manifest) -> "Check":
        wanted = manifest.architecture.statistics
        statistics = [echo_statistics(*_phantom(seed)) if wanted else () for seed in CHECK_SEEDS]
        return cls(phantom_crops(manifest, CHECK_SEEDS), np.array(statistics, np.float32))

    def first(self, count: int) -> "Check":
        return Check(self.crops[:count], self.statistics[:count])

    def probabilities(self, runtime: Runtime) -> Floats:
        vectors = np.hstack([runtime.run(Stage.ENCODER, self.crops)[0], self.statistics])[:, None]
        planes = np.zeros((len(vectors), 1, len(Plane)), np.float32)
        return np.hstack(runtime.run(Stage.HEADS, vectors, planes)[2:])


def difference(ours: Floats, exact: Floats) -> float:
    return float(np.nan_to_num(np.abs(ours - exact).mean(), nan=1))
