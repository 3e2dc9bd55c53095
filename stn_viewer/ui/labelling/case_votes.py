"""Why the open case came up, what each reader made of it, and its log."""

from collections.abc import Iterator

from PySide6.QtWidgets import QFrame

from engine.tirads import Feature, Findings, score
from stn_viewer.labelling.case import LoggedChange, OpenCase
from stn_viewer.labelling.labels import Kind, Label, Verdict, differences
from stn_viewer.labelling.queue_order import doubt
from stn_viewer.ui.kit.answer_keys import FEATURE_TITLES, answer_name
from stn_viewer.ui.kit.dialogs import show_lines
from stn_viewer.ui.kit.widgets import ElidedLabel, button, column, label, points_text, row, set_role
from stn_viewer.ui.labelling.annotator import Annotator
from stn_viewer.ui.labelling.tables import Cell, TextTable

_HEIGHT = 176


class CaseVotes(QFrame):
    def __init__(self, annotator: Annotator) -> None:
        super().__init__()
        self._annotator = annotator
        self.setProperty("role", "card")
        self.setFixedHeight(_HEIGHT)
        self.level, self.points, self.reason = label(role="level"), label(), ElidedLabel("heading")
        self.table = TextTable(stretched=False)
        self.log = button("Changes…", self._show_log, "small", "Who changed what, and when")
        headline = row(self.level, self.points, self.reason, self.log, spacing=12)
        headline.setStretchFactor(self.reason, 1)
        self.setLayout(column(headline, self.table, spacing=4, margin=8))
        self._listed: object = None
        annotator.changed.connect(self._refresh)

    def _refresh(self) -> None:
        opened = self._annotator.current.opened if self._annotator.current else None
        draft = opened.draft if opened else Label()
        result = score(draft.findings)
        self.level.setText(result.level or "TR–")
        set_role(self.level, f"level {result.level}" if result.level else "level")
        self.points.setText(points_text(result.points) + (" so far" if result.missing else ""))
        self.reason.setText(self._reason(opened) if opened else "")
        set_role(self.reason, "danger" if draft.conflict else "heading")
        self.log.setVisible(not self._annotator.workspace.blind)
        if opened is not self._listed:
            self._listed = opened
            rows = list(_rows(opened)) if opened else []
            self.table.fill(["Reader", "As", *FEATURE_TITLES.values(), "Location", "Had seen"], rows)

    def _reason(self, opened: OpenCase) -> str:
        if opened.draft.conflict:
            return opened.draft.conflict
        if self._annotator.workspace.blind:
            return "Blind: the model and other readers are hidden."
        if opened.kind is Kind.RULING:
            differing = differences(opened.votes)
            return f"The readers differ on {', '.join(differing)}." if differing else "Confirm it, or call it unusable."
        if disputed := self._annotator.disputes:
            return "The model disputes it: " + ", ".join(f"{name} {_named(disputed[name])}?" for name in disputed)
        if opened.case.frozen:
            return "In the test set, so the model's answers are hidden."
        return f"{doubt(opened.draft, opened.opinion, opened.case.lot)[0]}."

    def _show_log(self) -> None:
        if loaded := self._annotator.current:
            votes, title = self._annotator.workspace.votes, f"Changes to {loaded.opened.case.name}"
            self._annotator.fetch(
                lambda: votes.log(loaded.case_id), lambda log: show_lines(self, title, list(map(_logged, log)))
            )


def _named(value: str) -> str:
    return answer_name(value).lower()


def _cells(findings: Findings, tints: dict[Feature, str]) -> list[Cell]:
    return [(answer_name(findings[feature] or "–"), tints.get(feature, "text")) for feature in Feature]


def _rows(opened: OpenCase) -> Iterator[list[Cell]]:
    tints = {feature: "danger" for feature in Feature if feature in differences(opened.votes)}
    for vote in opened.votes:
        what: Cell = vote.kind.value if vote.verdict is Verdict.CONFIRMED else (vote.verdict.value, "danger")
        seen = [name for name, saw in (("model", vote.saw_model), ("readers", vote.saw_others)) if saw]
        had_seen = "–" if vote.kind is Kind.IMPORTED else ", ".join(seen) or "nothing"
        yield [vote.reader, what, *_cells(vote.label.findings, tints), vote.label.location or "–", had_seen]
    if opinion := opened.opinion:
        how = "out of fold" if opinion.out_of_fold else "predicted"
        yield [
            ("The model", "model"),
            (how, "model"),
            *_cells(opinion.findings, dict.fromkeys(Feature, "model")),
            "–",
            "–",
        ]


def _facts(label: Label | None) -> dict[str, object]:
    label = label or Label()
    boxes = {f"box {number}": box for number, box in enumerate(label.boxes, 1)}
    answers = {feature.value: label.findings[feature] for feature in Feature}
    return {**answers, "location": label.location, "level": label.level, "size": label.size, **boxes}


def _logged(change: LoggedChange) -> str:
    before, after = _facts(change.before), _facts(change.after)
    steps = [
        f"{name} {before.get(name) or '–'} → {now or '–'}" for name, now in after.items() if now != before.get(name)
    ]
    return f"{change.at.astimezone():%Y-%m-%d %H:%M:%S}  {change.reader}, {change.action}  {'; '.join(steps)}"
