"""The settings of a training run. Every model in the paper is one of these."""

from typing import Literal, Self

from pydantic import Field, model_validator

from engine.models.architecture import Design
from engine.models.encoder_spec import DEFAULT_ENCODER


class Recipe(Design):
    encoder: str = DEFAULT_ENCODER
    side: int | None = Field(None, ge=28, le=1024)  # the encoder's own, if unset
    region: Literal["box", "scan"] = "box"
    context: float = Field(0.2, ge=0, le=2)
    views: Literal["all", "transverse"] = "all"
    variants: int = Field(4, ge=1, le=32)  # of each view: as drawn, then mirrored in turn and with the box jittered
    box_jitter: float = Field(0.06, ge=0, le=0.25)
    scanner_variety: float = Field(0.0, ge=0, le=3)  # how far training images are changed towards other scanners

    tasks: Literal["all", "level"] = "all"
    labels: Literal["descriptors", "paper"] = "descriptors"
    focal_gamma: float = Field(1.0, ge=0)
    class_balance: float = Field(0.5, ge=0, le=1)  # a class weighs its frequency to the minus this power
    auxiliary_weight: float = Field(0.5, ge=0)
    consistency_weight: float = Field(0.0, ge=0)
    risk_weight: float = Field(1.5, ge=0)  # of the outcome's loss

    alignment: Literal["cmc_l2", "cmc_l1", "centre", "infonce", "none"] = "cmc_l2"
    text_encoder: str = "answerdotai/ModernBERT-base"
    margin: float = Field(1.0, gt=0)
    margin_weight: float = Field(1.0, ge=0)
    centre_weight: float = Field(0.5, ge=0)
    infonce_weight: float = Field(0.5, ge=0)
    infonce_temperature: float = Field(0.1, gt=0)

    epochs: int = Field(40, ge=1)
    batch: int = Field(32, ge=1)
    learning_rate: float = Field(2e-3, gt=0)
    encoder_learning_rate: float | None = Field(None, gt=0)  # the same, if unset
    weight_decay: float = Field(0.05, ge=0)
    warm_up: float = Field(0.05, ge=0, le=1)
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    recompute: bool = False  # a tuned encoder's activations, in place of keeping them: slower, in far less memory
    select_by: Literal["loss", "level_accuracy", "last"] = "loss"
    members: int = Field(5, ge=1, le=20)

    finder_steps: int = Field(600, ge=0)  # with 0, a starting model's finder is kept as it is, or there is none
    finder_images: int = Field(20_000, ge=1)  # at most this many, drawn by patient
    finder_windows: int = Field(0, exclude=True)  # no longer used; settings files may still have it
    steadiness_nodules: int = Field(30, ge=0)  # at most this many

    split: Literal["folds", "holdout"] = "folds"
    folds: int = Field(5, ge=2, le=20)
    repeats: int = Field(5, ge=1, le=20)
    seed: int = Field(0, ge=0, le=10**9)

    @property
    def trains_finder(self) -> bool:
        return self.finder_steps > 0 and self.region == "box"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.tuning != "frozen" and self.members > 1:
            raise ValueError("an ensemble shares one frozen encoder; set members=1 to tune it")
        if self.region == "scan" and (self.statistics or self.pooling == "zones"):
            raise ValueError("zones and statistics need a box; with region=scan, set pooling=global statistics=false")
        if self.recompute and self.encoder == "samus":
            raise ValueError("samus cannot recompute; use a smaller batch")
        return self
