"""The rules for thyroid nodules, in pure Python: ACR's lexicon, the risk systems, sizes and follow-up."""

from engine.tirads.advice import Advice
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
from engine.tirads.systems.acr import recommend
from engine.tirads.typed_sizes import parse_sizes

# Recorded in signed reports. Raise it whenever a level or advice could change.
RULES_VERSION = "rules 2"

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
    "recommend",
    "score",
    "shape_of",
    "volume_ml",
]
