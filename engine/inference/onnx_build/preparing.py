"""Making a model's graphs, and choosing the fastest that is faithful on this computer."""

import time
from functools import cache
from pathlib import Path

import onnx

from engine.errors import UserError, first_line
from engine.inference.onnx_build.quantising import Inputs, calibrate, largest_weight, quantised
from engine.inference.onnx_build.streamlining import streamlined
from engine.inference.runtimes.fidelity import CALIBRATION_SEEDS, MOST_DIFFERENCE, Check, difference, phantom_crops
from engine.inference.runtimes.graph_files import GraphFiles, Plan
from engine.inference.runtimes.onnx_runtime import OnnxRuntime
from engine.inference.runtimes.runtime import Floats, Runtime, Stage
from engine.model_folder.manifest import Manifest

_MOST_EXPORT_DIFFERENCE = 1e-4
_SPARED = (0, 0.25, 0.5)  # of the encoder's first layers left in fp32, in the order tried


class NotExportable(UserError):
    """The exact path can still run."""


def exact_graphs(folder: Path, manifest: Manifest, files: GraphFiles, local: Path | None) -> dict[Stage, bytes]:
    graphs = files.read_stages(files.exact)
    if missing := [stage for stage in files.exact if stage not in graphs]:
        import torch  # a package made for reading has the graphs, and no torch

        from engine.inference.onnx_build.exporting import export_stage
        from engine.inference.runtimes.stages import stages_of
        from engine.inference.runtimes.torch_runtime import TorchRuntime
        from engine.model_folder.loading import load_networks

        stages, check = stages_of(load_networks(folder, manifest, local)), Check.of(manifest).first(2)
        try:
            graphs |= {stage: export_stage(stage, stages, manifest) for stage in missing}
            exported = check.probabilities(OnnxRuntime(graphs, "fp32"))
        except Exception as error:  # the exporter and the runtime each have many kinds
            raise NotExportable(f"ONNX cannot hold this model ({first_line(error)})") from error
        if (
            difference(exported, check.probabilities(TorchRuntime(stages, torch.device("cpu"))))
            > _MOST_EXPORT_DIFFERENCE
        ):
            raise NotExportable("this model's ONNX graphs differ from it")
        for stage in missing:
            files.write(files.exact[stage], graphs[stage])
    return graphs


def choose_plan(manifest: Manifest, files: GraphFiles, graphs: dict[Stage, bytes]) -> Plan:
    check = Check.of(manifest)
    exact, exact_seconds = _timed(check, OnnxRuntime(graphs, "fp32"))

    @cache
    def calibrated() -> tuple[onnx.ModelProto, dict[str, Inputs]]:
        """Not needed where another model on this encoder has left its int8 graph."""
        model = streamlined(onnx.load_from_string(graphs[Stage.ENCODER]))
        crops = phantom_crops(manifest, CALIBRATION_SEEDS)
        return model, calibrate(model, ({model.graph.input[0].name: crop[None]} for crop in crops))

    largest, why = largest_weight(), "the encoder has no layer that gains from int8"
    for spared in _SPARED:
        if not (fast := files.read(name := files.fast(f"{round(100 * spared)}"))):
            model, seen = calibrated()
            if not seen:
                break
            fast = quantised(model, seen, largest, spared).SerializeToString()
        ours, seconds = _timed(check, OnnxRuntime(graphs | {Stage.ENCODER: fast}, "int8"))
        if (differs := difference(ours, exact)) > MOST_DIFFERENCE:
            why = f"int8 moved its probabilities by {differs:.3f}"
        elif seconds > exact_seconds:
            return Plan(path="fp32", why="int8 is no faster here")
        else:
            files.write(name, fast)
            return Plan(path="int8", encoder=name, difference=differs)
    return Plan(path="fp32", why=why)


def _timed(check: Check, runtime: Runtime) -> tuple[Floats, float]:
    """In processor time, and the best of a few runs, since the computer may be busy."""
    times = []
    for _ in range(4):
        start = time.process_time()
        runtime.run(Stage.ENCODER, check.crops[:1])
        times.append(time.process_time() - start)
    return check.probabilities(runtime), min(times)
