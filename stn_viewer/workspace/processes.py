"""One of the engine's commands in a child process, which does not outlive an interruption."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event


def run_engine(module: str, arguments: Sequence[str], on_line: Callable[[], object]) -> list[bytes]:
    """Its lines of output. Its progress and errors go straight to our standard error."""
    started: list[subprocess.Popen[bytes]] = []
    stopped = Event()

    def run() -> list[bytes]:
        command, lines = [sys.executable, "-P", "-m", module, *arguments], []
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
            started.append(process)
            if stopped.is_set():
                process.kill()
            for line in process.stdout or ():
                lines.append(line)
                on_line()
        return lines

    # Started on another thread, since an interruption in the middle of starting would leave it running.
    with ThreadPoolExecutor(1) as pool:
        try:
            job = pool.submit(run)
            while not job.done():
                wait([job], timeout=0.2)  # one long wait would not notice the app's interruption
            return job.result()
        finally:
            stopped.set()
            for process in started:
                process.kill()
