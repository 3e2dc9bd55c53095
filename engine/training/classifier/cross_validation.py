"""Running the fitting procedure on each split, and measuring it on the nodules that it never saw."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from engine.data.splits import Splits, Trial
from engine.evaluation.metrics import Measured, measure_tested
from engine.files import written_whole
from engine.model_folder.held_out import HeldOut
from engine.models.classes import without_outcome
from engine.models.cmcnet import Ensemble
from engine.training.classifier.ensembling import fit_ensemble
from engine.training.classifier.job import Job

Arrays = dict[str, NDArray[Any]]


def run_trials(
    job: Job, splits: Splits, *, keep_networks: bool = False, with_embeddings: bool = False
) -> tuple[Measured, list[Arrays]]:
    """The figures, and what each trial's model made of its test nodules."""
    corpus = job.corpus
    shape = len(splits.roles), len(corpus.samples)
    classes = without_outcome(corpus.classes)
    probabilities = {task: np.zeros((*shape, len(values))) for task, values in classes.items()}
    outcomes = []
    for number, trial in enumerate(splits.trials):
        outcomes.append(_outcome(job, number, trial, job.folder / f"trial-{number}.npz", with_embeddings))
        for task in classes:
            probabilities[task][trial.repeat, trial.test] = outcomes[-1][task]
        job.processes.wait_for_all()
        if job.processes.is_first and not keep_networks:
            for checkpoint in job.folder.glob(f"fit-{number}-*"):
                checkpoint.unlink()
    return measure_tested(probabilities, classes, corpus.labels, corpus.groups, splits), outcomes


def held_out(job: Job, splits: Splits, outcomes: list[Arrays], digests: list[list[str]]) -> list[HeldOut]:
    corpus, repeats = job.corpus, len(splits.roles)
    means = {
        task: np.zeros((len(corpus.samples), len(values))) for task, values in without_outcome(corpus.classes).items()
    }
    for trial, outcome in zip(splits.trials, outcomes, strict=True):
        for task, mean in means.items():
            mean[trial.test] += outcome[task] / repeats
    return [
        HeldOut(
            id=corpus.samples[nodule].id,
            images=digests[nodule],
            probabilities={
                task: dict(zip(corpus.classes[task], mean[nodule].round(4).tolist(), strict=True))
                for task, mean in means.items()
            },
        )
        for nodule in splits.tested.tolist()
        if corpus.samples[nodule].labels
    ]


def _outcome(job: Job, number: int, trial: Trial, file: Path, with_embeddings: bool) -> Arrays:
    finished = file.exists()
    job.processes.wait_for_all()  # so that all agree on that
    if finished:
        job.tick(job.recipe.members * job.recipe.epochs)
        with np.load(file) as saved:
            return dict(saved)
    ensemble = fit_ensemble(job, number, trial.training, trial.validation)
    with torch.no_grad():
        batches = [ensemble(views) for views in job.corpus.in_batches(trial.test, job.encode)]
        tensors = {task: torch.cat([batch[task] for batch in batches]) for task in job.corpus.classes}
        if with_embeddings:
            tensors |= _embeddings(job, ensemble, trial)
    outcome: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    if job.processes.is_first:
        with written_whole(file) as partial:
            np.savez(partial, **outcome)
    return outcome


def _embeddings(job: Job, ensemble: Ensemble, trial: Trial) -> dict[str, torch.Tensor]:
    """The first member's view of the test nodules, and how far each is from its class's centres in training."""
    network, alignment = ensemble.first, job.alignment

    def fused(nodules: NDArray[np.int64]) -> torch.Tensor:
        return torch.cat([network(views).fused for views in job.corpus.in_batches(nodules, job.encode)])

    embeddings = {"image": fused(trial.test)}
    if alignment:
        embeddings["aligned_image"] = aligned = network.align_image(embeddings["image"])
        embeddings["text"] = alignment.captions_of(trial.test)
        embeddings["aligned_text"] = network.align_text(embeddings["text"])
        own = alignment.combination[trial.test]
        for name, vectors in (
            ("to_image_centre", network.align_image(fused(trial.training))),
            ("to_text_centre", network.align_text(alignment.captions_of(trial.training))),
        ):
            centres, exists = alignment.centres(vectors, trial.training)
            embeddings[name] = (aligned - centres[own]).norm(dim=1).masked_fill(~exists[own], torch.nan)
    return embeddings
