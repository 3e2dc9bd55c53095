"""The default path on a CPU: ONNX graphs, with no need of torch."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np
import onnxruntime

from engine.inference.runtimes.runtime import Floats, Runtime, Stage
from engine.threads import THREADS_ASKED

onnxruntime.disable_telemetry_events()  # for builds that do not read ORT_DISABLE_TELEMETRY

_MOST_LANES = 16


def open_session(graph: bytes, threads: int = THREADS_ASKED) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors reach us as exceptions
    options.intra_op_num_threads = threads
    # Threads that spin on after a run would take the cores from the next graph, and from the window.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    slower = ["SkipLayerNormFusion"]  # its kernel takes several times as long as the two that it replaces
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=slower)


class OnnxRuntime:
    """Images go one at a time, since fixed shapes let more of a graph be fused.

    One image has all the cores. Several have a core each, in lanes, where no core waits for another after each layer.
    """

    def __init__(
        self, graphs: Mapping[Stage, bytes], precision: str, exact: Callable[[], Runtime] | None = None
    ) -> None:
        self.exact, self.description, self._encoder = exact, f"CPU, {precision}", graphs[Stage.ENCODER]
        # The heads are over before a second thread could wake.
        self._sessions = {
            stage: open_session(graph, 1 if stage is Stage.HEADS else THREADS_ASKED) for stage, graph in graphs.items()
        }
        cores = THREADS_ASKED or os.cpu_count() or 1
        # Lanes hold a second copy of the weights, which is worth it only where those are small.
        self.batch = cores if precision == "int8" and cores <= _MOST_LANES else 1
        self._lanes = ThreadPoolExecutor(self.batch, "lane")

    def run(self, stage: Stage, *inputs: Floats) -> list[Floats]:
        if stage is Stage.HEADS:
            return _run(self._sessions[stage], inputs)
        rows = [[each[None] for each in row] for row in zip(*inputs, strict=True)]
        abreast = len(rows) - len(rows) % self.batch if stage is Stage.ENCODER and self.batch > 1 else 0
        outputs = list(self._lanes.map(partial(_run, self._lane_session), rows[:abreast])) if abreast else []
        outputs += [_run(self._sessions[stage], row) for row in rows[abreast:]]
        return [np.concatenate(each) for each in zip(*outputs, strict=True)]

    @cached_property
    def _lane_session(self) -> onnxruntime.InferenceSession:
        return open_session(self._encoder, 1)


def _run(session: onnxruntime.InferenceSession, inputs: Sequence[Floats]) -> list[Floats]:
    return session.run(None, {each.name: given for each, given in zip(session.get_inputs(), inputs, strict=True)})
