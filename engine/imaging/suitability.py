"""Whether a box holds grey-scale ultrasound that a model may judge."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import UserError
from engine.imaging.crop import Frame
from engine.imaging.geometry import Box

_ULTRASOUND = ("US", "OT", "SC", "")  # exports and screen grabs do not always say US
_STRONG_COLOUR = 50
_MOST_COLOUR = 0.03
_SAMPLES_A_SIDE = 128


class Unsuitable(UserError):
    """The file is sound, but no suggestion should come from this box."""


def check_ultrasound(frame: Frame) -> None:
    if frame.scan.modality.upper() not in _ULTRASOUND:
        raise Unsuitable(f"the image is {frame.scan.modality}, not ultrasound")


def check_suitable(frame: Frame, box: Box) -> None:
    check_ultrasound(frame)
    if _sampled(frame.area, box).mean() < 0.6:
        raise Unsuitable("the box is outside the scan area")
    if np.ptp(_colours(frame, box.grown(0.1).clipped(frame.scan.bounds)), axis=1).max() < 4:
        raise Unsuitable("the box is blank")
    if _flow_fraction(frame, box) > _MOST_COLOUR:
        raise Unsuitable("the box holds colour Doppler; use a grey-scale image")


def _sampled(pixels: NDArray[Any], box: Box) -> NDArray[Any]:
    """So that a large image takes no longer to check, as its box is dragged, than a small one."""
    return pixels[box.slices][:: 1 + box.height // _SAMPLES_A_SIDE, :: 1 + box.width // _SAMPLES_A_SIDE]


def _colours(frame: Frame, box: Box) -> NDArray[np.int16]:
    """A row for each of red, green and blue."""
    return np.ascontiguousarray(_sampled(frame.rgb, box).reshape(-1, 3).T, np.int16)


def _flow_fraction(frame: Frame, box: Box) -> float:
    """How much of the box is coloured unlike the rest of the scan. A tint gives each grey one colour; flow does not."""
    inside = _colours(frame, box)
    if np.mean(np.ptp(inside, axis=0) >= _STRONG_COLOUR) <= _MOST_COLOUR / 10:  # none, or only calipers
        return 0.0
    whole = frame.area_box
    tissue = _sampled(frame.rgb, whole)[_sampled(frame.area, whole)].astype(np.float32)
    inside = inside.T
    # A tint is one hue whose strength follows brightness. Medians ignore the flow itself.
    tint = np.median((tissue - tissue.mean(axis=1, keepdims=True)) / (tissue.mean(axis=1, keepdims=True) + 1), axis=0)
    brightness = inside.mean(axis=1, keepdims=True)
    colour = inside - brightness
    share = np.clip(colour @ tint / (tint @ tint + 1e-6), 0, 2 * brightness[:, 0])
    return float(np.mean(np.ptp(colour - share[:, None] * tint, axis=1) > _STRONG_COLOUR))
