"""A model folder's weights, loaded strictly."""

from pathlib import Path
from typing import NamedTuple

from safetensors.torch import load_file

from engine.model_folder.manifest import ENCODER_PREFIX, FAMILIARITY_PREFIX, FINDER_PREFIX, Manifest, checked_weights
from engine.models.cmcnet import CMCNet, Ensemble
from engine.models.encoder import ViewEncoder
from engine.models.familiarity import Familiarity
from engine.models.finder import FinderNet
from engine.models.hub import fetch_weights
from engine.models.trunks import State, load_strictly

_MISFIT = "the model's weights do not fit its manifest"


class Networks(NamedTuple):
    encoder: ViewEncoder
    ensemble: Ensemble
    finder: FinderNet | None
    familiarity: Familiarity | None

    def state(self) -> State:
        """What a model folder holds."""
        parts = {"": self.ensemble.state_dict(), ENCODER_PREFIX: self.encoder.trained_state()}
        for prefix, module in ((FINDER_PREFIX, self.finder), (FAMILIARITY_PREFIX, self.familiarity)):
            parts[prefix] = module.state_dict() if module else {}
        return {prefix + key: tensor for prefix, state in parts.items() for key, tensor in state.items()}


def load_networks(folder: Path, manifest: Manifest, local: Path | None) -> Networks:
    state = load_file(checked_weights(folder, manifest))

    def taken(prefix: str) -> State:
        return {key.removeprefix(prefix): state.pop(key) for key in list(state) if key.startswith(prefix)}

    tuned, finder, familiarity = taken(ENCODER_PREFIX), None, None
    if manifest.finder:
        load_strictly(finder := FinderNet(manifest.finder.channels).eval(), taken(FINDER_PREFIX), _MISFIT)
    if manifest.familiar_within is not None:
        familiarity = Familiarity(manifest.architecture.token_width)
        load_strictly(familiarity, taken(FAMILIARITY_PREFIX), _MISFIT)
    members = [CMCNet(manifest.architecture, manifest.classes) for _ in range(manifest.members)]
    load_strictly(ensemble := Ensemble(members, manifest.classes), state, _MISFIT)
    published = None if manifest.architecture.tuning == "full" else fetch_weights(manifest.encoder, local)
    encoder = ViewEncoder(manifest.encoder, manifest.preprocessing, manifest.architecture, published)
    load_strictly(encoder, tuned, _MISFIT, encoder.trained_state())
    return Networks(encoder, ensemble, finder, familiarity)
