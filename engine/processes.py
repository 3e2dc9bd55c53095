"""Child processes that end with their parent, and report their progress as data.

Run as a module, this is the child's side: it starts watching the parent, and then runs the module that was asked for.
"""

import _thread
import json
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

PROGRESS_VARIABLE = "STN_PROGRESS_AS_JSON"
PROGRESS_PREFIX = "progress: "
_ERROR_PREFIX = "error: "
_SECONDS_TO_TIDY = 5


@dataclass(frozen=True)
class Progress:
    text: str
    percent: int | None = None


def start(module: str, arguments: Sequence[str] = (), **options: Any) -> subprocess.Popen[bytes]:
    """One of our modules in a new process. `options` are Popen's."""
    # -P: a folder named `engine` in the working directory is not ours to run.
    command = [sys.executable, "-P", "-m", __name__, str(os.getpid()), module, *arguments]
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen(command, **options)


def run(module: str, arguments: Sequence[str], on_line: Callable[[], object] = bool) -> list[bytes]:
    """A command's lines of output. Its progress and errors go to our own standard error."""
    with start(module, arguments, stdout=subprocess.PIPE) as process:
        try:
            lines = []
            for line in process.stdout or ():
                lines.append(line)
                on_line()
            process.wait()
            return lines
        finally:
            process.kill()


class Child:
    """A running module whose output is handed over as it comes, on threads of this object's own."""

    def __init__(
        self,
        module: str,
        arguments: Sequence[str] = (),
        *,
        on_line: Callable[[bytes], object] = bool,
        on_progress: Callable[[Progress], object] = bool,
        on_end: Callable[["Child"], object] = bool,
    ) -> None:
        pipe, environment = subprocess.PIPE, os.environ | {PROGRESS_VARIABLE: "1", "PYTHONUTF8": "1"}
        self.process = start(module, arguments, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
        self.errors: list[str] = []
        self.last_message = ""
        self._on_line, self._on_progress, self._on_end = on_line, on_progress, on_end
        self._reader = threading.Thread(target=self._read, name="child output", daemon=True)
        self._reader.start()

    def send(self, line: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def cancel(self) -> None:
        """Ask it to tidy up and end. It is killed if that takes long."""
        self.process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
        deadline = threading.Timer(_SECONDS_TO_TIDY, self.process.kill)
        deadline.daemon = True
        deadline.start()

    def kill(self) -> None:
        self.process.kill()

    def wait(self) -> int:
        """Its exit status, once all its output has been handed over."""
        self._reader.join()
        return self.process.returncode

    def _read(self) -> None:
        messages = threading.Thread(target=self._read_messages, name="child messages", daemon=True)
        messages.start()
        for line in self.process.stdout or ():
            self._on_line(line)
        self.process.wait()
        messages.join()
        self._on_end(self)

    def _read_messages(self) -> None:
        for raw in self.process.stderr or ():
            line = raw.decode(errors="replace").strip()
            if line.startswith(_ERROR_PREFIX):
                self.errors.append(line.removeprefix(_ERROR_PREFIX))
            elif line.startswith(PROGRESS_PREFIX):
                self._on_progress(Progress(**json.loads(line.removeprefix(PROGRESS_PREFIX))))
            elif line:
                self.last_message = line
                self._on_progress(Progress(line))


def _end_with(parent_id: int) -> None:
    import psutil

    try:
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    except psutil.NoSuchProcess:
        pass
    _thread.interrupt_main()
    time.sleep(_SECONDS_TO_TIDY)
    os._exit(1)


if __name__ == "__main__":
    _, parent_process, *sys.argv = sys.argv
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a parent in the background ignores it
    threading.Thread(target=_end_with, args=[int(parent_process)], daemon=True).start()
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
