"""What reading a data set found and assumed, so that the user can check it before importing."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from engine.data.layout import BoxFormat, Unit
from engine.data.sample import Dataset
from engine.errors import Problems, UserError


class Question(StrEnum):
    """What only the user can say. Each is named for the field of `Layout` that answers it."""

    NUMBERS = "numbers"
    UNIT = "unit"
    BOXES = "boxes"
    CLASSES = "classes"


@dataclass
class Preview:
    """Every reader fills one in as it goes."""

    problems: Problems = field(default_factory=Problems)
    kind: str = ""  # "table", "COCO", "masks", ...
    dataset: Dataset = field(default_factory=lambda: Dataset([], ""))  # without the bad rows
    headings: list[str] = field(default_factory=list)
    first_rows: list[list[str]] = field(default_factory=list)  # as the table has them
    matched: dict[str, tuple[str, ...]] = field(default_factory=dict)  # our columns, to their headings
    unit: Unit | None = None  # in which bare sizes were read
    boxes: BoxFormat | None = None
    classes: Counter[str] = field(default_factory=Counter)  # how many marks each class has
    questions: dict[Question, str] = field(default_factory=dict)  # with the reason for asking
    unread: dict[str, list[str]] = field(default_factory=dict)  # by column: the words that were not understood
    notes: list[str] = field(default_factory=list)

    @property
    def faults(self) -> list[str]:
        return self.problems.found

    @property
    def ignored(self) -> list[str]:
        """The user's own columns. They pass through as `Sample.extra`."""
        used = {heading for headings in self.matched.values() for heading in headings}
        return [heading for heading in self.headings if heading and heading not in used]

    def ask(self, question: Question, reason: str) -> UserError:
        """Note a question, and give the error for whatever depends on its answer."""
        self.questions.setdefault(question, reason)
        return UserError(reason)
