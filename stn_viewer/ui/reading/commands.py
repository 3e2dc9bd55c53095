"""The commands that work on the read: undo, findings, answers and handing over."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtWidgets import QLineEdit, QWidget

from engine.errors import UserError
from engine.tirads import Location
from stn_viewer.reading.finding import Kind, Presence
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.ui.kit.commands import Command, answer_commands
from stn_viewer.ui.kit.dialogs import Sheet
from stn_viewer.ui.kit.widgets import label, sentence

NEW_KEYS = {Kind.NODULE: "Ctrl+N", Kind.NODE: "Ctrl+L", Kind.BED: "", Kind.PARATHYROID: ""}


def reading_commands(session: ReadingSession, window: QWidget) -> Iterator[Command]:
    yield from _undoing(session)
    yield from _findings(session)
    yield from _handing_over(session, window)


def _undoing(session: ReadingSession) -> Iterator[Command]:
    def last(undone: bool) -> str:
        history = session.study and session.study.history
        steps = (history.undone if undone else history.done) if history else []
        return steps[-1].label if steps else ""

    for undone, text, keys, run in (
        (False, "Undo", "Ctrl+Z", session.undo),
        (True, "Redo", "Ctrl+Shift+Z Ctrl+Y", session.redo),
    ):

        def why_not(undone: bool = undone, text: str = text) -> str:
            return session.why_not_editable or ("" if last(undone) else f"There is nothing to {text.lower()}.")

        yield Command(text.lower(), "Edit", text, keys, run, why_not, repeats=True, detail=partial(last, undone))


def _findings(session: ReadingSession) -> Iterator[Command]:
    editor = Editor(session)

    def why_not_editable() -> str:
        return session.why_not_editable

    def why_not_seen() -> str:
        absent = session.finding.presence is not Presence.SEEN
        return why_not_editable() or (f"This one is marked as {session.finding.presence}." if absent else "")

    def why_no_features() -> str:
        return why_not_seen() or ("" if session.finding.kind is Kind.NODULE else "Only a nodule has TI-RADS features.")

    def why_blank() -> str:
        return why_not_editable() or ("Nothing has been entered for this one." if session.is_blank else "")

    for kind, keys in NEW_KEYS.items():
        yield Command(f"new.{kind}", "Finding/Add", kind.title, keys, partial(editor.add, kind), why_not_editable)
    for place in Location:
        run = partial(editor.add, Kind.LOBE, place)
        yield Command(f"new.{place}", "Finding/Add", f"Measure the {place.phrase}", "", run, why_not_editable)
    yield Command("finding.next", "Finding", "Next finding", "Ctrl+Tab", session.select_next)
    yield Command("finding.discard", "Finding", "Discard this finding", "Ctrl+D", editor.discard, why_blank)
    yield Command(
        "accept.all", "Finding", "Accept all that are sound", "Ctrl+A `", editor.accept_all, why_no_features, True
    )
    yield from answer_commands(editor, "Finding", why_no_features, why_not_seen)
    confirm = Measurer(session).confirm_estimates
    yield Command("size.confirm", "Finding", "Confirm the box's size", "N", confirm, why_not_seen, True)
    yield Command("heat.next", "View", "Next heat map", "F8", session.explain_next)


def _handing_over(session: ReadingSession, window: QWidget) -> Iterator[Command]:
    def why_not(*, second_read: bool) -> str:
        if not session.study:
            return "No study is open."
        if session.study.is_second_read == second_read:
            return "That read is the one on screen."
        return "Blind mode hides the team's read. F7 shows it." if session.station.blind and not second_read else ""

    def reopen(*, second_read: bool) -> None:
        if session.study:
            session.open_study(session.study.study_id, second_read=second_read)

    ready = Editor(session).mark_ready
    yield Command(
        "study.ready", "Study", "Mark as ready for review", "Ctrl+Shift+R", ready, lambda: session.why_not_editable
    )
    for name, text, second in (("second", "My independent second read", True), ("shared", "The team's read", False)):
        yield Command(
            f"read.{name}", "Study", text, "", partial(reopen, second_read=second), partial(why_not, second_read=second)
        )
    yield Command("user.name", "File", "My name on reports…", "", partial(_ask_name, session, window))


def _ask_name(session: ReadingSession, window: QWidget) -> None:
    workspace = session.station.workspace
    name, problem = QLineEdit(workspace.user.name), label(role="danger", wrap=True)

    def save() -> bool:
        try:
            workspace.change_user(workspace.user.account, name=name.text())
        except UserError as error:
            problem.setText(sentence(str(error)))
            return False
        session.station.studies_changed.emit()
        return True

    about = label(f"Your account is {workspace.user.account}, and your role is {workspace.user.role}.", "muted")
    Sheet(window, "My name on reports", about, name, problem, action="Save", run=save).open()
    name.setFocus()
    name.selectAll()
