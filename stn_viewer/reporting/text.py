"""The report as plain text. The PDF and the SR have the same sections."""

from collections.abc import Sequence
from datetime import datetime

from engine.cli import RESEARCH_NOTICE
from stn_viewer.reading.study import Addendum, Section, Signed

TITLE = "Thyroid ultrasound report"
SYNTHETIC_NOTICE = "SYNTHETIC PHANTOM, NOT A PATIENT"


def _when(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M %Z")


def closing_sections(signed: Signed, addenda: Sequence[Addendum]) -> list[Section]:
    models = f"Suggestions came from {', '.join(signed.models)}; every answer is the reader's." if signed.models else ""
    lines = (
        f"{signed.reader}, {_when(signed.signed_at)}",
        f"Scored by {signed.rules}. {models}".strip(),
        RESEARCH_NOTICE,
    )
    return [
        Section("Signed", lines),
        *(Section("Addendum", (f"{each.reader}, {_when(each.added_at)}", *each.text.splitlines())) for each in addenda),
    ]


def opening_lines(signed: Signed, addenda: Sequence[Addendum]) -> list[str]:
    """An addendum may reverse the impression, so the top says that there is one."""
    amended = (
        [f"This report has {len(addenda)} addend{'um' if len(addenda) == 1 else 'a'}, at the end."] if addenda else []
    )
    return [*([SYNTHETIC_NOTICE] if signed.synthetic else []), *signed.patient, *amended]


def as_text(opening: Sequence[str], sections: Sequence[Section]) -> str:
    blocks = [(TITLE.upper(), *opening), *((section.heading.upper(), *section.lines) for section in sections)]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def report_text(signed: Signed, addenda: Sequence[Addendum]) -> str:
    return as_text(opening_lines(signed, addenda), [*signed.sections, *closing_sections(signed, addenda)])
