"""The order of the queue: how far the rules and the model doubt each label."""

from enum import StrEnum
from statistics import fmean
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
    risk: float | None = None

    @classmethod
    def of(cls, suggestion: Suggestion, *, out_of_fold: bool = False) -> Self:
        risk = suggestion.risk.score if suggestion.risk else None
        return cls(model=suggestion.model, out_of_fold=out_of_fold, features=suggestion.features, risk=risk)

    def beliefs(self, findings: Findings) -> dict[Feature, float]:
        """Its probability of each answer, or of its own where that is blank. Classes it never saw are left out."""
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
    MODEL_LABELLED = "Model-labelled, and not yet checked by a person"
    AGREED = "The model agrees"
    UNRANKED = "Not ranked by a model"


def doubt(label: Label, opinion: Opinion | None, random_key: float, model_labelled: bool) -> tuple[Reason, float]:
    """Why a case is where it is in the queue, and its rank. The lowest comes first."""
    if label.conflict:
        return Reason.CONFLICT, random_key
    beliefs = list(opinion.beliefs(label.findings).values()) if opinion else []
    if model_labelled:
        # No person has seen any of its answers, so the more of them the model doubts, the more a check teaches it.
        return Reason.MODEL_LABELLED, 1 + UNCERTAIN_BELOW * (fmean(beliefs) if beliefs else 1 - random_key / 1000)
    if not beliefs:
        return Reason.UNRANKED, 1 + UNCERTAIN_BELOW + random_key / 1000  # before those that the model is content with
    least = min(beliefs)
    reason = Reason.DISPUTED if least < DISPUTED_BELOW else Reason.UNCERTAIN
    return (reason if least < UNCERTAIN_BELOW else Reason.AGREED), 1 + least
