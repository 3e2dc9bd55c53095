"""Writing what a run has made."""

import json
from collections import Counter
from pathlib import Path

from safetensors.torch import save

from engine.data.sample import Dataset
from engine.evaluation.card import model_card
from engine.evaluation.metrics import Report
from engine.files import sha256
from engine.inference.manifest import (
    CARD_FILE,
    ENCODER_PREFIX,
    MANIFEST_FILE,
    METRICS_FILE,
    SEEN_FILE,
    WEIGHTS_FILE,
    Manifest,
    TrainingData,
)
from engine.models.cmcnet import Ensemble
from engine.models.encoder import ViewEncoder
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
    ensemble: Ensemble,
    encoder: ViewEncoder,
    recipe: Recipe,
    data: TrainingData,
    report: Report,
    seen: set[str],
) -> None:
    tuned = {ENCODER_PREFIX + key: tensor for key, tensor in encoder.trained_state().items()}
    tensors = {key: tensor.cpu().contiguous().clone() for key, tensor in (ensemble.state_dict() | tuned).items()}
    (folder / WEIGHTS_FILE).write_bytes(save(tensors))
    recipe = shareable(recipe)
    manifest = Manifest(
        encoder=encoder.spec,
        preprocessing=encoder.preprocessing,
        text_encoder="" if recipe.alignment == "none" else recipe.text_encoder,
        architecture=ensemble.first.sizes,
        members=len(ensemble.members),
        classes=ensemble.classes,
        data=data,
        quality={task: figures.reliability for task, figures in report.tasks.items()},
        weights_sha256=sha256(folder / WEIGHTS_FILE),
    )
    for name, text in {
        MANIFEST_FILE: manifest.model_dump_json(indent=2),
        METRICS_FILE: json.dumps(report.model_dump(mode="json") | {"recipe": recipe.model_dump()}, indent=2),
        CARD_FILE: model_card(manifest, report),
        SEEN_FILE: "\n".join(sorted(seen)),
    }.items():
        (folder / name).write_text(text + "\n", encoding="utf-8")
