"""A finder, with what a model folder records of it."""

from dataclasses import dataclass

from engine.evaluation.detection import Detection
from engine.model_folder.manifest import FinderSpec
from engine.models.finder import FinderNet


@dataclass(frozen=True)
class TrainedFinder:
    network: FinderNet
    spec: FinderSpec
    seen: set[str]
    figures: Detection | None = None  # none where too few patients are new to it
