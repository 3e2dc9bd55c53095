"""An image as it leaves the workspace or meets a blind reader: the scan alone, with no writing in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from engine.assembly.text.ocr import Text, find_text, read_text, with_gamma
from engine.imaging.crop import Frame
from engine.imaging.geometry import Box
from engine.imaging.scan import Pixels, Scan, grey_to_rgb
from engine.imaging.scan_area import find_scan_area

# The first look finds and the later ones check. Each has its own zoom and gamma, so as not to share misses.
_LOOKS = ((1.0, 1.0), (1.4, 2.5), (1.2, 1.0), (1.7, 2.0), (0.85, 1.0))
_LOOK_PIXELS = (300_000, 1_500_000)  # an image outside this range is zoomed into it first
_AROUND_SCAN = 48  # pixels, so that a line which the scan's edge cuts is still seen as a line
_DARKEST_PANEL = 40  # cysts and shadows are flat too, but darker
_SMALLEST_PANEL = 0.01  # of the image
_LEAST_COLOUR, _FEWEST_COLOURED = 50, 30  # levels between a pixel's channels, and such pixels in a short name
_TALLEST_SCRAP = 0.07  # of the scan's height
_CROSSES = "+×xX十千斗卉4"  # what the recogniser makes of a caliper, alone or touching its digit
_CALIPERS = re.compile(rf"[\W\d]{{0,2}}([{_CROSSES}][\W\d]{{0,2}}){{1,4}}")


@dataclass(frozen=True)
class Cleaned:
    pixels: Pixels  # the frame's own rows and columns, so its boxes and scale still hold
    removed: tuple[Box, ...]  # where there was writing


@dataclass(frozen=True)
class Withheld:
    reason: str


def deidentify(frame: Frame, nodules: Sequence[Box] = (), redactions: Sequence[Box] = ()) -> Cleaned | Withheld:
    """Blacken all but the scan, and any writing or redaction in it. No pixel in a nodule's box changes."""
    bounds = frame.scan.bounds
    if any(redaction.overlaps(nodule) for redaction in redactions for nodule in nodules):
        return Withheld("a redaction covers the nodule")
    kept = _scan_alone(frame)
    if not kept.any():
        return Withheld("no scan was found in the image")
    protected = _mask(nodules, bounds)
    kept = (kept | protected) & ~_mask(redactions, bounds)
    extent = Box(*(Image.fromarray(kept).getbbox() or bounds))
    window = _padded(extent, _AROUND_SCAN, _AROUND_SCAN).clipped(bounds)
    removed: list[Box] = []
    pixels = frame.rgb
    for look, (zoom, gamma) in enumerate(_LOOKS):
        writing, doubtful = _look(pixels, window, zoom, gamma)
        # The detector sees at most scraps of upright writing, so the image is also searched on its side.
        if not look or any(_is_upright(box) and kept[box.slices].any() for box in writing + doubtful):
            more_writing, more_doubtful = _look_turned(pixels, window, zoom, gamma)
            writing, doubtful = writing + more_writing, doubtful + more_doubtful
        if not look:
            writing += _coloured_writing(pixels, window, kept)
        # A line beside the scan may end inside it.
        writing = [box for box in writing if kept[_with_margin(box).clipped(bounds).slices].any()]
        if any(box.overlaps(nodule) for box in writing for nodule in nodules):
            return Withheld("there is writing on the nodule")
        doubtful = [box for box in doubtful if kept[box.slices].any() and not protected[box.slices].any()]
        removed += [_with_margin(box).clipped(bounds) for box in writing + doubtful]
        kept &= protected | ~_mask(removed, bounds)
        pixels = frame.rgb * kept[..., None]
        if look and not writing:
            return Cleaned(pixels, tuple(removed))
    return Withheld("writing was still found after cleaning")


def layout_key(scan: Scan) -> str:
    """What the images of one scanner's screen have in common, to save its redactions under. It names no patient."""
    return f"{scan.device} {scan.cols}x{scan.rows}".strip()


def _scan_alone(frame: Frame) -> NDArray[np.bool_]:
    """The scan area without banners and pages. Their writing goes with them, however faint it is."""
    grey = np.asarray(Image.fromarray(frame.rgb).convert("L"))
    flat = ndimage.maximum_filter(grey, 3) - ndimage.minimum_filter(grey, 3) <= 2
    for run in ((1, 15), (15, 1)):  # a steep gradient is flat only along itself
        flat |= ndimage.maximum_filter(grey, run) == ndimage.minimum_filter(grey, run)
    level = ndimage.uniform_filter(flat.astype(np.float32), 7) > 0.9
    patches, _ = ndimage.label(level & (frame.rgb.max(axis=2) >= _DARKEST_PANEL))
    large = np.bincount(patches.ravel()) >= _SMALLEST_PANEL * grey.size
    large[0] = False
    # Smooth tissue still ripples, where a panel is constant along its rows or its columns.
    still = [np.diff(grey, axis=axis, prepend=0) == 0 for axis in (0, 1)]
    for label in np.flatnonzero(large):
        large[label] = max(each[patches == label].mean() for each in still) > 0.85
    if not large.any():
        return frame.area
    letters = min(grey.shape) // 10 | 1
    panels = ndimage.minimum_filter(ndimage.maximum_filter(large[patches], letters + 8), letters)
    return frame.area & find_scan_area(grey * ~panels)


