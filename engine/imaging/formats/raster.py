"""PNG, JPEG, BMP and TIFF files. The pages of a TIFF are its frames."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, PngImagePlugin

from engine.imaging.formats.scale_note import read_scale_note, scale_note
from engine.imaging.geometry import Box
from engine.imaging.scale import Scale
from engine.imaging.scan import (
    SYNTHETIC_MARK,
    Pixels,
    Scan,
    check_extent,
    grey_range,
    grey_to_rgb,
    spread_frames,
    to_8_bits,
)

FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_MARK_KEY, _SCALE_KEY = "Source", "Scale"


def read_raster(path: Path) -> Scan:
    pages = page_numbers(path)
    first = read_page(path, 0)

    def page(frame: int) -> Image.Image:
        return read_page(path, pages[frame]) if frame else first

    @cache
    def limits() -> tuple[float, float]:
        return grey_range([np.asarray(page(frame)) for frame in spread_frames(len(pages))])

    def decode(frame: int) -> Pixels:
        image = page(frame)
        if image.mode.startswith(("I", "F")):  # convert("RGB") would clip these to white
            return grey_to_rgb(to_8_bits(np.asarray(image), *limits()))
        return flattened(image)

    scale = read_scale_note(first.info.get(_SCALE_KEY, ""), Box(0, 0, *first.size)) or Scale()
    synthetic = first.info.get(_MARK_KEY) == SYNTHETIC_MARK
    return Scan(first.height, first.width, decode, len(pages), scale, synthetic=synthetic)


def page_numbers(path: Path) -> list[int]:
    """The pages that are as large as the first. Others are thumbnails."""
    with Image.open(path, formats=FORMATS) as image:
        size, count = image.size, getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        check_extent(image.height, image.width, count)
        pages = [0]
        for number in range(1, count):
            image.seek(number)
            if image.size == size:
                pages.append(number)
    return pages


def read_page(path: Path, number: int) -> Image.Image:
    with Image.open(path, formats=FORMATS) as image:
        if number:
            image.seek(number)
        return ImageOps.exif_transpose(image)


def flattened(image: Image.Image) -> NDArray[Any]:
    """As RGB, on black where it is transparent."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def write_png(
    path: Path, image: Image.Image, *, synthetic: bool, scale: Scale | None = None, compress_level: int = 6
) -> None:
    """A phantom keeps its mark, or a model trained on the copy would be let loose on patients."""
    notes = PngImagePlugin.PngInfo()
    if synthetic:
        notes.add_text(_MARK_KEY, SYNTHETIC_MARK)
    if scale and scale.regions:
        notes.add_text(_SCALE_KEY, scale_note(scale, *image.size))
    image.save(path, pnginfo=notes, compress_level=compress_level)
