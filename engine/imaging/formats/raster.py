"""PNG and JPEG files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from engine.imaging.scan import SYNTHETIC_MARK, Pixels, Scan, grey_to_rgb, to_8_bits

FORMATS = ("PNG", "JPEG")
_MARK_KEY = "Source"


def read_raster(path: Path) -> Scan:
    with Image.open(path, formats=FORMATS) as image:
        # Built before decoding, so that an oversized image is refused at once.
        scan = Scan(image.height, image.width, lambda _frame: pixels)
        pixels = _rgb(ImageOps.exif_transpose(image))
        synthetic = image.info.get(_MARK_KEY) == SYNTHETIC_MARK
    return replace(scan, rows=pixels.shape[0], cols=pixels.shape[1], synthetic=synthetic)


def write_png(path: Path, image: Image.Image, *, synthetic: bool, compress_level: int = 6) -> None:
    """A phantom keeps its mark, or a model trained on the copy would be let loose on patients."""
    notes = PngImagePlugin.PngInfo()
    if synthetic:
        notes.add_text(_MARK_KEY, SYNTHETIC_MARK)
    image.save(path, pnginfo=notes, compress_level=compress_level)


def _rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):
        # convert("RGB") would clip these to white. 10- and 12-bit data come in 16-bit files too.
        values = np.asarray(image)
        return grey_to_rgb(to_8_bits(values, 0, 2 ** max(8, int(values.max()).bit_length()) - 1))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))
