"""Seeded, stratified folds that keep each group whole."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray


def assign_folds(
    labels: Sequence[Sequence[Hashable]], groups: NDArray[np.int64], count: int, seed: int
) -> NDArray[np.int64]:
    """A fold for each sample, which may have several labels or none.

    Groups go, those with the rarest labels first, to the fold that has the smallest share of their labels so far.
    """
    totals = Counter(label for own in labels for label in own)
    contents: dict[int, Counter[Hashable]] = {}
    for group, own in zip(groups.tolist(), labels, strict=True):
        contents.setdefault(group, Counter()).update(own)
    random = np.random.default_rng(seed)
    order = random.permutation(list(contents)).tolist()
    order.sort(key=lambda group: min((totals[label] for label in contents[group]), default=len(labels) + 1))
    held: list[Counter[Hashable]] = [Counter() for _ in range(count)]
    sizes = [0] * count
    fold_of = {}
    for group in order:
        crowding = [sum(fold[label] / totals[label] for label in contents[group]) for fold in held]
        # An empty fold comes first, so that none stays empty.
        fold = min(random.permutation(count).tolist(), key=lambda k: (sizes[k] > 0, crowding[k], sizes[k]))
        held[fold].update(contents[group])
        sizes[fold] += 1
        fold_of[group] = fold
    return np.array([fold_of[group] for group in groups.tolist()])
