"""Masks as images, NIfTI or NRRD. Each grey level or colour is a class, and each patch of a class is a mark."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engine.data.formats.marks import Annotation, Mark
from engine.errors import UserError
from engine.imaging.formats.files import explained
from engine.imaging.formats.raster import flattened, page_numbers, read_page
from engine.imaging.formats.volume import is_volume, read_volume
from engine.imaging.geometry import Box
from engine.imaging.masks import Mask
from engine.imaging.scan import Scan

Values = NDArray[Any]  # rows x columns x channels

_SPECK_SHARE, _SPECK_PIXELS = 0.05, 200  # a speck is under both; the share is of its class's largest patch
_MOST_CLASSES, _MOST_PATCHES = 64, 200
_FLAT, _APART = 24, 40  # grey levels: the most noise inside a class, and the least gap between two
_VOC_BORDER = 255, [224, 224, 192]
_NOT_A_MASK = "it is not a mask, which has a few flat colours and is black outside the nodule"


def read_mask(path: Path, scan: Scan, image: Path, names: Mapping[int, str]) -> Annotation:
    """Marks are ordered from left to right. Those of a mask with several slices carry their frame."""
    with explained(path):
        if is_volume(path):
            volume = read_volume(path)
            slices, names = (
                list(_upright(volume.values, volume.oriented, scan, image)[..., None]),
                {**names, **volume.names},
            )
        else:
            slices = [_stored(read_page(path, page)) for page in page_numbers(path)]
        if len(slices) not in (1, scan.frames):
            raise UserError(f"it has {len(slices)} slices, but {image.name} has {scan.frames} frames")
        lossy = path.suffix.lower() in (".jpg", ".jpeg")
        marks = [
            replace(
                mark, kind=names.get(int(kind), kind) if kind.isdecimal() else kind, frame=frame if slices[1:] else None
            )
            for frame, values in enumerate(slices)
            for kind, pixels in _classes(values, lossy)
            for mark in _patches(pixels)
        ]
    return Annotation(sorted(marks, key=lambda mark: (mark.frame, mark.box)), (slices[0].shape[1], slices[0].shape[0]))


def _upright(values: NDArray[Any], oriented: bool, scan: Scan, image: Path) -> NDArray[Any]:
    """A script may have saved rows first. The image's own shape tells, unless it is square."""
    if oriented or is_volume(image):
        return values
    if values.shape[1:] == (scan.rows, scan.cols) == (scan.cols, scan.rows):
        raise UserError(
            "it states no orientation and is square, so its rows may be columns; save it with ITK or as PNG"
        )
    return values.swapaxes(1, 2) if values.shape[1:] == (scan.cols, scan.rows) else values


def _stored(image: Image.Image) -> Values:
    if image.mode == "P" and image.getcolors(_MOST_CLASSES // 4) and not any((image.getpalette() or [])[:3]):
        palette, indices = np.reshape(image.getpalette() or [], (-1, 3)), np.asarray(image)
        unmarked = ~palette.any(axis=1) if palette.any() else np.arange(len(palette)) == 0
        unmarked |= (np.arange(len(palette)) == _VOC_BORDER[0]) & (palette == _VOC_BORDER[1]).all(axis=1)
        return np.where(unmarked[indices], 0, indices)[..., None]
    if image.mode in ("L", "F") or image.mode.startswith("I"):
        return np.asarray(image)[..., None]
    colours = flattened(image)
    if image.has_transparency_data and not colours.any():  # black paint on a clear layer
        alpha = np.asarray(image.convert("RGBA"))[..., 3:]
        return alpha if alpha.min() == 0 else colours
    return colours[..., :1] if (colours[..., :2] == colours[..., 1:]).all() else colours


def _classes(values: Values, lossy: bool) -> Iterator[tuple[str, Mask]]:
    if values.dtype.kind == "f" and (values % 1).any():  # probabilities
        values = (values > values.max() / 2).astype(np.uint8)
    if not values.any():
        return
    packed = _packed(values)
    levels, first, places, counts = np.unique(packed, return_index=True, return_inverse=True, return_counts=True)
    colours = values.reshape(-1, values.shape[2])[first].astype(int)
    # JPEG and smoothing leave shades that have no solid area of their own.
    inside = (packed[:-1, :-1] == packed[1:, :-1]) & (packed[:-1, :-1] == packed[:-1, 1:])
    ragged = np.sum(np.bincount(places[:-1, :-1][inside], minlength=len(levels)) < counts / 2)
    blurred = values.max() > _APART * 0.8 and values.dtype == np.uint8 and (lossy or ragged >= 3)
    if blurred:
        yield from _blurred_classes(values, colours, places, counts)
    elif lossy and ragged:
        raise UserError("its classes are too dark to have survived JPEG; save the mask as PNG")
    elif len(levels) > _MOST_CLASSES:
        raise UserError(_NOT_A_MASK)
    else:
        yield from ((_name(colour), places == place) for place, colour in enumerate(colours) if colour.any())


def _blurred_classes(
    values: Values, colours: NDArray[Any], places: NDArray[Any], counts: NDArray[Any]
) -> Iterator[tuple[str, Mask]]:
    """The classes are the commonest colours of flat areas, and each pixel goes to the nearest."""
    import cv2

    smooth = cv2.medianBlur(np.ascontiguousarray(values), 5)
    rough = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)).reshape(values.shape).max(axis=2)
    flat = np.bincount(places[rough <= min(_FLAT, values.max() / 4)], minlength=len(colours))
    centres = [np.zeros(values.shape[2], int)]
    while (flat := flat * (np.abs(colours - centres[-1]).max(axis=1) > min(_APART, values.max() / 2))).sum() > 16:
        centres.append(colours[flat.argmax()])
    if len(centres) == 1:  # too small to have a flat area
        centres.append(colours[colours.sum(axis=1).argmax()])
    distances = np.stack([np.abs(colours - centre).sum(axis=1) / len(centre) for centre in centres])
    if counts[distances.min(axis=0) > _FLAT / 3].sum() > 0.15 * counts.sum():
        raise UserError(_NOT_A_MASK)
    nearest = distances.argmin(axis=0)[places]
    for number, centre in enumerate(centres[1:], 1):
        pixels = (nearest == number).astype(np.uint8)
        if len(centres) > 2:  # the edge between two classes passes through the shade of a third
            pixels = cv2.morphologyEx(pixels, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        yield _name(centre), pixels > 0


def _packed(values: Values) -> NDArray[Any]:
    return values[..., 0] if values.shape[2] == 1 else values.astype(np.int32) @ np.array([65536, 256, 1], np.int32)


def _name(colour: NDArray[Any]) -> str:
    return str(colour[0]) if len(colour) == 1 else "#" + bytes(colour.tolist()).hex()


def _patches(pixels: Mask) -> Iterator[Mark]:
    import cv2  # slow to import, and most tables have no masks

    _, numbers, stats, _ = cv2.connectedComponentsWithStats(pixels.astype(np.uint8), connectivity=8)
    least = min(_SPECK_SHARE * stats[1:, cv2.CC_STAT_AREA].max(initial=0), _SPECK_PIXELS)
    boxes = {
        number: box
        for number, (left, top, cols, rows, area) in enumerate(stats.tolist())
        if number and area >= least and not (box := Box(left, top, left + cols, top + rows)).is_empty
    }
    if len(boxes) > _MOST_PATCHES or Box(0, 0, pixels.shape[1], pixels.shape[0]) in boxes.values():
        raise UserError(_NOT_A_MASK)
    for number, box in boxes.items():
        yield Mark.of_patch(numbers[box.slices] == number, box.x0, box.y0)
