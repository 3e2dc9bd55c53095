"""A DICOM frame's stored values as the RGB that the scanner showed: palettes, windows, colour spaces and overlays."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, convert_color_space

from engine.imaging.formats.dicom_header import functional_groups, numbers_of, text_of
from engine.imaging.scan import Pixels, grey_range, grey_to_rgb, spread_frames, to_8_bits

Values = NDArray[Any]

_OVERLAY_GROUPS = range(0x6000, 0x6020, 2)
_OVERLAY_ORIGIN, _OVERLAY_FIRST_FRAME, _OVERLAY_DATA = 0x0050, 0x0051, 0x3000
_NOISE = 6  # grey levels that JPEG may add


class Renderer:
    """Every frame of a file is shown through one mapping, so that brightness means the same in each."""

    def __init__(self, header: Dataset, frames: int, stored: Callable[[int, bool], Values]) -> None:
        """`stored` gives a frame's values, and converts YBR to RGB unless its second argument is true."""
        self._header, self._frames, self._stored = header, frames, stored
        self._photometric = text_of(header, "PhotometricInterpretation")

    def render(self, frame: int) -> Pixels:
        values = self._stored(frame, False)
        if self._photometric == "PALETTE COLOR":
            pixels = (apply_color_lut(values, self._header)[..., :3] >> self._palette_shift).astype(np.uint8)
        elif values.ndim == 3:
            pixels = self._true_colours(values, frame) if values.dtype == np.uint8 else to_8_bits(values, *self._range)
        else:
            grey = self._window(values) if self._window else self._unwindowed(values)
            pixels = grey_to_rgb(255 - grey if self._photometric == "MONOCHROME1" else grey)
        for group in _OVERLAY_GROUPS:
            if (group, _OVERLAY_DATA) in self._header:
                pixels = self._with_overlay(pixels, group, frame)
        return np.ascontiguousarray(pixels)

    @cached_property
    def _palette_shift(self) -> int:
        """The descriptor's depth is often wrong, so the entries decide."""
        entries = np.arange(2 ** min(self._header.BitsAllocated, 16), dtype=np.uint16)
        return 8 if apply_color_lut(entries, self._header)[..., :3].max() > 255 else 0

    @cached_property
    def _extremes(self) -> Values:
        samples = (self._stored(frame, False) for frame in spread_frames(self._frames))
        return np.array([(values.min(), values.max()) for values in samples]).ravel()

    @cached_property
    def _range(self) -> tuple[float, float]:
        return grey_range([self._extremes])

    def _unwindowed(self, values: Values) -> NDArray[np.uint8]:
        return values if values.dtype == np.uint8 else to_8_bits(values, *self._range)

    @cached_property
    def _window(self) -> Callable[[Values], NDArray[np.uint8]] | None:
        """The file's own window or VOI table, unless that would leave the image blank."""
        header = self._header
        voi = next(iter(functional_groups(header, "FrameVOILUTSequence")), header)
        centres, widths = numbers_of(voi, "WindowCenter"), numbers_of(voi, "WindowWidth")
        if not voi.get("VOILUTSequence") and not (centres and widths and widths[0] > 1):
            return None

        def window(values: Values) -> NDArray[np.uint8]:
            values = apply_modality_lut(values, header)
            if voi.get("VOILUTSequence"):
                depth = voi.VOILUTSequence[0].LUTDescriptor[2]
                return to_8_bits(apply_voi(np.rint(values).astype(np.int32), header), 0, 2**depth - 1)
            if text_of(voi, "VOILUTFunction") == "SIGMOID":
                return to_8_bits(np.tanh(2 * (values - centres[0]) / widths[0]), -1, 1)
            low = centres[0] - widths[0] / 2
            return to_8_bits(values, low, low + widths[0] - 1)

        if voi.get("VOILUTSequence"):
            header.VOILUTSequence = voi.VOILUTSequence  # where pydicom looks for it
        first = self._stored(0, False)
        extremes = np.array([first.min(), first.max()])
        return window if np.ptp(window(extremes)) > _NOISE or not np.ptp(extremes) else None

    def _true_colours(self, pixels: Pixels, frame: int) -> Pixels:
        """Headers confuse RGB with YCbCr. Most of a scan is grey or black, which shows what the values are."""
        first, second, third = _thinned(pixels)
        if np.mean((abs(second - 128) < _NOISE) & (abs(third - 128) < _NOISE) & (abs(first - 128) > 3 * _NOISE)) > 0.3:
            return convert_color_space(pixels, "YBR_FULL", "RGB")
        if self._photometric.startswith("YBR") and _grey_share(pixels) < 0.1:
            unconverted = self._stored(frame, True)
            if _grey_share(unconverted) > 0.5:
                return unconverted
        return pixels

    def _with_overlay(self, pixels: Pixels, group: int, frame: int) -> Pixels:
        """Calipers and labels may be kept apart from the image. They are drawn in white, as on the scanner."""
        header = self._header
        planes = header.overlay_array(group)
        stated = header.get((group, _OVERLAY_FIRST_FRAME))
        if planes.ndim == 3 or stated:
            planes = planes.reshape(-1, *planes.shape[-2:])
            if not 0 <= (index := frame + 1 - ((stated and stated.value) or 1)) < len(planes):
                return pixels
            planes = planes[index]
        origin: Sequence[int] = getattr(header.get((group, _OVERLAY_ORIGIN)), "value", None) or (1, 1)
        places = np.argwhere(planes) + np.array(origin) - 1
        rows, cols = places[((places >= 0) & (places < pixels.shape[:2])).all(axis=1)].T
        pixels = pixels.copy()
        pixels[rows, cols] = 255
        return pixels


def _thinned(pixels: Pixels) -> NDArray[np.int16]:
    return pixels[::8, ::8].reshape(-1, 3).T.astype(np.int16)


def _grey_share(pixels: Pixels) -> float:
    return float(np.mean(np.ptp(_thinned(pixels), axis=0) < _NOISE))
