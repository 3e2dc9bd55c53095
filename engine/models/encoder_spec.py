"""One record for each set of pretrained image weights."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from engine.errors import UserError
from engine.files import sha256

Colours = tuple[float, float, float]


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    architecture: str  # timm's name, except for SAMUS
    licence: str
    hub_name: str = ""  # empty where the publisher does not use the hub
    source: str = ""  # then, where to get the file
    file: str = "model.safetensors"
    sha256: str = ""  # a model folder always pins it
    family: Literal["timm", "biomedclip", "usfm", "samus"] = "timm"
    side: int = 224
    mean: Colours = (0.485, 0.456, 0.406)
    std: Colours = (0.229, 0.224, 0.225)
    blocks: tuple[int, ...] = ()  # whose outputs are pooled by zone; the last one, if empty

    def check(self, weights: Path) -> None:
        if self.sha256 and sha256(weights) != self.sha256:
            raise UserError(f"{weights} is damaged, or is not the {self.name} that is expected; fetch it again")


def _from_timm(name: str, weights: str, sha256: str) -> EncoderSpec:
    return EncoderSpec(name, weights.partition(".")[0], "Apache-2.0", f"timm/{weights}", sha256=sha256)


_RECORDS = (
    replace(
        _from_timm(
            "dinov2-small",
            "vit_small_patch14_dinov2.lvd142m",
            "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
        ),
        side=196,  # 14 x 14 patches: the most that lets two cores follow a drag
        blocks=(5, 11),
    ),
    replace(
        _from_timm(
            "mobilenet",
            "mobilenetv3_large_100.ra_in1k",
            "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
        ),
        side=160,
        blocks=(3, 4),
    ),
    _from_timm("resnet50", "resnet50.a1_in1k", "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"),
    _from_timm("densenet", "densenet121.ra_in1k", "eae900d8ae5b3716efa7f443fcc692aeb5a7f01f72581835c03c8c495f9eda10"),
    _from_timm(
        "efficientnet", "efficientnet_b0.ra_in1k", "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd"
    ),
    EncoderSpec(
        "biomedclip",
        "vit_base_patch16_224",
        "MIT; its card limits it to research",
        hub_name="microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224",
        file="open_clip_pytorch_model.bin",
        family="biomedclip",
        mean=(0.48145466, 0.4578275, 0.40821073),
        std=(0.26862954, 0.26130258, 0.27577711),
    ),
    EncoderSpec(
        "usfm",
        "beit_base_patch16_224",
        "CC BY-NC 4.0",
        source="the USFM project's Google Drive, file 1KRwXZgYterH895Z8EpXpR1L1eSMMJo4q",
        file="USFM_latest.pth",
        family="usfm",
    ),
    EncoderSpec(
        "samus",
        "samus",
        "MIT repository; no separate terms for the weights",
        source="the SAMUS project's Google Drive, file 1nQjMAvbPeolNpCxQyU_HTiOiB5704pkH",
        file="SAMUS.pth",
        family="samus",
        side=256,
        mean=(0, 0, 0),
        std=(1, 1, 1),
    ),
)
ENCODERS = {record.name: record for record in _RECORDS}
DEFAULT_ENCODER = "dinov2-small"


def encoder_named(name: str) -> EncoderSpec:
    """One of ours, or any that timm has pretrained weights for."""
    if name in ENCODERS:
        return ENCODERS[name]
    from timm.models import get_pretrained_cfg

    try:
        config = get_pretrained_cfg(name.removeprefix("timm/"))
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None or not config.hf_hub_id:
        raise UserError(f"the encoder {name!r} is not one of {', '.join(ENCODERS)}, nor a pretrained model of timm's")
    return EncoderSpec(
        name.removeprefix("timm/"),
        config.architecture,
        config.license or "see its page on the hub",
        config.hf_hub_id,
        file=config.hf_hub_filename or EncoderSpec.file,
        # Patch positions can be resampled, and 224 is what two cores can afford.
        side=224 if config.architecture.startswith("vit_") else config.input_size[-1],
        mean=config.mean,
        std=config.std,
    )
