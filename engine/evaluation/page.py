"""One self-contained HTML report, with the same results as JSON beside it."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from engine.cli import RESEARCH_NOTICE
from engine.evaluation.metrics import METRICS, Report
from engine.files import written_whole

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; max-width: 1100px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; margin: 1em 0 }
th, td { border-bottom: 1px solid #d5dae1; padding: .3em .8em .3em 0; text-align: left; white-space: nowrap }
img { max-width: 100% }
strong { background: #efe3ff; padding: .2em .5em }
"""


class Page:
    def __init__(self, title: str, *, synthetic: bool) -> None:
        self._title = title
        self._parts = [f"<h1>{escape(title)}</h1>"]
        if synthetic:
            self._parts.append("<p><strong>Every image was synthetic, and so is every result here.</strong></p>")

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        def line(tag: str, cells: Sequence[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

        self._parts.append(f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>")

    def figure(self, png: bytes, description: str) -> None:
        self.paragraph(description)
        self._parts.append(
            f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        )

    def figures_of(self, report: Report, confusions: bytes) -> None:
        rows = [(task, own.cases, *(own.metrics[metric] for metric in METRICS)) for task, own in report.tasks.items()]
        self.table(["Task", "Nodules", *METRICS.values()], [*rows, ("mean", "", *map(report.mean.get, METRICS))])
        self.figure(confusions, "Confusion matrices, shaded by each row's share.")

    def save(self, folder: Path, results: Mapping[str, Any]) -> Path:
        self.paragraph(f"Intervals are 95%, from resampling patients. {RESEARCH_NOTICE}")
        head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(self._title)}</title>'
        html = "\n".join([head, f"<style>{_STYLE}</style>", *self._parts, "</html>"])
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in (("results.json", json.dumps(results, indent=2)), ("report.html", html)):
            with written_whole(folder / name) as partial:
                partial.write_text(text + "\n", encoding="utf-8")
        return folder / "report.html"


def colouring(labels: Sequence[Mapping[str, str]], tasks: Iterable[str]) -> tuple[str, list[str]]:
    """The task to colour points by: the one that most of them have, and the level if it ties."""
    task = max(reversed(list(tasks)), key=lambda task: sum(task in own for own in labels))
    return task, [own.get(task, "not labelled") for own in labels]
