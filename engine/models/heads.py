"""The paper's two arrangements of classifiers."""

import torch
from torch import Tensor, nn

from engine.data.sample import LEVEL
from engine.models.architecture import Design
from engine.models.classes import OUTCOME, Classes


class Heads(nn.Module):
    """v1: one projector for every task. v2: one for each feature, and the level reads all of those."""

    def __init__(self, inputs: int, design: Design, classes: Classes) -> None:
        super().__init__()
        features = [task for task in classes if task not in (LEVEL, OUTCOME)]
        shared = design.heads == "v1" or not features
        self.projectors = nn.ModuleDict(
            {
                name: nn.Sequential(
                    nn.Dropout(design.dropout),
                    nn.Linear(inputs, design.head_width),
                    nn.GELU(),
                    nn.Dropout(design.dropout),
                )
                for name in (["shared"] if shared else features)
            }
        )
        self.classifiers = nn.ModuleDict(
            {
                task: nn.Linear(
                    design.head_width * (1 if task in self.projectors else len(self.projectors)), len(values)
                )
                for task, values in classes.items()
            }
        )

    def forward(self, fused: Tensor) -> dict[str, Tensor]:
        projected = {name: projector(fused) for name, projector in self.projectors.items()}
        together = torch.cat(list(projected.values()), dim=-1)
        return {task: classifier(projected.get(task, together)) for task, classifier in self.classifiers.items()}
