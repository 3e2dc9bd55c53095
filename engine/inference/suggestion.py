"""What the model says of one nodule, as `engine.predict` prints it and the app shows and stores it."""

from typing import Literal

from pydantic import Field

from engine.imaging.geometry import Box, Plane, Point
from engine.model_folder.bands import Band, LikelihoodRatio
from engine.records import Record, Reliability
from engine.tirads import Feature, Findings, Level


class FeatureSuggestion(Record):
    value: str | list[str] | None  # a list for foci; None where the feature is not assessed
    points: int  # as counted: 0 beside a cystic or spongiform composition
    probabilities: dict[str, float]  # for foci, that each kind is present
    not_assessed: list[str]
    source: Literal["model", "box", "none"]
    reliability: Reliability | None = None
    note: str = ""

    @property
    def descriptor(self) -> str | None:
        return "+".join(self.value) if isinstance(self.value, list) else self.value


class SecondOpinion(Record):
    """The network's own level head."""

    level: Level
    probabilities: dict[Level, float]
    differs: bool
    reliability: Reliability | None


class Risk(Record):
    """The outcome head's opinion. It never changes a level or advice, and never enters a report."""

    score: float  # ranks nodules; it is a probability only among nodules like the training set's
    band: Band
    likelihood_ratio: LikelihoodRatio | None = None  # of this band
    measured_on: str = ""
    may_be_shown: bool = False  # the model held up on its test sets, and this image is familiar


class Proposal(Record):
    """A nodule that the finder sees."""

    box: Box
    score: float
    outline: tuple[Point, ...]


class HeatMap(Record):
    feature: Feature
    plane: Plane | None
    window: Box  # what the cells cover
    cells: list[list[float]]  # rows of 0 to 1


class SuggestedFeatures(Record):
    features: dict[Feature, FeatureSuggestion]

    @property
    def findings(self) -> Findings:
        return Findings(*(self.features[feature].descriptor for feature in Feature))


class Suggestion(SuggestedFeatures):
    points: int
    level: Level
    level_is_minimum: bool  # a feature that was not assessed could add points
    level_probabilities: dict[Level, float]
    second_opinion: SecondOpinion | None
    caption: str
    model: str
    unfamiliar: bool = False  # a view is unlike those of training, so the measured reliability does not apply
    labels: str = ""  # whose labels the features follow, and their reliability is measured against
    risk: Risk | None = None
    embedding: list[float] = Field(default_factory=list)  # a unit vector, aligned with captions
