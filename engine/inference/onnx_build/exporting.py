"""From torch to ONNX, so that each network is defined once."""

import logging
import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from engine.imaging.echo_statistics import STATISTIC_COUNT
from engine.imaging.geometry import Plane
from engine.imaging.windows import CLOSE_SIDE, MASK_SIDE, PANE_SIDE, Hint
from engine.inference.runtimes.runtime import Stage
from engine.model_folder.manifest import Manifest

_OPSET = 23


@torch.no_grad()
def export_stage(stage: Stage, stages: dict[Stage, nn.Module], manifest: Manifest) -> bytes:
    side, design = manifest.preprocessing.side, manifest.architecture
    examples: tuple[Tensor, ...] = (torch.zeros(1, side, side),)
    free = None
    if stage is Stage.ENCODER:
        stages[stage](*examples)  # it learns its grid as it first runs
    elif stage is Stage.HEADS:
        width = design.token_width + STATISTIC_COUNT * design.statistics
        examples = torch.zeros(3, 2, width), torch.zeros(3, 2, len(Plane))
        free = [{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}] * 2
    elif stage is Stage.DETECTOR:
        examples = (torch.zeros(1, PANE_SIDE, PANE_SIDE),)
    elif stage is Stage.OUTLINER:
        examples = (torch.zeros(1, CLOSE_SIDE, CLOSE_SIDE),)
    elif stage is Stage.FINDER:
        maps = stages[Stage.ENCODER](*examples)[1]
        examples = maps, torch.zeros(1, MASK_SIDE, MASK_SIDE), torch.zeros(1, len(Hint), MASK_SIDE, MASK_SIDE)
    return exported(stages[stage], examples, free)


def exported(module: nn.Module, examples: tuple[Tensor, ...], free: list[dict[int, Any]] | None = None) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module, examples, dynamo=True, dynamic_shapes=free, opset_version=_OPSET, verbose=False
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this computer's paths
    return model.SerializeToString()
