"""What runs a model's networks. Each stage takes and gives arrays whose first axis is the batch."""

from collections.abc import Callable
from enum import StrEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Tell = Callable[[str, int | None], None]  # what is going on, and how far it is in percent, if known


class Stage(StrEnum):
    ENCODER = "encoder"  # crops -> vectors, and maps where it pools by zone
    # vectors, planes -> embeddings, each view's outlier score, each task's probabilities; and then, where the model
    # has them, the outcome's probabilities and, for each convention, a flag and its own probabilities
    HEADS = "heads"
    DETECTOR = "detector"  # panes -> each cell's logit and box
    OUTLINER = "outliner"  # close windows -> logits
    FINDER = "finder"  # a format 1 finder: maps, greys, hints -> logits


class Runtime(Protocol):
    batch: int  # how many nodules are worth encoding at once
    exact: "Callable[[], Runtime] | None"  # opens what settles close calls, where this one is not exact enough

    @property
    def description(self) -> str: ...

    def run(self, stage: Stage, *inputs: Floats) -> list[Floats]: ...
