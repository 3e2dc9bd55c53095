"""From tissue to a B-mode picture: speckle, a beam that widens with depth, attenuation and log compression."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.data.phantom.tissue import MM_PER_PX, Map, Tissue

_LOOKS = 2  # scanners average a few views of the same tissue
_PULSE_MM = 0.08
_BEAM_MM = (0.2, 0.42)  # at the focus, and at the bottom of the image
_NOISE_DB = -29.0
_GLAND_GREY = 102.0
_CLUTTER = 0.035  # the share of power that side lobes pick up from beside the beam


def form_image(tissue: Tissue) -> NDArray[np.uint8]:
    random = tissue.random
    lost_db = ndimage.gaussian_filter1d(np.cumsum(tissue.loss, axis=0) * MM_PER_PX, 3, axis=1) + 0.16 * tissue.y
    reaching = 10 ** (-(lost_db - 2.4 + 0.9 * tissue.noise(1.0, 25)) / 20)
    # Uneven sound speed bends every edge a little, and no tissue is uniform.
    bent = np.indices(reaching.shape) + np.stack([0.7 * tissue.noise(0.5, 0.5), 2.0 * tissue.noise(0.5, 0.2)])
    echo_db, mirror = (
        ndimage.map_coordinates(m, bent, order=1, mode="nearest") for m in (tissue.echo_db, tissue.mirror)
    )
    backscatter = 10 ** ((echo_db + 1.1 * tissue.noise(0.5, 0.2)) / 10)
    clutter = _CLUTTER * ndimage.gaussian_filter(backscatter, (5, 18))
    scatter = np.sqrt(ndimage.gaussian_filter1d(backscatter, 1.5, axis=1) + clutter)
    defocus = np.clip((tissue.y - 14) / 23, 0, 1)
    power = np.zeros(scatter.shape)
    for _ in range(_LOOKS):
        for coherent in (0.3 * mirror, 0):  # the in-phase and quadrature parts
            echo = reaching * (scatter * random.standard_normal(scatter.shape) + coherent)
            echo += 10 ** (_NOISE_DB / 20) * random.standard_normal(scatter.shape)
            sharp, wide = (_through_beam(echo, width) for width in _BEAM_MM)
            power += ((1 - defocus) * sharp + defocus * wide) ** 2 / (2 * _LOOKS)
    decibels = 10 * np.log10(power + 1e-9) + random.uniform(-2, 2)
    linear = _GLAND_GREY + random.uniform(4.6, 5.4) * decibels
    grey = 7 + 16 * np.logaddexp(0, (linear - 7) / 16)  # a grey map's soft toe
    return np.clip(grey, 0, 255).astype(np.uint8)


def _through_beam(echo: Map, width_mm: float) -> Map:
    """Blurred by the pulse and the beam, with the power of white noise kept."""
    down, across = _PULSE_MM / MM_PER_PX, width_mm / MM_PER_PX
    return ndimage.gaussian_filter(echo, (down, across)) * np.sqrt(4 * np.pi * down * across)
