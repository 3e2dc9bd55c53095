"""The two results, side by side and never mixed: the reader's, and the model's."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QSizePolicy

from engine.inference.suggestion import Suggestion
from engine.tirads import Advice, caption
from stn_viewer.reading.assessment import AssessedNodule, suspicion_of
from stn_viewer.reading.finding import Finding, Kind, Presence
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reading.trust import LEAST_KAPPA, LEAST_PROBABILITY, pivotal_doubt, risk_text
from stn_viewer.reporting.report import report_of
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
from stn_viewer.ui.reading.words import plan_words
from stn_viewer.workspace.users import Permission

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
        self.body = column(self.title, self.headline, self.detail, self.caption, spacing=2, margin=7)
        self.body.setStretchFactor(self.caption, 1)
        self.setLayout(self.body)

    def fill(self, level: str | None, facts: str, detail: str = "", caption: str = "", rank: int = 0) -> None:
        """A level of None is one that is not known yet. `rank` gives its colour."""
        self.level.setText("TR–" if level is None else level)
        set_role(self.level, f"level TR{min(rank, 5)}" if rank else "level")
        set_plain_tip(self.caption, caption)
        for widget, text in ((self.facts, facts), (self.detail, detail), (self.caption, caption)):
            widget.setText(text)
            widget.setVisible(bool(text) or widget is self.caption)


class ReaderCard(Card):
    def __init__(self, session: ReadingSession, sign: Callable[[], object]) -> None:
        super().__init__("YOUR READ", "reader title")
        self._session = session
        self.sign = button("Sign…", sign, "primary", "Sign the study (Ctrl+Enter)")
        self.ready = button("Ready", Editor(session).mark_ready, "primary", "Ready for review (Ctrl+Shift+R)")
        self.headline.addWidget(self.sign)
        self.headline.addWidget(self.ready)
        session.changed.connect(self._refresh)
        session.dragged.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session, study, finding = self._session, self._session.study, self._session.finding
        may_sign = session.can_edit and session.station.workspace.user.may(Permission.SIGN)
        self.sign.setVisible(may_sign)
        self.ready.setVisible(session.can_edit and not may_sign)
        set_role(self.detail, "heading")
        if not study:
            self.fill(None, "")
        elif study.locked:
            self._show_signed(study, finding)
        else:
            self.title.setText(
                f"{study.title(finding).upper()}, BY {study.system.name.upper()}"
                if session.nodule
                else study.title(finding).upper()
            )
            if nodule := session.nodule:
                self._show_nodule(study, nodule)
            elif finding.presence is Presence.SEEN and finding.kind is Kind.NODE:
                self.fill("", suspicion_of(finding).capitalize())
            else:
                self.fill("", finding.presence.capitalize() if finding.presence is not Presence.SEEN else "")

    def _show_nodule(self, study: OpenStudy, nodule: AssessedNodule) -> None:
        finding, assessment, sizing = nodule.finding, nodule.assessment, nodule.sizing
        category, answered = assessment.category, bool(finding.features.known())
        points = [] if assessment.points is None else [points_text(assessment.points)]
        if category:
            size = (
                [f"{sizing.size.reported_mm}\u00a0mm" + (", estimated" if sizing.is_estimate else "")]
                if sizing.size
                else []
            )
            facts, detail = [*points, *size, category.meaning.replace(" ", "\u00a0")], plan_words(study, nodule)
        elif assessment.advice is Advice.CONFLICT:
            facts, detail = ["The answers conflict"], assessment.reason
        else:
            facts = [f"{points[0]} so far"] if answered and points else [] if answered else ["No answers yet"]
            detail = assessment.reason if answered else ""
        described = caption(finding.features, finding.location) if answered else ""
        self.fill(
            category.name if category else None, " · ".join(facts), detail, described, category.rank if category else 0
        )
        set_role(self.detail, "danger" if assessment.advice is Advice.CONFLICT else "heading" if category else "")

    def _show_signed(self, study: OpenStudy, finding: Finding) -> None:
        """As it was signed, and not by today's rules."""
        version = study.versions[-1]
        self.title.setText(
            f"SIGNED BY {version.signature.signer}" + (f", VERSION {version.number}" * (version.number > 1))
        )
        reported = {each.tracking_uid: each for each in report_of(version).lesions}.get(finding.lesion)
        if reported:
            facts = " · ".join(filter(None, (reported.title, reported.size_text)))
            due = f" Due {reported.due}." if reported.due else ""
            self.fill(reported.category, facts, sentence(reported.advice_text) + due, rank=reported.rank)
        else:
            self.fill("", "The report is on the Report tab.")


