"""Timing that shares a busy computer's noise evenly among the things compared."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping


def milliseconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - start)


def in_turns(jobs: Mapping[str, Callable[[], object]], turns: int, runs: int = 1) -> dict[str, float]:
    """Each job's median. The first run of each turn is not counted: the last job's threads may still be spinning."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(turns):
        for name, job in jobs.items():
            times[name] += [milliseconds(job) for _ in range(1 + runs)][1:]
    return {name: statistics.median(each) for name, each in times.items()}


def python(*arguments: object) -> str:
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, encoding="utf-8")
    if result.returncode:
        raise SystemExit(result.stderr)
    return result.stdout


def table_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
