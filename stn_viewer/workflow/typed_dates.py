"""The date in a dialog's field."""

from datetime import date

from engine.errors import UserError
from stn_viewer.reading.sessions.typed_history import possible_dates

_EARLIEST_YEAR = 1880  # it may be a birth date


def typed_date(text: str) -> date | None:
    """None for a blank. One that could be read in two ways is refused."""
    if not text.strip():
        return None
    day, *others = possible_dates(text, _EARLIEST_YEAR)
    if others:
        raise UserError(f"{text.strip()} could be {day} or {others[0]}; type the one that you mean")
    return day
