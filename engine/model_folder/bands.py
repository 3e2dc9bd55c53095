"""The risk score's bands. The app reads these at start-up, so they are apart from the manifest, which loads SciPy."""

from typing import Literal

from engine.records import Record

Band = Literal["low", "intermediate", "high"]

_LOW_BELOW, _HIGH_FROM = 1 / 4, 4  # the factor by which a score has moved the training set's odds of cancer


class LikelihoodRatio(Record):
    """How many times as often malignant nodules fell in a band as benign ones."""

    value: float
    interval: tuple[float, float]  # 95%


def band_cuts(malignant: int, benign: int) -> tuple[float, float]:
    """The scores that part the bands, for a head that learned from so many of each outcome."""
    low, high = (factor * malignant / (factor * malignant + benign) for factor in (_LOW_BELOW, _HIGH_FROM))
    return round(low, 4), round(high, 4)
