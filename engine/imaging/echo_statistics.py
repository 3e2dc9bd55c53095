"""What a radiologist looks at, as numbers: echo level against the neighbours, fluid, bright foci, shadow, margin.

The nodule is taken to be the ellipse inside its box. Levels are grey values over 255.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.imaging.crop import Frame
from engine.imaging.geometry import Box

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]

STATISTIC_COUNT = 42
_REACH = 1.8  # in radii from the centre
_beside = ThreadPoolExecutor(1, "blurring")  # a dragged box waits for all this, and SciPy lets go of the GIL


def echo_statistics(frame: Frame, box: Box) -> Floats:
    standard = frame.standard
    cx, cy, rx, ry = standard.place(box)
    rx, ry = max(rx, 2.0), max(ry, 2.0)
    window = Box.around([(cx - _REACH * rx, cy - _REACH * ry), (cx + _REACH * rx, cy + _REACH * ry)])
    window = window.clipped(Box(0, 0, standard.grey.shape[1], standard.grey.shape[0]))
    grey, area = standard.grey[window.slices] / 255, standard.area[window.slices]
    rows, cols = np.ogrid[window.slices]
    x, y = (cols + 0.5 - cx) / rx, (rows + 0.5 - cy) / ry
    squared = x**2 + y**2
    inside = squared <= max(0.85**2, squared.min())
    blurred = _beside.submit(lambda: [_blurred_within(grey, inside, sigma) for sigma in (0.7, 3.0, 7.0)])
    smooth = ndimage.gaussian_filter(grey, 1.5)
    scan_levels = standard.grey[::3, ::3][standard.area[::3, ::3]] / 255
    levels = _echo_level(smooth, inside, area & (squared > 1.15**2), x, y, scan_levels)
    behind = _behind(smooth, area, squared < 0.85**2, x, y)
    margin = _margin(smooth, cx - window.x0, cy - window.y0, rx, ry)
    values = [
        *levels,
        *_fluid(smooth, inside),
        *_texture_and_foci(blurred.result(), smooth, inside),
        *behind,
        *margin,
        np.log(rx * ry) / 2,
        np.log(ry / rx),
    ]
    return np.asarray(values, np.float32)


def _percentile(values: Floats, *percents: float) -> Floats:
    """As NumPy's own, which takes four times as long."""
    places, ordered = np.array(percents) / 100 * (len(values) - 1), np.sort(values)
    below, above = ordered[places.astype(int)], ordered[np.ceil(places).astype(int)]
    return below + (above - below) * (places % 1)


def _level(image: Floats, where: Mask, percent: float, otherwise: float) -> float:
    return float(_percentile(image[where], percent)[0]) if where.any() else otherwise


def _blurred_within(grey: Floats, inside: Mask, sigma: float) -> Floats:
    """The values `inside`, from only the pixels that reach them."""
    reach = int(4 * sigma + 0.5)
    for axis in (0, 1):
        first, last = np.flatnonzero(inside.any(axis=1 - axis))[[0, -1]]
        start, whole = max(first - reach, 0), (slice(None),) * axis
        near = ndimage.gaussian_filter1d(grey[*whole, start : last + reach + 1], sigma, axis, radius=reach)
        grey, inside = near[*whole, first - start : last + 1 - start], inside[*whole, first : last + 1]
    return grey[inside]


def _echo_level(smooth: Floats, inside: Mask, outside: Mask, x: Floats, y: Floats, scan: Floats) -> list[float]:
    low, middle, high = _percentile(smooth[inside], 10, 50, 80)
    around = _level(smooth, outside, 50, middle)
    beside = outside & (np.abs(y) < 0.7)
    darker_side, brighter_side = sorted(_level(smooth, beside & side, 60, around) for side in (x < 0, x > 0))
    muscle = _level(smooth, outside & (y < -1), 25, around)
    references = around, darker_side, brighter_side, muscle, *_percentile(scan, 75)
    return [low, middle, high, *(middle - level for level in references), high - brighter_side, np.mean(scan < middle)]


def _fluid(smooth: Floats, inside: Mask) -> list[float]:
    levels = smooth[inside]
    (solid,) = _percentile(levels, 85)
    return [np.sqrt(np.mean(levels < limit)) for limit in (0.1, 0.16, 0.4 * solid, 0.6 * solid)]


def _texture_and_foci(blurred: list[Floats], smooth: Floats, inside: Mask) -> list[float]:
    sharp, coarse, broad = blurred
    levels = smooth[inside]
    deviation = (levels - levels.mean()) / (levels.std() + 1e-3)
    values = [levels.std(), _mean_cube(deviation), sharp.max()]
    for spots in (sharp - coarse, levels - broad):
        spread = spots.std() + 1e-3
        (peak,) = _percentile(spots, 99.7)
        values += [spread, peak, peak / spread, _mean_cube(spots / spread), np.sqrt(np.mean(spots > 0.13))]
    return values


def _mean_cube(values: Floats) -> float:
    return float(np.mean(values * values * values))  # a power takes twenty times as long


def _behind(smooth: Floats, area: Mask, core: Mask, x: Floats, y: Floats) -> list[float]:
    """Enhancement or shadow deep to the nodule, and fading within it."""
    deep = area & (y > 1.1)
    beside = _level(smooth, deep & (np.abs(x) > 1), 50, 0.0)
    under = deep & (np.abs(x) < 0.8)
    near, far = (_level(smooth, core & half, 50, 0.0) for half in (y < 0, y >= 0))
    return [_level(smooth, under, 50, beside) - beside, _level(smooth, under, 10, beside) - beside, far - near]


def _margin(smooth: Floats, cx: float, cy: float, rx: float, ry: float) -> list[float]:
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)[:, None]
    radii = np.linspace(0.6, 1.4, 25)
    points = [cy - 0.5 + ry * radii * np.sin(angles), cx - 0.5 + rx * radii * np.cos(angles)]
    rays = ndimage.map_coordinates(smooth, points, order=1, mode="nearest")
    rays = ndimage.uniform_filter1d(rays, 3, axis=0, mode="wrap")
    within, rim, beyond = rays[:, :7].mean(axis=1), rays[:, 8:17], rays[:, 18:].mean(axis=1)
    slope = np.abs(rays[:, 2:] - rays[:, :-2])
    strength, position = slope[:, 5:18].max(axis=1), slope.argmax(axis=1) / len(radii)
    halo = np.minimum(within, beyond) - rim.min(axis=1)
    return [
        np.mean(beyond - within),
        np.mean(np.abs(beyond - within)),
        np.median(strength),
        np.percentile(strength, 20),
        strength.mean() / (slope.mean() + 1e-3),
        position.std(),
        np.abs(position - np.roll(position, 1)).mean(),
        np.median(halo),
        np.mean(halo > 0.03),
        rays.mean(axis=0).std(),
    ]
