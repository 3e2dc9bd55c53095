"""A finished model's figures on one data set: whichever its labels, outcomes, boxes and outlines allow."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from engine.data.groups import SeenImages
from engine.data.outcome import Outcome
from engine.data.sample import Sample, View
from engine.data.scenes import scenes_in
from engine.data.survey import Survey
from engine.evaluation.detection import Detection, Tally, measure_detection
from engine.evaluation.metrics import Estimate, Report, measure, share_of
from engine.evaluation.risk import OutcomeFigures, measure_risk
from engine.evaluation.steadiness import Steadiness
from engine.imaging.suitability import Unsuitable
from engine.inference.finding import Finder
from engine.inference.predictor import HeadOutputs, Predictor
from engine.inference.suggestion import Suggestion
from engine.progress import progress
from engine.records import Record
from engine.tirads import Feature

_CALIPERS = {"yes": "with calipers", "no": "without calipers"}  # by the value in a table's `calipers` column


class Assessment(Record):
    name: str
    labels: str = ""  # whose the feature labels are
    nodules: int = 0  # that were judged
    seen: int = 0  # left out, as the model had seen them or their patient
    declined: int = 0
    features: Report | None = None
    outcomes: OutcomeFigures | None = None
    unfamiliar: Estimate | None = None
    conventions: dict[str, Estimate] = Field(default_factory=dict)  # how often each one's answers were given
    finder: dict[str, Detection] = Field(default_factory=dict)  # "all" images, and by calipers
    healthy_boxed: Estimate | None = None
    steadiness: Steadiness | None = None


@dataclass(frozen=True)
class ScoredNodule:
    nodule: int
    outputs: HeadOutputs
    suggestion: Suggestion | None  # none from a model that predicts only a level


@dataclass(frozen=True)
class Assessor:
    predictor: Predictor
    seen: SeenImages
    seen_by_finder: SeenImages
    say: Callable[[str], None]

    def assess(self, name: str, found: Survey) -> tuple[Assessment, list[ScoredNodule]]:
        """In a set with no feature labels where some outcomes have no box, the finder boxes every image."""
        manifest = self.predictor.manifest
        finding = manifest.finder is not None and any(each.outcome and not _is_boxed(each) for each in found.samples)
        finding &= not any(each.labels for each in found.samples)
        seen = found.shares_group_with(self.seen | self.seen_by_finder if finding else self.seen)
        wanted = np.flatnonzero(~seen & np.array([bool(each.labels or each.outcome) for each in found.samples], bool))
        if finding:  # an image that shows several nodules counts once
            wanted = np.array(list({found.digests[nodule][0]: nodule for nodule in wanted}.values()), np.int64)
        judged = list(self._judge(found, wanted, finding))
        groups = found.groups[[each.nodule for each in judged]]
        assessment = Assessment(
            name=name,
            nodules=len(judged),
            seen=seen.sum(),
            declined=len(found.left_out) + len(wanted) - len(judged),
            outcomes=_outcomes(found, judged, finding),
            finder=self.finder_figures(found),
        )
        if not judged:
            return assessment, judged
        flags = np.array([[flag.item() for flag in each.outputs.conventions] for each in judged])
        figures = {
            "features": self._features(found, judged, assessment),
            "unfamiliar": share_of([bool(each.suggestion and each.suggestion.unfamiliar) for each in judged], groups),
            "conventions": {
                spec.name: share_of(flags[:, place], groups) for place, spec in enumerate(manifest.conventions)
            },
        }
        return assessment.model_copy(update=figures), judged

    def finder_figures(self, found: Survey) -> dict[str, Detection]:
        if not self.predictor.manifest.finder:
            return {}
        kinds = np.array([_CALIPERS.get(each.extra.get("calipers", "").lower(), "") for each in found.samples])
        names, numbers = np.unique(kinds, return_inverse=True)
        scenes, tallies = [], []
        for scene in progress(
            "Testing the finder", scenes_in(found, numbers, ~found.shares_group_with(self.seen_by_finder))
        ):
            try:
                tallies.append(Tally.of(self._finder, scene.open(), [(each.box, each.outline) for each in scene.marks]))
            except Unsuitable:  # a finder taught only on phantoms
                continue
            scenes.append(scene)
        figures = {}
        for kind in ("all", *_CALIPERS.values()):
            own = [place for place, scene in enumerate(scenes) if kind in ("all", names[scene.source])]
            if any(scenes[place].marks for place in own):
                outlined = all(mark.drawn for place in own for mark in scenes[place].marks)
                groups = np.array([scenes[place].group for place in own])
                figures[kind] = measure_detection([tallies[place] for place in own], groups, outlined=outlined)
        return figures

    def assess_healthy(self, name: str, images: Sequence[Path]) -> Assessment:
        """Each image counts as a patient of its own, so the interval is too narrow for frames of one sweep."""
        frames = (self.predictor.viewer.frame(View(image, None)) for image in progress("Testing the finder", images))
        boxed = [bool(self._finder.propose(frame)) for frame in frames]
        return Assessment(name=name, nodules=len(boxed), healthy_boxed=share_of(boxed, np.arange(len(boxed))))

    @property
    def _finder(self) -> Finder:
        return Finder.of(self.predictor.manifest, self.predictor.runtime)

    def _judge(self, found: Survey, nodules: NDArray[np.int64], finding: bool) -> Iterable[ScoredNodule]:
        suggests = bool(self.predictor.manifest.classes.keys() & set(Feature))
        for nodule in progress("Scoring", nodules.tolist()):
            sample = found.samples[nodule]
            try:
                views = [self._boxed_by_finder(view) for view in sample.views] if finding else sample.views
                yield ScoredNodule(
                    nodule, self.predictor.judge(views), self.predictor.predict(views) if suggests else None
                )
            except Unsuitable as reason:
                self.say(f"{sample.origin}: {reason}; left out")

    def _boxed_by_finder(self, view: View) -> View:
        """Its likeliest box, however unsure."""
        proposals = self._finder.propose(self.predictor.viewer.frame(view), shown_from=0)
        return replace(view, box=proposals[0].box if proposals else None)

    def _features(self, found: Survey, judged: Sequence[ScoredNodule], counts: Assessment) -> Report | None:
        classes, labels = self.predictor.manifest.classes, [found.samples[each.nodule].labels for each in judged]
        if not any(own.keys() & classes.keys() for own in labels):
            return None
        method = (
            f"{len(judged)} nodules that the model had not seen. Left out: {counts.seen} that it had seen, "
            f"or whose patient it had, and {counts.declined} that it declined"
        )
        probabilities = {
            task: np.vstack([each.outputs.probabilities[task] for each in judged], dtype=float)[None]
            for task in classes
        }
        return measure(probabilities, classes, labels, found.groups[[each.nodule for each in judged]], method).report


def _is_boxed(sample: Sample) -> bool:
    return any(view.box for view in sample.views)


def _outcomes(found: Survey, judged: Sequence[ScoredNodule], finding: bool) -> OutcomeFigures | None:
    known = {each.nodule: each.suggestion for each in judged if each.suggestion and found.samples[each.nodule].outcome}
    malignant = np.array([found.samples[nodule].outcome is Outcome.MALIGNANT for nodule in known], bool)
    return measure_risk(list(known.values()), malignant, found.groups[list(known)], finders_boxes=finding)


def figure_rows(assessment: Assessment) -> Iterable[tuple[str, str]]:
    """Each figure's name and its value, for a card or a report."""
    if features := assessment.features:
        yield f"Mean kappa with {assessment.labels or 'its labels'}", str(features.mean["kappa"])
    if outcomes := assessment.outcomes:
        boxes = ", from the finder's box" if outcomes.finders_boxes else ""
        yield "Outcomes", f"{outcomes.benign} benign, {outcomes.malignant} malignant"
        yield f"AUC of the suggested ACR points{boxes}", str(outcomes.points_auc)
        yield f"Cancers suggested as TR1 or TR2{boxes}", outcomes.cancers_called_low.percent
        if outcomes.risk_auc:
            yield f"AUC of the risk score{boxes}", outcomes.risk_auc.to_places(3)
        for band, ratio in (outcomes.ratios or {}).items():
            yield f"Likelihood ratio of the {band} band", str(Estimate(**ratio.model_dump()))
    for kind, finder in assessment.finder.items():
        images = f"{finder.images} images" + ("" if kind == "all" else f" {kind}")
        yield f"Finder's recall; precision, on {images}", f"{finder.recall}; {finder.precision}"
        if finder.outlined:
            yield f"Finder's Dice, on {images}", str(finder.dice)
    if assessment.healthy_boxed:
        yield f"Healthy glands given a box, of {assessment.nodules} images", assessment.healthy_boxed.percent
    if assessment.unfamiliar:
        yield f"Flagged as unfamiliar, of {assessment.nodules} nodules", assessment.unfamiliar.percent
    for name, share in assessment.conventions.items():
        yield f"Answered as {name}'s readers would", share.percent
    if steadiness := assessment.steadiness:
        for change, share in steadiness.levels_changed.items():
            yield f"{change}: levels changed, of {steadiness.nodules}", share.percent
