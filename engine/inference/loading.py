"""A model folder's weights, loaded strictly."""

from pathlib import Path

from safetensors.torch import load_file

from engine.errors import UserError
from engine.files import sha256
from engine.inference.manifest import ENCODER_PREFIX, WEIGHTS_FILE, Manifest
from engine.models.cmcnet import CMCNet, Ensemble
from engine.models.encoder import ViewEncoder
from engine.models.hub import DownloadProgress, fetch_weights
from engine.models.trunks import State, load_strictly

_MISFIT = "the model's weights do not fit its manifest"


def load_network(folder: Path, manifest: Manifest) -> tuple[Ensemble, State]:
    """The networks, and whatever training changed in the encoder."""
    path = folder / WEIGHTS_FILE
    if not path.is_file():
        raise UserError(f"the model's weights, {path}, are missing")
    if sha256(path) != manifest.weights_sha256:
        raise UserError(f"the model's weights, {path}, are damaged or cut off")
    state = load_file(path)
    tuned = {key.removeprefix(ENCODER_PREFIX): state.pop(key) for key in list(state) if key.startswith(ENCODER_PREFIX)}
    members = [CMCNet(manifest.architecture, manifest.classes) for _ in range(manifest.members)]
    network = Ensemble(members, manifest.classes)
    load_strictly(network, state, _MISFIT)
    return network, tuned


def load_encoder(
    manifest: Manifest, tuned: State, local: Path | None, progress: DownloadProgress | None = None
) -> ViewEncoder:
    whole = manifest.architecture.tuning == "full"
    published = None if whole else fetch_weights(manifest.encoder, local, progress)
    encoder = ViewEncoder(manifest.encoder, manifest.preprocessing, manifest.architecture, published)
    load_strictly(encoder, tuned, _MISFIT, encoder.trained_state())
    return encoder
