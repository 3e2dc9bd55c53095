"""The History tab: the selected lesion's earlier scans and biopsies, and the reader's own decision."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QWidget

from engine.tirads import Advice
from engine.tirads.cytology import Bethesda
from engine.tirads.growth import Scan
from engine.tirads.special_cases import SpecialCase
from engine.tirads.systems import SYSTEMS, YES
from engine.tirads.typed_sizes import sizes_text
from stn_viewer.reading.assessment import AssessedNodule, earlier_scans
from stn_viewer.reading.finding import Finding, Kind
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.history_editor import HistoryEditor
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.study import OpenStudy, RecordedBiopsy
from stn_viewer.ui.kit.fields import Choice, Field
from stn_viewer.ui.kit.widgets import button, column, label, row
from stn_viewer.ui.reading.growth_chart import GrowthChart
from stn_viewer.ui.reading.words import advice_words, comparison_words, visit_words

_RESULTS: dict[object, str] = {
    None: "Add a biopsy…",
    **{each: f"Bethesda {each}, {each.meaning}" for each in Bethesda},
    "unknown": "Result not known",
}
_DECISIONS: dict[object, str] = {
    None: "As the rules advise",
    Advice.NONE: "No FNA or follow-up",
    Advice.FOLLOW: "Follow-up",
    Advice.FNA: "FNA",
}
_WORKED_OUT = (SpecialCase.CHILD, SpecialCase.SUSPICIOUS_NODES)  # from the birth date, and from the nodes


class Entries(QWidget):
    """Lines of text, each with a button that removes it if it can be removed."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: list[str] = []
        self._removers: list[Callable[[], object] | None] = []
        self._lines: list[QWidget] = []
        self._layout = column(spacing=2)
        self.setLayout(self._layout)

    def present(self, entries: Sequence[tuple[str, Callable[[], object] | None]]) -> None:
        shape = [(text, bool(remove)) for text, remove in entries]
        unchanged = shape == [(text, bool(remove)) for text, remove in zip(self.texts, self._removers, strict=True)]
        self.texts, self._removers = [text for text, _ in entries], [remove for _, remove in entries]
        if unchanged:
            return
        for line in self._lines:
            line.hide()
            line.deleteLater()
        self._lines = [QWidget() for _ in entries]
        for place, (line, (text, removable)) in enumerate(zip(self._lines, shape, strict=True)):
            remove = button("×", partial(self._remove, place), "flat", "Remove") if removable else row()
            line.setLayout(layout := row(words := label(text, wrap=True), remove))
            layout.setStretchFactor(words, 1)
            self._layout.addWidget(line)

    def _remove(self, place: int) -> None:
        if remove := self._removers[place]:
            remove()


