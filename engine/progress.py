"""Progress with time left: a bar on a terminal, and a line now and then in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_LOG_EVERY_SECONDS = 20


class _Logged(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:  # an empty one would wipe a bar
            print(self, file=sys.stderr, flush=True)


def progress(what: str, items: Iterable[Any] | None = None, total: int | None = None, *, silent: bool = False) -> Any:
    if sys.stderr.isatty():
        return tqdm(items, what, total, disable=silent, smoothing=0.05)
    line = "{desc}: {percentage:.0f}%, {remaining} left"
    pace = {"mininterval": _LOG_EVERY_SECONDS, "maxinterval": 3600, "delay": _LOG_EVERY_SECONDS, "miniters": 1}
    return _Logged(items, what, total, disable=silent, bar_format=line, leave=False, **pace)
