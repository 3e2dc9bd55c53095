"""A model folder's weights, loaded strictly."""

from pathlib import Path
from typing import NamedTuple

from safetensors.torch import load_file
from torch import nn

from engine.imaging.echo_statistics import STATISTIC_COUNT
from engine.model_folder.manifest import (
    CONVENTIONS_PREFIX,
    ENCODER_PREFIX,
    FAMILIARITY_PREFIX,
    FINDER_PREFIX,
    RISK_PREFIX,
    Manifest,
    RiskSpec,
    checked_weights,
)
from engine.models.cmcnet import CMCNet, Ensemble
from engine.models.convention import Convention
from engine.models.encoder import ViewEncoder
from engine.models.familiarity import Familiarity
from engine.models.finder import FinderNets
from engine.models.hub import fetch_weights
from engine.models.map_finder import MapFinderNet
from engine.models.trunks import State, load_strictly

_MISFIT = "the model's weights do not fit its manifest"


class Networks(NamedTuple):
    encoder: ViewEncoder
    ensemble: Ensemble
    finder: FinderNets | MapFinderNet | None
    familiarity: Familiarity | None
    risk: Ensemble | None = None
    conventions: tuple[Convention, ...] = ()

    def parts(self) -> dict[str, nn.Module | None]:
        """All but the encoder, by their prefix in the weights file. The ensemble has none, so it is last."""
        return {
            FINDER_PREFIX: self.finder,
            FAMILIARITY_PREFIX: self.familiarity,
            RISK_PREFIX: self.risk,
            CONVENTIONS_PREFIX: nn.ModuleList(self.conventions),
            "": self.ensemble,
        }

    def state(self) -> State:
        """What a model folder holds."""
        parts = {prefix: module.state_dict() for prefix, module in self.parts().items() if module}
        parts[ENCODER_PREFIX] = self.encoder.trained_state()
        return {prefix + key: tensor for prefix, state in parts.items() for key, tensor in state.items()}


def load_networks(folder: Path, manifest: Manifest, local: Path | None) -> Networks:
    state, design = load_file(checked_weights(folder, manifest)), manifest.architecture

    def taken(prefix: str) -> State:
        return {key.removeprefix(prefix): state.pop(key) for key in list(state) if key.startswith(prefix)}

    published = None if design.tuning == "full" else fetch_weights(manifest.encoder, local)
    encoder = ViewEncoder(manifest.encoder, manifest.preprocessing, design, published)
    load_strictly(encoder, taken(ENCODER_PREFIX), _MISFIT, encoder.trained_state())
    finder: FinderNets | MapFinderNet | None = None
    if manifest.finder:
        finder = (MapFinderNet(manifest.finder.channels) if manifest.finder.channels else FinderNets()).eval()
    width = design.token_width + STATISTIC_COUNT * design.statistics
    networks = Networks(
        encoder,
        _ensemble(manifest),
        finder,
        None if manifest.familiar_within is None else Familiarity(design.token_width, encoder.early_channels),
        _ensemble(manifest.risk) if manifest.risk else None,
        tuple(Convention(width, design.token_width, manifest.classes) for _ in manifest.conventions),
    )
    for prefix, module in networks.parts().items():
        if module:
            load_strictly(module, taken(prefix), _MISFIT)
    return networks


def _ensemble(spec: Manifest | RiskSpec) -> Ensemble:
    return Ensemble([CMCNet(spec.architecture, spec.classes) for _ in range(spec.members)], spec.classes)
