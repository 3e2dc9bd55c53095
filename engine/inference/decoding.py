"""From the heads' probabilities to a suggestion that obeys ACR."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from itertools import product, starmap

import numpy as np
from numpy.typing import NDArray

from engine.data.sample import LEVEL
from engine.inference.suggestion import FeatureSuggestion, SecondOpinion, Suggestion
from engine.records import Reliability
from engine.tirads import (
    DESCRIPTORS,
    Feature,
    Findings,
    Level,
    caption,
    choices,
    counts_other_features,
    level_of,
    meanings,
    parts,
    score,
)

Distribution = Mapping[str, float]

_FORBIDDEN = -1


@cache
def _level_grid(classes: tuple[tuple[str | None, ...], ...]) -> NDArray[np.int64]:
    """The level of every combination, as its place in Level. A feature that is not assessed adds nothing.

    A model that knows both answers calls a cyst anechoic, and nothing else.
    """
    knows_cysts = "cystic" in classes[0] and "anechoic" in classes[1]
    levels = []
    for findings in starmap(Findings, product(*classes)):
        result = score(findings)
        mismatched = knows_cysts and (findings.composition == "cystic") != (findings.echogenicity == "anechoic")
        levels.append(_FORBIDDEN if result.conflict or mismatched else list(Level).index(level_of(result.points)))
    return np.reshape(levels, [len(values) for values in classes])


def decide(heads: Mapping[str, Distribution]) -> tuple[Findings, dict[Feature, Distribution], dict[Level, float]]:
    """The likeliest combination of the likeliest level, and each feature's and level's probabilities.

    All are among the combinations that ACR allows.
    """
    classes: tuple[tuple[str | None, ...], ...] = tuple(tuple(heads.get(feature, ())) or (None,) for feature in Feature)
    levels = _level_grid(classes)
    factors = [np.array(list(heads[feature].values()) if feature in heads else [1.0]) + 1e-12 for feature in Feature]
    joint = reduce(np.multiply.outer, factors) * (levels != _FORBIDDEN)
    joint /= joint.sum()
    by_level = [float(joint[levels == index].sum()) for index in range(len(Level))]
    best = np.unravel_index((joint * (levels == np.argmax(by_level))).argmax(), joint.shape)
    marginals: dict[Feature, Distribution] = {
        feature: dict(zip(heads[feature], np.einsum(joint, range(joint.ndim), [axis]).tolist(), strict=True))
        for axis, feature in enumerate(Feature)
        if feature in heads
    }
    return (
        Findings(*(values[index] for values, index in zip(classes, best, strict=True))),
        marginals,
        {level: round(chance, 6) for level, chance in zip(Level, by_level, strict=True)},
    )


def suggest(
    heads: Mapping[str, Distribution],
    quality: Mapping[str, Reliability],
    model: str,
    box_shape: str | None,
    shape_note: str,
) -> Suggestion:
    """`box_shape` stands in where there is no head for shape."""
    from_box = Feature.SHAPE not in heads and box_shape is not None
    if from_box:
        heads = {**heads, Feature.SHAPE: {shape: float(shape == box_shape) for shape in choices(Feature.SHAPE)}}
    findings, marginals, level_probabilities = decide(heads)
    counted = counts_other_features(findings.composition)
    features = {}
    for feature in Feature:
        value = findings[feature]
        measured = from_box and feature is Feature.SHAPE
        note = shape_note if feature is Feature.SHAPE else "" if value else "this model was not taught it"
        features[feature] = FeatureSuggestion(
            value=parts(value) if value and feature is Feature.FOCI else value,
            points=DESCRIPTORS[feature][value].points if value and counted else 0,
            probabilities=_by_part(marginals.get(feature, {})),
            not_assessed=never_seen(feature, list(marginals.get(feature, ()))),
            source="box" if measured else "model" if value else "none",
            reliability=quality.get(feature) if value and not measured else None,
            note=note,
        )
    result = score(findings)
    level = level_of(result.points)
    return Suggestion(
        features=features,
        points=result.points,
        level=level,
        level_is_minimum=bool(result.missing),
        level_probabilities=level_probabilities,
        second_opinion=_second_opinion(heads[LEVEL], level, quality.get(LEVEL)) if LEVEL in heads else None,
        caption=caption(findings),
        model=model,
    )


def _by_part(distribution: Distribution) -> dict[str, float]:
    totals: dict[str, float] = {}
    for value, probability in distribution.items():
        for part in parts(value):
            totals[part] = totals.get(part, 0.0) + probability
    return {part: round(total, 6) for part, total in totals.items()}


def never_seen(feature: Feature, classes: Sequence[str]) -> list[str]:
    seen = {part for value in classes for meaning in meanings(feature, value) for part in parts(meaning)}
    return [value for value in choices(feature) if value not in seen]


def _second_opinion(head: Distribution, by_sum: Level, reliability: Reliability | None) -> SecondOpinion:
    probabilities = {Level(level): round(probability, 6) for level, probability in head.items()}
    level = max(probabilities, key=probabilities.__getitem__)
    return SecondOpinion(level=level, probabilities=probabilities, differs=level != by_sum, reliability=reliability)
