"""What a window's state says of its progress and problems."""

from PySide6.QtCore import QObject, Signal


class Notices(QObject):
    saved = Signal()
    busy = Signal(str)  # empty when the work is over
    problem = Signal(str)
    files_failed = Signal(list)
