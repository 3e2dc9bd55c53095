"""How each TI-RADS descriptor looks in tissue."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from engine.data.phantom.tissue import COLS, FLUID_DB, MM_PER_PX, MUSCLE_DB, ROWS, Map, Tissue
from engine.tirads import Findings, parts

_ECHO_DB = {
    "anechoic": FLUID_DB,
    "hyperechoic": 4.5,
    "isoechoic": 0.0,
    "hypoechoic": -7.0,
    "very_hypoechoic": MUSCLE_DB - 3.5,
}


def lay_lesion(tissue: Tissue, findings: Findings, outline_px: NDArray[np.float64]) -> None:
    assert findings.echogenicity and findings.foci
    distance = _distance_outside(outline_px)
    radius = -float(distance.min())
    level = _ECHO_DB[findings.echogenicity] + tissue.random.uniform(-0.8, 0.8)
    echo = level + 1.6 * tissue.noise(1.0, 0.6)
    if findings.margin == "ill_defined":
        tissue.fill(distance + 0.5 * tissue.noise(0.8, 0.8), echo, blur_mm=1.5)
    else:
        tissue.fill(distance, echo, loss=-0.55 if findings.composition == "cystic" else 0.05)
        if level > -3:  # a thin halo is all that bounds a nodule as bright as the gland
            halo = np.abs(distance + 0.3) - 0.34 + 0.12 * tissue.noise(1.5, 1.5)
            tissue.fill(halo, -10 + 3 * tissue.noise(1.5, 1.5), loss=0.3, blur_mm=0.25)

    if findings.composition == "mixed":
        _lay_fluid(tissue, distance, tissue.noise(radius / 3, radius / 3.5), tissue.random.uniform(0.3, 0.55))
    elif findings.composition == "spongiform":
        _lay_fluid(tissue, distance, tissue.noise(0.42, 0.26), 0.52)
    for kind in parts(findings.foci):
        _lay_foci(tissue, kind, distance, radius)


def _distance_outside(outline_px: NDArray[np.float64]) -> Map:
    canvas = Image.new("1", (COLS, ROWS))
    ImageDraw.Draw(canvas).polygon([(x - 0.5, y - 0.5) for x, y in outline_px], fill=1)
    inside = np.array(canvas)
    return (ndimage.distance_transform_edt(~inside) - ndimage.distance_transform_edt(inside)) * MM_PER_PX


def _lay_fluid(tissue: Tissue, distance: Map, field: Map, fraction: float) -> None:
    pockets = field - np.quantile(field[distance < -0.6], fraction)
    slope = np.hypot(*np.gradient(field)).mean() / MM_PER_PX
    tissue.fill(np.maximum(pockets / slope, distance + 0.6), FLUID_DB, loss=-0.55, blur_mm=0.14)


def _lay_foci(tissue: Tissue, kind: str, distance: Map, radius: float) -> None:
    random = tissue.random

    def places(fewest: int, most: int, depth: float) -> list[tuple[float, float]]:
        chosen = random.choice(np.flatnonzero(distance < -depth * radius), random.integers(fewest, most + 1))
        return list(zip(tissue.x.flat[chosen], tissue.y.flat[chosen], strict=True))

    if kind == "punctate":
        for x, y in places(6, 13, 0.18):
            tissue.mirror += random.uniform(5, 11) * (tissue.ellipse(x, y, 0.26, 0.18) < 0)
    elif kind == "macro":
        for x, y in places(1, 2, 0.45):
            lump = tissue.ellipse(x, y, random.uniform(1.1, 1.8), 0.55) + 0.1 * tissue.noise(0.4, 0.4)
            tissue.fill(lump, 20)
            tissue.fill(np.roll(lump, 6, axis=0), 12, loss=15)
    elif kind == "peripheral":
        near_side = np.gradient(distance, axis=0) < 0.03
        shell = np.where(near_side & (tissue.noise(1.5, 1.5) > -0.9), np.abs(distance + 0.3) - 0.34, 1)
        tissue.fill(shell, 19, loss=4)
    elif kind == "comet_tail":
        for x, y in places(1, 3, 0.5):
            along = (tissue.y - y) / 2.6
            tail = (along > 0) & (np.abs(tissue.x - x) < 0.5 * (1 - along))
            tissue.mirror += tail * 8 * (1 - along) ** 2 * (0.6 + 0.4 * np.cos(along * 38))
