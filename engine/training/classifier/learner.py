"""A network as it is being trained: how it starts, its loss, and how good it is on held-out nodules."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from engine.data.sample import LEVEL
from engine.data.splits import Indices
from engine.models.classes import OUTCOME
from engine.models.cmcnet import CMCNet
from engine.models.losses import consistency_loss, focal_loss
from engine.models.trunks import State
from engine.training.classifier.job import Job
from engine.training.warm_start import inherit

_NODULES_FOR_SCALING = 512


class Learner(nn.Module):
    def __init__(self, job: Job, training: Indices, member: int) -> None:
        super().__init__()
        self._job, self._training = job, training
        self.network = CMCNet(job.architecture, job.corpus.classes).to(job.corpus.device)
        self.encoder = job.encoder
        if self.encoder:
            self.encoder.load_state_dict(job.encoder_start, strict=False)
        self._fit_scales()
        if job.start:
            inherit(self.network, job.corpus.classes, job.start, member)
        self._weights = {
            task: class_weights(allowed[training], 0 if task == OUTCOME else job.recipe.class_balance)
            for task, allowed in job.corpus.allowed.items()
        }

    def snapshot(self) -> dict[str, State]:
        tuned = self.encoder.trained_state() if self.encoder else {}
        return copy.deepcopy({"network": self.network.state_dict(), "encoder": tuned})

    def restore(self, snapshot: dict[str, State]) -> None:
        self.network.load_state_dict(snapshot["network"])
        if self.encoder:
            self.encoder.load_state_dict(snapshot["encoder"], strict=False)

    def forward(self, batch: Indices, random: np.random.Generator) -> Tensor:
        job, recipe = self._job, self._job.recipe
        views = job.corpus.views(batch, job.encode, random)
        outputs = self.network(views)
        loss = self._focal(outputs.logits, batch)
        if recipe.auxiliary_weight:
            loss = loss + recipe.auxiliary_weight * self._focal(outputs.view_logits, batch, views.present)
        if recipe.consistency_weight:
            disagreement = [consistency_loss(logits, views.present) for logits in outputs.view_logits.values()]
            loss = loss + recipe.consistency_weight * torch.stack(disagreement).sum()
        if job.alignment:
            loss = loss + job.alignment.loss(self.network, outputs.fused, batch, self._training, recipe)
        return loss

    @torch.no_grad()
    def logits(self, nodules: Indices) -> dict[str, Tensor]:
        self.eval()
        batches = [self.network(views).logits for views in self._job.corpus.in_batches(nodules, self._job.encode)]
        return {task: torch.cat([batch[task] for batch in batches]) for task in batches[0]}

    def badness(self, validation: Indices) -> tuple[float, float]:
        """Lower is better. The loss settles ties, and decides alone where there are no levels."""
        logits = self.logits(validation)
        right = 0.0
        if self._job.recipe.select_by == "level_accuracy" and LEVEL in logits:
            right = self._job.corpus.allowed[LEVEL][validation].gather(1, logits[LEVEL].argmax(1, True)).sum().item()
        return -right, self._focal(logits, validation).item()

    def _focal(self, logits: dict[str, Tensor], nodules: Indices, present: Tensor | None = None) -> Tensor:
        """Summed over the tasks. With `present`, `logits` are of each view alone, and are summed over those too."""
        losses, recipe = [], self._job.recipe
        for task, allowed in self._job.corpus.allowed.items():
            labels, weight = allowed[nodules], recipe.risk_weight if task == OUTCOME else 1
            if present is not None:
                labelled = labels.any(dim=1)
                weight *= present[labelled].sum().item() / max(labelled.sum().item(), 1)
                labels = labels[:, None] & present[..., None]
            losses.append(weight * focal_loss(logits[task], labels, recipe.focal_gamma, self._weights[task]))
        return torch.stack(losses).sum()

    @torch.no_grad()
    def _fit_scales(self) -> None:
        job = self._job
        self.eval()
        some = self._training[:: -(-len(self._training) // _NODULES_FOR_SCALING)]
        batches = job.corpus.in_batches(some, job.encode)
        self.network.view_scale.fit(torch.cat([views.vectors[views.present] for views in batches]))
        if self.encoder:
            # A channel that is quiet now may not stay so, and must not then swamp the rest.
            spread = self.network.view_scale.std[: job.architecture.token_width]
            spread.clamp_(min=spread.mean().item())
        if job.alignment:
            self.network.text_scale.fit(job.alignment.captions_of(some))


def class_weights(allowed: Tensor, balance: float) -> Tensor:
    counts = allowed.sum(dim=0).clamp(min=1)
    weights = (counts + 5.0) ** -balance  # padded, so that two cases cannot outweigh the rest
    return weights * counts.sum() / (weights * counts).sum()
