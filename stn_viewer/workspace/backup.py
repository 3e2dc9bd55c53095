"""A workspace as one zip, which holds its database as SQLite whichever kind it runs on."""

import re
from contextlib import closing
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from engine.errors import UserError
from engine.files import publish
from engine.progress import progress
from stn_viewer.workspace.archive import Archive, copy_hashing
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.folders import scratch_in, writing_to
from stn_viewer.workspace.layout import DATABASE_FILE, IMAGES_FOLDER, MODELS_FOLDER, SETTINGS_FILES
from stn_viewer.workspace.verification import (
    Checked,
    check_hash,
    check_models,
    check_structure,
    checking_image,
    image_hashes,
)
from stn_viewer.workspace.workspace import Workspace

_IMAGE = re.compile(rf"{IMAGES_FOLDER}/([0-9a-f]{{2}})/\1[0-9a-f]{{62}}")
_MODEL_FILE = re.compile(rf"{MODELS_FOLDER}/\w[\w-]*/\w[\w .-]*")


def belongs_in_backup(name: str) -> bool:
    """No such name leads out of the folder that it is unpacked in, on any system."""
    return name in (DATABASE_FILE, *SETTINGS_FILES) or bool(_IMAGE.fullmatch(name) or _MODEL_FILE.fullmatch(name))


def backup_file(out: Path) -> Path:
    """In a folder, it is named by the time."""
    file = out / f"stn-backup-{datetime.now():%Y%m%d-%H%M%S}.zip" if out.is_dir() else out
    if file.exists():
        raise UserError(f"{file} exists, and a backup never overwrites a file")
    return file


def back_up(workspace: Workspace, file: Path) -> Checked:
    """The database comes first. A file is on disk before its row is and never changes, so the files then match it."""
    result, models = Checked(), (workspace.shared / MODELS_FOLDER).glob("[!.]*/*")
    files = {name: workspace.home / name for name in SETTINGS_FILES}
    files |= {f"{MODELS_FOLDER}/{each.parent.name}/{each.name}": each for each in models}
    with writing_to(file):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with scratch_in(file.parent) as scratch:
            workspace.database.snapshot(snapshot := scratch / DATABASE_FILE)
            with closing(Database(snapshot, scratch)) as copy, copy.transaction() as session:
                hashes = image_hashes(session)
                with result.problems.noted("the database"):
                    check_structure(session)
            (partial := scratch / "backup").touch(mode=0o600)
            with ZipFile(partial, "w", strict_timestamps=False) as backup:
                backup.write(snapshot, DATABASE_FILE, ZIP_DEFLATED, 1)
                for name, path in files.items():
                    if belongs_in_backup(name) and path.is_file():
                        backup.write(path, name)
                for digest, study_id in progress("Copying images", hashes.items()):
                    _add_image(backup, workspace.archive, digest, study_id, result)
            result.counts = {"images": len(hashes), "models": check_models(workspace, result.problems)}
            publish(partial, file)
    return result


def _add_image(backup: ZipFile, archive: Archive, digest: str, study_id: int, result: Checked) -> None:
    """One that is lost is noted, since the rest needs its backup all the more. A failure to write ends the backup."""
    source = None
    with checking_image(archive, digest, study_id, result.problems) as path:
        entry = ZipInfo.from_file(path, f"{IMAGES_FOLDER}/{digest[:2]}/{digest}", strict_timestamps=False)
        source = path.open("rb")
    if source:
        with source, backup.open(entry, "w") as target:
            found = copy_hashing(source, target)
        with checking_image(archive, digest, study_id, result.problems):
            check_hash(path, found)
