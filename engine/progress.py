"""Progress with time left: a bar on a terminal, a line now and then in a log, or JSON for a parent process."""

import json
import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from engine.processes import PROGRESS_PREFIX, PROGRESS_VARIABLE

_LOG_EVERY_SECONDS = 20


class _Logged(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:  # an empty one would wipe a bar
            print(self, file=sys.stderr, flush=True)


class _Reported(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            percent = round(100 * self.n / self.total) if self.total else None
            sys.stderr.write(PROGRESS_PREFIX + json.dumps({"text": str(self), "percent": percent}) + "\n")


def progress(what: str, items: Iterable[Any] | None = None, total: int | None = None, *, silent: bool = False) -> Any:
    if sys.stderr.isatty():
        return tqdm(items, what, total, disable=silent, smoothing=0.05)
    line = "{desc}: {percentage:.0f}%, {remaining} left"
    if os.environ.get(PROGRESS_VARIABLE):
        return _Reported(items, what, total, disable=silent, bar_format=line, leave=False, mininterval=0.5, miniters=1)
    pace = {"mininterval": _LOG_EVERY_SECONDS, "maxinterval": 3600, "delay": _LOG_EVERY_SECONDS, "miniters": 1}
    return _Logged(items, what, total, disable=silent, bar_format=line, leave=False, **pace)
