"""The classifier's part of a training run: the network, its risk head, its conventions and its familiar range."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import nn

from engine.data.groups import SeenImages
from engine.data.outcome import Outcome
from engine.data.splits import FEWEST_PATIENTS, Indices, Splits, make_splits
from engine.data.survey import Survey
from engine.evaluation.metrics import Report
from engine.imaging.formats.files import open_scan
from engine.model_folder.bands import band_cuts
from engine.model_folder.held_out import HeldOut
from engine.model_folder.manifest import RiskSpec
from engine.models.classes import OUTCOME, without_outcome
from engine.models.cmcnet import Ensemble
from engine.models.convention import Convention
from engine.models.encoder import ViewEncoder
from engine.progress import progress
from engine.training.classifier.conventions import Encoded, train_convention
from engine.training.classifier.cross_validation import held_out, run_trials
from engine.training.classifier.ensembling import fit_ensemble
from engine.training.classifier.familiar_range import some_of
from engine.training.classifier.job import Job, prepare_job
from engine.training.examples.collection import Collection


@dataclass(frozen=True)
class Fitted:
    ensemble: Ensemble  # with the outcome's head, if it learned one
    learned: Indices  # the nodules that trained it, or chose its epoch
    report: Report | None = None  # none where the split tests no labelled nodule
    held_out: list[HeldOut] = field(default_factory=list)


@dataclass(frozen=True)
class TaughtConvention:
    source: int
    network: Convention
    job: Job
    report: Report
    report_without: Report
    seen: SeenImages
    screens: tuple[float, ...]


def fit_classifier(job: Job, splits: Splits, found: Survey) -> Fitted:
    measuring = bool(len(splits.tested) and without_outcome(job.corpus.classes))
    trials = len(splits.trials) if measuring and not splits.is_holdout else 0
    report, rows = None, []
    with progress(
        "Fitting", total=(trials + 1) * job.recipe.members * job.recipe.epochs, silent=not job.processes.is_first
    ) as bar:
        job.tick = bar.update
        if measuring:
            measured, outcomes = run_trials(job, splits, keep_networks=splits.is_holdout)
            report, rows = measured.report, held_out(job, splits, outcomes, found.digests)
        if splits.is_holdout:  # the model that was tested is read back from its checkpoints
            job.tick, trial = int if measuring else bar.update, splits.trials[0]
            number, nodules, validation = 0, trial.training, trial.validation
        else:
            number, nodules, validation = len(splits.trials), np.arange(len(job.corpus.samples)), np.arange(0)
        ensemble = fit_ensemble(job, number, nodules, validation)
    return Fitted(ensemble, np.concatenate([nodules, validation]), report, rows)


def risk_spec(job: Job, fitted: Fitted) -> RiskSpec | None:
    if OUTCOME not in fitted.ensemble.classes:
        return None
    outcomes = [job.corpus.samples[nodule].outcome for nodule in fitted.learned]
    return RiskSpec(
        architecture=job.architecture,
        members=len(fitted.ensemble.members),
        classes=fitted.ensemble.classes,
        cuts=band_cuts(outcomes.count(Outcome.MALIGNANT), outcomes.count(Outcome.BENIGN)),
    )


def teach_conventions(
    collection: Collection, job: Job, fitted: Fitted, encoder: ViewEncoder, work: Path, say: Callable[[str], None]
) -> list[TaughtConvention]:
    """One for each further data set with feature labels. The encoder is finished, and learns nothing from them."""
    if not (further := collection.described_sets[1:]):
        return []
    ensemble, recipe = fitted.ensemble.features_only(), job.recipe
    elsewhere = Encoded.of(job, some_of(fitted.learned), ensemble, draws=1).vectors.flatten(0, 1)
    frozen = recipe.model_copy(update={"tuning": "frozen", "alignment": "none", "scanner_variety": 0, "variants": 6})
    taught = []
    for source in further:
        found = collection.every.only(collection.described_in(source))
        if len(set(found.groups)) < max(FEWEST_PATIENTS, recipe.folds):
            say(f"{collection.datasets[source].name} has too few labelled patients to teach their way of labelling")
            continue
        unseen = np.zeros(len(found.samples), bool)
        splits = make_splits(found.samples, found.groups, recipe.folds, recipe.repeats, recipe.seed, unseen)
        own = prepare_job(found, frozen, encoder.eval(), work, f"convention-{source}", job.processes.alone)
        network, report, without = train_convention(own, ensemble, splits, elsewhere)
        scans = (open_scan(view.image) for sample in found.samples for view in sample.views)
        screens = tuple(sorted({round(scan.cols / scan.rows, 3) for scan in scans}))
        taught.append(TaughtConvention(source, network, own, report, without, found.as_seen(), screens))
    return taught


@torch.no_grad()
def round_to_half(network: nn.Module) -> None:
    """A model folder stores such weights in half the space. They are rounded before anything is fitted on them."""
    for parameter in network.parameters():
        if parameter.ndim > 1:
            parameter.copy_(parameter.half())
