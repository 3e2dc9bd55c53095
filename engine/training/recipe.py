"""The settings of a training run."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.imaging.crop import Preprocessing
from engine.models.encoder_spec import DINOV2_SMALL, EncoderSpec


@dataclass(frozen=True)
class Recipe:
    encoder: EncoderSpec = DINOV2_SMALL
    text_encoder: str = "answerdotai/ModernBERT-base"
    preprocessing: Preprocessing = field(default_factory=Preprocessing)

    variants: int = 4  # of each view: as drawn, then mirrored in turn and with the box jittered
    box_jitter: float = 0.06

    epochs: int = 40
    batch: int = 32
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    warm_up: float = 0.05

    focal_gamma: float = 1.0
    class_balance: float = 0.5  # a class weighs its frequency to the minus this power
    auxiliary_weight: float = 0.5
    cmc_margin: float = 1.0
    cmc_weights: tuple[float, float] = (1.0, 0.5)  # the margin term, the centre term

    members: int = 5  # each is stopped on its own fold of the training data
    folds: int = 5
    repeats: int = 5
    seed: int = 0


PRESETS = {"default": Recipe(), "quick": Recipe(variants=1, epochs=15, members=2, folds=2, repeats=1)}

# Repeats steady the figures of a small data set. A large one has no need of them.
_NODULES_WORTH_REPEATING = 500


def recipe_for(preset: str, nodules: int, text_encoder_folder: Path | None = None) -> Recipe:
    recipe = PRESETS[preset]
    if text_encoder_folder:
        recipe = replace(recipe, text_encoder=str(text_encoder_folder.resolve()))
    return replace(recipe, repeats=1) if nodules > _NODULES_WORTH_REPEATING else recipe
