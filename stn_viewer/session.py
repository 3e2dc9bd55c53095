"""What every session shares: its messages, and the questions that it puts to the user."""

from collections.abc import Callable
from dataclasses import dataclass

from psygnal import Signal


@dataclass(frozen=True)
class Option:
    text: str
    take: Callable[[], object]


@dataclass(frozen=True)
class Question:
    """Something that the user must decide before it is saved. The first option is the likely one."""

    text: str
    options: tuple[Option, ...]


class Session:
    saved = Signal()
    busy = Signal(str)  # progress or a passing remark; empty when the work is over
    problem = Signal(str)
    files_failed = Signal(list)
    leaving = Signal()  # the last chance to save what is being typed
    asked = Signal()  # `question` has been set or cleared

    def __init__(self) -> None:
        self.question: Question | None = None

    def ask(self, text: str, *options: Option) -> None:
        self.question = Question(text, options)
        self.asked.emit()

    def answer(self, option: Option | None) -> None:
        """None leaves everything as it was."""
        self.question = None
        self.asked.emit()
        if option:
            option.take()

    def finish_typing(self) -> bool:
        """False while something that was typed is refused or in question. The user has been told why."""
        refusals: list[str] = []
        self.problem.connect(note := lambda text: refusals.append(text))
        self.leaving.emit()
        self.problem.disconnect(note)
        return not refusals and self.question is None
