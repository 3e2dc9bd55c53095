"""Random changes that make a training image look as if it came from another scanner or another reader."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from engine.imaging.geometry import Box

Grey = NDArray[np.uint8]


def moved(box: Box, outwards: NDArray[np.floating]) -> Box:
    """Each edge moved outwards by a share of the box's side."""
    edges = box + outwards * (-box.width, -box.height, box.width, box.height)
    x0, y0, x1, y1 = np.rint(edges).astype(int).tolist()
    return Box(x0, y0, max(x1, x0 + 2), max(y1, y0 + 2))


def stretched(image: Image.Image, window: Box, side: int) -> Image.Image:
    """Black beyond the image."""
    return image.crop(window).resize((side, side), Image.Resampling.BICUBIC)


def from_another_scanner(image: Image.Image, random: np.random.Generator, strength: float = 1) -> Grey:
    """Other sharpness, speckle, grey map, gain, gain by depth and compression. Black stays black."""
    width, height = image.size
    if random.random() < 0.3 * strength:
        coarser = np.rint(image.size * (random.uniform(0.5, 0.9) * random.uniform(0.9, 1.1, 2))).astype(int).tolist()
        image = image.resize(coarser, Image.Resampling.BILINEAR).resize(image.size, Image.Resampling.BICUBIC)
    elif random.random() < 0.25 * strength:
        image = image.filter(ImageFilter.UnsharpMask(random.uniform(0.7, 2), int(random.uniform(30, 120)), 0))
    levels = np.asarray(image, np.float32) / 255
    if random.random() < 0.3 * strength:
        grains = int(height / random.uniform(1, 2)), int(width / random.uniform(1.5, 3.5))
        speckle = Image.fromarray(random.standard_normal(grains, np.float32))
        speckle = speckle.resize(image.size, Image.Resampling.BILINEAR)
        levels *= np.maximum(1 + np.asarray(speckle) * random.uniform(0.03, 0.14), 0)
    gamma, gain, by_depth = (strength * random.normal(0, (0.17, 0.14, 0.08))).tolist()
    levels **= np.float32(np.exp(gamma))
    levels *= np.exp(gain + by_depth * np.linspace(-1, 1, height, dtype=np.float32)[:, None])
    grey = (255 * levels + 0.5).clip(0, 255).astype(np.uint8)
    if random.random() < 0.25 * min(strength, 1):
        Image.fromarray(grey).save(file := io.BytesIO(), "JPEG", quality=int(random.uniform(45, 95)))
        return np.asarray(Image.open(file))
    return grey
