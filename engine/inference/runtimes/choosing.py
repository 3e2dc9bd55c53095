"""Which runtime a model gets on this computer."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from engine.errors import UserError
from engine.inference.runtimes.fallback import Interim, WithFallback
from engine.inference.runtimes.graph_files import GraphFiles, Plan
from engine.inference.runtimes.onnx_runtime import OnnxRuntime
from engine.inference.runtimes.runtime import Runtime, Stage, Tell
from engine.model_folder.manifest import Manifest, checked_weights

Preference = Literal["auto", "cpu", "exact"]
_FEWEST_FOR_CUDA = 200  # crops; the CPU has encoded fewer before torch has loaded


def preference_for(crops: int, asked: Preference) -> Preference:
    return "cpu" if asked == "auto" and crops < _FEWEST_FOR_CUDA else asked


@dataclass(frozen=True)
class Opening:
    folder: Path
    manifest: Manifest
    identity: str
    encoder_weights: Path | None
    tell: Tell
    at_once: bool = False  # answer with what is ready, while the fast path is built or CUDA is opened

    def runtime(self, preference: Preference) -> Runtime:
        checked_weights(self.folder, self.manifest)
        if self.encoder_weights:
            self._fetch_encoder()
        if preference == "exact":
            return self._torch()
        # The driver's own program stands in for asking torch, which takes seconds to load.
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        if preference == "cpu" or hidden or not shutil.which("nvidia-smi") or not find_spec("torch"):
            return self._cpu()
        if not self.at_once:
            return WithFallback(self._cuda, self._cpu, self.tell)
        # The model is ready by then, and its description says what became of CUDA.
        cpu, quietly = self._cpu(), replace(self, tell=lambda _text, _percent: None)
        return Interim(cpu, lambda: WithFallback(quietly._cuda, lambda: cpu, quietly.tell))

    def _cpu(self) -> Runtime:
        files = GraphFiles(self.folder, self.manifest, self.identity)
        if runtime := self._as_planned(files):
            return runtime
        graphs = files.read_stages(files.exact)
        if len(graphs) < len(files.exact) and not find_spec("torch"):
            raise UserError(
                f"{self.folder} has no graphs, and this installation has no torch to make them; where the model was "
                f"trained, run: python -m engine.prepare --ship --model {self.folder.name}"
            )

        def exact() -> Runtime:
            return OnnxRuntime(graphs, "fp32") if len(graphs) == len(files.exact) else self._torch()

        if self.at_once:
            return Interim(exact(), lambda: self._prepared(files))
        if Stage.ENCODER not in graphs:
            self._fetch_encoder()
        self.tell("Preparing the model for this computer, once…", None)
        if not isinstance(prepared := self._prepared(files), str):
            return prepared
        runtime = exact()  # which raises the cause, if that lies in the model
        self.tell(f"The exact path runs, {prepared}", None)
        return runtime

    def _prepared(self, files: GraphFiles) -> Runtime | str:
        """In a process of its own, so that torch's memory goes back when it ends."""
        given = [f"--encoder-weights={self.encoder_weights}"] if self.encoder_weights else []
        command = [sys.executable, "-P", "-m", "engine.prepare", f"--model={self.folder}", *given]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        last_line = (result.stderr.strip().splitlines() or ["it was stopped"])[-1]
        return self._as_planned(files) or f"as the fast path could not be built ({last_line.removeprefix('error: ')})"

    def _as_planned(self, files: GraphFiles) -> Runtime | None:
        if not (saved := files.read(files.plan)):
            return None
        if (plan := Plan.model_validate_json(saved)).path == "torch":
            return self._torch()
        names = files.exact | ({Stage.ENCODER: plan.encoder} if plan.encoder else {})
        graphs = files.read_stages(names)
        if len(graphs) < len(names):
            return None
        return OnnxRuntime(graphs, plan.path, partial(self._exact_encoder, files) if plan.encoder else None)

    def _exact_encoder(self, files: GraphFiles) -> Runtime:
        graph = files.read(files.exact[Stage.ENCODER])
        return OnnxRuntime({Stage.ENCODER: graph}, "fp32") if graph else self._torch()

    def _torch(self, device: str = "cpu") -> Runtime:
        import torch

        from engine.inference.runtimes.stages import stages_of
        from engine.inference.runtimes.torch_runtime import TorchRuntime
        from engine.model_folder.loading import load_networks

        self._fetch_encoder()
        networks = load_networks(self.folder, self.manifest, self.encoder_weights)
        return TorchRuntime(stages_of(networks), torch.device(device))

    def _cuda(self) -> Runtime | None:
        import torch

        from engine.inference.runtimes.cuda_runtime import CudaRuntime
        from engine.inference.runtimes.fidelity import MOST_DIFFERENCE, Check, difference
        from engine.inference.runtimes.torch_runtime import TorchRuntime

        if not torch.backends.cuda.is_built():
            return None
        torch.cuda.init()  # raises what is wrong with the driver
        exact, check = self._torch("cuda"), Check.of(self.manifest)
        assert isinstance(exact, TorchRuntime)
        expected, fast = check.probabilities(exact), CudaRuntime(exact.stages)
        return fast if difference(check.probabilities(fast), expected) <= MOST_DIFFERENCE else exact

    def _fetch_encoder(self) -> None:
        from engine.models.hub import fetch_weights  # the hub's client is slow to import

        def downloading(done: int, total: int) -> None:
            text = f"Downloading the image encoder, once: {done // 10**6} of {total // 10**6} MB"
            self.tell(text, 100 * done // max(total, 1))

        if self.manifest.architecture.tuning != "full":
            spec = self.manifest.encoder
            spec.check(fetch_weights(spec, self.encoder_weights, downloading))
