"""Work on a workspace without a window."""

import _thread
import argparse
import json
import os
import signal
import stat
import sys
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

from engine import cli
from engine.errors import Problems, UserError
from stn_viewer import admin_labels
from stn_viewer.labelling.store.intake import holds_labels
from stn_viewer.workspace.backup import backup_file
from stn_viewer.workspace.layout import DATABASE_FILE, default_home, is_workspace
from stn_viewer.workspace.restoring import restore
from stn_viewer.workspace.team import Team, join_team
from stn_viewer.workspace.verification import Checked
from stn_viewer.workspace.workspace import Workspace


def _demo(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Add synthetic patients."""
    from stn_viewer.demo import fill_demo

    fill_demo(workspace)
    print(workspace.home)
    return []


def _import(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Add a label table or DDTI folder; or files, folders, DICOMDIRs or zips. Nothing is added twice."""
    labelled = [path for path in options.paths if holds_labels(path)]
    if options.reader and len(labelled) != 1:
        raise UserError("--reader names whose labels one table holds")
    failures = [failure for path in labelled for failure in admin_labels.import_labels(workspace, options, path)]
    if not (paths := [path for path in options.paths if path not in labelled]):
        return failures
    result = workspace.intake.studies(paths)
    counts = {"added": result.added, "already_there": result.already_there, "failed": len(result.failures)}
    print(json.dumps({"studies": len(result.study_ids), **counts}))
    return failures + (result.failures or ([] if result.study_ids else [f"{paths[0]}: it holds no images"]))


def _reported(checked: Checked, **facts: str) -> list[str]:
    print(json.dumps({**facts, **checked.counts, "faults": len(checked.problems.found)}))
    return checked.problems.found


def _verify(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Check the database, and every image, read, signed report and model."""
    return _reported(workspace.verify())


def _backup(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Write the whole workspace to one zip. The app can stay open."""
    return _reported(workspace.back_up(file := backup_file(options.out)), backup=str(file))


def _restore(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Make a new workspace from a backup, and verify it. Nothing is ever overwritten."""
    return _reported(workspace.verify(), restored=str(workspace.home))


def _join(home: Path, options: argparse.Namespace) -> None:
    """Make this workspace one seat of a team's: a PostgreSQL database and a shared folder."""
    if (home / DATABASE_FILE).exists():
        raise UserError(f"{home} has a database of its own, which joining would hide; choose a new --home")
    join_team(home, team := Team(database=options.url, folder=options.folder.resolve()))
    if os.name == "posix" and not team.folder.stat().st_mode & stat.S_IWGRP:
        cli.say(f"Only its owner can add to {team.folder}. For a team, give it the team's group and mode 2770.")
    print(f"Joined as {team.reader}")


def _stop_with_the_app() -> None:
    """The app cancels a job by closing its input, which also happens if the app dies."""

    def wait() -> None:
        while os.read(0, 1):
            pass
        _thread.interrupt_main()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=wait, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)


def _export_reports(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Write every signed report as text, PDF and DICOM, in a folder each."""
    if sys.platform == "linux":
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from PySide6.QtGui import QGuiApplication

    from stn_viewer.reporting.bundle import write_bundle

    _fonts = QGuiApplication(["stn-admin"])
    problems = Problems()
    if not (reports := workspace.signed_reports()):
        cli.say("There are no signed reports.")
    for report_id in reports:
        with problems.noted(f"report {report_id}"):
            print(write_bundle(workspace.document(report_id), options.out))
    return problems.found


def _administer() -> None:
    parser = argparse.ArgumentParser(prog="stn-admin", description=__doc__)
    parser.add_argument("--home", type=Path, metavar="DIR", help="the workspace (default: the app's own)")
    choices = parser.add_subparsers(required=True, metavar="JOB")
    parser.add_argument("--for-app", action="store_true", help=argparse.SUPPRESS)
    every: tuple[Any, ...] = (_demo, _import, _export_reports, _verify, _backup, _restore, *admin_labels.JOBS, _join)
    jobs = {job: choices.add_parser(job.__name__.strip("_").replace("_", "-"), help=job.__doc__) for job in every}
    for job, own in jobs.items():
        own.set_defaults(job=job)
    jobs[_import].add_argument("paths", nargs="+", type=Path, metavar="PATH")
    jobs[_import].add_argument("--reader", metavar="NAME", help="whose labels they are (default: the table's name)")
    cli.add_layout_options(jobs[_import])
    jobs[_export_reports].add_argument("out", type=Path, metavar="OUT")
    jobs[_backup].add_argument("out", type=Path, metavar="OUT", help="a new file, or a folder to put one in")
    jobs[_restore].add_argument("file", type=Path, metavar="FILE")
    jobs[_join].add_argument("url", metavar="URL", help="postgresql://USER@HOST:5432/NAME")
    jobs[_join].add_argument("folder", type=Path, metavar="FOLDER")
    admin_labels.add_options(jobs)
    options = parser.parse_args()

    home = options.home or (default_home() / "demo" if options.job is _demo else default_home())
    if options.for_app:
        _stop_with_the_app()
    if options.job is _join:
        _join(home, options)
        return
    if options.job is _restore:
        restore(options.file, home)
    if options.job not in (_demo, _import) and not is_workspace(home):
        raise UserError(f"{home} is not a workspace")
    with closing(Workspace(home)) as workspace:
        failures = options.job(workspace, options)
    if failures:
        sys.exit("\n".join(f"error: {failure}" for failure in failures))


def main() -> None:
    cli.run(_administer)


if __name__ == "__main__":
    main()
