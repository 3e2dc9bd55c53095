"""The one route from a frame and a box to what a model sees."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engine.imaging.geometry import Box
from engine.imaging.scan import Scan
from engine.imaging.scan_area import find_scan_area

_STANDARD_DEPTH_PX = 300


@dataclass(frozen=True)
class Preprocessing:
    side: int = 224
    context: float = 0.2  # of the box's width and height, added on each side
    region: Literal["box", "scan"] = "box"
    views: Literal["all", "transverse"] = "all"


@dataclass(frozen=True)
class StandardFrame:
    """A frame resampled to square pixels and a fixed scan depth, so that texture compares across image sizes."""

    grey: NDArray[np.float32]
    area: NDArray[np.bool_]
    origin: tuple[int, int]
    zoom: tuple[float, float]

    def place(self, box: Box) -> tuple[float, float, float, float]:
        """A box's centre and half sides here."""
        (x, y), (left, top), (zoom_x, zoom_y) = box.centre, self.origin, self.zoom
        return (x - left) * zoom_x, (y - top) * zoom_y, box.width * zoom_x / 2, box.height * zoom_y / 2


class Frame:
    """One frame in grey, with everything outside the scan area blanked."""

    def __init__(self, scan: Scan, index: int = 0) -> None:
        self.scan = scan
        self.rgb = scan.decode(index)
        grey = np.asarray(Image.fromarray(self.rgb).convert("L"))
        if scan.scale.regions:
            declared = np.zeros(grey.shape, bool)
            for region in scan.scale.regions:
                declared[region.box.slices] = True
            self.area = find_scan_area(grey) & declared
        else:
            self.area = find_scan_area(grey)
        self._image = Image.fromarray(grey * self.area)

    def changed(self, change: Callable[[Image.Image], Image.Image]) -> "Frame":
        """With other grey levels, and the same scan area."""
        other = copy.copy(self)
        other._image = Image.fromarray(np.asarray(change(self._image)) * self.area)
        vars(other).pop("standard", None)
        return other

    @cached_property
    def area_box(self) -> Box:
        return Box(*(Image.fromarray(self.area).getbbox() or self.scan.bounds))

    def crop(self, box: Box, preprocessing: Preprocessing) -> NDArray[np.uint8]:
        """The box and its surroundings, stretched to a square. Brightness is left as scanned."""
        region = self.area_box if preprocessing.region == "scan" else box.grown(preprocessing.context)
        return self.window(region, preprocessing.side)

    def window(self, region: Box, side: int, pane: Box | None = None) -> NDArray[np.uint8]:
        """Black beyond `pane`."""
        shown = self._image.crop(pane).crop(region.shifted(-pane.x0, -pane.y0)) if pane else self._image.crop(region)
        return np.asarray(shown.resize((side, side), Image.Resampling.BICUBIC))

    @cached_property
    def standard(self) -> StandardFrame:
        source = self.area_box
        width = round(_STANDARD_DEPTH_PX * source.width / (source.height * self.scan.pixel_aspect))
        size = min(max(width, 8), 8 * _STANDARD_DEPTH_PX), _STANDARD_DEPTH_PX
        grey = self._image.crop(source).resize(size, Image.Resampling.BICUBIC)
        area = Image.fromarray(self.area).crop(source).resize(size, Image.Resampling.NEAREST)
        zoom = size[0] / source.width, size[1] / source.height
        return StandardFrame(np.asarray(grey, np.float32), np.asarray(area), (source.x0, source.y0), zoom)
