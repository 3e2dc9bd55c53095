"""Building each family of pretrained network, and loading its published file strictly."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from engine.errors import UserError, first_line
from engine.models.encoder_spec import EncoderSpec
from engine.models.samus import SamusEncoder

State = dict[str, Tensor]


def build_trunk(spec: EncoderSpec, side: int, weights: Path | None) -> Any:
    """Without `weights`, the caller must load every tensor itself."""
    if spec.family != "samus" and spec.architecture not in timm.list_models():
        raise UserError(f"the installed timm has no architecture {spec.architecture!r}")
    if spec.family in ("usfm", "samus") and side != spec.side:
        raise UserError(f"{spec.name} takes only {spec.side} pixels a side")
    if weights:
        spec.check(weights)
    state = _read(weights) if weights else {}
    module, published = {"timm": _timm, "biomedclip": _biomedclip, "usfm": _usfm, "samus": _samus}[spec.family](
        spec, state
    )
    if weights:
        load_strictly(module, published, f"{weights} is not {spec.name}")
    trunk: Any = module.trunk if spec.family == "biomedclip" else module
    if spec.family == "timm":
        trunk.reset_classifier(0)
    if spec.family != "usfm" and hasattr(trunk, "set_input_size"):
        trunk.set_input_size(img_size=(side, side))
    return trunk


def load_strictly(module: nn.Module, state: State, complaint: str, expected: State | None = None) -> None:
    """`expected` is the part of the module that `state` must match exactly; by default, all of it."""
    expected = module.state_dict() if expected is None else expected
    for fault, keys in (
        ("it lacks", expected.keys() - state.keys()),
        ("it has an unexpected", state.keys() - expected.keys()),
        (
            "it has the wrong shape for",
            {key for key in expected.keys() & state.keys() if expected[key].shape != state[key].shape},
        ),
    ):
        if keys:
            raise UserError(f"{complaint}: {fault} {min(keys)}")
    module.load_state_dict(state, strict=False)


def _read(path: Path) -> State:
    try:
        # weights_only: a checkpoint's pickle may name tensors, and nothing that runs.
        return dict(load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True))
    except Exception as error:  # pickle, zip and safetensors each have their own
        raise UserError(f"{path} is damaged, or holds more than weights ({first_line(error)})") from error


def _under(prefix: str, state: State) -> State:
    return {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}


def _timm(spec: EncoderSpec, state: State) -> tuple[Any, State]:
    """The classifier is built only so that every tensor in the file has a place."""
    tag = spec.hub_name.partition(".")[2]
    known = f"{spec.architecture}.{tag}" in timm.list_pretrained()
    return timm.create_model(spec.architecture, pretrained_cfg=tag if known else None), state


def _biomedclip(spec: EncoderSpec, state: State) -> tuple[Any, State]:
    """Only the image tower: the whole model would look its text tower up on the hub."""
    from open_clip.timm_model import TimmModel

    return TimmModel(spec.architecture, embed_dim=512, pool="", proj="linear"), _under("visual.", state)


def _usfm(spec: EncoderSpec, state: State) -> tuple[Any, State]:
    """As pre-trained: one shared position table, and the final norm before the mean."""
    model = timm.create_model(
        spec.architecture, num_classes=0, global_pool="", use_rel_pos_bias=False, use_shared_rel_pos_bias=True
    )
    # Some releases of timm save the index, which is derived, and some do not.
    unused = {"mask_token", "rel_pos_bias.relative_position_index"} - model.state_dict().keys()
    return model, {key: tensor for key, tensor in state.items() if key not in unused}


def _samus(spec: EncoderSpec, state: State) -> tuple[Any, State]:
    return SamusEncoder(), _under("image_encoder.", {key.removeprefix("module."): each for key, each in state.items()})
