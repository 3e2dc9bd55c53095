"""Runtimes that hand over to another while the model is in use."""

import threading
from collections.abc import Callable
from typing import Any

from engine.errors import first_line
from engine.inference.runtime import Floats, Runtime, Stage, Tell


class _Handover:
    _runtime: Runtime

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runtime, name)


class Interim(_Handover):
    """One runtime, until a better one has been built. `build` gives that one, or else the cause."""

    def __init__(self, runtime: Runtime, build: Callable[[], tuple[Runtime | None, str]]) -> None:
        def hand_over() -> None:
            better, failure = build()
            if better:
                self._runtime = better
            else:
                runtime.description += f", as the fast path could not be built ({failure})"

        self._runtime, self.building = runtime, threading.Thread(target=hand_over, daemon=True)
        self.building.start()


class WithFallback(_Handover):
    """CUDA, until it runs out of memory or its driver fails."""

    def __init__(self, cuda: Runtime, cpu: Callable[[], Runtime], tell: Tell) -> None:
        self._runtime, self._tell = cuda, tell
        self._cpu: Callable[[], Runtime] | None = cpu

    def run(self, stage: Stage, *inputs: Floats) -> list[Floats]:
        try:
            return self._runtime.run(stage, *inputs)
        except RuntimeError as error:
            if not (cpu := self._cpu):
                raise
            self._cpu = None
            self._runtime = fallen_back(cpu, error, self._tell)
            return self._runtime.run(stage, *inputs)


def fallen_back(cpu: Callable[[], Runtime], error: RuntimeError, tell: Tell) -> Runtime:
    tell(f"CUDA failed ({first_line(error)}), so the CPU takes over", None)
    runtime = cpu()
    runtime.description += ", because CUDA failed"
    return runtime
