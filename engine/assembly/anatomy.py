"""The plane of a picture, and the side of a transverse one, from the anatomy in it."""

import cv2
import numpy as np
from scipy.special import softmax

from engine.assembly.network import Floats, Network
from engine.assembly.records import Anatomy
from engine.imaging.crop import Frame
from engine.imaging.geometry import Box, Plane
from engine.tirads import Location

CLASSES = ("longitudinal", "right", "left", "middle")  # the last three are transverse
MIRRORED = [0, 2, 1, 3]
NETWORK = Network("anatomy", (1, 64, 96), ((16, 2), (32, 2), (32, 1), (48, 2), (48, 1), (64, 2), (64, 1)), 4, True)


def picture(frame: Frame, pane: Box, rows: int, cols: int) -> Floats:
    grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY) * frame.area
    return cv2.resize(grey[pane.slices], (cols, rows), interpolation=cv2.INTER_AREA).astype(np.float32) / np.float32(
        255
    )


def standardised(pictures: Floats) -> Floats:
    centred = pictures - pictures.mean(axis=(-2, -1), keepdims=True)
    return centred / (centred.std(axis=(-2, -1), keepdims=True) + 0.02)


def read_anatomy(frame: Frame, pane: Box) -> Anatomy:
    """Assumes the usual display, with the patient's right on the left of a transverse image."""
    seen = standardised(picture(frame, pane, *NETWORK.inputs[1:]))
    plain, mirrored = NETWORK(np.array([[seen], [seen[:, ::-1]]]))
    longitudinal, right, left, middle = softmax((plain + mirrored[MIRRORED]) / 2).tolist()
    if longitudinal > 0.5:
        return Anatomy(plane=Plane.LONGITUDINAL, plane_chance=round(longitudinal, 3))
    # A picture of the midline shows both lobes, so it does not say where a nodule is.
    side = None if middle > max(right, left) else Location.RIGHT if right > left else Location.LEFT
    chance = max(right, left) / (right + left + middle) if side else 0
    return Anatomy(
        plane=Plane.TRANSVERSE, plane_chance=round(1 - longitudinal, 3), side=side, side_chance=round(chance, 3)
    )
