"""Labelled nodules as tensors. The encoders are frozen, so each image and caption passes through them once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from engine.data.groups import fingerprint, group_samples
from engine.data.sample import Sample
from engine.errors import UserError, located
from engine.imaging.crop import Frame
from engine.imaging.files import open_scan
from engine.imaging.geometry import Box
from engine.imaging.scan import check_one_nodule
from engine.imaging.suitability import Unsuitable, check_suitable
from engine.models.classes import LEVEL, Classes, classes_for, fitting_classes
from engine.models.cmcnet import Views, plane_flags
from engine.models.encoder import ViewEncoder
from engine.tirads import Feature, score
from engine.training.recipe import Recipe

Indices = NDArray[np.int64]


def labels_of(sample: Sample) -> dict[str, str]:
    """The level is the ACR sum where the features give one, and otherwise as the table has it."""
    labels: dict[str, str] = {feature.value: value for feature, value in sample.findings.known().items()}
    if level := score(sample.findings).level or sample.level:
        labels[LEVEL] = level.value
    return labels


@dataclass
class Corpus:
    samples: list[Sample]
    vectors: Tensor  # views x variants x width; variant 0 is the box as drawn
    planes: Tensor  # views x 2
    slots: Tensor  # nodules x most views: rows of `vectors`, or -1
    groups: Indices
    synthetic_only: bool

    @cached_property
    def labels(self) -> list[dict[str, str]]:
        return [labels_of(sample) for sample in self.samples]

    @cached_property
    def classes(self) -> Classes:
        """A task with a single class has nothing to learn, and gets no head."""
        tasks = [*(feature.value for feature in Feature), LEVEL]
        seen = {task: classes_for(task, (own[task] for own in self.labels if task in own)) for task in tasks}
        return {task: values for task, values in seen.items() if len(values) > 1}

    @cached_property
    def allowed(self) -> dict[str, Tensor]:
        """By task, nodules x classes."""
        return {
            task: torch.tensor(
                [fitting_classes(task, values, own.get(task)) for own in self.labels], device=self.vectors.device
            )
            for task, values in self.classes.items()
        }

    def strata(self, nodules: Indices) -> list[list[Hashable]]:
        return [list(self.labels[nodule].items()) for nodule in nodules]

    def views(self, nodules: Indices, *, augment: bool = False) -> Views:
        slots = self.slots[nodules]
        slots = slots[:, (slots >= 0).any(dim=0)]
        variants = torch.randint_like(slots, self.vectors.shape[1]) if augment else torch.zeros_like(slots)
        return Views(self.vectors[slots, variants], self.planes[slots], slots >= 0)


def check_images(samples: Sequence[Sample]) -> tuple[list[Sample], list[str]]:
    """Before any slow work: fail on bad input, and set aside, with the reason, what cannot be learned from."""
    usable, notes = [], []
    open_frame = lru_cache(maxsize=4)(lambda image, index: Frame(open_scan(image), index))
    for sample in tqdm(samples, "Checking images", disable=None):
        try:
            with located(sample.origin):
                if conflict := score(sample.findings).conflict:
                    raise UserError(conflict)
                if not sample.boxed_views:
                    raise Unsuitable("it has no box")
                frames = [open_frame(view.image, view.frame) for view, _ in sample.boxed_views]
                for frame, (view, box) in zip(frames, sample.boxed_views, strict=True):
                    check_one_nodule(frames[0].scan.identity, frame.scan.identity)
                    with located(view.image.name):
                        check_suitable(frame, frame.scan.fit(box))
            usable.append(sample)
        except Unsuitable as reason:
            notes.append(f"{reason}; left out")
    return usable, notes


def build_corpus(samples: list[Sample], encoder: ViewEncoder, recipe: Recipe, device: torch.device) -> Corpus:
    random = np.random.default_rng(recipe.seed)
    mirrored = [variant % 2 == 1 for variant in range(recipe.variants)]
    vectors: list[Tensor] = []
    planes, fingerprints, owners = [], [], []
    keys: list[list[Hashable]] = []
    slots = torch.full((len(samples), max(len(sample.boxed_views) for sample in samples)), -1)
    synthetic_only = True
    for number, sample in enumerate(tqdm(samples, "Encoding images", disable=None)):
        keys.append([("patient", sample.patient.casefold())] if sample.patient else [])
        for slot, (view, drawn) in enumerate(sample.boxed_views):
            frame = Frame(open_scan(view.image), view.frame)
            box = frame.scan.fit(drawn)
            boxes = [box, *(_jittered(box, frame, recipe.box_jitter, random) for _ in mirrored[1:])]
            slots[number, slot] = len(vectors)
            vectors.append(encoder.describe(frame, boxes, mirrored))
            planes.append(view.plane)
            fingerprints.append(fingerprint(frame))
            owners.append(number)
            identity = frame.scan.identity
            links = {"file": view.image.resolve(), "id": identity.patient_id, "study": identity.study_uid}
            keys[-1] += [link for link in links.items() if link[1]]
            synthetic_only &= frame.scan.synthetic
    return Corpus(
        samples,
        torch.stack(vectors).to(device),
        plane_flags(planes).to(device),
        slots.to(device),
        group_samples(keys, np.stack(fingerprints), owners),
        synthetic_only,
    )


def _jittered(box: Box, frame: Frame, amount: float, random: np.random.Generator) -> Box:
    """As another reader might have drawn it, but never so that it turns from wide to tall or back."""
    moves = random.uniform(-amount, amount, 4) * (box.width, box.height, box.width, box.height)
    moved = Box(*np.rint(np.array(box) + moves).astype(int).tolist()).clipped(frame.scan.bounds)
    return box if moved.is_empty or frame.scan.shape_of(moved) != frame.scan.shape_of(box) else moved
