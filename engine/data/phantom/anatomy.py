"""The neck around a nodule: skin, fat, strap muscle, gland, trachea and carotid."""

import numpy as np

from engine.data.phantom.nodule import PhantomNodule
from engine.data.phantom.tissue import FLUID_DB, MUSCLE_DB, Map, Tissue
from engine.imaging.geometry import Plane
from engine.tirads import Location


def build_neck(tissue: Tissue, nodule: PhantomNodule, plane: Plane) -> tuple[float, float]:
    """Lay down everything but the nodule, and return where its centre belongs."""
    random, x, y = tissue.random, tissue.x, tissue.y
    transverse, isthmus = plane is Plane.TRANSVERSE, nodule.location is Location.ISTHMUS
    half_width, half_depth = nodule.across_mm(plane) / 2, nodule.depth_mm / 2
    centre_x, capsule_depth = random.uniform(-2, 2), random.uniform(7.5, 9.5)
    cover = -0.45 * half_depth if nodule.findings.margin == "extrathyroidal" else random.uniform(1.2, 2.6)
    centre_y = capsule_depth + cover + half_depth
    floor = max(centre_y + half_depth + random.uniform(2, 3.5), capsule_depth + (0 if isthmus else 14))

    sag = random.uniform(0.006, 0.012) if transverse else random.uniform(0.001, 0.004)
    sway = 0.2 * tissue.noise(4, 6) + random.uniform(-0.05, 0.05) * (x - centre_x)
    capsule = capsule_depth + sag * (x - centre_x) ** 2 + sway
    grain = (1.3, 0.22) if transverse else (4.5, 0.15)

    tissue.echo_db = -5 + 4.5 * tissue.noise(1.6, 0.4) + 3 * tissue.noise(3, 2) - 0.45 * np.maximum(y - floor, 0)
    tissue.fill(np.abs(y - floor - 4.5 - sway) - 2.5, MUSCLE_DB + 2 + 4 * tissue.noise(*grain), blur_mm=0.6)
    reach = half_width + (7 if transverse and not isthmus else 20)
    gland = tissue.ellipse(centre_x, capsule_depth + 4, reach, floor - capsule_depth - 4)
    gland = np.minimum(gland, tissue.ellipse(centre_x, centre_y, half_width * 1.2 + 2, half_depth + 2))
    medial = 1 if nodule.location is Location.RIGHT else -1  # the patient's right is on the screen's left
    if transverse and isthmus:
        for side in (-1, 1):
            gland = np.minimum(gland, tissue.ellipse(centre_x + side * 15, floor + 1, 8, 9))
    elif transverse:
        gland = np.minimum(gland, tissue.ellipse(centre_x + medial * (reach + 2), capsule_depth + 4, 14, 5))
    gland += 0.3 * tissue.noise(3, 3)
    tissue.fill(gland, 0.9 * tissue.noise(1.6, 1.0), blur_mm=0.35)
    tissue.interface(gland, 2.6, 0.22)

    _lay_superficial_layers(tissue, capsule, grain)
    if isthmus:
        _lay_trachea(tissue, centre_x, floor + 0.5, 8.5 if transverse else 200)
    elif transverse:
        _lay_trachea(tissue, centre_x + medial * (half_width + 11), capsule_depth + 7.5, 8)
        _lay_carotid(tissue, centre_x - medial * (half_width + 7.5), capsule_depth + random.uniform(9, 12))
    return centre_x, centre_y


def _lay_superficial_layers(tissue: Tissue, capsule: Map, grain: tuple[float, float]) -> None:
    y = tissue.y
    fascia = capsule * tissue.random.uniform(0.4, 0.5) + 0.15 * tissue.noise(3, 3)
    tissue.fill(y - capsule, MUSCLE_DB + 3.6 * tissue.noise(*grain))
    tissue.interface(y - (capsule + fascia) / 2 + 0.3 * tissue.noise(4, 4), 0.9)
    tissue.fill(y - fascia, -7 + 5 * tissue.noise(2.2, 0.16))
    tissue.fill(y - 1.1, 4 + 3 * tissue.noise(4, 0.1))
    tissue.interface(y - fascia, 2.6, 0.2)
    tissue.interface(y - capsule, 2.8, 0.2)


def _lay_trachea(tissue: Tissue, x: float, top: float, half_width: float) -> None:
    cartilage = tissue.ellipse(x, top + 9, half_width, 9)
    tissue.fill(cartilage, -11 + 3 * tissue.noise(1.5, 1.5), blur_mm=0.5)
    tissue.interface(cartilage, 1.8)
    tissue.fill(cartilage + 1.4, -5 + 4 * tissue.noise(2, 0.25), loss=2.2)
    tissue.interface(np.where(tissue.y < top + 9, cartilage + 1.4, 9), 6, 0.25)


def _lay_carotid(tissue: Tissue, x: float, y: float) -> None:
    radius = tissue.random.uniform(2.8, 3.6)
    wall = tissue.ellipse(x, y, radius * 1.05, radius)
    tissue.fill(wall - 0.7, 1.5, blur_mm=0.3)
    tissue.fill(wall, FLUID_DB + 8, loss=-0.6)
    tissue.interface(wall - 0.2, 3.2, 0.22)
