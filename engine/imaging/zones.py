"""A crop's cells, parted into the nodule's core, its margin and its surroundings."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

_EDGES = (0.7, 1.2)  # in radii of the ellipse inside the box
ZONES = len(_EDGES) + 1


@cache
def zone_weights(grid: int, context: float) -> NDArray[np.float32]:
    """Zones x cells: what averages a grid x grid map over each zone."""
    centres = ((np.arange(grid) + 0.5) / grid * 2 - 1) * (1 + 2 * context)
    members = np.digitize(np.hypot(centres[:, None], centres).ravel(), _EDGES) == np.arange(ZONES)[:, None]
    return (members / np.maximum(members.sum(axis=1, keepdims=True), 1)).astype(np.float32)
