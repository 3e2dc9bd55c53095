"""Dates and earlier scans as people type them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from unicodedata import normalize

from dateutil import parser

from engine.errors import UserError
from engine.tirads.systems import RiskSystem

_NUMERIC = r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}|\d{8}"
_DAY, _MONTH = r"\d{1,2}(?:st|nd|rd|th)?", r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WORDED = rf"{_DAY}\.?[- ]?{_MONTH}[-, ]*\d{{4}}|{_MONTH} {_DAY},? \d{{4}}"
_DATE = re.compile(rf"(?<![\w.])(?:{_NUMERIC}|{_WORDED})(?!\d)", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class TypedScan:
    days: tuple[date, ...]  # two where the day and the month could be either way round
    sizes: str
    level: str | None


def possible_dates(text: str, earliest_year: int = 1950) -> tuple[date, ...]:
    """Every past date that the text could mean, the one with the day first leading."""
    text = normalize("NFKC", text).strip()
    found = []
    for day_first in (True, False) if _DATE.fullmatch(text) else ():
        with suppress(ValueError, OverflowError):
            if re.match(r"\d{4}", text):  # year, month and day, in no other order
                found.append(date.fromisoformat("".join(part.zfill(2) for part in re.split("[-./]", text))))
            else:
                found.append(parser.parse(text, default=datetime(1, 1, 1), dayfirst=day_first).date())
    if not found:
        raise UserError(f"{text!r} is not a date; type one such as 2024-03-18 or 18 Mar 2024")
    if not (past := tuple(dict.fromkeys(day for day in found if day.year >= earliest_year and day <= date.today()))):
        raise UserError(f"{found[0]} is in the future, or too long ago")
    return past


def typed_scan(text: str, system: RiskSystem) -> TypedScan:
    """A date, a size and perhaps a category, in any order, as in "2024-03-18 12 x 8 x 15 TR3"."""
    text = " ".join(normalize("NFKC", text).split())
    if not (day := _DATE.search(text)):
        raise UserError("an earlier scan needs a date and a size, such as 2024-03-18 12 x 8 x 15 TR3")
    rest, level = f"{text[: day.start()]} {text[day.end() :]}", None
    for category in sorted(system.categories, key=lambda each: -len(each.label)):
        spellings = [category.label] if category.name.isdigit() else [category.label, category.name]
        loose = ("[- ]?".join(map(re.escape, re.findall(r"[a-z]+|\d+", each, re.IGNORECASE))) for each in spellings)
        rest, count = re.subn(rf"\b(?:{'|'.join(loose)})\b", " ", rest, count=1, flags=re.IGNORECASE)
        if count:
            level = category.name
            break
    return TypedScan(possible_dates(day[0]), rest.strip(" ,;:"), level)
