"""The shape of a network, as data."""

from typing import Literal

from pydantic import Field

from engine.records import Record


class Design(Record):
    """What a recipe chooses. A model folder keeps it, so that the same network can be built again."""

    pooling: Literal["zones", "global"] = "zones"
    statistics: bool = True
    tuning: Literal["frozen", "partial", "full"] = "frozen"
    tuned_blocks: int = Field(2, ge=1)
    fusion: Literal["mean", "max"] = "mean"
    heads: Literal["v1", "v2"] = "v1"
    branch_width: int = Field(64, ge=1, le=4096)
    head_width: int = Field(128, ge=1, le=4096)
    aligned_width: int = Field(64, ge=2, le=4096)
    dropout: float = Field(0.3, ge=0, lt=1)


class Architecture(Design):
    """A design, with the widths that its encoders give it."""

    token_width: int = Field(ge=1, le=100_000)
    text_width: int = Field(ge=0, le=100_000)  # 0 for FLaMM-Net, which has no text side
