"""Image work on several cores. Pillow, NumPy and SciPy let go of the interpreter for most of it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS_ASKED = int(os.environ.get("OMP_NUM_THREADS") or 0)  # as torch reads it; 0 is every core
_THREADS = min(THREADS_ASKED or os.cpu_count() or 1, 8)  # more would only wait for the interpreter


def worked_ahead(job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Future[Result]]:
    """In order, and only a few ahead, so that memory does not grow. An error waits in its item's future."""
    with ThreadPoolExecutor(_THREADS, "ahead") as pool:
        started = deque[Future[Result]]()
        for item in items:
            started.append(pool.submit(job, item))
            if len(started) > _THREADS:
                yield started.popleft()
        while started:
            yield started.popleft()
