"""Writing what a run has made."""

import json
from collections import Counter
from pathlib import Path

from safetensors.torch import save

from engine.data.sample import Dataset
from engine.evaluation.detection import Detection
from engine.evaluation.metrics import Report
from engine.evaluation.steadiness import Steadiness
from engine.files import sha256
from engine.model_folder.card import model_card
from engine.model_folder.held_out import HELD_OUT_FILE, HeldOut
from engine.model_folder.loading import Networks
from engine.model_folder.manifest import (
    CARD_FILE,
    MANIFEST_FILE,
    METRICS_FILE,
    SEEN_BY_FINDER_FILE,
    SEEN_FILE,
    WEIGHTS_FILE,
    FinderSpec,
    Manifest,
    TrainingData,
)
from engine.training.corpus import Corpus
from engine.training.recipe import Recipe


def describe_data(dataset: Dataset, corpus: Corpus, synthetic_only: bool, start: Manifest | None) -> TrainingData:
    """A model keeps the terms of the one that it started from."""
    earlier = start.data if start else dataset
    return TrainingData(
        name=dataset.name,
        credit=dataset.credit,
        terms=" ".join(dict.fromkeys((dataset.terms, earlier.terms))).strip(),
        started_from=start.data.name if start else "",
        nodules=len(corpus.samples),
        views=sum(len(sample.views) for sample in corpus.samples),
        groups=len(set(corpus.groups)),
        synthetic_only=synthetic_only and (start is None or start.data.synthetic_only),
        class_counts={
            task: dict(Counter(own[task] for own in corpus.labels if task in own).most_common())
            for task in corpus.classes
        },
    )


def shareable_name(model: str) -> str:
    """A local folder's full path says where someone works, and nothing about the model."""
    return Path(model).name if Path(model).is_dir() else model


def shareable(recipe: Recipe) -> Recipe:
    return recipe.model_copy(update={"text_encoder": shareable_name(recipe.text_encoder)})


def write_model(
    folder: Path,
    networks: Networks,
    recipe: Recipe,
    data: TrainingData,
    report: Report,
    finder: FinderSpec | None,
    familiar_within: float,
) -> Manifest:
    tensors = {key: tensor.cpu().contiguous().clone() for key, tensor in networks.state().items()}
    (folder / WEIGHTS_FILE).write_bytes(save(tensors))
    manifest = Manifest(
        encoder=networks.encoder.spec,
        preprocessing=networks.encoder.preprocessing,
        text_encoder="" if recipe.alignment == "none" else shareable_name(recipe.text_encoder),
        architecture=networks.ensemble.first.sizes,
        members=len(networks.ensemble.members),
        classes=networks.ensemble.classes,
        data=data,
        quality={task: figures.reliability for task, figures in report.tasks.items()},
        weights_sha256=sha256(folder / WEIGHTS_FILE),
        finder=finder,
        familiar_within=familiar_within,
    )
    _write_lines(folder / MANIFEST_FILE, [manifest.model_dump_json(indent=2)])
    return manifest


def write_figures(
    folder: Path,
    manifest: Manifest,
    recipe: Recipe,
    report: Report,
    finder: Detection | None,
    steadiness: Steadiness | None,
) -> None:
    parts = {"finder": finder, "steadiness": steadiness, "recipe": shareable(recipe)}
    figures = report.model_dump(mode="json") | {name: each and each.model_dump() for name, each in parts.items()}
    _write_lines(folder / METRICS_FILE, [json.dumps(figures, indent=2)])
    _write_lines(folder / CARD_FILE, [model_card(manifest, report, finder, steadiness)])


def write_lists(folder: Path, seen: set[str], seen_by_finder: set[str], held_out: list[HeldOut]) -> None:
    _write_lines(folder / SEEN_FILE, sorted(seen))
    _write_lines(folder / SEEN_BY_FINDER_FILE, sorted(seen_by_finder))
    _write_lines(folder / HELD_OUT_FILE, [each.model_dump_json() for each in held_out])


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
