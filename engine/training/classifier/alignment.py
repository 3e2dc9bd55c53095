"""The text side of CMCNet: each nodule's caption, its centre, and the centres that contradict it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from engine.data.splits import Indices
from engine.models.cmcnet import CMCNet
from engine.models.losses import cmc_loss, info_nce, text_centres
from engine.tirads import Findings
from engine.training.recipe import Recipe


class Alignment:
    def __init__(self, findings: Sequence[Findings], embeddings: Tensor, caption_numbers: Indices) -> None:
        """`embeddings` has a row for each distinct caption, so that a step projects each one once."""
        numbers: dict[Findings, int] = {}
        self.combination = np.array([numbers.setdefault(each, len(numbers)) for each in findings])
        self.described = np.array([bool(each.known()) for each in findings])
        contradicts = [[not first.fits(second) for second in numbers] for first in numbers]
        self._contradicts = torch.tensor(contradicts, device=embeddings.device)
        self.embeddings, self._caption = embeddings, caption_numbers

    def captions_of(self, nodules: Indices) -> Tensor:
        return self.embeddings[self._caption[nodules]]

    def centres(self, vectors: Tensor, nodules: Indices) -> tuple[Tensor, Tensor]:
        """The mean of the nodules' vectors for each combination of features, and which combinations they have."""
        owners, count = self._on_device(self.combination[nodules]), len(self._contradicts)
        return text_centres(vectors, owners, count), torch.bincount(owners, minlength=count) > 0

    def loss(self, network: CMCNet, fused: Tensor, batch: Indices, training: Indices, recipe: Recipe) -> Tensor:
        """Centres come from the training nodules alone."""
        if not (described := self.described[batch]).any():
            return fused.new_zeros(())
        aligned, texts = network.align_image(fused[described]), network.align_text(self.embeddings)
        own = self._on_device(self.combination[batch[described]])
        if recipe.alignment == "infonce":
            paired, rivals = texts[self._caption[batch[described]]], self._contradicts[own][:, own]
            return recipe.infonce_weight * info_nce(aligned, paired, rivals, recipe.infonce_temperature)
        centres, exists = self.centres(texts[self._caption[training]], training)
        weights = (0 if recipe.alignment == "centre" else recipe.margin_weight), recipe.centre_weight
        norm = 1 if recipe.alignment == "cmc_l1" else 2
        # Scaled so that one margin and one pair of weights suit both distances.
        scale = aligned.shape[1] ** -0.5 if norm == 1 else 1
        return cmc_loss(
            aligned * scale, centres * scale, own, self._contradicts[own] & exists, recipe.margin, weights, norm
        )

    def _on_device(self, numbers: Indices) -> Tensor:
        return torch.as_tensor(numbers, device=self.embeddings.device)
