"""How far the rules and the model doubt a label, which is the queue's order."""

from enum import StrEnum
from typing import Self

from engine.inference.suggestion import FeatureSuggestion, SuggestedFeatures, Suggestion
from engine.models.classes import fitting_classes
from engine.tirads import DESCRIPTORS, Feature, Findings, parts
from engine.tirads.descriptors import FOCUS_KINDS
from stn_viewer.labelling.labels import Label

DISPUTED_BELOW, UNCERTAIN_BELOW = 0.25, 0.6  # the model's probability of the label
_LEAST_WITHOUT_DISPUTE = 0.3


class Opinion(SuggestedFeatures):
    """A model's view of a case, made without having trained on it."""

    model: str
    out_of_fold: bool

    @classmethod
    def of(cls, suggestion: Suggestion, *, out_of_fold: bool = False) -> Self:
        return cls(model=suggestion.model, out_of_fold=out_of_fold, features=suggestion.features)

    def beliefs(self, findings: Findings) -> dict[Feature, float]:
        """In each answer, or in its own where there is none. It has none in a class that it never saw."""
        found = {feature: _belief(feature, each, findings[feature]) for feature, each in self.features.items()}
        return {feature: belief for feature, belief in found.items() if belief is not None}

    def disputes(self, findings: Findings) -> dict[Feature, str]:
        """What it would put in place of the answers that it confidently rejects."""
        return {
            feature: value
            for feature, belief in self.beliefs(findings).items()
            if belief < DISPUTED_BELOW and (value := self.features[feature].descriptor) and value != findings[feature]
        }


def _belief(feature: Feature, suggested: FeatureSuggestion, answer: str | None) -> float | None:
    chances, value = suggested.probabilities, answer or suggested.descriptor
    if not (chances and value):
        return None
    fits = [fitting_classes(feature, tuple(chances), part) for part in parts(value)]
    if not all(map(any, fits)):
        return None
    beliefs = [sum(chance for chance, fit in zip(chances.values(), each, strict=True) if fit) for each in fits]
    if feature is Feature.FOCI and not DESCRIPTORS[feature][value].covers:
        beliefs += [1 - chances.get(kind, 0) for kind in FOCUS_KINDS if kind not in parts(value)]
    # A blank cannot be wrong, and a box that is nearly square says 0 or 1 all the same.
    return max(min(beliefs), _LEAST_WITHOUT_DISPUTE if answer is None or suggested.source == "box" else 0)


class Reason(StrEnum):
    CONFLICT = "Rule conflict"
    DISPUTED = "The model disputes it"
    UNCERTAIN = "The model is uncertain"
    AGREED = "The model agrees"
    UNRANKED = "Not ranked by a model"


def doubt(label: Label, opinion: Opinion | None, lot: float) -> tuple[Reason, float]:
    """Why a case is where it is, and its rank: the lowest comes first. `lot` is its random number, under 1."""
    if label.conflict:
        return Reason.CONFLICT, lot
    if not (opinion and (beliefs := opinion.beliefs(label.findings))):
        return Reason.UNRANKED, 1 + UNCERTAIN_BELOW + lot / 1000  # before those that the model is content with
    least = min(beliefs.values())
    reason = Reason.DISPUTED if least < DISPUTED_BELOW else Reason.UNCERTAIN
    return (reason if least < UNCERTAIN_BELOW else Reason.AGREED), 1 + least
