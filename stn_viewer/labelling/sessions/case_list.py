"""The leader's list of cases and readers."""

from collections.abc import Callable, Sequence

from psygnal import Signal

from stn_viewer.labelling.labels import Stage
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.labelling.store.team import ListedCase, ReaderProgress, TeamStore
from stn_viewer.tasks import Task
from stn_viewer.wording import counted
from stn_viewer.workspace.users import User

_PAUSE_SECONDS = 0.1  # between keystrokes of a search


class CaseList:
    changed = Signal()

    def __init__(self, annotator: Annotator) -> None:
        self.words, self.listed, self.readers = "", list[ListedCase](), list[ReaderProgress]()
        self.stage: Stage | None = None
        self.found: list[int] = []  # all that match, of which only the first are listed
        self._annotator, self._store = annotator, TeamStore(annotator.workspace)
        self._searching = Task(annotator.background, delay=_PAUSE_SECONDS)

    @property
    def is_searching(self) -> bool:
        return self._searching.is_running

    def search(self, words: str, stage: Stage | None) -> None:
        self.words, self.stage = words, stage
        self.refresh()

    def refresh(self) -> None:
        def show(result: tuple[tuple[list[ListedCase], list[int]], list[ReaderProgress]]) -> None:
            (self.listed, self.found), self.readers = result
            self.changed.emit()

        words, stage, store = self.words, self.stage, self._store
        if self._annotator.why_answers_hidden:
            self._searching.cancel()
            show((([], []), []))
        else:
            self._searching.start(
                lambda: (store.search(words, stage), store.progress()), show, self._annotator.problem.emit
            )

    def assign(self, case_ids: Sequence[int], to: User | None) -> None:
        def assign() -> str:
            passed_over = self._store.assign(case_ids, to)
            done = f"Assigned {counted(len(case_ids) - passed_over, 'case')} to {to.name if to else 'anyone'}"
            return f"{done}; {passed_over:,} are finished, or not theirs to read" if passed_over else done

        self._change(assign)

    def require_blind(self, case_ids: Sequence[int], required: bool) -> None:
        def require() -> str:
            self._store.require_blind(case_ids, required)
            return f"{counted(len(case_ids), 'case')} {'must be read blind' if required else 'may be read openly'}"

        self._change(require)

    def _change(self, work: Callable[[], str]) -> None:
        def done(message: str) -> None:
            self.refresh()
            self._annotator.reload()
            self._annotator.busy.emit(message)

        self._annotator.background.run(work, done, self._annotator.problem.emit)
