"""Teaching a further data set's way of labelling, on top of the finished network, and cross-validating it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from engine.data.splits import Indices, Splits
from engine.evaluation.metrics import Report, measure_tested
from engine.models.classes import fitting_classes
from engine.models.cmcnet import Ensemble
from engine.models.convention import Convention
from engine.models.losses import focal_loss
from engine.progress import progress
from engine.training.classifier.job import Job
from engine.training.classifier.learner import class_weights

_DRAWS = 6  # of each nodule, augmented, besides the nodule as it is
_FEWEST_TO_TEACH = 5  # nodules of a class
_CLASS_BALANCE, _PENALTY = 0.6, 25.0
_SCANNER_STRENGTH = 0.1  # the inverse of its ridge penalty


@dataclass(frozen=True)
class Encoded:
    """Nodules through the finished network. The first axis is the draw, and the first draw is not augmented."""

    vectors: Tensor  # draws x nodules x width, the mean over a nodule's views
    probabilities: list[Tensor]  # for each task, draws x nodules x classes

    @classmethod
    @torch.no_grad()
    def of(cls, job: Job, nodules: Indices, ensemble: Ensemble, draws: int = _DRAWS) -> "Encoded":
        random, vectors, outputs = np.random.default_rng(job.recipe.seed), [], []
        for draw in range(1 + draws):
            for some in np.array_split(nodules, -(-len(nodules) // 32)):
                views = job.corpus.views(some, job.encode, random if draw else None)
                fusing = views.fusing[..., None]
                vectors.append(((views.vectors * fusing).sum(dim=1) / fusing.sum(dim=1)).cpu())
                outputs.append(ensemble(views))
        shape = 1 + draws, len(nodules)
        return cls(
            torch.cat(vectors).unflatten(0, shape),
            [torch.cat([each[task] for each in outputs]).unflatten(0, shape) for task in ensemble.classes],
        )


def train_convention(
    job: Job, ensemble: Ensemble, splits: Splits, elsewhere: Tensor
) -> tuple[Convention, Report, Report]:
    """The convention; its cross-validated agreement with its set's labels; and the network's agreement without it.

    `elsewhere` are vectors of other scanners' nodules. The cross-validation includes telling the scanner from those.
    """
    corpus, classes, everyone = job.corpus, ensemble.classes, np.arange(len(job.corpus.samples))
    encoded, token_width = Encoded.of(job, everyone, ensemble), job.architecture.token_width
    allowed = [
        torch.tensor([fitting_classes(task, values, own.get(task)) for own in corpus.labels])
        for task, values in classes.items()
    ]

    def fitted(nodules: Indices) -> Convention:
        convention = Convention(encoded.vectors.shape[-1], token_width, classes)
        vectors = encoded.vectors[:, nodules]
        _fit_scanner(convention, vectors.flatten(0, 1), elsewhere)
        main = [each[:, nodules].flatten(0, 1) for each in encoded.probabilities]
        _fit_answers(convention, convention.evidence(vectors.flatten(0, 1), main), [each[nodules] for each in allowed])
        return convention

    plain = [np.repeat(each[:1].double().numpy(), len(splits.roles), axis=0) for each in encoded.probabilities]
    answers = [each.copy() for each in plain]
    for trial in progress("Cross-validating a further data set", splits.trials):
        convention, vectors = fitted(trial.training), encoded.vectors[0, trial.test]
        applies = convention.applies(vectors)[:, 0].numpy()
        theirs = convention(vectors, [each[0, trial.test] for each in encoded.probabilities])
        for answer, probabilities in zip(answers, theirs, strict=True):
            answer[trial.repeat, trial.test[applies]] = probabilities[applies]
    own, without = (
        measure_tested(dict(zip(classes, each, strict=True)), classes, corpus.labels, corpus.groups, splits).report
        for each in (answers, plain)
    )
    return fitted(everyone), own, without


@torch.no_grad()
def _fit_scanner(convention: Convention, own: Tensor, elsewhere: Tensor) -> None:
    from sklearn.linear_model import LogisticRegression  # slow to import, and only a further set needs it

    convention.vector_scale.fit(vectors := torch.cat([own, elsewhere]))
    scanner = LogisticRegression(C=_SCANNER_STRENGTH, max_iter=300)
    scanner.fit(convention.vector_scale(vectors).numpy(), np.arange(len(vectors)) < len(own))
    convention.scanner.weight.copy_(torch.from_numpy(scanner.coef_))
    convention.scanner.bias.fill_(scanner.intercept_.item())


def _fit_answers(convention: Convention, evidence: Tensor, allowed: Sequence[Tensor]) -> None:
    """Logistic regression with a ridge penalty. `evidence` has each nodule once for each draw."""
    taught = [each.sum(dim=0) >= _FEWEST_TO_TEACH for each in allowed]
    taught = [each & (each.sum() > 1) for each in taught]
    labels = [each & kept for each, kept in zip(allowed, taught, strict=True)]
    convention.taught.copy_(torch.cat(taught))
    convention.evidence_scale.fit(evidence)
    for parameter in convention.answers.parameters():
        torch.nn.init.zeros_(parameter)
    optimiser = torch.optim.LBFGS(convention.answers.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = _PENALTY * convention.answers.weight.square().sum()
        for logits, own in zip(convention.logits(evidence), labels, strict=True):
            if own.any():
                repeated = own.repeat(len(evidence) // len(own), 1)
                total = total + own.any(dim=1).sum() * focal_loss(
                    logits, repeated, 0, class_weights(own, _CLASS_BALANCE)
                )
        total.backward()
        return total

    optimiser.step(loss)
    convention.requires_grad_(False)
