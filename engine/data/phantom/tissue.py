"""A map of tissue as sound meets it, on a grid in millimetres."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Map = NDArray[np.float64]

MM_PER_PX = 0.1
ROWS, COLS = 370, 420
FLUID_DB = -42.0
MUSCLE_DB = -13.0


class Tissue:
    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        y, x = np.mgrid[:ROWS, :COLS]
        self.x: Map = (x + 0.5 - COLS / 2) * MM_PER_PX  # from the middle of the probe
        self.y: Map = (y + 0.5) * MM_PER_PX  # depth
        self.echo_db: Map = np.zeros((ROWS, COLS))  # diffuse scatter, against normal gland
        self.mirror: Map = np.zeros((ROWS, COLS))  # amplitude of smooth, bright reflectors
        self.loss: Map = np.zeros((ROWS, COLS))  # dB a millimetre, beyond what gain makes up for

    def noise(self, across_mm: float, down_mm: float) -> Map:
        """A smooth random field of unit spread."""
        sigma = down_mm / MM_PER_PX, across_mm / MM_PER_PX
        spectrum = np.fft.rfft2(self.random.standard_normal((ROWS, COLS)))
        field = np.fft.irfft2(ndimage.fourier_gaussian(spectrum, sigma, n=COLS), (ROWS, COLS))
        return (field - field.mean()) / field.std()

    def ellipse(self, x: float, y: float, half_width: float, half_height: float) -> Map:
        """Roughly the distance outside the ellipse, in millimetres; negative inside."""
        return (np.hypot((self.x - x) / half_width, (self.y - y) / half_height) - 1) * min(half_width, half_height)

    def fill(self, distance: Map, echo_db: Map | float, loss: float = 0.0, blur_mm: float = 0.1) -> None:
        """Replace what lies where `distance` is negative."""
        share = 0.5 - 0.5 * np.tanh(distance / blur_mm)
        self.echo_db += share * (echo_db - self.echo_db)
        self.loss += share * (loss - self.loss)
        self.mirror *= 1 - share

    def interface(self, distance: Map, strength: float, thickness_mm: float = 0.16) -> None:
        """A bright line where `distance` is zero, strongest where it faces the probe."""
        down, across = np.gradient(distance)
        facing = down**2 / (down**2 + across**2 + 1e-12)
        patchy = np.exp(0.55 * self.noise(1.1, 0.6))
        self.mirror += strength * patchy * facing**2 * np.exp(-((distance / thickness_mm) ** 2))
