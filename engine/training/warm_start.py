"""Starting from an existing model."""

from pathlib import Path
from typing import NamedTuple

import torch

from engine.data.groups import SeenImages
from engine.errors import UserError
from engine.model_folder.loading import Networks, load_networks
from engine.model_folder.manifest import SEEN_BY_FINDER_FILE, Manifest, read_manifest, read_seen
from engine.models.architecture import Design
from engine.models.classes import Classes
from engine.models.cmcnet import CMCNet, Ensemble
from engine.training.presets import Settings
from engine.training.recipe import Recipe

_FREE_TO_CHANGE = {"tuned_blocks", "dropout"}


class Start(NamedTuple):
    manifest: Manifest
    networks: Networks
    seen: SeenImages
    seen_by_finder: SeenImages
    stored: Design  # of the two models, the one that tuned more of the encoder; the new folder must hold that much


def settings_of(manifest: Manifest) -> Settings:
    """The settings that give the same network, with its encoder left as it is."""
    design = manifest.architecture.model_dump(include=set(Design.model_fields) - {"tuning"})
    return design | vars(manifest.preprocessing) | {"encoder": manifest.encoder.name}


def load_start(folder: Path, recipe: Recipe, local: Path | None) -> Start:
    manifest, _ = read_manifest(folder)
    for name, value in settings_of(manifest).items():
        if name not in _FREE_TO_CHANGE and getattr(recipe, name) != value:
            raise UserError(f"the starting model has {name}={value}, which cannot be changed")
    networks = load_networks(folder, manifest, local)
    encoder = networks.encoder
    before = encoder.trained_state().keys()
    encoder.tune_as(recipe)
    stored = recipe if before <= encoder.trained_state().keys() else manifest.architecture
    by_finder = read_seen(folder, SEEN_BY_FINDER_FILE) if manifest.finder else SeenImages()
    return Start(manifest, networks, read_seen(folder), by_finder, stored)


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
