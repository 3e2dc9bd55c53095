"""Writing what a run has made."""

import json
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from engine.data.groups import SeenImages
from engine.files import sha256
from engine.model_folder.card import Figures, model_card
from engine.model_folder.held_out import HELD_OUT_FILE, HeldOut
from engine.model_folder.loading import Networks
from engine.model_folder.manifest import (
    CARD_FILE,
    MANIFEST_FILE,
    METRICS_FILE,
    SEEN_BY_FINDER_FILE,
    SEEN_FILE,
    WEIGHTS_FILE,
    Manifest,
)
from engine.training.recipe import Recipe


def shareable_name(model: str) -> str:
    """A local folder's full path says where someone works, and nothing about the model."""
    return Path(model).name if Path(model).is_dir() else model


def shareable(recipe: Recipe) -> Recipe:
    return recipe.model_copy(update={"text_encoder": shareable_name(recipe.text_encoder)})


def write_weights(folder: Path, networks: Networks) -> str:
    """Returns their hash."""
    (folder / WEIGHTS_FILE).write_bytes(save({key: _compact(tensor) for key, tensor in networks.state().items()}))
    return sha256(folder / WEIGHTS_FILE)


def _compact(tensor: Tensor) -> Tensor:
    """In half precision, where that loses nothing."""
    tensor = tensor.cpu().contiguous().clone()
    return tensor.half() if tensor.is_floating_point() and tensor.half().float().equal(tensor) else tensor


def write_manifest(folder: Path, manifest: Manifest) -> None:
    _write_lines(folder / MANIFEST_FILE, [manifest.model_dump_json(indent=2)])


def write_figures(folder: Path, manifest: Manifest, recipe: Recipe, figures: Figures) -> None:
    metrics = figures.model_dump(mode="json", exclude_none=True) | {"recipe": shareable(recipe).model_dump()}
    _write_lines(folder / METRICS_FILE, [json.dumps(metrics.pop("report", {}) | metrics, indent=2)])
    _write_lines(folder / CARD_FILE, [model_card(manifest, figures)])


def write_lists(folder: Path, seen: SeenImages, seen_by_finder: SeenImages, held_out: list[HeldOut]) -> None:
    for name, images in ((SEEN_FILE, seen), (SEEN_BY_FINDER_FILE, seen_by_finder)):
        _write_lines(folder / name, sorted(" ".join(row).strip() for row in images.signatures.items()))
    _write_lines(folder / HELD_OUT_FILE, [each.model_dump_json() for each in held_out])


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
