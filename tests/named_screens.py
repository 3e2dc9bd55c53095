"""Made-up scanner screens with a patient's name in them, and the very pixels that spell it."""

import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from engine.imaging.crop import Frame
from engine.imaging.geometry import Box
from engine.imaging.scan import Scan

FONTS = (
    "DejaVuSans.ttf",
    "LiberationSans-Bold.ttf",
    "DejaVuSansMono.ttf",
    "LiberationSerif-Regular.ttf",
    "LiberationSansNarrow-Regular.ttf",
    "DejaVuSerif-BoldItalic.ttf",
    "LiberationMono-Bold.ttf",
)
NAMES = ("DOE, JANE 04/11/1962", "Müller Jürgen", "GARCIA^MARIA", "Okafor Li", "MRN 00482913", "Иванова Анна", "Wu Y")
BACKDROPS = ("black", "grey", "blue", "gradient", "page", "bare")
PLACES = ("banner", "scan", "edge", "upright", "faint")
LAYOUTS = [(backdrop, place) for place in PLACES for backdrop in BACKDROPS]


@cache
def font(name, size):
    """Pillow's own where the machine lacks the one named."""
    try:
        return ImageFont.truetype(name, size)
    except OSError:
        return ImageFont.load_default(size)


def frame_of(pixels):
    return Frame(Scan(*pixels.shape[:2], lambda _: pixels))


@dataclass
class NamedScreen:
    pixels: np.ndarray
    nodule: Box
    names: list  # a mask of the glyphs of each

    def surviving(self, cleaned):
        """The largest share of a name's glyph pixels that was not blackened."""
        return max(cleaned.any(axis=2)[name].mean() for name in self.names)


def named_screen(scan: Image.Image | Path, nodule, layout, seed):
    """The name is in the banner, and for most layouts once more in or across the scan, clear of the nodule."""
    random, (backdrop, place) = np.random.default_rng(seed), layout
    scan = (scan if isinstance(scan, Image.Image) else Image.open(scan)).convert("RGB")
    left, top = (0, 0) if backdrop == "bare" else (int(random.integers(20, 140)), int(random.integers(50, 110)))
    screen = _backdrop(backdrop, scan.width + 2 * left, scan.height + top + top // 2, top, random)
    screen.paste(scan, (left, top))
    nodule = nodule.shifted(left, top)
    names = []

    def write(where, colour, turn=0):
        face, name = font(random.choice(FONTS), int(random.integers(11, 27))), str(random.choice(NAMES))
        stamp = Image.new("L", face.getbbox(name)[2:])
        ImageDraw.Draw(stamp).text((0, 0), name, 255, face)
        stamp = stamp.rotate(turn, expand=True)
        for _ in range(200):
            x, y = (int(each) for each in where(*stamp.size))
            if not Box(x - 12, y - 12, x + stamp.width + 12, y + stamp.height + 12).overlaps(nodule):
                break
        ink = Image.new("L", screen.size)
        ink.paste(stamp, (x, y))
        screen.paste(colour, mask=ink)
        names.append(np.asarray(ink) > 100)

    def in_banner(width, height):
        return random.uniform(4, screen.width - width), random.uniform(2, max(top - height, 8))

    def in_scan(width, height):
        return left + random.uniform(0, max(scan.width - width, 1)), top + random.uniform(0, scan.height - height)

    def across_edge(width, height):
        return max(left - random.uniform(0.1, 0.8) * width, 0), top + random.uniform(0, scan.height - height)

    ink = (20, 20, 20) if backdrop == "page" else (235, 235, 235)
    if place == "faint" and backdrop != "bare":
        behind = screen.getpixel((screen.width // 2, top // 2))
        ink = tuple(level - 45 if level > 128 else level + 45 for level in behind)
    write(in_banner, ink)
    colour = [(255, 255, 255), (255, 255, 0), (90, 255, 90), (0, 220, 255), (215, 215, 215)][random.integers(5)]
    if place != "banner":
        write(across_edge if place == "edge" else in_scan, colour, 90 if place == "upright" else 0)
    if seed % 2:
        screen.save(saved := io.BytesIO(), "JPEG", quality=int(random.integers(55, 92)))
        screen = Image.open(saved)
    return NamedScreen(np.asarray(screen), nodule, names)


def _backdrop(kind, width, height, banner, random):
    pixels = np.full((height, width, 3), 255 if kind == "page" else 0, np.uint8)
    if kind == "grey":
        pixels[:banner] = random.integers(70, 160)
    elif kind == "blue":
        pixels[:banner] = (35, 62, random.integers(95, 190))
    elif kind == "gradient":
        pixels[:banner] = np.linspace((20, 40, 70), (130, 150, 190), banner)[:, None]
    return Image.fromarray(pixels)
