"""Which nodules must stay on one side of any split: one patient's, and those that share an image or a near copy."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from engine.imaging.crop import Frame

_ALIKE = 0.35  # unrelated DDTI images stay under 0.1; a shrunken JPEG copy scores over 0.5
_BLOCK = 1024


def fingerprint(frame: Frame) -> NDArray[np.float32]:
    """The scan's fine pattern without its layout, which all neck scans share. It survives resizing and JPEG."""
    small = np.asarray(Image.fromarray(frame.standard.grey).resize((64, 64), Image.Resampling.BOX))
    detail = small - ndimage.gaussian_filter(small, 1.0)
    pattern = (np.sign(detail - detail.mean(axis=1, keepdims=True)) * (np.abs(detail) > 0.2)).ravel()
    return pattern / max(float(np.linalg.norm(pattern)), 1.0)


def group_samples(
    keys: Sequence[Sequence[Hashable]], fingerprints: NDArray[np.float32], owners: Sequence[int]
) -> NDArray[np.int64]:
    """A group number for each sample. Samples that share any key join; `owners` gives each fingerprint's sample."""
    groups = DisjointSet(range(len(keys)))
    first_with: dict[Hashable, int] = {}
    for sample, own_keys in enumerate(keys):
        for key in own_keys:
            groups.merge(sample, first_with.setdefault(key, sample))
    for start in range(0, len(fingerprints), _BLOCK):
        alike = fingerprints[start : start + _BLOCK] @ fingerprints[start:].T > _ALIKE
        for first, second in np.argwhere(alike) + start:
            groups.merge(owners[first], owners[second])
    return np.unique([groups[sample] for sample in range(len(keys))], return_inverse=True)[1]
