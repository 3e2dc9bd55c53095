"""How another data set's readers label, as a small model on top of the main one.

Readers differ: one hospital's call half of all nodules punctate, and another's a fifth. Averaging them would fit
neither. So each further data set gets its own answers, which are given only for images that look like its scanner's.
"""

import torch
from torch import Tensor, nn

from engine.models.classes import Classes
from engine.models.cmcnet import Standardise


class Convention(nn.Module):
    taught: Tensor  # 1 for each class that these readers used often enough, in the order of the tasks

    def __init__(self, width: int, token_width: int, classes: Classes) -> None:
        super().__init__()
        self._token_width, self._counts = token_width, [len(values) for values in classes.values()]
        evidence = width - token_width + sum(self._counts)
        self.vector_scale, self.scanner = Standardise(width), nn.Linear(width, 1)
        self.evidence_scale, self.answers = Standardise(evidence), nn.Linear(evidence, sum(self._counts))
        self.register_buffer("taught", torch.zeros(sum(self._counts)))

    def applies(self, vectors: Tensor) -> Tensor:
        """Nodules x 1: whether each is from this set's scanner. `vectors` are the means over each nodule's views."""
        return self.scanner(self.vector_scale(vectors)) > 0

    def evidence(self, vectors: Tensor, main: list[Tensor]) -> Tensor:
        """The echo statistics, and the logits of the `main` probabilities of each task."""
        logits = [(each + 1e-6).log() for each in main]
        return torch.cat([vectors[:, self._token_width :], *(each - each.mean(1, True) for each in logits)], dim=1)

    def logits(self, evidence: Tensor) -> tuple[Tensor, ...]:
        return (self.answers(self.evidence_scale(evidence)) - 30 * (1 - self.taught)).split(self._counts, dim=1)

    def forward(self, vectors: Tensor, main: list[Tensor]) -> list[Tensor]:
        """Probabilities by task. A class that was not taught gets the cube of its main probability.

        So a plain cyst stays a cyst, and a doubtful one is left to these readers.
        """
        answers, all_logits = [], self.logits(self.evidence(vectors, main))
        for theirs, logits, taught in zip(main, all_logits, self.taught.split(self._counts), strict=True):
            rare = theirs**3 * (1 - taught)
            ours = rare + (1 - rare.sum(1, True)) * logits.softmax(dim=1)
            answers.append(torch.where(taught.sum() > 0, ours, theirs))  # these readers may not label this task
        return answers
