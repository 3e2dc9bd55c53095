"""Which nodules must stay on one side of any split: one patient's, and those that share an image or a near copy."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from engine.imaging.crop import Frame

_ALIKE = 0.35  # unrelated DDTI images stay under 0.1; a shrunken JPEG copy scores over 0.5
_BLOCK = 1024
SIGNATURE_BITS = 1024
_MOST_DIFFERING = 0.37  # of the bits; this is a likeness of 0.4


def fingerprint(frame: Frame) -> NDArray[np.int8]:
    """The scan's fine pattern without its layout, which all neck scans share. It survives resizing and JPEG."""
    small = np.asarray(Image.fromarray(frame.standard.grey).resize((64, 64), Image.Resampling.BOX))
    detail = small - ndimage.gaussian_filter(small, 1.0)
    return (np.sign(detail - detail.mean(axis=1, keepdims=True)) * (np.abs(detail) > 0.2)).ravel().astype(np.int8)


def signature(pattern: NDArray[np.int8]) -> str:
    """A fingerprint's SimHash, in hexadecimal. Like images share most of its bits, and unrelated ones half."""
    return np.packbits(_hyperplanes() @ pattern.astype(np.float32) > 0).tobytes().hex()


@cache
def _hyperplanes() -> NDArray[np.float32]:
    """From a hash and not a random generator, since model folders keep signatures and generators may change."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"STN Viewer").digest(SIGNATURE_BITS * 64 * 8), np.uint8))
    return 2 * bits.reshape(SIGNATURE_BITS, -1).astype(np.float32) - 1


@dataclass(frozen=True)
class SeenImages:
    """The images that a model learned from. It knows them masked, stretched or encoded again."""

    signatures: Mapping[str, str] = field(default_factory=dict)  # by pixel digest; blank in format 1 folders

    def holds(self, digest: str, signature: str) -> bool:
        if digest in self.signatures:
            return True
        differing = np.bitwise_count(self._words ^ np.frombuffer(bytes.fromhex(signature), np.uint64)).sum(axis=1)
        return bool((differing <= _MOST_DIFFERING * SIGNATURE_BITS).any())

    def __or__(self, other: "SeenImages") -> "SeenImages":
        return SeenImages({**self.signatures, **other.signatures})

    @cached_property
    def _words(self) -> NDArray[np.uint64]:
        return np.frombuffer(bytes.fromhex("".join(self.signatures.values())), np.uint64).reshape(
            -1, SIGNATURE_BITS // 64
        )


def lookalikes(fingerprints: Sequence[NDArray[np.int8]], owners: Sequence[int]) -> list[tuple[int, int]]:
    """Pairs of different owners with matching fingerprints."""

    def block(start: int) -> NDArray[np.float32]:
        rows = np.array(fingerprints[start : start + _BLOCK], np.float32)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)

    pairs = set()
    for first, second in combinations_with_replacement(range(0, len(fingerprints), _BLOCK), 2):
        for row, col in np.argwhere(block(first) @ block(second).T > _ALIKE):
            low, high = sorted((owners[first + row], owners[second + col]))
            pairs.add((low, high))
    return sorted((low, high) for low, high in pairs if low != high)


def group_samples(keys: Sequence[Sequence[Hashable]], pairs: Sequence[tuple[int, int]]) -> NDArray[np.int64]:
    """A group number for each sample. Samples join if they share any key, or are a pair."""
    groups = DisjointSet(range(len(keys)))
    first_with: dict[Hashable, int] = {}
    for sample, own_keys in enumerate(keys):
        for key in own_keys:
            groups.merge(sample, first_with.setdefault(key, sample))
    for pair in pairs:
        groups.merge(*pair)
    return np.unique([groups[sample] for sample in range(len(keys))], return_inverse=True)[1]
