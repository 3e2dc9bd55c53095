"""One training run, from a data set to a model folder."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.cli import check_unused
from engine.data.sample import Dataset, Sample
from engine.data.splits import SPLITS_FILE, Indices, Splits, make_splits, read_splits, write_splits
from engine.data.survey import Survey, survey_labelled
from engine.evaluation.metrics import Report
from engine.evaluation.steadiness import Steadiness, measure_steadiness
from engine.files import fingerprint_of, publish
from engine.inference.predictor import Predictor
from engine.inference.runtimes.stages import stages_of
from engine.inference.runtimes.torch_runtime import TorchRuntime
from engine.model_folder.loading import Networks
from engine.model_folder.manifest import seen_images
from engine.models.cmcnet import Ensemble
from engine.progress import progress
from engine.training.cross_validation import Arrays, held_out, run_trials
from engine.training.ensembling import fit_ensemble
from engine.training.familiar_range import fit_familiarity
from engine.training.finder.run import train_finder
from engine.training.job import Job, data_fingerprint, prepare_job, pretrained_encoder
from engine.training.model_folder import describe_data, write_figures, write_lists, write_model
from engine.training.processes import Processes
from engine.training.recipe import Recipe
from engine.training.warm_start import load_start
from engine.training.work_folder import claimed

Say = Callable[[str], None]
_FEWEST_FOR_STEADINESS = 20


@dataclass(frozen=True)
class Sources:
    """Files that a run may be given, besides its data."""

    encoder_weights: Path | None = None
    start: Path | None = None
    splits: Path | None = None


def survey_aloud(dataset: Dataset, say: Say, *, need_boxes: bool, or_boxed: bool = False) -> Survey:
    found = survey_labelled(dataset, need_boxes=need_boxes, or_boxed=or_boxed)
    for note in (*dataset.notes, *found.left_out):
        say(note)
    return found


def splits_for(
    samples: Sequence[Sample],
    groups: Indices,
    recipe: Recipe,
    saved: Path | None,
    seen: NDArray[np.bool_] | None = None,
) -> Splits:
    seen = np.zeros(len(samples), bool) if seen is None else seen
    if saved:
        return read_splits(saved, samples, groups, seen)
    folds = recipe.folds if recipe.split == "folds" else None
    return make_splits(samples, groups, folds, recipe.repeats, recipe.seed, seen)


def train(dataset: Dataset, out: Path, recipe: Recipe, sources: Sources, processes: Processes, say: Say) -> Report:
    """`out` appears whole, or not at all. Until then progress is beside it, where the same call picks it up."""
    check_unused(out)
    start = load_start(sources.start, recipe, sources.encoder_weights) if sources.start else None
    seen = seen_images(sources.start) if sources.start else set()
    every = survey_aloud(dataset, say, need_boxes=recipe.region == "box", or_boxed=recipe.trains_finder)
    labelled = [number for number, sample in enumerate(every.samples) if sample.labels]
    found = every.only(labelled)
    splits = splits_for(found.samples, found.groups, recipe, sources.splits, every.shares_group_with(seen)[labelled])
    encoder = start.networks.encoder if start else pretrained_encoder(recipe, sources.encoder_weights)

    work = out.resolve().with_name(f"{out.resolve().name}.unfinished")
    purpose = fingerprint_of(
        data_fingerprint(every), splits.roles.tolist(), recipe, encoder.spec, start and start.manifest, processes.count
    )
    with claimed(work, purpose) if processes.is_first else nullcontext() as resuming:
        several = f", in {processes.count} processes" if processes.count > 1 else ""
        on = f"the {'GPU' if processes.device.type == 'cuda' else 'CPU'}{several}"
        say(f"{'Resuming' if resuming else 'Training'} on {len(found.samples)} nodules, on {on}")
        job = prepare_job(found, recipe, encoder, work, "fits", processes)
        job.start = start.networks.ensemble if start else None
        say(splits.method)
        report, outcomes, ensemble, learned = _fit_and_measure(job, splits)
        processes.wait_for_all()
        if not processes.is_first:
            return report

        finder = start.finder if start else None
        if recipe.trains_finder:
            kept_apart = found.groups[splits.tested if splits.is_holdout else slice(0)]
            allowed = every.only(np.flatnonzero(~np.isin(every.groups, kept_apart)).tolist())
            finder = train_finder(allowed, encoder, recipe, finder, work)
        elif recipe.tuning != "frozen":
            finder = None  # it has not seen what the encoder has become
        familiarity, limit = fit_familiarity(job, learned)
        networks = Networks(encoder, ensemble, finder.network if finder else None, familiarity)
        seen.update(digest for nodule in learned for digest in found.digests[nodule])

        (staged := work / "model").mkdir(exist_ok=True)
        data = describe_data(dataset, job.corpus, found.synthetic_only, start.manifest if start else None)
        manifest = write_model(staged, networks, recipe, data, report, finder.spec if finder else None, limit)
        steadiness = _steadiness(staged, networks, every, seen, job)
        write_figures(staged, manifest, recipe, report, finder.figures if finder else None, steadiness)
        write_lists(staged, seen, finder.seen if finder else set(), held_out(job, splits, outcomes, found.digests))
        write_splits(staged / SPLITS_FILE, found.samples, splits)
        check_unused(out)
        publish(staged, out)
    shutil.rmtree(work)
    return report


def _fit_and_measure(job: Job, splits: Splits) -> tuple[Report, list[Arrays], Ensemble, Indices]:
    """The figures, each trial's outcome, the networks to keep, and the nodules that those learned from."""
    epochs = (len(splits.trials) + (not splits.is_holdout)) * job.recipe.members * job.recipe.epochs
    with progress("Fitting", total=epochs, silent=not job.processes.is_first) as bar:
        job.tick = bar.update
        measured, outcomes = run_trials(job, splits, keep_networks=splits.is_holdout)
        if splits.is_holdout:  # the model that was tested, read back from its checkpoints
            job.tick, trial = int, splits.trials[0]
            number, nodules, validation = 0, trial.training, trial.validation
        else:
            number, nodules, validation = len(splits.trials), np.arange(len(job.corpus.samples)), np.arange(0)
        ensemble = fit_ensemble(job, number, nodules, validation)
    return measured.report, outcomes, ensemble, np.concatenate([nodules, validation])


def _steadiness(folder: Path, networks: Networks, every: Survey, seen: set[str], job: Job) -> Steadiness | None:
    unseen = np.flatnonzero(~every.shares_group_with(seen))[: job.recipe.steadiness_nodules]
    if len(unseen) < _FEWEST_FOR_STEADINESS or job.recipe.tasks == "level" or job.recipe.region == "scan":
        return None
    predictor = Predictor(folder, runtime=TorchRuntime(stages_of(networks), job.processes.device))
    return measure_steadiness(predictor, [every.samples[each] for each in unseen], every.groups[unseen], job.folder)
