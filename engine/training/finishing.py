"""The end of a training run: the model is written, opened as a user would, and measured for its card."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from engine.data.groups import SeenImages
from engine.data.survey import Survey
from engine.evaluation.assessment import Assessment, Assessor
from engine.evaluation.metrics import Report
from engine.evaluation.steadiness import Steadiness, measure_steadiness
from engine.inference.predictor import Predictor
from engine.inference.runtimes.stages import stages_of
from engine.inference.runtimes.torch_runtime import TorchRuntime
from engine.model_folder.card import ConventionFigures, Figures
from engine.model_folder.held_out import HeldOut
from engine.model_folder.loading import Networks
from engine.model_folder.manifest import Credit, Manifest, RiskSpec
from engine.training.examples.collection import Collection
from engine.training.model_folder import write_figures, write_lists, write_manifest, write_weights
from engine.training.recipe import Recipe

_FEWEST_FOR_STEADINESS = 20
_MOST_KEPT_BACK = 500  # nodules of one data set that are measured


@dataclass(frozen=True)
class Draft:
    """A trained model. Its manifest still lacks its hash and what will be measured."""

    networks: Networks
    manifest: Manifest
    seen: SeenImages
    seen_by_finder: SeenImages
    report: Report | None = None
    held_out: list[HeldOut] = field(default_factory=list)
    conventions: list[ConventionFigures] = field(default_factory=list)


@dataclass(frozen=True)
class TestSets:
    nodules: Sequence[tuple[Credit, Survey]]
    healthy: Sequence[tuple[Credit, Sequence[Path]]]


def finish(
    folder: Path,
    draft: Draft,
    collection: Collection,
    credits: Sequence[Credit],
    tests: TestSets,
    recipe: Recipe,
    device: torch.device,
    say: Callable[[str], None],
) -> Report | None:
    manifest = draft.manifest.model_copy(update={"weights_sha256": write_weights(folder, draft.networks)})
    write_manifest(folder, manifest)
    predictor = Predictor(folder, runtime=TorchRuntime(stages_of(draft.networks), device))
    assessor = Assessor(predictor, draft.seen, draft.seen_by_finder, say)

    tested = []
    for number, (credit, found) in enumerate(tests.nodules):
        steadiness = None if number else _steadiness(assessor, found, recipe, folder.parent)
        assessment, _ = assessor.assess(credit.name, found)
        tested.append(assessment.model_copy(update={"labels": credit.labels, "steadiness": steadiness}))
    if manifest.finder:
        tested += [assessor.assess_healthy(credit.name, images) for credit, images in tests.healthy]
    kept_back = [
        _kept_back(assessor, credit.name, collection.every.only(np.flatnonzero(collection.sources == source).tolist()))
        for source, credit in enumerate(credits)
    ]
    steadiness = None if tests.nodules else _steadiness(assessor, collection.every, recipe, folder.parent)

    report = draft.report or (tested[0].features if tested and collection.described_sets else None)
    risk = _measured(manifest.risk, tested) if manifest.risk else None
    manifest = manifest.model_copy(update={"quality": report.quality if report else manifest.quality, "risk": risk})
    figures = Figures(
        report=report,
        conventions=draft.conventions,
        tests=tested,
        kept_back=kept_back,
        steadiness=steadiness,
        test_sets=[credit for credit, _ in (*tests.nodules, *tests.healthy)],
    )
    write_manifest(folder, manifest)
    write_figures(folder, manifest, recipe, figures)
    write_lists(folder, draft.seen, draft.seen_by_finder, draft.held_out)
    return report


def _kept_back(assessor: Assessor, name: str, found: Survey) -> Assessment:
    """The finder's and the risk head's figures on the nodules of a training set that each did not learn from."""
    unseen = ~found.shares_group_with(assessor.seen) & np.array([bool(each.outcome) for each in found.samples], bool)
    unseen |= ~found.shares_group_with(assessor.seen_by_finder) & bool(assessor.predictor.manifest.finder)
    assessment, _ = assessor.assess(name, found.only(np.flatnonzero(unseen)[:_MOST_KEPT_BACK].tolist()))
    return Assessment(name=name, outcomes=assessment.outcomes, finder=assessment.finder)


def _measured(risk: RiskSpec, tested: Sequence[Assessment]) -> RiskSpec:
    """It must hold up on every test set, and the bands carry their ratios from the one where it did worst."""
    measured = [(own.risk_auc.value, each.name, own) for each in tested if (own := each.outcomes) and own.risk_auc]
    if not measured:
        return risk
    _, name, worst = min(measured, key=lambda each: each[0])
    holds_up = all(own.holds_up for _, _, own in measured)
    return risk.model_copy(update={"ratios": worst.ratios, "measured_on": name, "holds_up": holds_up})


def _steadiness(assessor: Assessor, found: Survey, recipe: Recipe, work: Path) -> Steadiness | None:
    boxed = np.array([all(view.box for view in sample.views) for sample in found.samples], bool)
    unseen = np.flatnonzero(boxed & ~found.shares_group_with(assessor.seen))
    unseen = np.random.default_rng(recipe.seed).permutation(unseen)[: recipe.steadiness_nodules]
    declines = assessor.predictor.manifest.data.synthetic_only and not found.synthetic_only
    if len(unseen) < _FEWEST_FOR_STEADINESS or recipe.tasks == "level" or recipe.region == "scan" or declines:
        return None
    return measure_steadiness(assessor.predictor, [found.samples[each] for each in unseen], found.groups[unseen], work)
