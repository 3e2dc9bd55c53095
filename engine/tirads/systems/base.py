"""What every risk system shares: the assessment that it gives, and how descriptors reach its rules."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product

from engine.tirads.advice import Advice, Schedule, Thresholds
from engine.tirads.descriptors import Feature, Findings, meanings, parts
from engine.tirads.scoring import counts_other_features, score
from engine.tirads.size import Size
from engine.tirads.systems.questions import NO, YES, Question

NOT_CLASSIFIABLE = "NC"


@dataclass(frozen=True)
class Category:
    system: str  # the key of its risk system
    name: str  # as tables write it: "TR4", "4A", "very low"
    label: str  # as reports write it: "TR4", "C-TIRADS 4A"
    meaning: str  # an adjective for "nodule": "moderately suspicious"
    rank: int  # of suspicion: 1 benign to 5 high, in every system. Only C-TIRADS goes on to 6
    risk: str = ""  # the published rate of cancer, which is not one patient's probability
    thresholds: Thresholds = field(default_factory=Thresholds)
    schedule: Schedule = field(default_factory=Schedule)

    @property
    def suspicious(self) -> bool:
        return self.rank >= 4

    @property
    def highly_suspicious(self) -> bool:
        return self.rank >= 5

    @property
    def classified(self) -> bool:
        return self.name != NOT_CLASSIFIABLE

    def with_thresholds(self, **millimetres: int | None) -> "Category":
        return replace(self, thresholds=replace(self.thresholds, **millimetres))


@dataclass(frozen=True)
class Assessment:
    """One nodule on one day, by one system. Its history is `engine.tirads.management`'s concern."""

    system: str
    category: Category | None  # None while features are missing or conflict
    points: int | None  # ACR's are those of the features known so far
    advice: Advice | None  # None while features are missing, and for a nodule that is not classifiable
    reason: str
    missing: tuple[Feature, ...] = ()
    questions: tuple[Question, ...] = ()  # those whose other answer would change the advice, answered or not
    unanswered: tuple[Question, ...] = ()  # of `questions`; the reader answers these before signing
    assumed: tuple[Question, ...] = ()  # every default that the category or the advice rests on
    fallback: "Assessment | None" = None  # ACR's, for a nodule that is not classifiable


@dataclass(frozen=True)
class Appearance:
    """Exact descriptors and the extra answers, as a system's rules see them."""

    composition: str
    echogenicity: str
    shape: str
    margin: str
    foci: frozenset[str]
    descriptors: Mapping[str, str]  # as the reader gave them

    def says(self, question: Question) -> bool:
        return self.descriptors.get(question.key, question.default) == YES

    @property
    def dark(self) -> bool:
        return self.echogenicity in ("hypoechoic", "very_hypoechoic")

    @property
    def taller(self) -> bool:
        return self.shape == "taller_than_wide"


Verdict = tuple[Category, int | None]  # with the points, in a system that has them

# For systems with no descriptor of their own for these. If the alternatives disagree, the nodule is not classifiable.
_STAND_INS = {
    (Feature.COMPOSITION, "undetermined"): ("solid", "mixed"),
    (Feature.ECHOGENICITY, "undetermined"): ("isoechoic", "hypoechoic", "very_hypoechoic"),
    (Feature.ECHOGENICITY, "anechoic"): ("isoechoic",),
    (Feature.MARGIN, "undetermined"): ("smooth",),
}


@dataclass(frozen=True)
class RiskSystem:
    key: str
    name: str
    categories: tuple[Category, ...]
    classify: Callable[[Appearance], Verdict]
    questions: tuple[Question, ...] = ()
    acr_lexicon: bool = False  # it scores "undetermined" itself, and asks no more of a cystic or spongiform nodule
    most_biopsied: int | None = None
    fallback: "RiskSystem | None" = None

    def category(self, name: str) -> Category:
        """By the name that an assessment gave."""
        return next(each for each in (*self.categories, self.not_classifiable) if each.name == name)

    @property
    def not_classifiable(self) -> Category:
        return Category(self.key, NOT_CLASSIFIABLE, f"not classifiable by {self.name}", "indeterminate", 4)

    def assess(self, descriptors: Mapping[str, str], size: Size | None) -> Assessment:
        """`descriptors` holds ACR's features and any extra answers, by key. `size` is the largest diameter."""
        findings = Findings(**{feature.value: descriptors.get(feature) or None for feature in Feature})
        acr = score(findings)
        missing = tuple(feature for feature in Feature if findings[feature] is None)
        if self.acr_lexicon and not counts_other_features(findings.composition):
            missing = ()
        so_far = acr.points if self.fallback is None else None
        if acr.conflict:
            return Assessment(self.key, None, so_far, Advice.CONFLICT, acr.conflict, missing)
        if missing:
            return Assessment(self.key, None, so_far, None, f"Still to answer: {', '.join(missing)}.", missing)

        category, points = self._verdict(findings, descriptors)
        advice = _advice(category, size)
        questions, assumed = [], []
        for question in self.questions:
            opposite = NO if descriptors.get(question.key, question.default) == YES else YES
            other, _ = self._verdict(findings, {**descriptors, question.key: opposite})
            changes_advice = _advice(other, size) != advice
            if changes_advice:
                questions.append(question)
            if question.key not in descriptors and (changes_advice or other.name != category.name):
                assumed.append(question)
        fallback = self.fallback.assess(descriptors, size) if self.fallback and not category.classified else None
        return Assessment(
            self.key,
            category,
            points,
            advice,
            f"Not classifiable by {self.name}. By ACR TI-RADS, {fallback.reason}"
            if fallback
            else f"{category.label}: {category.thresholds}.",
            questions=tuple(questions),
            unanswered=tuple(question for question in questions if question.key not in descriptors),
            assumed=tuple(assumed),
            fallback=fallback,
        )

    def _verdict(self, findings: Findings, descriptors: Mapping[str, str]) -> Verdict:
        verdicts = [self.classify(each) for each in self._appearances(findings, descriptors)]
        categories, points = {category for category, _ in verdicts}, {points for _, points in verdicts}
        if len(categories) > 1:
            return self.not_classifiable, None
        return categories.pop(), points.pop() if len(points) == 1 else None

    def _appearances(self, findings: Findings, descriptors: Mapping[str, str]) -> Iterator[Appearance]:
        """Each exact appearance that the findings could mean."""

        def alternatives(feature: Feature) -> tuple[str, ...]:
            value = findings[feature]
            if value is None:
                return ("",)
            if not self.acr_lexicon and (feature, value) in _STAND_INS:
                return _STAND_INS[feature, value]
            return tuple(meanings(feature, value))

        for composition, echogenicity, shape, margin, foci in product(*map(alternatives, Feature)):
            yield Appearance(composition, echogenicity, shape, margin, frozenset(parts(foci)), descriptors)


def _advice(category: Category, size: Size | None) -> Advice | None:
    return category.thresholds.advice(size) if category.classified else None
