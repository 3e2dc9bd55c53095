"""Whether a box holds grey-scale ultrasound that a model may judge."""

import numpy as np

from engine.errors import UserError
from engine.imaging.crop import Frame
from engine.imaging.geometry import Box

_ULTRASOUND = ("US", "OT", "SC", "")  # exports and screen grabs do not always say US
_STRONG_COLOUR = 50
_MOST_COLOUR = 0.03


class Unsuitable(UserError):
    """The file is sound, but no suggestion should come from this box."""


def check_suitable(frame: Frame, box: Box) -> None:
    if frame.scan.modality.upper() not in _ULTRASOUND:
        raise Unsuitable(f"the image is {frame.scan.modality}, not ultrasound")
    if frame.area[box.slices].mean() < 0.6:
        raise Unsuitable("the box is outside the scan area")
    if np.ptp(frame.rgb[box.grown(0.1).clipped(frame.scan.bounds).slices], axis=(0, 1)).max() < 4:
        raise Unsuitable("the box is blank")
    if _flow_fraction(frame, box) > _MOST_COLOUR:
        raise Unsuitable("the box holds colour Doppler; use a grey-scale image")


def _flow_fraction(frame: Frame, box: Box) -> float:
    """How much of the box is coloured unlike the rest of the scan. A tint gives each grey one colour; flow does not."""
    inside = frame.rgb[box.slices].reshape(-1, 3).astype(np.int16)
    if np.ptp(inside, axis=1).max() < _STRONG_COLOUR:
        return 0.0
    tissue = frame.rgb[::4, ::4][frame.area[::4, ::4]].astype(np.float32)
    # A tint is one hue whose strength follows brightness. Medians ignore the flow itself.
    tint = np.median((tissue - tissue.mean(axis=1, keepdims=True)) / (tissue.mean(axis=1, keepdims=True) + 1), axis=0)
    brightness = inside.mean(axis=1, keepdims=True)
    colour = inside - brightness
    share = np.clip(colour @ tint / (tint @ tint + 1e-6), 0, 2 * brightness[:, 0])
    return float(np.mean(np.ptp(colour - share[:, None] * tint, axis=1) > _STRONG_COLOUR))
