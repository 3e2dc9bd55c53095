"""What a simulated nodule is: its descriptors, place, size and outline."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.imaging.geometry import Plane
from engine.tirads import Findings, Location, Size, join_foci, shape_of

_OUTLINE_POINTS = 120


@dataclass(frozen=True)
class PhantomNodule:
    findings: Findings
    location: Location
    width_mm: float  # across the transverse view
    depth_mm: float  # along the beam, in both views
    length_mm: float  # across the longitudinal view
    seed: int

    def __post_init__(self) -> None:
        if self.findings.shape != shape_of(self.width_mm, self.depth_mm):
            raise ValueError("the shape contradicts the width and depth")

    @property
    def size(self) -> Size:
        return Size.from_mm(max(self.width_mm, self.depth_mm, self.length_mm))

    def across_mm(self, plane: Plane) -> float:
        return self.width_mm if plane is Plane.TRANSVERSE else self.length_mm

    def outline(self, plane: Plane, random: np.random.Generator) -> NDArray[np.float64]:
        """Points (x, y) in millimetres from the centre, spanning exactly the nodule's size."""
        angles = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS, endpoint=False)
        ripples = {2: 0.03, 3: 0.025}
        if self.findings.margin == "lobulated_or_irregular":
            ripples |= {4: 0.06, 5: 0.06, int(random.integers(6, 9)): 0.06, 10: 0.04, 13: 0.03}
        radius = 1 + sum(depth * np.sin(turns * angles + random.uniform(0, 7)) for turns, depth in ripples.items())
        points = np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])
        unit = (points - points.min(axis=0)) / np.ptp(points, axis=0) - 0.5
        return unit * (self.across_mm(plane), self.depth_mm)


def random_nodule(seed: int) -> PhantomNodule:
    """Every descriptor is common enough to learn, and the combination is one that ACR allows."""
    random = np.random.default_rng(seed)

    def pick(**weights: float) -> str:
        return str(random.choice(list(weights), p=np.array(list(weights.values())) / sum(weights.values())))

    composition = pick(cystic=1, spongiform=1, mixed=3.5, solid=5)
    if composition == "cystic":
        findings = Findings(composition, "anechoic", "wider_than_tall", "smooth", pick(none=2, comet_tail=1))
    elif composition == "spongiform":
        echogenicity, margin = pick(isoechoic=2, hypoechoic=1), pick(smooth=3, ill_defined=1)
        findings = Findings(composition, echogenicity, "wider_than_tall", margin, pick(none=3, comet_tail=1))
    else:
        chances = {"comet_tail": 0.06, "macro": 0.14, "peripheral": 0.09, "punctate": 0.15}
        findings = Findings(
            composition,
            pick(hyperechoic=2.5, isoechoic=3, hypoechoic=3, very_hypoechoic=1.5),
            pick(wider_than_tall=6, taller_than_wide=1),
            pick(smooth=6, ill_defined=2.5, lobulated_or_irregular=1.6, extrathyroidal=0.9),
            join_foci(kind for kind, chance in chances.items() if random.random() < chance),
        )
    location = Location(pick(right=4, left=4, isthmus=1))
    larger = random.uniform(8, 13 if location is Location.ISTHMUS else 20)
    smaller = larger * random.uniform(0.62, 0.86)
    width, depth = (smaller, larger) if findings.shape == "taller_than_wide" else (larger, smaller)
    length = larger * random.uniform(1.0, 1.45)
    return PhantomNodule(findings, location, round(width, 1), round(depth, 1), round(length, 1), seed)
