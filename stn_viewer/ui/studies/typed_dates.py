"""A date as people type it."""

import re
from contextlib import suppress
from datetime import date, datetime

from engine.errors import UserError

_YEAR_FIRST = ("%Y %m %d", "%Y %b %d", "%Y %B %d")
_YEAR_LAST = ("%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def typed_date(text: str) -> date | None:
    """None for a blank. One that could be read in two ways is refused."""
    if not (text := text.strip()):
        return None
    parts = re.findall(r"\d+|[^\W\d]+", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text))
    meant = set()
    for form in (*_YEAR_FIRST, *_YEAR_LAST):
        with suppress(ValueError):
            meant.add(datetime.strptime(" ".join(parts), form).date())
    if len(meant) > 1:
        raise UserError(f"{text} could be {' or '.join(map(str, sorted(meant)))}; type the one that you mean")
    if not meant:
        raise UserError(f"{text} is not a date; type year-month-day, such as 2026-01-31")
    return meant.pop()
