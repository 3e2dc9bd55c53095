"""The fast path on CUDA: the encoder in half precision, and each stage replayed as a CUDA graph."""

import copy
from collections.abc import Callable, Mapping
from functools import lru_cache

import torch
from torch import Tensor, nn

from engine.inference.runtime import Floats, Runtime, Stage

_GRAPHS_KEPT = 12
_WARM_UPS = 3


class _Replay:
    """One stage at one size, recorded once. A replay launches all of its kernels in one call."""

    def __init__(self, module: nn.Module, shapes: tuple[tuple[int, ...], ...], dtype: torch.dtype) -> None:
        self._inputs = [torch.zeros(shape, dtype=dtype, device="cuda") for shape in shapes]
        # Libraries choose kernels and take memory on first use, which a recording cannot hold.
        (aside := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):
            for _ in range(_WARM_UPS):
                module(*self._inputs)
        torch.cuda.current_stream().wait_stream(aside)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            outputs = module(*self._inputs)
            self._outputs: list[Tensor] = [
                each.float() for each in (outputs if isinstance(outputs, tuple) else [outputs])
            ]

    def __call__(self, inputs: tuple[Floats, ...]) -> list[Floats]:
        for held, given in zip(self._inputs, inputs, strict=True):
            held[: len(given)].copy_(torch.tensor(given))
        self._graph.replay()
        return [each[: len(inputs[0])].cpu().numpy() for each in self._outputs]


class CudaRuntime:
    description = "CUDA, fp16"
    batch = 16
    exact: Callable[[], Runtime] | None = None

    def __init__(self, stages: Mapping[Stage, nn.Module]) -> None:
        self._stages = {stage: module.cuda() for stage, module in stages.items()}
        # fp16 has three more bits than bf16. An encoder that overflows it fails the check against fp32.
        self._stages[Stage.ENCODER] = copy.deepcopy(self._stages[Stage.ENCODER]).half()
        self._replay = lru_cache(_GRAPHS_KEPT)(self._record)

    @torch.no_grad()
    def run(self, stage: Stage, *inputs: Floats) -> list[Floats]:
        batch = 1 << (len(inputs[0]) - 1).bit_length()  # so that a few recordings serve every size
        return self._replay(stage, tuple((batch, *each.shape[1:]) for each in inputs))(inputs)

    def _record(self, stage: Stage, shapes: tuple[tuple[int, ...], ...]) -> _Replay:
        return _Replay(self._stages[stage], shapes, torch.float16 if stage is Stage.ENCODER else torch.float32)
