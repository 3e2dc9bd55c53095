"""The one training loop. It can be killed at any moment, and carries on to the same result."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from engine.data.splits import Indices
from engine.errors import UserError
from engine.files import written_whole
from engine.training.classifier.job import Job
from engine.training.classifier.learner import Learner

CHECKPOINT_EVERY_SECONDS = 5.0  # for each 100 MB of it, so that saving a large network takes no larger a share
_LARGEST_GRADIENT = 5.0


def fit_network(job: Job, checkpoint: Path, training: Indices, validation: Indices, seed: list[int]) -> Learner:
    """The network as it stood at its best epoch on `validation`. The seed ends with its place in the ensemble."""
    recipe, processes = job.recipe, job.processes
    _seed_torch(np.random.default_rng(seed))
    learner = Learner(job, training, member=seed[-1])
    optimiser = _optimiser(learner, job)
    scaler = torch.GradScaler(enabled=job.encoder is not None and job.half_precision is torch.float16)
    saved: dict[str, Any] = {"epochs": 0, "best": None, "badness": (math.inf, math.inf)}
    if checkpoint.exists():
        saved = torch.load(checkpoint, processes.device, weights_only=True)
        if saved["epochs"] < recipe.epochs:
            learner.restore(saved["latest"])
            optimiser.load_state_dict(saved["optimiser"])
            if saved["scaler"]:  # a CPU saves none, and a GPU may carry on from it
                scaler.load_state_dict(saved["scaler"])
        job.tick(saved["epochs"])

    shared = processes.sharing_gradients(learner)
    batches = max(1, min(math.ceil(len(training) / recipe.batch), len(training) // processes.count))
    # Four copies of each trained weight: the best, the latest and the optimiser's two.
    size = 4 * sum(each.nbytes for each in learner.parameters() if each.requires_grad)
    saved_at, interval = time.monotonic(), CHECKPOINT_EVERY_SECONDS * max(1, size / 100e6)
    for epoch in range(saved["epochs"], recipe.epochs):
        # Each epoch's randomness comes from its number alone, so no generator's state needs saving.
        order = np.random.default_rng([*seed, epoch, 0]).permutation(training)
        _seed_torch(random := np.random.default_rng([*seed, epoch, 1 + processes.rank]))
        learner.train()
        for step, batch in enumerate(np.array_split(order, batches), epoch * batches):
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * rate_factor(step, recipe.epochs * batches, recipe.warm_up)
            optimiser.zero_grad()
            scaler.scale(shared(batch[processes.rank :: processes.count], random)).backward()
            if job.encoder:
                scaler.unscale_(optimiser)
                torch.nn.utils.clip_grad_norm_(learner.parameters(), _LARGEST_GRADIENT)
            scaler.step(optimiser)
            scaler.update()

        last = recipe.select_by == "last"
        badness = (0, math.inf) if last and epoch + 1 < recipe.epochs else learner.badness(validation)
        if math.isfinite(badness[1]) and badness < saved["badness"]:
            saved |= {"best": learner.snapshot(), "badness": badness}
        saved["epochs"], finished = epoch + 1, epoch + 1 == recipe.epochs
        if processes.is_first and (finished or time.monotonic() - saved_at >= interval):
            latest = {"latest": learner.snapshot(), "optimiser": optimiser.state_dict(), "scaler": scaler.state_dict()}
            with written_whole(checkpoint) as partial:
                torch.save(saved | (dict.fromkeys(latest) if finished else latest), partial)
            saved_at = time.monotonic()
        job.tick(1)
    if saved["best"] is None:
        raise UserError("the loss was never finite; try a lower learning_rate")
    learner.restore(saved["best"])
    return learner.eval()


def rate_factor(step: int, steps: int, warm_up: float) -> float:
    """Linear warm-up, then a cosine down to zero."""
    rise = max(1, round(steps * warm_up))
    if step < rise:
        return (step + 1) / rise
    return 0.5 + 0.5 * math.cos(math.pi * (step - rise) / max(1, steps - rise))


def _seed_torch(random: np.random.Generator) -> None:
    torch.manual_seed(int(random.integers(2**63)))


def _optimiser(learner: Learner, job: Job) -> torch.optim.Optimizer:
    recipe = job.recipe
    groups = [{"params": list(learner.network.parameters()), "peak": recipe.learning_rate}]
    if job.encoder:
        tuned = [parameter for parameter in job.encoder.parameters() if parameter.requires_grad]
        groups.append({"params": tuned, "peak": recipe.encoder_learning_rate or recipe.learning_rate})
    return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
