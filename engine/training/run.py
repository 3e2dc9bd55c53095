"""One training run, from a data set to a model folder."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import save
from tqdm import tqdm

from engine.data.sample import Dataset
from engine.errors import UserError
from engine.evaluation.card import model_card
from engine.evaluation.metrics import Report, measure
from engine.inference.manifest import CARD_FILE, MANIFEST_FILE, METRICS_FILE, WEIGHTS_FILE, Manifest, TrainingData
from engine.models.cmcnet import Ensemble
from engine.models.device import best_device
from engine.models.encoder import ViewEncoder
from engine.models.hub import fetch_weights, sha256
from engine.models.text import embed_captions
from engine.tirads import caption
from engine.training.alignment import Alignment
from engine.training.corpus import Corpus, build_corpus, check_images, labels_of
from engine.training.ensembling import cross_validate, fit_ensemble
from engine.training.recipe import Recipe

FEWEST_PATIENTS = 10
MOST_NODULES = 20_000


def train(
    dataset: Dataset, out: Path, recipe: Recipe, encoder_folder: Path | None, say: Callable[[str], None]
) -> Report:
    """`out` appears whole, or not at all."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already exists, and a run never overwrites a model; choose a new folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".training-") as scratch:
        corpus, alignment = _prepare(dataset, recipe, encoder_folder, say)
        with tqdm(total=(recipe.repeats * recipe.folds + 1) * recipe.members, desc="Fitting", disable=None) as bar:
            say(f"Cross-validating, {recipe.repeats} x {recipe.folds} folds")
            out_of_fold = cross_validate(corpus, alignment, recipe, bar.update)
            ensemble = fit_ensemble(corpus, alignment, np.arange(len(corpus.samples)), recipe, recipe.seed, bar.update)
        report = measure(out_of_fold, corpus.classes, corpus.labels, corpus.groups, recipe.folds)
        staged = Path(scratch) / "model"
        _write_folder(staged, ensemble, _describe_data(dataset, corpus), recipe, report)
        if out.exists():
            out.rmdir()
        shutil.move(staged, out)
    return report


def _prepare(
    dataset: Dataset, recipe: Recipe, encoder_folder: Path | None, say: Callable[[str], None]
) -> tuple[Corpus, Alignment]:
    labelled = [sample for sample in dataset.samples if labels_of(sample)]
    if len(labelled) > MOST_NODULES:
        raise UserError(f"{dataset.name} has {len(labelled)} labelled nodules; the limit is {MOST_NODULES}")
    samples, notes = check_images(labelled)
    for note in (*dataset.notes, *notes):
        say(note)
    _check_enough(dataset, len(samples), "nodules with a label and a box")
    device = best_device()
    say(f"Training on {len(samples)} of {len(dataset.samples)} nodules, on the {device.type.upper()}")
    captions = [caption(sample.findings, sample.location) for sample in samples]
    alignment = Alignment(samples, embed_captions(captions, recipe.text_encoder, device).to(device))
    weights = fetch_weights(recipe.encoder.hub_name, encoder_folder)
    encoder = ViewEncoder(recipe.encoder, recipe.preprocessing, weights).to(device)
    corpus = build_corpus(samples, encoder, recipe, device)
    _check_enough(dataset, len(set(corpus.groups)), "patients that share no image")
    if not corpus.classes:
        raise UserError(f"{dataset.name}: no feature has two different labels, so there is nothing to learn")
    return corpus, alignment


def _check_enough(dataset: Dataset, count: int, what: str) -> None:
    if count < FEWEST_PATIENTS:
        raise UserError(f"{dataset.name} has {count} {what}; training needs at least {FEWEST_PATIENTS}")


def _describe_data(dataset: Dataset, corpus: Corpus) -> TrainingData:
    return TrainingData(
        name=dataset.name,
        credit=dataset.credit,
        terms=dataset.terms,
        nodules=len(corpus.samples),
        views=len(corpus.vectors),
        groups=len(set(corpus.groups)),
        synthetic_only=corpus.synthetic_only,
        class_counts={
            task: dict(Counter(own[task] for own in corpus.labels if task in own).most_common())
            for task in corpus.classes
        },
    )


def _write_folder(folder: Path, ensemble: Ensemble, data: TrainingData, recipe: Recipe, report: Report) -> None:
    folder.mkdir()
    (folder / WEIGHTS_FILE).write_bytes(save(ensemble.cpu().state_dict()))
    # A local folder's full path says where someone works, and nothing about the model.
    text_encoder = Path(recipe.text_encoder).name if Path(recipe.text_encoder).is_dir() else recipe.text_encoder
    first: Any = ensemble.members[0]
    manifest = Manifest(
        encoder=recipe.encoder,
        preprocessing=recipe.preprocessing,
        text_encoder=text_encoder,
        architecture=first.sizes,
        members=len(ensemble.members),
        classes=ensemble.classes,
        data=data,
        quality={task: figures.reliability for task, figures in report.tasks.items()},
        weights_sha256=sha256(folder / WEIGHTS_FILE),
    )
    metrics = report.model_dump(mode="json") | {"recipe": asdict(recipe) | {"text_encoder": text_encoder}}
    for name, text in {
        MANIFEST_FILE: manifest.model_dump_json(indent=2),
        METRICS_FILE: json.dumps(metrics, indent=2),
        CARD_FILE: model_card(manifest, report),
    }.items():
        (folder / name).write_text(text + "\n", encoding="utf-8")
