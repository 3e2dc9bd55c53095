"""What a window's state says of its progress and problems."""

from PySide6.QtCore import QObject, Signal


class Notices(QObject):
    saved = Signal()
    busy = Signal(str)  # empty when the work is over
    problem = Signal(str)
    files_failed = Signal(list)
    leaving = Signal()  # the last chance to finish what is being typed

    def finish_typing(self) -> bool:
        """False if what was typed could not be saved. The banner then says why, and asking again goes through."""
        unsaved: list[str] = []
        self.problem.connect(note := lambda text: unsaved.append(text))
        self.leaving.emit()
        self.problem.disconnect(note)
        return not unsaved
