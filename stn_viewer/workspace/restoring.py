"""A backup made into a workspace again: a new one, or a team's that is still empty."""

import shutil
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError, first_line, located
from engine.files import publish
from engine.progress import progress
from stn_viewer.workspace.backup import belongs_in_backup
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.folders import SCRATCH_PREFIX, make_inside, scratch_in, share_like, sweep, writing_to
from stn_viewer.workspace.layout import DATABASE_FILE, IMAGES_FOLDER, MODELS_FOLDER, SETTINGS_FILES
from stn_viewer.workspace.schema import replace_rows
from stn_viewer.workspace.tables.labelling import CaseRow, ModelRow
from stn_viewer.workspace.tables.studies import StudyRow
from stn_viewer.workspace.team import Team, load_team

_NEVER = "a restore never overwrites a workspace"


def restore(file: Path, home: Path) -> None:
    """The database arrives last, so a restore that is stopped leaves nothing that passes for a workspace."""
    if team := load_team(home):
        _restore_team(file, home, team)
        return
    if home.exists() and any(not entry.name.startswith(SCRATCH_PREFIX) for entry in home.iterdir()):
        raise UserError(f"{home} is not empty, and {_NEVER}; choose a new --home")
    with writing_to(home):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        sweep(home)
        with scratch_in(home) as scratch:
            _unpack(file, scratch).close()
            for name in (IMAGES_FOLDER, MODELS_FOLDER, *SETTINGS_FILES, DATABASE_FILE):
                if (scratch / name).exists():
                    publish(scratch / name, home / name)


def _restore_team(file: Path, home: Path, team: Team) -> None:
    shared = team.shared_folder()
    with closing(Database(team.url, home)) as database, writing_to(shared):
        with database.transaction() as session:
            _check_empty(session)
        with scratch_in(shared) as scratch, closing(_unpack(file, scratch)) as saved:
            for name in (IMAGES_FOLDER, MODELS_FOLDER):
                _share(scratch / name, shared / name)
            with saved.transaction() as source, database.transaction(writing=True) as target:
                _check_empty(target)
                replace_rows(source.connection(), target.connection())
            for name in SETTINGS_FILES:
                if (scratch / name).exists() and not (home / name).exists():
                    shutil.copyfile(scratch / name, home / name)


def _check_empty(session: Session) -> None:
    if any(session.scalar(select(table.id).limit(1)) for table in (StudyRow, CaseRow, ModelRow)):
        raise UserError(f"the team's database is in use, and {_NEVER}; join an empty one")


def _share(source: Path, target: Path) -> None:
    if source.is_dir():
        make_inside(target, shared=True)
        for entry in list(source.iterdir()):
            _share(entry, target / entry.name)
    elif source.exists() and not target.exists():
        share_like(target.parent, source)
        publish(source, target)


def _unpack(file: Path, folder: Path) -> Database:
    """Gives the backup's database, brought up to date."""
    with located(file):
        try:
            with ZipFile(file) as backup:
                _check_contents(backup, folder)
                for member in progress("Unpacking", backup.infolist()):
                    Path(backup.extract(member, folder)).chmod(0o600)
        except UserError:
            raise
        except Exception as error:  # each compression has its own
            cause = error.strerror if isinstance(error, OSError) else ""
            raise UserError(cause or f"it is damaged, cut off or not a backup ({first_line(error)})") from error
        for inner in folder.rglob("*/"):
            inner.chmod(0o700)
        return Database(folder / DATABASE_FILE, folder, "its database", may_be_new=False)


def _check_contents(backup: ZipFile, folder: Path) -> None:
    names = backup.namelist()
    if DATABASE_FILE not in names:
        raise UserError("it is not a backup of a workspace")
    if strange := [name for name in names if not belongs_in_backup(name)]:
        raise UserError(f"it holds {strange[0]!r}, which no backup from this release does")
    needed, free = sum(member.file_size for member in backup.infolist()), shutil.disk_usage(folder).free
    if needed > free:
        raise UserError(f"it unpacks to {needed / 1e6:.0f} MB, and the disk has {free / 1e6:.0f} MB free")
