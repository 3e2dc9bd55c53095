"""The default path on a CPU: ONNX graphs, with no need of torch."""

import os
from collections.abc import Callable, Mapping

import numpy as np
import onnxruntime

from engine.inference.runtime import Floats, Runtime, Stage

onnxruntime.disable_telemetry_events()  # for builds that do not read ORT_DISABLE_TELEMETRY


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors reach us as exceptions
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0"))  # as torch does; 0 is every core
    # Threads that spin on after a run would take the cores from the next graph, and from the window.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxRuntime:
    batch = 1

    def __init__(
        self, graphs: Mapping[Stage, bytes], precision: str, exact: Callable[[], Runtime] | None = None
    ) -> None:
        self.exact = exact
        self._sessions = {stage: open_session(graph) for stage, graph in graphs.items()}
        self.description = f"CPU, {precision}"

    def run(self, stage: Stage, *inputs: Floats) -> list[Floats]:
        session = self._sessions[stage]
        names = [each.name for each in session.get_inputs()]
        if session.get_inputs()[0].shape[0] != 1 or len(inputs[0]) == 1:
            return session.run(None, dict(zip(names, inputs, strict=True)))
        # A CPU gains nothing from a batch of images, and fixed shapes let more of the graph be fused.
        rows = [self.run(stage, *(each[None] for each in row)) for row in zip(*inputs, strict=True)]
        return [np.concatenate(outputs) for outputs in zip(*rows, strict=True)]
