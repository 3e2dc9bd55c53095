"""A partly tuned transformer cut in two, so that its frozen start runs once for each crop and not once an epoch."""

from dataclasses import dataclass

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor

from engine.models.encoder import ViewEncoder

_VIEWS_AT_ONCE = 8  # a whole batch's tensors are too large for the allocator to reuse, and new pages are slow


@dataclass(frozen=True)
class TunedEnd:
    encoder: ViewEncoder
    first: int  # tuned block

    @classmethod
    def of(cls, encoder: ViewEncoder) -> "TunedEnd | None":
        if encoder.design.tuning != "partial" or type(encoder.trunk) is not VisionTransformer:
            return None
        tuned = [any(each.requires_grad for each in block.parameters()) for block in encoder.trunk.blocks]
        return cls(encoder, tuned.index(True)) if any(tuned) and not tuned[0] else None

    @property
    def _pooled_blocks(self) -> tuple[int, ...]:
        zoned = self.encoder.design.pooling == "zones" and self.encoder.spec.blocks
        return zoned or (len(self.encoder.trunk.blocks) - 1,)

    @property
    def _kept_blocks(self) -> list[int]:
        return sorted({self.first - 1, *(block for block in self._pooled_blocks if block < self.first)})

    @torch.no_grad()
    def start(self, crops: Tensor) -> Tensor:
        """Views x kept blocks x tokens x width."""
        outputs = self.encoder.trunk.forward_intermediates(
            self.encoder.normalised(crops),
            indices=self._kept_blocks,
            return_prefix_tokens=True,
            stop_early=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        whole = [torch.cat(each[::-1], dim=1) if isinstance(each, tuple) else each for each in outputs]
        return torch.stack(whole, dim=1)

    def finish(self, started: Tensor) -> Tensor:
        """What the encoder gives for the crops that were started."""
        return torch.cat([self._finish(some) for some in started.split(_VIEWS_AT_ONCE)])

    def _finish(self, started: Tensor) -> Tensor:
        trunk, outputs = self.encoder.trunk, dict(zip(self._kept_blocks, started.unbind(1), strict=True))
        for block in range(self.first, len(trunk.blocks)):
            outputs[block] = trunk.blocks[block](outputs[block - 1])
        tokens = trunk.norm(torch.stack([outputs[block] for block in self._pooled_blocks], dim=1))
        if self.encoder.design.pooling == "global":
            return trunk.forward_head(tokens[:, 0])
        patches = tokens[:, :, trunk.num_prefix_tokens :]
        return self.encoder.pooled(patches.mT.unflatten(-1, trunk.patch_embed.grid_size))