def _look(pixels: Pixels, window: Box, zoom: float, gamma: float) -> tuple[list[Box], list[Box]]:
    """What is writing, and what might be a scrap of it.

    The detector also marks calipers with their digits, and now and then speckle. Neither names anyone.
    """
    area = window.width * window.height
    part = with_gamma(pixels[window.slices], gamma)
    writing, doubtful = [], []
    for found in find_text(part, zoom * (np.clip(area, *_LOOK_PIXELS) / area) ** 0.5):
        box, patch = found.box.shifted(window.x0, window.y0), part[found.box.slices]
        texts = [read_text(np.rot90(patch, turns)) for turns in ((0, 1, 3) if _is_upright(box) else (0,))]
        calipers = any(_CALIPERS.fullmatch(text.characters) for text in texts)
        # A script that the recogniser lacks, or a slanted line, is still plainly a line to the detector.
        if any(map(_spells_something, texts)) or (found.score > 0.6 and found.elongation > 2.7 and not calipers):
            writing.append(box)
        elif found.score > 0.4 and min(box.width, box.height) < _TALLEST_SCRAP * window.height and not calipers:
            doubtful.append(box)
    return writing, doubtful


def _coloured_writing(pixels: Pixels, window: Box, kept: NDArray[np.bool_]) -> list[Box]:
    """Green on bright tissue has no contrast in brightness, so the colour is searched by itself."""
    colour = np.ptp(pixels, axis=2)
    if np.count_nonzero(colour[kept] > _LEAST_COLOUR) < _FEWEST_COLOURED:
        return []
    alone = grey_to_rgb(colour)
    return _look(alone, window, 1, 1)[0] + _look_turned(alone, window, 1, 1)[0]


def _look_turned(pixels: Pixels, window: Box, zoom: float, gamma: float) -> list[list[Box]]:
    turned = np.ascontiguousarray(np.rot90(pixels[window.slices], -1))
    return [
        [Box(window.x0 + y0, window.y1 - x1, window.x0 + y1, window.y1 - x0) for x0, y0, x1, y1 in boxes]
        for boxes in _look(turned, Box(0, 0, window.height, window.width), zoom, gamma)
    ]


def _is_upright(box: Box) -> bool:
    return box.height > 1.4 * box.width


def _spells_something(text: Text) -> bool:
    """Two letters, or a number."""
    clear = "".join(each for each, chance in zip(text.characters, text.chances, strict=True) if chance > 0.6)
    signs = re.sub(rf"[\W_{_CROSSES}]", "", clear)
    return len(signs) >= 3 or (len(signs) == 2 and signs.isalpha()) or bool(re.search(r"\d{4}", clear))


def _with_margin(line: Box) -> Box:
    """Room for accents and tails, and for letters at either end that fade into bright tissue."""
    letter = min(line.width, line.height)
    along, across = 2 * letter, 2 + letter // 6
    return _padded(line, along, across) if line.width >= line.height else _padded(line, across, along)


def _padded(box: Box, dx: int, dy: int) -> Box:
    return Box(box.x0 - dx, box.y0 - dy, box.x1 + dx, box.y1 + dy)


def _mask(boxes: Sequence[Box], bounds: Box) -> NDArray[np.bool_]:
    mask = np.zeros((bounds.height, bounds.width), bool)
    for box in boxes:
        mask[box.clipped(bounds).slices] = True
    return mask


def _stretch(frame: Frame) -> tuple[float, float]:
    aspect = frame.scan.pixel_aspect
    return (1, 1) if abs(aspect - 1) < 0.01 else (max(1 / aspect, 1), max(aspect, 1))


def in_square_pixels(frame: Frame, pixels: Pixels) -> Pixels:
    """A PNG cannot say that its pixels are oblong, and a model would take the nodule for another shape."""
    across, down = _stretch(frame)
    size = round(frame.scan.cols * across), round(frame.scan.rows * down)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def blanked(frame: Frame) -> Pixels:
    """The scan area in square pixels, for telling that two images are one. Writing may remain: never export it."""
    return in_square_pixels(frame, frame.rgb * frame.area[..., None])
