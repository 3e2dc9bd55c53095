"""GDCM, the only decoder here for lossless JPEG, in a process of its own: on damaged data it aborts, not raises."""

import atexit
import pickle
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from pydicom.pixels import pixel_array

_ONE_AT_A_TIME = threading.Lock()


@cache
def _child() -> subprocess.Popen[bytes]:
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    atexit.register(child.kill)
    return child


def decode_with_gdcm(path: Path, options: dict[str, Any]) -> NDArray[Any]:
    with _ONE_AT_A_TIME:
        child = _child()
        assert child.stdin and child.stdout
        try:
            pickle.dump((path.absolute(), options), child.stdin)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            _child.cache_clear()
            child.kill()
            child.wait()
            answer = "its JPEG data stopped the decoder"
    if isinstance(answer, str):
        raise ValueError(answer)
    return answer


def _serve() -> None:
    """Until the pipe closes, as it does when the parent ends."""
    while True:
        path, options = pickle.load(sys.stdin.buffer)
        try:
            answer: object = pixel_array(path, decoding_plugin="gdcm", **options)
        except Exception as error:  # the parent explains it
            answer = str(error)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
