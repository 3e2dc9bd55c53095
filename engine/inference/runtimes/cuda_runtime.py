"""The fast path on CUDA: the encoder in half precision, and each stage replayed as a CUDA graph."""

import copy
from collections.abc import Callable, Mapping
from functools import lru_cache

import torch
from torch import Tensor, nn

from engine.inference.runtimes.runtime import Floats, Runtime, Stage

_GRAPHS_KEPT = 12
_WARM_UPS = 3


class _Replay:
    """One stage at one size, recorded once. A replay launches its copies and all of its kernels in one call."""

    def __init__(self, module: nn.Module, shapes: tuple[tuple[int, ...], ...], dtype: torch.dtype) -> None:
        inputs = [torch.zeros(shape, pin_memory=True) for shape in shapes]

        def run() -> list[Tensor]:
            results = module(*(each.cuda(non_blocking=True).to(dtype) for each in inputs))
            return [each.float().contiguous() for each in (results if isinstance(results, tuple) else [results])]

        # Libraries choose kernels and take memory on first use, which a recording cannot hold.
        (aside := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):
            for _ in range(_WARM_UPS):
                results = run()
        torch.cuda.current_stream().wait_stream(aside)
        outputs = [torch.empty(each.shape, pin_memory=True) for each in results]
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            for output, result in zip(outputs, run(), strict=True):
                output.copy_(result, non_blocking=True)
        self._inputs, self._outputs = [each.numpy() for each in inputs], [each.numpy() for each in outputs]

    def __call__(self, inputs: tuple[Floats, ...]) -> list[Floats]:
        for held, given in zip(self._inputs, inputs, strict=True):
            held[: len(given)] = given
        self._graph.replay()
        torch.cuda.current_stream().synchronize()
        return [each[: len(inputs[0])].copy() for each in self._outputs]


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
