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
from engine.inference.held_out import HELD_OUT_FILE
from engine.inference.manifest import read_manifest, seen_images
from engine.progress import progress
from engine.training.ensembling import fit_ensemble
from engine.training.job import data_fingerprint, fingerprint_of, prepare_job, pretrained_encoder
from engine.training.model_folder import describe_data, write_model
from engine.training.processes import Processes
from engine.training.recipe import Recipe
from engine.training.trials import held_out, run_trials
from engine.training.warm_start import load_start
from engine.training.work_folder import claimed

Say = Callable[[str], None]


@dataclass(frozen=True)
class Sources:
    """Files that a run may be given, besides its data."""

    encoder_weights: Path | None = None
    start: Path | None = None
    splits: Path | None = None


def survey_aloud(dataset: Dataset, say: Say, *, need_boxes: bool) -> Survey:
    found = survey_labelled(dataset, need_boxes=need_boxes)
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
    manifest = read_manifest(sources.start)[0] if sources.start else None
    seen = seen_images(sources.start) if sources.start else set()
    found = survey_aloud(dataset, say, need_boxes=recipe.region == "box")
    splits = splits_for(found.samples, found.groups, recipe, sources.splits, found.shares_group_with(seen))
    if sources.start and manifest:
        start, encoder = load_start(sources.start, manifest, recipe, sources.encoder_weights)
    else:
        start, encoder = None, pretrained_encoder(recipe, sources.encoder_weights)

    work = out.resolve().with_name(f"{out.resolve().name}.unfinished")
    purpose = fingerprint_of(
        data_fingerprint(found), splits.roles.tolist(), recipe, encoder.spec, manifest, processes.count
    )
    with claimed(work, purpose) if processes.is_first else nullcontext() as resuming:
        on = f"the {processes.device.type.upper()}" + (
            f", in {processes.count} processes" if processes.count > 1 else ""
        )
        say(f"{'Resuming' if resuming else 'Training'} on {len(found.samples)} nodules, on {on}")
        job = prepare_job(found, recipe, encoder, work, "fits", processes)
        job.start = start
        say(splits.method)
        epochs = (len(splits.trials) + (not splits.is_holdout)) * recipe.members * recipe.epochs
        with progress("Fitting", total=epochs, silent=not processes.is_first) as bar:
            job.tick = bar.update
            measured, outcomes = run_trials(job, splits, keep_networks=splits.is_holdout)
            report = measured.report
            if splits.is_holdout:  # the model that was tested, read back from its checkpoints
                job.tick, trial = int, splits.trials[0]
                number, nodules, validation = 0, trial.training, trial.validation
            else:
                number, nodules, validation = len(splits.trials), np.arange(len(found.samples)), np.arange(0)
            ensemble = fit_ensemble(job, number, nodules, validation)
        processes.wait_for_all()
        if processes.is_first:
            (staged := work / "model").mkdir(exist_ok=True)
            seen.update(digest for nodule in (*nodules, *validation) for digest in found.digests[nodule])
            data = describe_data(dataset, job.corpus, found.synthetic_only, manifest)
            write_model(staged, ensemble, encoder, recipe, data, report, seen)
            lines = (each.model_dump_json() + "\n" for each in held_out(job, splits, outcomes, found.digests))
            (staged / HELD_OUT_FILE).write_text("".join(lines), encoding="utf-8")
            write_splits(staged / SPLITS_FILE, found.samples, splits)
            check_unused(out)
            if out.exists():
                out.rmdir()
            staged.rename(out)
    if processes.is_first:
        shutil.rmtree(work)
    return report
