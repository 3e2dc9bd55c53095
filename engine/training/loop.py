"""Training one CMCNet."""

import copy
import math

import numpy as np
import torch
from torch import Tensor

from engine.imaging.echo_statistics import STATISTIC_COUNT
from engine.models.architecture import Architecture
from engine.models.cmcnet import CMCNet, Outputs
from engine.models.losses import focal_loss
from engine.training.alignment import Alignment
from engine.training.corpus import Corpus, Indices
from engine.training.recipe import Recipe


def fit_network(
    corpus: Corpus, alignment: Alignment, training: Indices, validation: Indices, recipe: Recipe, seed: int
) -> CMCNet:
    """The network as it stood at the epoch with the lowest validation loss."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = _untrained(corpus, alignment, training)
    weights = {task: _class_weights(allowed[training], recipe) for task, allowed in corpus.allowed.items()}
    batches = math.ceil(len(training) / recipe.batch)
    optimiser = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: rate_factor(step, recipe.epochs * batches, recipe.warm_up)
    )

    def focal(logits: dict[str, Tensor], nodules: Indices, present: Tensor | None = None) -> Tensor:
        losses = []
        for task, allowed in corpus.allowed.items():
            labels = allowed[nodules] if present is None else allowed[nodules][:, None] & present[..., None]
            losses.append(focal_loss(logits[task], labels, recipe.focal_gamma, weights[task]))
        return torch.stack(losses).sum()

    held_out = corpus.views(validation)
    best_loss, best_state = math.inf, network.state_dict()
    for _ in range(recipe.epochs):
        network.train()
        for batch in np.array_split(random.permutation(training), batches):
            views = corpus.views(batch, augment=True)
            outputs: Outputs = network(views)
            loss = (
                focal(outputs.logits, batch)
                + recipe.auxiliary_weight * focal(outputs.view_logits, batch, views.present)
                + alignment.loss(network, outputs.aligned, batch, training, recipe)
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        network.eval()
        with torch.no_grad():
            validation_loss = focal(network(held_out).logits, validation).item()
        if validation_loss < best_loss:
            best_loss, best_state = validation_loss, copy.deepcopy(network.state_dict())
    network.load_state_dict(best_state)
    return network


def rate_factor(step: int, steps: int, warm_up: float) -> float:
    """Linear warm-up, then a cosine down to zero."""
    rise = max(1, round(steps * warm_up))
    if step < rise:
        return (step + 1) / rise
    return 0.5 + 0.5 * math.cos(math.pi * (step - rise) / max(1, steps - rise))


def _untrained(corpus: Corpus, alignment: Alignment, training: Indices) -> CMCNet:
    sizes = Architecture(corpus.vectors.shape[-1] - STATISTIC_COUNT, STATISTIC_COUNT, alignment.captions.shape[1])
    network = CMCNet(sizes, corpus.classes).to(corpus.vectors.device)
    views = corpus.views(training)
    network.view_scale.fit(views.vectors[views.present])
    network.text_scale.fit(alignment.captions_of(training))
    return network


def _class_weights(allowed: Tensor, recipe: Recipe) -> Tensor:
    counts = allowed.sum(dim=0).clamp(min=1)
    weights = (counts + 5.0) ** -recipe.class_balance  # padded, so that two cases cannot outweigh the rest
    return weights * counts.sum() / (weights * counts).sum()
