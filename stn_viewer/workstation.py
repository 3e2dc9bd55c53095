"""What the app's windows share: the workspace, once it has opened, the model process and blind mode."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from psygnal import Signal

from stn_viewer.model.client import ModelClient
from stn_viewer.tasks import Loop, Worker

if TYPE_CHECKING:  # the window shows before SQLAlchemy has been imported
    from stn_viewer.workspace.workspace import Workspace


class Workstation:
    ready = Signal()  # the workspace is open
    blind_changed = Signal()
    studies_changed = Signal()  # what the worklist would show, or a study's images or patient

    def __init__(
        self, home: Path, open_workspace: Callable[[], "Workspace"], loop: Loop, encoder: Path | None = None
    ) -> None:
        self.home, self.loop = home, loop
        self.worker, self.model = Worker(loop), ModelClient(loop, encoder)
        self._open_workspace, self._opening = open_workspace, threading.Lock()
        self._workspace: Workspace | None = None

    def start(self, choose_model: Callable[["Workspace"], Path | None], failed: Callable[[str], object]) -> None:
        """Opens the workspace in the background, and then starts the model that is chosen, if any is."""

        def begin(model: Path | None) -> None:
            if model:
                self.model.use(model)
            for signal in (self.ready, self.blind_changed, self.studies_changed):
                signal.emit()

        self.worker.run(lambda: choose_model(self.workspace), begin, failed)

    def close(self) -> None:
        self.worker.close()
        self.model.close()

    @property
    def is_ready(self) -> bool:
        return self._workspace is not None

    @property
    def workspace(self) -> "Workspace":
        """Whatever needs it before it is `ready` waits for it."""
        with self._opening:
            self._workspace = self._workspace or self._open_workspace()
            return self._workspace

    @property
    def blind(self) -> bool:
        return bool(self._workspace and self._workspace.blind)

    def set_blind(self, blind: bool) -> None:
        self.workspace.set_blind(blind)
        self.blind_changed.emit()
