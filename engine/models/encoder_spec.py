"""One record for each set of pretrained image weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EncoderSpec:
    hub_name: str
    architecture: str  # timm's name
    sha256: str
    licence: str
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    blocks: tuple[int, ...]  # whose patch tokens are pooled


DINOV2_SMALL = EncoderSpec(
    hub_name="timm/vit_small_patch14_dinov2.lvd142m",
    architecture="vit_small_patch14_dinov2",
    sha256="04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    licence="Apache-2.0",
    mean=(0.485, 0.456, 0.406),
    std=(0.229, 0.224, 0.225),
    blocks=(5, 11),
)
