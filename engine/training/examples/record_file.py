"""Records of one size on disk, a few variants for each view, so that memory does not grow with the images."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class RecordFile:
    def __init__(self, path: Path, record: np.dtype[Any], variants: int) -> None:
        self.path, self.record, self.variants = path, record, variants

    def complete_views(self) -> int:
        return self.path.stat().st_size // (self.record.itemsize * self.variants) if self.path.exists() else 0

    def write(self, view: int, records: NDArray[Any]) -> None:
        self.path.touch(mode=0o600)
        with self.path.open("r+b") as file:
            file.seek(view * self.variants * self.record.itemsize)
            file.write(records.tobytes())

    def read(self, views: NDArray[np.int64], variants: NDArray[np.int64]) -> NDArray[Any]:
        if not (size := self.record.itemsize):
            return np.zeros(len(views), self.record)
        records = bytearray()
        with self.path.open("rb", buffering=0) as file:
            for row in (views * self.variants + variants).tolist():
                file.seek(row * size)
                records += file.read(size)
        return np.frombuffer(records, self.record)