class ModelCard(Card):
    def __init__(self, session: ReadingSession) -> None:
        super().__init__("", "model title")
        self._session = session
        self.progress = QProgressBar(textVisible=False)
        self.retry = button("Try again", session.station.model.start)
        self.body.insertWidget(2, self.progress)
        self.accept_all = button("Accept all", Editor(session).accept_all, "accept", _ACCEPT_ALL_TIP)
        self.why = button("Why?", session.explain_next, "accept", "Each feature's heat map in turn (F8)")
        self.warning = label(role="model", wrap=True)
        self.body.insertWidget(3, self.warning)
        for each in (self.retry, self.why, self.accept_all):
            self.headline.addWidget(each)
        session.changed.connect(self._refresh)
        session.suggester.changed.connect(self._refresh)
        session.station.blind_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        suggester, status = self._session.suggester, self._session.station.model.status
        self.title.setText("SUGGESTION")
        self.retry.setVisible(status.state == "failed")
        set_plain_tip(self.retry, sentence(status.text))
        self.progress.setVisible(status.percent is not None)
        self.progress.setValue(status.percent or 0)
        self._refresh_trust(suggester.suggestion)
        if self._session.station.blind:
            self.fill(None, "Blind mode", "The model and other readers are hidden. F7 shows them.")
        elif suggestion := suggester.suggestion:
            least = "At least " if suggestion.level_is_minimum else ""
            facts = f"{least}{points_text(suggestion.points)}"
            if status.state == "failed":
                facts += ", as saved. The model is not running."
            self.title.setText(f"SUGGESTED BY {suggestion.model}")
            self.fill(suggestion.level, facts, _level_odds(suggestion), suggestion.caption, int(suggestion.level[-1]))
        elif self._session.finding.kind is not Kind.NODULE:
            self.fill("", "The model judges only thyroid nodules.")
        elif status.state == "failed":
            self.fill(None, "No suggestions. You can still read by hand.", sentence(status.text))
        elif status.state != "ready":
            self.fill(None, status.text)
        elif suggester.refusal:
            self.fill(None, "No suggestion", sentence(suggester.refusal))
        else:
            self.fill(None, "Looking…" if suggester.has_boxes else "Draw a box around the nodule.")

    def _refresh_trust(self, suggestion: Suggestion | None) -> None:
        session, warning = self._session, ""
        if suggestion:
            nodule = session.nodule
            size = nodule.sizing.size if nodule and not nodule.history.biopsies else None
            warning = (
                _UNFAMILIAR if suggestion.unfamiliar else pivotal_doubt(session.finding.features, suggestion, size)
            )
            warning = f"{warning} {risk_text(suggestion)}".strip()
        set_plain_tip(self.warning, warning)
        self.warning.setText(warning)
        self.warning.setVisible(bool(warning))
        self.why.setVisible(suggestion is not None)
        self.accept_all.setVisible(suggestion is not None and session.can_edit)


def _level_odds(suggestion: Suggestion) -> str:
    # No-break spaces keep each level with its figure.
    odds = "   ".join(f"{level}\u00a0{percent(chance)}" for level, chance in suggestion.level_probabilities.items())
    second = suggestion.second_opinion
    return odds + (f"\nThe network's own level differs: {second.level}." if second and second.differs else "")
