"""How far to lean on a suggestion: what may be accepted in one go, and the doubt that matters most."""

from engine.inference.suggestion import FeatureSuggestion, Suggestion
from engine.records import Reliability
from engine.tirads import DESCRIPTORS, Advice, Feature, Findings, Level, Size, parts, recommend, score

LEAST_KAPPA, LEAST_PROBABILITY = 0.3, 0.7
_LEAST_DOUBT = 0.15
_ADVICE_WORDS = {Advice.NONE: " and no follow-up", Advice.FOLLOW: " and follow-up", Advice.FNA: " and FNA"}
_IF = {Feature.FOCI: "there are", Feature.MARGIN: "the margin is"}


def with_trusted(findings: Findings, suggestion: Suggestion) -> tuple[Findings, dict[Feature, str]]:
    """The reader's answers with the sound suggestions added, and why each other one was left."""
    left = {}
    for feature, suggested in suggestion.features.items():
        if findings[feature] is None:
            added = findings.changed(feature, suggested.descriptor)
            if why := _why_not(feature, suggested, suggestion.unfamiliar) or (score(added).conflict and "conflicts"):
                left[feature] = why
            else:
                findings = added
    return findings, left


def _why_not(feature: Feature, suggested: FeatureSuggestion, unfamiliar: bool) -> str:
    if not (value := suggested.descriptor):
        return "not assessed"
    if suggested.source == "box":
        return ""
    if unfamiliar:
        return "unfamiliar image"
    if not suggested.reliability or suggested.reliability.kappa < LEAST_KAPPA:
        return "too weak"
    sure = min(suggested.probabilities[part] for part in parts(value)) >= LEAST_PROBABILITY
    return "" if sure and not DESCRIPTORS[feature][value].covers else "unsure"


def reliability_text(measured: Reliability, labels: str) -> str:
    """A tooltip. `labels` is the suggestion's: whose labels the figure is against."""
    return (
        f"The model's agreement with {labels or 'the labels of its training set'}, "
        f"on {measured.cases} nodules that it had not trained on.\n"
        "Kappa is 0 for guessing and 1 for always agreeing. "
        f"95% interval: {measured.interval[0]:.2f} to {measured.interval[1]:.2f}."
    )


def risk_text(suggestion: Suggestion) -> str:
    """The band with its measured likelihood ratio, for the screen only. It is blank where none may be shown."""
    if not ((risk := suggestion.risk) and risk.may_be_shown and (ratio := risk.likelihood_ratio)):
        return ""
    low, high = ratio.interval
    text = (
        f"Model's risk band: {risk.band}. Likelihood ratio {ratio.value:.2g} ({low:.2g} to {high:.2g}), "
        f"measured on {risk.measured_on}."
    )
    if risk.band == "high" and suggestion.level in (Level.TR1, Level.TR2, Level.TR3):
        return f"{text} That is high for a suggested {suggestion.level}, so look again."
    return text


def pivotal_doubt(findings: Findings, suggestion: Suggestion, size: Size | None) -> str:
    """The likeliest other answer that would change the advice, or failing that the level. Answered features stand."""
    assumed = Findings(*(findings[feature] or suggestion.findings[feature] for feature in Feature))
    level, advice = _outcome(assumed, size)
    doubts = []
    for feature, suggested in suggestion.features.items():
        for value, chance in suggested.probabilities.items():
            if findings[feature] or chance < _LEAST_DOUBT or value in parts(assumed[feature] or ""):
                continue
            other_level, other_advice = _outcome(assumed.changed(feature, value), size)
            if level and other_level and other_level != level:
                phrase = DESCRIPTORS[feature][value].phrase
                subject = "there is" if value == "extrathyroidal" else _IF.get(feature, "it is")
                text = f"If {subject} {phrase} ({chance:.0%}), this is {other_level}{other_advice}."
                doubts.append((other_advice != advice, chance, text))
    return max(doubts)[2] if doubts else ""


def _outcome(findings: Findings, size: Size | None) -> tuple[str | None, str]:
    advised = recommend(result := score(findings), size)
    return result.level, _ADVICE_WORDS.get(advised.advice, "") if advised and size else ""
