"""The networks as stages of plain tensors, which torch runs and ONNX exports alike."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from engine.inference.runtimes.runtime import Stage
from engine.model_folder.loading import Networks
from engine.models.classes import OUTCOME
from engine.models.cmcnet import Views
from engine.models.convention import Convention
from engine.models.encoder import ViewEncoder
from engine.models.finder import FinderNets


class EncoderStage(nn.Module):
    def __init__(self, encoder: ViewEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        if self.encoder.design.pooling != "zones":
            return (self.encoder(crops),)
        maps = self.encoder.maps(crops)
        return self.encoder.pooled(maps), maps


class HeadsStage(nn.Module):
    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self.ensemble, self.familiarity, self.risk = networks.ensemble, networks.familiarity, networks.risk
        self.conventions = nn.ModuleList(networks.conventions)

    def forward(self, vectors: Tensor, planes: Tensor) -> tuple[Tensor, ...]:
        every, first = torch.ones_like(vectors[..., 0], dtype=torch.bool), self.ensemble.first
        views = Views(vectors, planes, every, every)
        outputs = [member(views) for member in self.ensemble.members]
        fused = outputs[0].fused
        embeddings = first.align_image(fused) if first.sizes.text_width else normalize(fused, dim=-1)
        outlier_score = self.familiarity(vectors) if self.familiarity else 0 * vectors[..., 0]
        risk = [self.risk.agreed([member(views) for member in self.risk.members])[OUTCOME]] if self.risk else []
        main, mean, conventions = list(self.ensemble.agreed(outputs).values()), vectors.mean(dim=1), []
        for convention in cast(Iterable[Convention], self.conventions):
            conventions += [convention.applies(mean).to(vectors.dtype), *convention(mean, main)]
        return embeddings, outlier_score, *main, *risk, *conventions


def stages_of(networks: Networks) -> dict[Stage, nn.Module]:
    stages = {Stage.ENCODER: EncoderStage(networks.encoder), Stage.HEADS: HeadsStage(networks)}
    if isinstance(networks.finder, FinderNets):
        stages |= {Stage.DETECTOR: networks.finder.detector, Stage.OUTLINER: networks.finder.outliner}
    elif networks.finder:
        stages[Stage.FINDER] = networks.finder
    return {stage: module.eval() for stage, module in stages.items()}
