"""Experiment 1: one linear layer on a caption's embedding, predicting the level."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from engine.data.folds import assign_folds
from engine.data.groups import group_samples
from engine.data.sample import LEVEL, Dataset, Sample
from engine.data.splits import Indices, Trial
from engine.errors import UserError
from engine.evaluation.figures import FEWEST_POINTS, confusion_matrices, projections
from engine.evaluation.metrics import measure_tested
from engine.evaluation.page import Page
from engine.imaging.formats.files import open_scan
from engine.models.classes import classes_for
from engine.models.text import embed_captions
from engine.tirads import caption
from engine.training.recipe import Recipe
from engine.training.run import splits_for

_INVERSE_PENALTIES = (1, 30, 1000)


def run_text_only(
    dataset: Dataset, recipe: Recipe, saved_splits: Path | None, folder: Path, device: torch.device
) -> Path:
    """It needs no images."""
    samples = [sample for sample in dataset.samples if LEVEL in sample.labels and sample.findings.known()]
    levels = np.array([sample.labels[LEVEL] for sample in samples])
    if len(classes := classes_for(LEVEL, levels)) < 2:
        raise UserError(f"{dataset.name} does not have features with two or more levels")
    groups = group_samples([[sample.patient.casefold()] if sample.patient else [] for sample in samples], [])
    splits = splits_for(samples, groups, recipe, saved_splits)
    captions = [caption(sample.findings, sample.location) for sample in samples]
    embeddings = embed_captions(captions, recipe.text_encoder, device).numpy()

    probabilities = np.zeros((len(splits.roles), len(samples), len(classes)))
    for trial in splits.trials:
        layer = _fit_layer(embeddings, levels, groups, trial)
        columns = np.array([classes.index(level) for level in layer.classes_])
        probabilities[trial.repeat][np.ix_(trial.test, columns)] = layer.predict_proba(embeddings[trial.test])
    labels = [sample.labels for sample in samples]
    report = measure_tested({LEVEL: probabilities}, {LEVEL: classes}, labels, groups, splits).report

    synthetic = _all_synthetic(samples)
    page = Page(f"The level from text alone, on {dataset.name}", synthetic=synthetic)
    page.paragraph(
        f"{splits.method}. {len(samples)} nodules have {len(set(captions))} distinct captions, "
        "so a test caption has often been seen in training, from another patient."
    )
    page.figures_of(report, confusion_matrices(report))
    if len(distinct := np.unique(captions, return_index=True)[1]) >= FEWEST_POINTS:
        page.figure(projections(embeddings[distinct], levels[distinct].tolist()), "The distinct captions, by level.")
    context = {"experiment": "Text only", "data": dataset.name, "distinct_captions": len(set(captions))}
    return page.save(folder, context | {"synthetic": synthetic} | report.model_dump(mode="json"))


def _all_synthetic(samples: list[Sample]) -> bool:
    """A phantom's labels are as made up as its images, which say so."""
    try:
        return all(sample.views and open_scan(sample.views[0].image).synthetic for sample in samples)
    except UserError:
        return False


def _fit_layer(embeddings: NDArray[np.float32], levels: NDArray[np.str_], groups: Indices, trial: Trial) -> Any:
    """With the weight penalty that gives the validation nodules' levels the most probability."""
    training, validation = trial.training, trial.validation
    if not len(validation):
        held = assign_folds([[level] for level in levels[training]], groups[training], 10, seed=0) == 0
        training, validation = training[~held], training[held]

    def fitted(penalty: float, nodules: Indices) -> Any:
        layer = make_pipeline(StandardScaler(), LogisticRegression(C=penalty, max_iter=2000))
        return layer.fit(embeddings[nodules], levels[nodules])

    def merit(penalty: float) -> float:
        layer = fitted(penalty, training)
        return layer.predict_proba(embeddings[validation])[levels[validation][:, None] == layer.classes_].sum()

    return fitted(max(_INVERSE_PENALTIES, key=merit), trial.training)
