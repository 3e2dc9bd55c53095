"""The networks as stages of plain tensors, which torch runs and ONNX exports alike."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from engine.inference.runtimes.runtime import Stage
from engine.model_folder.loading import Networks
from engine.models.cmcnet import Ensemble, Views
from engine.models.encoder import ViewEncoder
from engine.models.familiarity import Familiarity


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
    def __init__(self, ensemble: Ensemble, familiarity: Familiarity | None) -> None:
        super().__init__()
        self.ensemble, self.familiarity = ensemble, familiarity

    def forward(self, vectors: Tensor, planes: Tensor) -> tuple[Tensor, ...]:
        every, first = torch.ones_like(vectors[..., 0], dtype=torch.bool), self.ensemble.first
        outputs = [member(Views(vectors, planes, every, every)) for member in self.ensemble.members]
        fused = outputs[0].fused
        embeddings = first.align_image(fused) if first.sizes.text_width else normalize(fused, dim=-1)
        strangeness = self.familiarity(vectors) if self.familiarity else 0 * vectors[..., 0]
        return embeddings, strangeness, *self.ensemble.agreed(outputs).values()


def stages_of(networks: Networks) -> dict[Stage, nn.Module]:
    stages = {
        Stage.ENCODER: EncoderStage(networks.encoder),
        Stage.HEADS: HeadsStage(networks.ensemble, networks.familiarity),
    }
    finder = {Stage.FINDER: networks.finder} if networks.finder else {}
    return {stage: module.eval() for stage, module in (stages | finder).items()}
