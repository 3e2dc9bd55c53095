"""The torch twin of assembly's NumPy network, its training loop, and its weights on disk."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from engine.assembly.network import Network


class Twin(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        channels, rows, cols = network.inputs
        self.convolutions, self.norms = nn.ModuleList(), nn.ModuleList()
        for width, stride in network.layers:
            self.convolutions.append(nn.Conv2d(channels, width, 3, stride, 1, bias=False))
            self.norms.append(nn.BatchNorm2d(width))
            channels, rows, cols = width, -(-rows // stride), -(-cols // stride)
        self.head = nn.Linear(channels * cols * (1 if network.pool_rows else rows), network.outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = norm(convolution(x)).relu_()
        return self.head((x.mean(2) if self.network.pool_rows else x).flatten(1))

    def fit(self, loss_of_a_batch: Callable[[], Tensor], steps: int, decay: float) -> None:
        optimiser = torch.optim.AdamW(self.parameters(), weight_decay=decay)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.15)
        self.train()
        for _ in range(steps):
            optimiser.zero_grad()
            loss_of_a_batch().backward()
            optimiser.step()
            schedule.step()
        self.eval()

    def save(self, path: Path) -> None:
        layers: dict[str, nn.Module] = {"head": self.head}
        for index, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
            layers[str(index)] = fuse_conv_bn_eval(convolution, norm)
        weights = nn.ModuleDict(layers).state_dict()
        save_file({name: values.half().contiguous() for name, values in weights.items()}, path)
