"""Everything that fitting needs, made ready from a surveyed data set and a recipe."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from engine.data.sample import Sample
from engine.data.survey import Survey
from engine.errors import UserError, first_line
from engine.files import fingerprint_of, sha256
from engine.imaging.crop import Preprocessing
from engine.models.architecture import Architecture, Design
from engine.models.cmcnet import Ensemble
from engine.models.encoder import ViewEncoder
from engine.models.encoder_spec import encoder_named
from engine.models.hub import fetch_weights
from engine.models.text import embed_captions
from engine.models.trunks import State
from engine.models.tuned_end import TunedEnd
from engine.tirads import Feature, Findings, caption
from engine.training.classifier.alignment import Alignment
from engine.training.examples.corpus import Corpus, classes_in, labels_under
from engine.training.examples.inputs import prepare_inputs
from engine.training.processes import Processes
from engine.training.recipe import Recipe

_MOST_STARTED = 20_000  # crops, at about 300 kB each on disk


@dataclass
class Job:
    recipe: Recipe
    architecture: Architecture
    corpus: Corpus
    alignment: Alignment | None
    encoder: ViewEncoder | None  # only while it is being tuned
    processes: Processes
    folder: Path  # for checkpoints
    end: TunedEnd | None = None  # where the inputs have been through the encoder's frozen start
    start: Ensemble | None = None
    tick: Callable[[int], object] = int  # told of epochs as they finish
    encoder_start: State = field(init=False)

    def __post_init__(self) -> None:
        self.encoder_start = copy.deepcopy(self.encoder.trained_state()) if self.encoder else {}
        self.folder.mkdir(exist_ok=True)

    @property
    def half_precision(self) -> torch.dtype | None:
        if self.recipe.precision == "auto" and self.processes.device.type == "cuda":
            return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
        if self.recipe.precision == "auto" and torch.cpu._is_avx512_bf16_supported():  # emulated, it is slower
            return torch.bfloat16 if torch.is_grad_enabled() else None
        return torch.bfloat16 if self.recipe.precision == "bf16" else None

    def encode(self, crops: Tensor) -> Tensor:
        """Only the encoder runs in mixed precision. The heads are too small to gain from it."""
        assert self.encoder
        with torch.autocast(crops.device.type, self.half_precision, enabled=self.half_precision is not None):
            return (self.end.finish if self.end else self.encoder)(crops).float()


def data_fingerprint(found: Survey) -> str:
    """Changes with any pixel, box, label or grouping, and not with where the files are."""
    samples = [
        (
            sample.id,
            sample.labels,
            sample.outcome,
            sample.location,
            [(view.box, view.plane, view.outline) for view in sample.views],
        )
        for sample in found.samples
    ]
    return fingerprint_of(samples, found.digests, found.groups.tolist())


def pretrained_encoder(recipe: Recipe, local: Path | None) -> ViewEncoder:
    spec = encoder_named(recipe.encoder)
    weights = fetch_weights(spec, local)
    preprocessing = Preprocessing(recipe.side or spec.side, recipe.context, recipe.region, recipe.views)
    return ViewEncoder(replace(spec, sha256=spec.sha256 or sha256(weights)), preprocessing, recipe, weights)


def prepare_job(
    found: Survey,
    recipe: Recipe,
    encoder: ViewEncoder,
    work: Path,
    name: str,
    processes: Processes,
    start: Ensemble | None = None,
) -> Job:
    """Jobs in one `work` folder share the inputs that they have in common."""
    samples, device = found.samples, processes.device
    known = start.classes if start and recipe.labels == "descriptors" else None
    classes_in([labels_under(recipe, sample) for sample in samples], known)  # before the slow part
    if recipe.batch < 2 * processes.count > 2:
        raise UserError(f"a batch of {recipe.batch} is too small to share among {processes.count} processes")
    token_width = _token_width(encoder.to(device))
    if recipe.tuning == "full":
        encoder.trunk.to(memory_format=torch.channels_last)
    views = [view for sample in samples for view in sample.views]
    worth_cutting = device.type == "cpu" and len(views) * recipe.variants <= _MOST_STARTED
    end = TunedEnd.of(encoder) if worth_cutting and recipe.tuning != "frozen" else None
    if recipe.recompute or (processes.short_of_memory and hasattr(encoder.trunk, "set_grad_checkpointing")):
        encoder.trunk.set_grad_checkpointing()
    made_from = (
        replace(encoder.preprocessing, views="all"),
        recipe.pooling,
        recipe.statistics,
        recipe.tuning == "frozen",
        end and end.first,
    )
    key = fingerprint_of(
        data_fingerprint(found),
        encoder.spec,
        made_from,
        recipe.variants,
        recipe.box_jitter,
        recipe.scanner_variety,
        recipe.seed,
    )
    with processes.first_goes_first():
        alignment = None if recipe.alignment == "none" else _align(samples, recipe, device)
        inputs = prepare_inputs(work / f"inputs-{key}", views, encoder, end, token_width, recipe)
    architecture = Architecture(
        **recipe.model_dump(include=set(Design.model_fields)),
        token_width=token_width,
        text_width=alignment.embeddings.shape[1] if alignment else 0,
    )
    corpus = Corpus(samples, found.groups, inputs, recipe, device, known)
    tuned = None if recipe.tuning == "frozen" else encoder
    return Job(recipe, architecture, corpus, alignment, tuned, processes, work / name, end, start)


@torch.no_grad()
def _token_width(encoder: ViewEncoder) -> int:
    side = encoder.preprocessing.side
    try:
        return encoder(encoder.mean.new_zeros(1, side, side)).shape[1]
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        raise UserError(
            f"{encoder.spec.name} cannot run with side={side} pooling={encoder.design.pooling} ({first_line(error)})"
        ) from error


def _align(samples: list[Sample], recipe: Recipe, device: torch.device) -> Alignment:
    findings = [Findings(*map(labels_under(recipe, sample).get, Feature)) for sample in samples]
    captions = [caption(own, sample.location) for own, sample in zip(findings, samples, strict=True)]
    distinct, numbers = np.unique(captions, return_inverse=True)
    return Alignment(findings, embed_captions(distinct.tolist(), recipe.text_encoder, device).to(device), numbers)
