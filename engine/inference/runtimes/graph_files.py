"""Where a model's ONNX graphs are kept. Each file's name says what it was made from, and holds its own hash."""

import hashlib
import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from numpy.lib.introspect import opt_func_info
from platformdirs import user_cache_path

from engine.files import fingerprint_of, written_whole
from engine.inference.runtimes.runtime import Stage
from engine.model_folder.manifest import Manifest
from engine.records import Record

_REVISION = 3  # raise it when a stage, the export, the streamlining or the quantising changes


class Plan(Record):
    """How a model runs on this computer's CPU, as decided once."""

    path: Literal["int8", "fp32", "torch"]
    encoder: str = ""  # the int8 graph's name
    difference: float = 0  # in its probabilities from fp32's, on phantoms
    why: str = ""  # no faster path is used


def _machine() -> str:
    """What decides which integer kernels run. One home folder may serve several computers."""
    vector_units = sorted({kind["current"] for kinds in opt_func_info().values() for kind in kinds.values()})
    return fingerprint_of(platform.node(), platform.machine(), vector_units, version("onnxruntime"))


def _exporter() -> list[str]:
    """A model that could not be exported is tried again once these change."""
    return [version(name) for name in ("torch", "onnxscript") if find_spec(name)]


class GraphFiles:
    def __init__(self, folder: Path, manifest: Manifest, identity: str) -> None:
        self.cache = user_cache_path("stn-viewer", appauthor=False) / "graphs"
        self._shipped = folder  # `engine.prepare --ship` puts them there, for computers without torch
        design = manifest.architecture
        # Models on one frozen encoder share its graphs.
        tuned = "" if design.tuning == "frozen" else manifest.weights_sha256
        encoder = fingerprint_of(_REVISION, manifest.encoder, manifest.preprocessing, design.pooling, tuned)
        model = fingerprint_of(_REVISION, identity)
        self.exact = {Stage.ENCODER: f"encoder-{encoder}", Stage.HEADS: f"heads-{model}"}
        if manifest.finder:
            finding = [Stage.FINDER] if manifest.finder.channels else [Stage.DETECTOR, Stage.OUTLINER]
            self.exact |= {stage: f"{stage}-{model}" for stage in finding}
        machine = _machine()
        self._fast, self.plan = f"int8-{encoder}-{machine}", f"plan-{model}-{fingerprint_of(machine, _exporter())}"

    def fast(self, variant: str) -> str:
        return f"{self._fast}-{variant}"

    def read(self, name: str) -> bytes | None:
        """None where it is missing or damaged."""
        for path in self._copies(name):
            if path.suffix == f".{hashlib.sha256(content := path.read_bytes()).hexdigest()[:16]}":
                return content
        return None

    def read_stages(self, names: Mapping[Stage, str]) -> dict[Stage, bytes]:
        """Those that are there and whole."""
        return {stage: graph for stage, name in names.items() if (graph := self.read(name))}

    def write(self, name: str, content: bytes, folder: Path | None = None) -> None:
        (folder := folder or self.cache).mkdir(mode=0o700, parents=True, exist_ok=True)
        with written_whole(path := folder / f"{name}.{hashlib.sha256(content).hexdigest()[:16]}") as partial:
            partial.write_bytes(content)
        for stale in set(folder.glob(f"{name}.*")) - {path}:
            stale.unlink(missing_ok=True)

    def _copies(self, name: str) -> Iterator[Path]:
        for folder in (self._shipped, self.cache):
            yield from folder.glob(f"{name}.*")
