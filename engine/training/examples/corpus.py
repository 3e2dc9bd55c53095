"""Labelled nodules, served as batches."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from engine.data.sample import LEVEL, TASKS, Sample, fused_views
from engine.data.splits import Indices
from engine.errors import UserError
from engine.models.classes import OUTCOME, Classes, classes_for, fitting_classes, paper_class
from engine.models.cmcnet import Views, plane_flags
from engine.training.examples.inputs import InputFile
from engine.training.recipe import Recipe

Encode = Callable[[Tensor], Tensor]


def labels_under(recipe: Recipe, sample: Sample) -> dict[str, str]:
    labels = {task: value for task, value in sample.labels.items() if recipe.tasks == "all" or task == LEVEL}
    if recipe.labels == "paper":
        labels = {task: merged for task, value in labels.items() if (merged := paper_class(task, value))}
    return labels | ({OUTCOME: sample.outcome.value} if sample.outcome and recipe.risk_weight else {})


def classes_in(labels: Sequence[dict[str, str]], known: Classes | None = None) -> Classes:
    """A task with a single class has nothing to learn, and gets no head. One that is labelled keeps `known` classes."""
    used = {task: [own[task] for own in labels if task in own] for task in (*TASKS, OUTCOME)}
    seen = {task: classes_for(task, [*own, *(known or {}).get(task, ())]) for task, own in used.items() if own}
    if not (classes := {task: values for task, values in seen.items() if len(values) > 1}):
        raise UserError("no task has two different labels, so there is nothing to learn")
    return classes


class Corpus:
    def __init__(
        self,
        samples: Sequence[Sample],
        groups: Indices,
        inputs: InputFile,
        recipe: Recipe,
        device: torch.device,
        known: Classes | None = None,
    ) -> None:
        self.samples, self.groups, self.device = samples, groups, device
        self.labels = [labels_under(recipe, sample) for sample in samples]
        self.classes = classes_in(self.labels, known)
        self.allowed = {
            task: torch.tensor([fitting_classes(task, values, own.get(task)) for own in self.labels], device=device)
            for task, values in self.classes.items()
        }
        self._inputs, self._batch = inputs, recipe.batch if recipe.tuning != "frozen" else 256
        self._trains_each_view = bool(recipe.auxiliary_weight or recipe.consistency_weight)
        self._planes = plane_flags([view.plane for sample in samples for view in sample.views]).to(device)
        # Nodules x most views: each view's place in the inputs, or -1.
        self._slots = np.full((len(samples), max(len(sample.views) for sample in samples)), -1)
        self._fusing = np.zeros(self._slots.shape, bool)
        starts = np.cumsum([0, *(len(sample.views) for sample in samples)])
        for number, (sample, (start, end)) in enumerate(zip(samples, pairwise(starts), strict=True)):
            if not (fused := fused_views(sample.views, transverse_only=recipe.views == "transverse")):
                raise UserError(f"{sample.origin}: it has no transverse view, which views=transverse needs")
            self._slots[number, : end - start] = range(start, end)
            self._fusing[number, : end - start] = [view in fused for view in sample.views]

    def strata(self, nodules: Indices) -> list[list[Hashable]]:
        return [list(self.labels[nodule].items()) for nodule in nodules]

    def in_batches(self, nodules: Indices, encode: Encode) -> Iterator[Views]:
        for start in range(0, len(nodules), self._batch):
            yield self.views(nodules[start : start + self._batch], encode)

    def views(self, nodules: Indices, encode: Encode, random: np.random.Generator | None = None) -> Views:
        """With `random`, augmented for training: mirrored, jittered, and as if from another scanner."""
        slots, fusing = self._slots[nodules], self._fusing[nodules]
        present = slots >= 0 if random and self._trains_each_view else fusing
        used = present.any(axis=0)
        slots, present, fusing = slots[:, used], present[:, used], fusing[:, used]
        rows = slots[present]
        records = self._inputs.read(
            rows, random.integers(self._inputs.variants, size=len(rows)) if random else 0 * rows
        )
        vectors = torch.from_numpy(records["vector"].copy()).to(self.device)
        if self._inputs.crops:
            crops = torch.from_numpy(self._inputs.crops.crops(rows, random)).to(self.device).float()
            vectors = torch.cat([encode(crops), vectors], dim=1)
        elif records["tokens"].size:
            vectors = torch.cat([encode(torch.from_numpy(records["tokens"].copy()).float()), vectors], dim=1)
        mask = torch.from_numpy(present).to(self.device)
        padded = vectors.new_zeros(*mask.shape, vectors.shape[1]).index_put((mask,), vectors)
        return Views(padded, self._planes[torch.from_numpy(slots)], mask, torch.from_numpy(fusing).to(self.device))
