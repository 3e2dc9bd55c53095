"""The rules for thyroid nodules, in pure Python: ACR's lexicon, the risk systems, sizes and follow-up."""

from engine.tirads.advice import Advice, Recommendation, prioritise, rank, recommend, years_to_next_scan
from engine.tirads.caption import caption
from engine.tirads.descriptors import (
    DESCRIPTORS,
    NO_FOCI,
    Feature,
    Findings,
    Location,
    choices,
    join_foci,
    meanings,
    parts,
)
from engine.tirads.growth import Growth, growth
from engine.tirads.scoring import Level, Score, counts_other_features, level_of, score
from engine.tirads.size import Size, shape_of, volume_ml
from engine.tirads.typed_sizes import parse_sizes

# Recorded in signed reports. Raise it whenever a level or advice could change.
RULES_VERSION = "ACR TI-RADS 2017, rules 1"

__all__ = [
    "DESCRIPTORS",
    "NO_FOCI",
    "RULES_VERSION",
    "Advice",
    "Feature",
    "Findings",
    "Growth",
    "Level",
    "Location",
    "Recommendation",
    "Score",
    "Size",
    "caption",
    "choices",
    "counts_other_features",
    "growth",
    "join_foci",
    "level_of",
    "meanings",
    "parse_sizes",
    "parts",
    "prioritise",
    "rank",
    "recommend",
    "score",
    "shape_of",
    "volume_ml",
    "years_to_next_scan",
]
