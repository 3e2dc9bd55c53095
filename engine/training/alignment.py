"""The text side of CMCLoss: each nodule's caption, its centre, and the centres that contradict it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from engine.data.sample import Sample
from engine.models.cmcnet import CMCNet
from engine.models.losses import cmc_loss, text_centres
from engine.tirads import Findings
from engine.training.corpus import Indices
from engine.training.recipe import Recipe


class Alignment:
    def __init__(self, samples: Sequence[Sample], embeddings: Tensor) -> None:
        """`embeddings` has a row for each sample's caption."""
        numbers: dict[Findings, int] = {}
        self._combination = np.array([numbers.setdefault(sample.findings, len(numbers)) for sample in samples])
        self._described = np.array([bool(sample.findings.known()) for sample in samples])
        contradicts = [[not first.fits(second) for second in numbers] for first in numbers]
        self._contradicts = torch.tensor(contradicts, device=embeddings.device)
        # Many nodules share a caption, so a step projects each distinct one once.
        self.captions, self._caption = embeddings.unique(dim=0, return_inverse=True)

    def captions_of(self, nodules: Indices) -> Tensor:
        return self.captions[self._caption[nodules]]

    def loss(self, network: CMCNet, aligned: Tensor, batch: Indices, training: Indices, recipe: Recipe) -> Tensor:
        """Centres come from the training nodules alone."""
        described = self._described[batch]
        if not described.any():
            return aligned.new_zeros(())
        owners = torch.as_tensor(self._combination[training], device=aligned.device)
        count = len(self._contradicts)
        centres = text_centres(network.align_text(self.captions)[self._caption[training]], owners, count)
        own = torch.as_tensor(self._combination[batch[described]], device=aligned.device)
        rivals = self._contradicts[own] & (torch.bincount(owners, minlength=count) > 0)
        return cmc_loss(aligned[described], centres, own, rivals, recipe.cmc_margin, recipe.cmc_weights)
