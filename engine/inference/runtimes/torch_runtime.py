"""The exact path: the networks as they were trained, in fp32."""

from collections.abc import Callable, Mapping

import torch
from torch import nn

from engine.inference.runtimes.runtime import Floats, Runtime, Stage


class TorchRuntime:
    exact: Callable[[], Runtime] | None = None

    def __init__(self, stages: Mapping[Stage, nn.Module], device: torch.device) -> None:
        self.stages, self.device = {stage: module.to(device) for stage, module in stages.items()}, device
        self.description = f"{device.type.upper()}, torch fp32"
        self.batch = 1 if device.type == "cpu" else 16

    @torch.no_grad()
    def run(self, stage: Stage, *inputs: Floats) -> list[Floats]:
        outputs = self.stages[stage](*(torch.tensor(each, device=self.device) for each in inputs))
        return [each.cpu().numpy() for each in (outputs if isinstance(outputs, tuple) else [outputs])]
