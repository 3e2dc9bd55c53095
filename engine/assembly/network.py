"""A small convolutional network in NumPy: 3 x 3 layers with ReLU, and one linear layer on what is left."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from safetensors.numpy import load_file

from engine.assets import asset

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Network:
    name: str
    inputs: tuple[int, int, int]  # channels, rows, columns
    layers: tuple[tuple[int, int], ...]  # channels and stride of each
    outputs: int
    pool_rows: bool = False  # average down the image before the linear layer

    @property
    def path(self) -> Path:
        return asset("assembly") / f"{self.name}.safetensors"

    def __call__(self, batch: Floats) -> Floats:
        weights, x = _weights(self.path), batch.transpose(0, 2, 3, 1)
        for index, (channels, stride) in enumerate(self.layers):
            padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
            windows = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::stride, ::stride]
            kernel = weights[f"{index}.weight"].transpose(2, 3, 1, 0).reshape(-1, channels)
            x = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, len(kernel)) @ kernel + weights[f"{index}.bias"]
            x = np.maximum(x, 0).reshape(*windows.shape[:3], channels)
        x = x.transpose(0, 3, 1, 2)
        features = (x.mean(axis=2) if self.pool_rows else x).reshape(len(x), -1)
        return features @ weights["head.weight"].T + weights["head.bias"]


@cache
def _weights(path: Path) -> dict[str, Floats]:
    return {name: values.astype(np.float32) for name, values in load_file(path).items()}
