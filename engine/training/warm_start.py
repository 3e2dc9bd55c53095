"""Starting from an existing model."""

from pathlib import Path

import torch

from engine.errors import UserError
from engine.inference.loading import load_encoder, load_network
from engine.inference.manifest import Manifest
from engine.models.architecture import Design
from engine.models.classes import Classes
from engine.models.cmcnet import CMCNet, Ensemble
from engine.models.encoder import ViewEncoder
from engine.training.presets import Settings
from engine.training.recipe import Recipe

_FREE_TO_CHANGE = {"tuning", "tuned_blocks", "dropout"}


def settings_of(manifest: Manifest) -> Settings:
    """The settings that give the same network."""
    design = manifest.architecture.model_dump(include=set(Design.model_fields))
    return design | vars(manifest.preprocessing) | {"encoder": manifest.encoder.name}


def load_start(folder: Path, manifest: Manifest, recipe: Recipe, local: Path | None) -> tuple[Ensemble, ViewEncoder]:
    for name, value in settings_of(manifest).items():
        if name not in _FREE_TO_CHANGE and getattr(recipe, name) != value:
            raise UserError(f"the starting model has {name}={value}, which cannot be changed")
    network, tuned = load_network(folder, manifest)
    encoder = load_encoder(manifest, tuned, local)
    before = encoder.trained_state().keys()
    encoder.tune_as(recipe)
    if not before <= encoder.trained_state().keys():
        raise UserError("the starting model's encoder was tuned, so at least as much of it must be tuned again")
    return network, encoder


@torch.no_grad()
def inherit(network: CMCNet, classes: Classes, start: Ensemble, member: int) -> None:
    """Take every weight that still means the same. A class that is new keeps its fresh row."""
    old = start.members[member % len(start.members)].state_dict()
    for key, tensor in network.state_dict().items():
        if key not in old or key.startswith("text_scale."):
            continue
        if key.startswith("heads.classifiers."):
            task = key.split(".")[2]
            for row, value in enumerate(classes[task]):
                if value in start.classes[task] and old[key].shape[1:] == tensor.shape[1:]:
                    tensor[row].copy_(old[key][start.classes[task].index(value)])
        elif old[key].shape == tensor.shape:
            tensor.copy_(old[key])
