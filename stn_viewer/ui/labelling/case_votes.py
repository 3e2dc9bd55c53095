"""Why the open case came up, what each reader made of it, and its log."""

from collections.abc import Iterator

from PySide6.QtWidgets import QFrame

from engine.tirads import Feature, Findings, score
from stn_viewer.labelling.case import LoggedChange, OpenCase
from stn_viewer.labelling.labels import Kind, Label, Verdict, differences, standing
from stn_viewer.labelling.queue_order import doubt
from stn_viewer.labelling.sessions.editor import LabelEditor
from stn_viewer.ui.kit.answer_keys import FEATURE_TITLES, answer_name
from stn_viewer.ui.kit.dialogs import show_lines
from stn_viewer.ui.kit.widgets import ElidedLabel, button, column, label, points_text, row, set_plain_tip, set_role
from stn_viewer.ui.labelling.tables import Cell, TextTable

_TABLE_HEIGHT = 118


class CaseVotes(QFrame):
    def __init__(self, editor: LabelEditor) -> None:
        super().__init__()
        self._annotator, self._assistant = editor.annotator, editor.assistant
        self.setProperty("role", "card")
        self.level, self.points, self.reason = label(role="level"), label(), ElidedLabel("heading")
        self.table = TextTable(stretched=False)
        self.table.setFixedHeight(_TABLE_HEIGHT)
        self.log = button("Changes…", self._show_log, "small", "Who changed what, and when")
        headline = row(self.level, self.points, self.reason, self.log, spacing=12)
        headline.setStretchFactor(self.reason, 1)
        self.setLayout(column(headline, self.table, spacing=4, margin=8))
        self._listed: object = None
        self._assistant.changed.connect(self._refresh)

    def _refresh(self) -> None:
        opened = self._annotator.current.opened if self._annotator.current else None
        draft = opened.draft if opened else Label()
        result = score(draft.findings)
        self.level.setText(result.level or "TR–")
        set_role(self.level, f"level {result.level}" if result.level else "level")
        self.points.setText(points_text(result.points) + (" so far" if result.missing else ""))
        self.reason.setText(self._reason(opened) if opened else "")
        set_plain_tip(self.reason, self.reason.text())
        set_role(self.reason, "danger" if draft.conflict else "heading")
        if opened and opened is not self._listed:
            self._listed, rows = opened, list(_rows(opened))
            self.table.fill(["Reader", "As", *FEATURE_TITLES.values(), "Location", "Size", "Had seen"], rows)
            self.table.setVisible(bool(rows))

    def _reason(self, opened: OpenCase) -> str:
        if opened.draft.conflict:
            return opened.draft.conflict
        if opened.kind is Kind.RULING:
            flags = [vote for vote in standing(opened.votes) if vote.verdict is Verdict.FLAGGED]
            reasons = [
                f"{vote.reader} flagged it{f': {vote.note}' if vote.note else ''}".rstrip(".") + "." for vote in flags
            ]
            if differing := _differences(opened):
                reasons.append(f"The readers differ on {', '.join(differing)}.")
            return " ".join(reasons) or "Confirm it, or call it unusable."
        if opened.sight.why:
            return opened.sight.why
        case = opened.case
        if not (case.label and case.label.has_answers):
            if self._assistant.refusal:
                return f"No suggestion: {self._assistant.refusal}."
            if opened.draft.no_nodule:
                return "It is said to show no nodule."
            return "Describe the nodule." if opened.draft.has_box else "Box the nodule, or say that there is none."
        if disputed := self._assistant.disputes:
            return "The model disputes it: " + ", ".join(f"{name} {_named(disputed[name])}?" for name in disputed)
        return f"{doubt(opened.draft, opened.opinion, case.random_key, case.model_labelled)[0]}."

    def _show_log(self) -> None:
        if loaded := self._annotator.current:
            title = f"Changes to {loaded.opened.case.name}"
            self._annotator.load_log(lambda log: show_lines(self, title, list(map(_logged, log))))


def _named(value: str) -> str:
    return answer_name(value).lower()


def _differences(opened: OpenCase) -> list[str]:
    return differences([vote.label for vote in standing(opened.votes)])


def _cells(findings: Findings, tints: dict[str, str]) -> list[Cell]:
    return [(answer_name(findings[feature] or "–"), tints.get(feature, "text")) for feature in Feature]


def _rows(opened: OpenCase) -> Iterator[list[Cell]]:
    tints = dict.fromkeys(_differences(opened), "danger")
    for vote in opened.votes:
        what: Cell = ("model-labelled", "model") if vote.model_labelled else vote.kind.value
        if vote.verdict is not Verdict.CONFIRMED or vote.label.no_nodule:
            what = "no nodule" if vote.verdict is Verdict.CONFIRMED else vote.verdict.value, "danger"
        seen = [name for name, saw in (("model", vote.saw_model), ("readers", vote.saw_others)) if saw]
        had_seen = ", ".join(seen) or "nothing" if vote.kind.is_review else "–"
        place = vote.label.location or "–", tints.get("location", "text")
        size = f"{vote.label.size} mm" if vote.label.size else "–", tints.get("size", "text")
        yield [vote.reader, what, *_cells(vote.label.findings, tints), place, size, had_seen]
    if (opinion := opened.opinion) and any(vote.label.has_answers for vote in opened.votes):
        how = "out of fold" if opinion.out_of_fold else "predicted"
        answers = _cells(opinion.findings, dict.fromkeys(Feature, "model"))
        yield [("The model", "model"), (how, "model"), *answers, "–", "–", "–"]


def _facts(label: Label | None) -> dict[str, object]:
    label = label or Label()
    facts: dict[str, object] = {feature.value: label.findings[feature] for feature in Feature}
    facts |= {"location": label.location, "level": label.level, "size": label.size, "no nodule": label.no_nodule}
    for number, each in enumerate(label.markings, 1):
        outline = f"{len(each.outline)} points" if each.outline else None
        facts |= {f"box {number}": each.box, f"outline {number}": outline, f"plane {number}": each.plane}
    return facts


def _logged(change: LoggedChange) -> str:
    before, after = _facts(change.before), _facts(change.after)
    changed = (name for name in before | after if (before.get(name) or None) != (after.get(name) or None))
    steps = [f"{name} {before.get(name) or '–'} → {after.get(name) or '–'}" for name in changed]
    return f"{change.at.astimezone():%Y-%m-%d %H:%M:%S}  {change.reader}, {change.action}  {'; '.join(steps)}"
