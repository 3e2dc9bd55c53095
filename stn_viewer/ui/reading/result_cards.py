"""The two results, side by side and never mixed: the reader's, and the model's."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QSizePolicy

from engine.inference.suggestion import Suggestion
from stn_viewer.reading.assessment import Assessment
from stn_viewer.reading.trust import LEAST_KAPPA, LEAST_PROBABILITY, pivotal_doubt
from stn_viewer.reporting.wording import advice_for
from stn_viewer.ui.kit.widgets import (
    button,
    column,
    label,
    percent,
    points_text,
    row,
    sentence,
    set_plain_tip,
    set_role,
)
from stn_viewer.ui.reading.desk import Desk

_UNFAMILIAR = "Unlike the images that this model learned from."
_ACCEPT_ALL_TIP = (
    f"Ctrl+A. Takes each unanswered feature whose kappa is at least {LEAST_KAPPA} "
    f"and whose probability is at least {LEAST_PROBABILITY:.0%}."
)


class Card(QFrame):
    def __init__(self, title: str, role: str) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.title = label(title, role)
        self.level = label(role="level")
        self.facts = label(wrap=True)
        self.detail = label(wrap=True)
        self.caption = label(role="muted", wrap=True)
        self.caption.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.caption.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        # It is what gives way where the card is too small.
        self.caption.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.caption.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.headline = row(self.level, self.facts, spacing=10)
        self.headline.setStretchFactor(self.facts, 1)
        self.body = column(self.title, self.headline, self.detail, self.caption, spacing=3, margin=10)
        self.body.setStretchFactor(self.caption, 1)
        self.setLayout(self.body)

    def fill(self, level: str | None, facts: str, detail: str = "", caption: str = "") -> None:
        self.level.setText(level or "TR–")
        set_role(self.level, f"level {level}" if level else "level")
        for widget, text in ((self.facts, facts), (self.detail, detail), (self.caption, caption)):
            widget.setText(text)
            widget.setVisible(bool(text) or widget is self.caption)


class ReaderCard(Card):
    def __init__(self, desk: Desk, sign: Callable[[], None]) -> None:
        super().__init__("YOUR READ", "reader title")
        self.sign = button("Sign…", sign, "primary", "Sign the study (Ctrl+Enter)")
        self.headline.addWidget(self.sign)
        self._desk = desk
        desk.changed.connect(self._refresh)
        desk.dragged.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        study, read, assessment = self._desk.study, self._desk.read, self._desk.assessment
        self.sign.setVisible(self._desk.study is not None and not self._desk.is_signed)
        self.title.setText("YOUR READ, SIGNED" if self._desk.is_signed else "YOUR READ")
        if read.removed:
            self.fill(None, "Marked as no nodule", "" if self._desk.is_signed else "Ctrl+Z brings it back.")
            return
        score, advised = assessment.score, assessment.recommendation
        answered = bool(self._desk.read.findings.known())
        if score.level:
            facts = [points_text(score.points), *_size(assessment), score.level.meaning.replace(" ", "\u00a0")]
        elif score.conflict:
            facts = ["The answers conflict"]
        else:
            facts = [f"{points_text(score.points)} so far" if answered else "No answers yet"]
        detail = f"Still to answer: {', '.join(score.missing)}." if answered else ""
        if advised and study and self._desk.opened:
            detail = advice_for(study, self._desk.opened.number, read)[1]
        self.fill(score.level, " · ".join(facts), detail, assessment.caption if answered else "")
        set_role(self.detail, "danger" if score.conflict else "heading" if advised else "")


def _size(assessment: Assessment) -> list[str]:
    if assessment.size is None:
        return []
    return [f"{assessment.size.reported_mm}\u00a0mm" + (", estimated" if assessment.size_is_estimate else "")]


class ModelCard(Card):
    def __init__(self, desk: Desk) -> None:
        super().__init__("", "model title")
        self._desk = desk
        self.progress = QProgressBar(textVisible=False)
        self.retry = button("Try again", desk.model.start)
        self.body.insertWidget(2, self.progress)
        self.accept_all = button("Accept all", desk.editor.accept_all, "accept", _ACCEPT_ALL_TIP)
        self.why = button("Why?", desk.explain_next, "accept", "Each feature's heat map in turn (F8)")
        self.warning = label(role="model", wrap=True)
        self.body.insertWidget(3, self.warning)
        for each in (self.retry, self.why, self.accept_all):
            self.headline.addWidget(each)
        desk.changed.connect(self._refresh)
        desk.suggester.changed.connect(self._refresh)
        desk.blind_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        suggester, status = self._desk.suggester, self._desk.model.status
        self.title.setText("SUGGESTION")
        self.retry.setVisible(status.state == "failed")
        set_plain_tip(self.retry, sentence(status.text))
        self.progress.setVisible(status.percent is not None)
        self.progress.setValue(status.percent or 0)
        self._refresh_trust(suggester.suggestion)
        if self._desk.blind:
            self.fill(None, "Blind mode", "The model and other readers are hidden. F7 shows them.")
        elif suggestion := suggester.suggestion:
            least = "At least " if suggestion.level_is_minimum else ""
            facts = f"{least}{points_text(suggestion.points)}"
            if status.state == "failed":
                facts += ", as saved. The model is not running."
            self.title.setText(f"SUGGESTED BY {suggestion.model}")
            self.fill(suggestion.level, facts, _level_odds(suggestion), suggestion.caption)
        elif status.state == "failed":
            self.fill(None, "No suggestions. You can still read by hand.", sentence(status.text))
        elif status.state != "ready":
            self.fill(None, status.text)
        elif suggester.refusal:
            self.fill(None, "No suggestion", sentence(suggester.refusal))
        else:
            self.fill(None, "Looking…" if suggester.has_boxes else "Draw a box around the nodule.")

    def _refresh_trust(self, suggestion: Suggestion | None) -> None:
        desk, warning = self._desk, ""
        if suggestion:
            size = None if desk.read.biopsy else desk.assessment.size
            warning = _UNFAMILIAR if suggestion.unfamiliar else pivotal_doubt(desk.read.findings, suggestion, size)
        self.warning.setText(warning)
        self.warning.setVisible(bool(warning))
        self.why.setVisible(suggestion is not None)
        self.accept_all.setVisible(suggestion is not None and desk.can_edit)


def _level_odds(suggestion: Suggestion) -> str:
    # No-break spaces keep each level with its figure.
    odds = "   ".join(f"{level}\u00a0{percent(chance)}" for level, chance in suggestion.level_probabilities.items())
    second = suggestion.second_opinion
    return odds + (f"\nThe network's own level differs: {second.level}." if second and second.differs else "")