class HistoryPanel(QWidget):
    def __init__(self, session: ReadingSession, compare: Callable[[int, Finding | None], object]) -> None:
        super().__init__()
        self._session, self._compare, self._history, editor = session, compare, HistoryEditor(session), Editor(session)
        self.prior = Choice(self._link)
        self.compare = button("Side by side", self.show_comparison, tip="Ctrl+B")
        self.scans, self.biopsies, self.plot = Entries(), Entries(), GrowthChart()
        hint = "Not read here? Type it: 2024-03-18 12 x 8 x 15 TR3 [Ctrl+H]"
        self.outside = Field(hint, self._history.type_outside_scan, session.leaving)
        self.growth, self.to_decide = label(role="heading", wrap=True), label(role="danger", wrap=True)
        self.result, self.biopsy_day = (
            Choice(self._choose_result),
            Field("Its date, or ? if unknown", self._add_biopsy, session.leaving),
        )
        self._chosen: tuple[int, object] | None = None  # a finding, and the result that waits for its date
        self.override = Choice(self._decide)
        self.agree = button("Agree", self._agree, "primary", "Take the advice of the rules as your own")
        self.reason = Field("Why", editor.give_reason, session.leaving)
        self.cases = {case: self._case_box(case) for case in SpecialCase if case not in _WORKED_OUT}
        self.other_systems = label(role="muted", wrap=True)
        prior, decision = row(self.prior, self.compare), row(self.override, self.agree)
        prior.setStretchFactor(self.prior, 1)
        decision.setStretchFactor(self.override, 1)
        self._of_nodule = QWidget()
        advice = column(label("Advice", "section"), self.to_decide, decision, self.reason)
        cases = column(label("Where the size thresholds may not apply", "section"), *self.cases.values(), spacing=2)
        self._of_nodule.setLayout(
            column(
                *(label("Biopsies", "section"), self.biopsies, self.result, self.biopsy_day, advice, cases),
                *(label("By other systems", "section"), self.other_systems),
            )
        )
        earlier = label("Earlier scans", "heading"), prior, self.scans, self.outside, self.growth, self.plot
        self.setLayout(column(*earlier, self._of_nodule, None))
        session.changed.connect(self._refresh)
        session.dragged.connect(self._refresh)

    def show_comparison(self) -> None:
        study = self._session.study
        if study and (visits := study.earlier_visits(self._session.finding.lesion)):
            self._compare(visits[-1].study_id, visits[-1].finding)
        elif study and study.other_studies:
            self._compare(study.other_studies[-1].study_id, None)
        else:
            self._session.problem.emit("This patient has no other study here.")

    def showEvent(self, _event: object) -> None:
        self._refresh()

    def _case_box(self, case: SpecialCase) -> QCheckBox:
        box = QCheckBox(case.phrase.removeprefix("a ")[:1].upper() + case.phrase.removeprefix("a ")[1:])
        box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        box.clicked.connect(lambda: self._history.toggle_special_case(case))
        return box

    def _link(self, lesion: object) -> None:
        if (study := self._session.study) and lesion != self._session.finding.lesion:
            self._history.link(next((visit for visit in study.unlinked if visit.finding.lesion == lesion), None))

    def _choose_result(self, result: object) -> None:
        self._chosen = (self._session.key, result) if result else None
        self._refresh()
        if result:
            self.biopsy_day.start()
            self.biopsy_day.offer("?")

    def _add_biopsy(self, day: str) -> bool:
        if self._chosen:
            result = self._chosen[1]
            if not self._history.type_biopsy(day, result if isinstance(result, Bethesda) else None):
                return False
        self._chosen = None
        self._refresh()
        return True

    def _decide(self, advice: object) -> None:
        nodule = self._session.nodule
        Editor(self._session).decide(Advice(str(advice)) if advice else None)
        if advice and nodule and advice != nodule.plan.by_rules:
            self.reason.start()

    def _agree(self) -> None:
        if nodule := self._session.nodule:
            Editor(self._session).decide(nodule.plan.by_rules)

    def _refresh(self) -> None:
        session, study, nodule = self._session, self._session.study, self._session.nodule
        if not self.isVisible():
            return
        self.setEnabled(study is not None)
        for widget in (self.prior, self.outside, self.override, self.agree, self.reason, *self.cases.values()):
            widget.setEnabled(session.can_edit)
        self._of_nodule.setVisible(nodule is not None)
        if study:
            self._show_scans(study, session.finding, nodule)
        if study and nodule:
            self._show_biopsies(study.biopsies_of(session.key, nodule.finding))
            self._show_advice(study, nodule)

    def _show_scans(self, study: OpenStudy, finding: Finding, nodule: AssessedNodule | None) -> None:
        session, own = self._session, study.visits_of(finding.lesion)
        choices = [*own[-1:], *(visit for visit in study.unlinked if visit.finding.kind is finding.kind)]
        none = "Another patient may be this one: see above" if study.has_near_match else "No earlier one was read here"
        options: dict[object, str] = {None: "New: not seen before" if choices else none}
        options |= {v.finding.lesion: visit_words(study, v, hidden=session.hides(v.signer)) for v in choices}
        self.prior.present(options, finding.lesion)
        self.prior.setEnabled(session.can_edit and finding.kind is not Kind.LOBE)
        self.compare.setEnabled(bool(study.other_studies))
        hidden = any(session.hides(visit.signer) for visit in own)
        entries: list[tuple[str, Callable[[], object] | None]] = []
        for visit in own:
            entries.append((visit_words(study, visit, hidden=session.hides(visit.signer)), None))
            entries += [(f"Addendum: {text}", None) for text in visit.addenda if not session.hides(visit.signer)]
        for scan in finding.outside_scans:
            facts = ", ".join(filter(None, (sizes_text([each.size for each in scan.sizes]), scan.level)))
            remove = partial(self._history.remove_outside_scan, scan) if session.can_edit else None
            entries.append((f"{scan.day}, typed: {facts}", remove))
        self.scans.present(entries)
        if hidden:
            self.growth.setText("Blind mode hides what others found earlier. It still counts in the advice.")
        else:
            self.growth.setText(comparison_words(study, nodule) if nodule else "")
        today = [Scan(study.day, nodule.history.sizes, nodule.assessment.category)] if nodule and study.day else []
        category = nodule.history.guiding.category if nodule else None
        scans = [] if hidden else [*earlier_scans(study, finding), *today]
        self.plot.present(scans, category.thresholds if category else None)

    def _show_biopsies(self, biopsies: list[RecordedBiopsy]) -> None:
        def words(each: RecordedBiopsy) -> str:
            return f"{each.biopsy.day or 'Date unknown'}: {_RESULTS[each.biopsy.result or 'unknown']}"

        if self._chosen and self._chosen[0] != self._session.key:
            self._chosen = None
        if self._session.station.blind:
            biopsies = [each for each in biopsies if not self._session.hides(each.entered_by)]
        self.biopsies.present([(words(each), partial(self._history.withdraw_biopsy, each)) for each in biopsies])
        self.result.present(_RESULTS, self._chosen and self._chosen[1])
        self.biopsy_day.setVisible(self._chosen is not None)

    def _show_advice(self, study: OpenStudy, nodule: AssessedNodule) -> None:
        finding, plan = nodule.finding, nodule.plan
        outdated = nodule.decision_is_outdated
        reasons = [*(["The findings have changed since you decided."] if outdated else []), *plan.to_decide]
        self.to_decide.setText(" ".join(reasons))
        self.to_decide.setVisible(outdated or plan.undecided)
        self.agree.setText(f"Agree: {advice_words(plan.by_rules)}")
        self.agree.setVisible((outdated or plan.undecided) and plan.by_rules is not None)
        own = {finding.override: advice_words(finding.override)} if finding.override else {}
        self.override.present(
            _DECISIONS | {key: _DECISIONS.get(key, text) for key, text in own.items()}, finding.override
        )
        self.reason.present(finding.override_reason)
        self.reason.setVisible(finding.override is not None)
        for case, box in self.cases.items():
            box.setChecked(case in study.read.neck.special_cases or finding.descriptors.get(case) == YES)
        lines = []
        for system in SYSTEMS.values():
            other = system.assess(finding.descriptors, nodule.sizing.size)
            if system is not study.system and other.category:
                assumed = " (on assumed answers)" if other.unanswered else ""
                lines.append(f"{system.name}: {other.category.name}. {advice_words(other.advice)}{assumed}")
        self.other_systems.setText("\n".join(lines) or "They follow once the features are answered.")
