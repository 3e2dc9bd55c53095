"""A workspace folder, open for one user. Each part of the app builds its own store on it. Safe on any thread."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError
from stn_viewer.workspace import people
from stn_viewer.workspace.archive import Archive, archived_files
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.folders import make_private, sweep
from stn_viewer.workspace.layout import DATABASE_FILE, IMAGES_FOLDER, MODELS_FOLDER, OWN_NAMES
from stn_viewer.workspace.tables.base import ReaderRow
from stn_viewer.workspace.team import load_team
from stn_viewer.workspace.users import Role, system_account


class Workspace:
    def __init__(self, home: Path, account: str | None = None) -> None:
        self.home = home.resolve()
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.team = load_team(self.home)
            self.shared = self.team.shared_folder() if self.team else self.home  # holds the images and models
            where, images = self.team.url if self.team else self.home / DATABASE_FILE, self.shared / IMAGES_FOLDER
            # Before anything else is touched, since it may be a newer release's.
            self.database = Database(where, self.home, may_be_new=not any(archived_files(images)))
            self.archive = Archive(images, shared=bool(self.team))
            for folder in (self.home, self.shared, images, self.shared / MODELS_FOLDER):
                sweep(folder)
            if not (self.team and self.shared == self.home):
                make_private(self.home, OWN_NAMES)
        except OSError as error:
            raise UserError(f"{home} cannot be used as a workspace: {error.strerror}") from error
        account = account or (self.team.reader if self.team else system_account())
        with self.transaction() as session:
            is_new = not session.scalar(select(ReaderRow.role).filter_by(name=account))
        with self.transaction(writing=is_new) as session:
            row = people.enrol(session, account)
            self.user, self.blind = people.user_of(row), row.blind

    def close(self) -> None:
        self.database.close()

    def transaction(self, *, writing: bool = False) -> AbstractContextManager[Session]:
        return self.database.transaction(writing=writing)

    def set_blind(self, blind: bool) -> None:
        """While `blind` is set, the sessions hide the model's and other readers' answers from this user."""
        with self.transaction(writing=True) as session:
            session.get_one(ReaderRow, self.user.user_id).blind = blind
        self.blind = blind

    def change_user(self, account: str, *, name: str | None = None, role: Role | None = None) -> None:
        with self.transaction(writing=True) as session:
            changed = people.change_user(session, self.user, account, name, role)
        if changed.user_id == self.user.user_id:
            self.user = changed

    def log(self, action: str, study_id: int | None = None, **details: Any) -> None:
        """An entry in the audit log. Inside a transaction, use `people.log_event`."""
        with self.transaction(writing=True) as session:
            people.log_event(session, self.user, action, study_id, **details)
