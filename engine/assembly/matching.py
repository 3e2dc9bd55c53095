"""Which of a patient's earlier nodules each proposed one is."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from engine.assembly.records import Pole, Structure

Key = TypeVar("Key")

# A cost is the logarithm of a ratio of sizes, with additions for what else differs.
_NEXT_POLE, _UNKNOWN_POLE, _UNKNOWN_SIZE = 0.35, 0.12, 0.4
_MOST_COST = 0.9  # a nodule may well double, and is then most in need of its history
_CLEAR_LEAD = 0.15


class Earlier(NamedTuple):
    side: str | None  # the value of a Location
    pole: str | None  # the value of a Pole
    sizes_mm: Sequence[float] = ()  # up to three, in any order


def match_earlier(nodules: Sequence[Structure], earlier: Mapping[Key, Earlier]) -> list[Key | None]:
    """For each nodule, an earlier one's key. None where there is none, or where two would fit about as well."""
    costs = {
        (index, key): cost
        for index, nodule in enumerate(nodules)
        for key, before in earlier.items()
        if (cost := _cost(nodule, before)) <= _MOST_COST
    }
    matches: list[Key | None] = [None] * len(nodules)
    while costs:
        index, key = best = min(costs, key=lambda pair: costs[pair])
        rivals = {pair: cost for pair, cost in costs.items() if pair != best and (pair[0] == index or pair[1] == key)}
        close = [pair for pair, cost in rivals.items() if cost < costs[best] + _CLEAR_LEAD]
        if not close:
            matches[index] = key
        indexes, keys = zip(best, *close, strict=True)
        costs = {pair: cost for pair, cost in costs.items() if pair[0] not in indexes and pair[1] not in keys}
    return matches


def _cost(nodule: Structure, before: Earlier) -> float:
    if nodule.side is None or nodule.side != before.side:
        return math.inf
    cost = _UNKNOWN_POLE
    if nodule.pole and before.pole:
        apart = abs(list(Pole).index(nodule.pole) - list(Pole).index(Pole(before.pole)))
        cost = (0, _NEXT_POLE, math.inf)[apart]
    now = sorted((size.mm for size in nodule.sizes.values()), reverse=True)
    then = sorted((mm for mm in before.sizes_mm if mm > 0), reverse=True)
    ratios = [abs(math.log(new / old)) for new, old in zip(now, then, strict=False)]
    if len(now) != len(then):
        ratios = ratios[:1]  # only the largest are known to correspond
    return cost + (sum(ratios) / len(ratios) if ratios else _UNKNOWN_SIZE)
