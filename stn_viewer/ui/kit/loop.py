"""Qt's event loop, as the sessions' `Loop`."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, Signal


class QtLoop(QObject):
    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._posted.connect(self._run, Qt.ConnectionType.QueuedConnection)

    def post(self, call: Callable[[], object]) -> None:
        self._posted.emit(call)

    def _run(self, call: Callable[[], object]) -> None:
        call()
