"""Runtimes that hand over to another while the model is in use."""

import threading
from collections.abc import Callable
from typing import Any

from engine.errors import first_line
from engine.inference.runtimes.runtime import Floats, Runtime, Stage, Tell


class _Handover:
    _runtime: Runtime
    _remark = ""

    @property
    def description(self) -> str:
        return ", ".join(filter(None, (self._runtime.description, self._remark)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runtime, name)


class Interim(_Handover):
    """One runtime, until a better one has been built. `build` gives that one, or else why there is none."""

    def __init__(self, runtime: Runtime, build: Callable[[], Runtime | str]) -> None:
        def hand_over() -> None:
            if isinstance(built := build(), str):
                self._remark = built
            else:
                self._runtime = built

        self._runtime, self.building = runtime, threading.Thread(target=hand_over, daemon=True)
        self.building.start()


class WithFallback(_Handover):
    """CUDA, unless it cannot be opened, and until it runs out of memory or its driver fails."""

    def __init__(self, cuda: Callable[[], Runtime | None], cpu: Callable[[], Runtime], tell: Tell) -> None:
        self._cpu, self._tell, self._on_cuda = cpu, tell, False
        try:
            opened = cuda()
        except RuntimeError as error:
            self._fall_back(error)
        else:
            self._runtime, self._on_cuda = opened or cpu(), opened is not None

    def run(self, stage: Stage, *inputs: Floats) -> list[Floats]:
        try:
            return self._runtime.run(stage, *inputs)
        except RuntimeError as error:
            if not self._on_cuda:
                raise
            self._fall_back(error)
            return self._runtime.run(stage, *inputs)

    def _fall_back(self, error: RuntimeError) -> None:
        self._on_cuda, self._remark = False, f"because CUDA failed ({first_line(error)})"
        self._tell(f"CUDA failed ({first_line(error)}), so the CPU takes over", None)
        self._runtime = self._cpu()
