"""The SAMUS image encoder: SAM's ViT-B with a convolutional branch and adapters. Names follow its checkpoint."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTH, _HEADS, _GRID, _WINDOW = 768, 12, 32, 14
_GLOBAL_BLOCKS = (2, 5, 8, 11)


class _ChannelNorm(nn.LayerNorm):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, eps=1e-6)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.movedim(1, -1)).movedim(-1, 1)


class _Named(nn.Sequential):
    """Layers in a row, under the names that the checkpoint gives them."""

    def __init__(self, **layers: nn.Module) -> None:
        super().__init__()
        for name, layer in layers.items():
            self.add_module(name, layer)


def _conv_unit(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), _ChannelNorm(outputs), nn.GELU()]


def _downs(*widths: int) -> nn.Sequential:
    steps = pairwise(widths)
    return nn.Sequential(*(_Named(maxpool_conv=nn.Sequential(nn.MaxPool2d(2), *_conv_unit(*step))) for step in steps))


def _adapter() -> nn.Module:
    return _Named(D_fc1=nn.Linear(_WIDTH, 192), act=nn.GELU(), D_fc2=nn.Linear(192, _WIDTH))


def _split_heads(tokens: Tensor) -> Tensor:
    return tokens.flatten(1, 2).unflatten(-1, (_HEADS, -1)).transpose(1, 2)


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    mixed = functional.scaled_dot_product_attention(_split_heads(query), _split_heads(key), _split_heads(value), bias)
    return mixed.transpose(1, 2).reshape(query.shape)


class _SelfAttention(nn.Module):
    def __init__(self, side: int) -> None:
        super().__init__()
        self.qkv, self.proj = nn.Linear(_WIDTH, 3 * _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.rel_pos_h, self.rel_pos_w = (nn.Parameter(torch.zeros(2 * side - 1, 64)) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        side = tokens.shape[1]
        query, key, value = self.qkv(tokens).chunk(3, dim=-1)
        places = torch.arange(side, device=tokens.device)
        offsets = places[:, None] - places[None] + side - 1
        by_head = query.unflatten(-1, (_HEADS, -1))
        down = torch.einsum("nyxhc,ykc->nhyxk", by_head, self.rel_pos_h[offsets])
        across = torch.einsum("nyxhc,xkc->nhyxk", by_head, self.rel_pos_w[offsets])
        bias = (down[..., None] + across[..., None, :]).reshape(-1, _HEADS, side**2, side**2)
        return self.proj(_attend(query, key, value, bias))


class _CrossAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q, self.k, self.v, self.proj = (nn.Linear(_WIDTH, _WIDTH) for _ in range(4))

    def forward(self, tokens: Tensor, branch: Tensor) -> Tensor:
        return self.proj(_attend(self.q(tokens), self.k(branch), self.v(branch)))


class _WindowBlock(nn.Module):
    def __init__(self, side: int = _WINDOW) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(_WIDTH, eps=1e-6) for _ in range(2))
        self.attn = _SelfAttention(side)
        self.mlp = _Named(lin1=nn.Linear(_WIDTH, 4 * _WIDTH), act=nn.GELU(), lin2=nn.Linear(4 * _WIDTH, _WIDTH))

    def forward(self, tokens: Tensor, branch: Tensor) -> tuple[Tensor, Tensor]:
        spare = -_GRID % _WINDOW
        padded = functional.pad(self.norm1(tokens), (0, 0, 0, spare, 0, spare))
        tiled = padded.unflatten(2, (-1, _WINDOW)).unflatten(1, (-1, _WINDOW)).transpose(2, 3)
        mixed = self.attn(tiled.flatten(0, 2)).reshape(tiled.shape).transpose(2, 3).reshape(padded.shape)
        tokens = tokens + mixed[:, :_GRID, :_GRID]
        return tokens + self.mlp(self.norm2(tokens)), branch


class _GlobalBlock(_WindowBlock):
    def __init__(self) -> None:
        super().__init__(_GRID)
        self.Space_Adapter, self.MLP_Adapter = _CrossAttention(), _adapter()
        self.refine_Adapter = _Named(conv=nn.Sequential(*_conv_unit(_WIDTH, _WIDTH)))

    def forward(self, tokens: Tensor, branch: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.norm1(tokens)
        tokens = tokens + self.attn(normed + self.Space_Adapter(normed, branch.movedim(1, -1)))
        normed = self.norm2(tokens)
        return tokens + self.mlp(normed) + 0.5 * self.MLP_Adapter(normed), self.refine_Adapter(branch)


class SamusEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pos_embed = nn.Parameter(torch.zeros(1, 2 * _GRID, 2 * _GRID, _WIDTH))
        self.patch_embed = _Named(proj=nn.Conv2d(3, _WIDTH, 16, stride=8))
        self.cnn_embed = _Named(inc=_Named(conv=nn.Sequential(*_conv_unit(3, 64))), downs=_downs(64, 128, 256, _WIDTH))
        self.post_pos_embed = _Named(downs=_downs(_WIDTH, _WIDTH))
        self.input_Adapter = _adapter()
        self.blocks = nn.ModuleList(_GlobalBlock() if n in _GLOBAL_BLOCKS else _WindowBlock() for n in range(12))
        self.neck = nn.Sequential(
            nn.Conv2d(_WIDTH, 256, 1, bias=False),
            _ChannelNorm(256),
            nn.Conv2d(256, 256, 3, padding=1, bias=False),
            _ChannelNorm(256),
        )

    def group_matcher(self, coarse: bool = True) -> dict[str, Any]:
        """The order of the layers, in timm's form, for partial tuning."""
        return {"stem": r"^(?!blocks|neck)", "blocks": [(r"^blocks\.(\d+)", None), (r"^neck", (99999,))]}

    def forward(self, images: Tensor) -> Tensor:
        """From 3 x 256 x 256 to 256 x 32 x 32."""
        branch = self.cnn_embed(images)
        tokens = self.patch_embed(functional.interpolate(images, 264, mode="bilinear")).movedim(1, -1)
        tokens = tokens + self.input_Adapter(tokens) + self.post_pos_embed(self.pos_embed.movedim(-1, 1)).movedim(1, -1)
        for block in self.blocks:
            tokens, branch = block(tokens, branch)
        return self.neck(tokens.movedim(-1, 1) + 0.5 * branch)
