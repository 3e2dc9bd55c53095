"""Work on a workspace without a window."""

import argparse
import json
import os
import signal
import stat
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from engine import cli
from engine.errors import Problems, UserError
from stn_viewer import admin_labels, admin_studies
from stn_viewer.studies.intake import Intake
from stn_viewer.workspace import people
from stn_viewer.workspace.backup import back_up, backup_file
from stn_viewer.workspace.layout import DATABASE_FILE, default_home, is_workspace
from stn_viewer.workspace.restoring import restore
from stn_viewer.workspace.team import Team, join_team
from stn_viewer.workspace.users import Role
from stn_viewer.workspace.verification import Checked, verify
from stn_viewer.workspace.workspace import Workspace


def _demo(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Add synthetic patients."""
    from stn_viewer.demo import fill_demo

    fill_demo(workspace)
    print(workspace.home)
    return []


def _import(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Add a label table or an annotated folder; or files, folders, DICOMDIRs or zips. Nothing is added twice."""
    labelled = [path for path in options.paths if admin_labels.holds_labels(path)]
    if options.reader and len(labelled) != 1:
        raise UserError("--reader names whose labels one table holds")
    failures = [failure for path in labelled for failure in admin_labels.import_labels(workspace, options, path)]
    if not (paths := [path for path in options.paths if path not in labelled]):
        return failures
    result = Intake(workspace).studies(paths)
    counts = {"added": result.added, "already_there": result.already_there, "failed": len(result.failures)}
    print(json.dumps({"studies": len(result.study_ids), **counts}))
    return failures + (result.failures or ([] if result.study_ids else [f"{paths[0]}: it holds no images"]))


def _reported(checked: Checked, **facts: str) -> list[str]:
    print(json.dumps({**facts, **checked.counts, "faults": len(checked.problems.found)}))
    return checked.problems.found


def _verify(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Check the database, and every image, read, signed report and model."""
    return _reported(verify(workspace))


def _backup(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Write the whole workspace to one zip. The app can stay open."""
    checked = back_up(workspace, file := backup_file(options.out))
    with suppress(UserError):  # a full disk is when a backup is needed most
        workspace.log("made a backup")
    return _reported(checked, backup=str(file))


def _restore(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Make a new workspace from a backup, and verify it. Nothing is ever overwritten."""
    return _reported(verify(workspace), restored=str(workspace.home))


def _join(home: Path, options: argparse.Namespace) -> None:
    """Make this workspace one seat of a team's: a PostgreSQL database and a shared folder."""
    if (home / DATABASE_FILE).exists():
        raise UserError(f"{home} has a database of its own, which joining would hide; choose a new --home")
    join_team(home, team := Team(database=options.url, folder=options.folder.resolve()))
    if os.name == "posix" and not team.folder.stat().st_mode & stat.S_IWGRP:
        cli.say(f"Only its owner can add to {team.folder}. For a team, give it the team's group and mode 2770.")
    print(f"Joined as {team.reader}")


def _people(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """List the users, or set one's printed name or role."""
    if options.name is not None or options.role:
        workspace.change_user(options.account or workspace.user.account, name=options.name, role=options.role)
    with workspace.transaction() as session:
        for user in people.users(session):
            line = {"id": user.user_id, "account": user.account, "name": user.name, "role": user.role}
            print(json.dumps(line, ensure_ascii=False))
    return []


def _log(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Print who opened, signed, exported or rearranged what, as JSON lines."""
    with workspace.transaction() as session:
        for event in people.events(session, options.study):
            line = {"at": event.at.isoformat(), "account": event.account, "action": event.action}
            print(json.dumps(line | {"study": event.study_id, "details": event.details}, ensure_ascii=False))
    return []


def _export_reports(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Write every signed report as text, PDF and DICOM, in a folder each."""
    if sys.platform == "linux":
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from PySide6.QtGui import QGuiApplication

    from stn_viewer.reporting.bundle import export_all

    _fonts = QGuiApplication(["stn-admin"])
    problems = Problems()
    written = 0
    for folder in export_all(workspace, options.out, problems):
        print(folder)
        written += 1
    if not (written or problems.found):
        cli.say("There are no signed reports.")
    return problems.found


def _administer() -> None:
    parser = argparse.ArgumentParser(prog="stn-admin", description=__doc__)
    parser.add_argument("--home", type=Path, metavar="DIR", help="the workspace (default: the app's own)")
    choices = parser.add_subparsers(required=True, metavar="JOB")
    every: tuple[Any, ...] = (_demo, _import, _export_reports, _verify, _backup, _restore, _people, _log, _join)
    every += (*admin_studies.JOBS, *admin_labels.JOBS)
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
    jobs[_people].add_argument("account", nargs="?", metavar="ACCOUNT", help="default: your own")
    jobs[_people].add_argument("--name", help="as reports print it")
    jobs[_people].add_argument("--role", type=Role, choices=list(Role))
    jobs[_log].add_argument("--study", type=int, metavar="N", help="only this study's")
    admin_studies.add_options(jobs)
    admin_labels.add_options(jobs)
    options = parser.parse_args()

    home = options.home or (default_home() / "demo" if options.job is _demo else default_home())
    if options.job is _join:
        _join(home, options)
        return
    if options.job is _restore:
        restore(options.file, home)
    if options.job not in (_demo, _import, admin_labels.queue) and not is_workspace(home):
        raise UserError(f"{home} is not a workspace")
    with closing(Workspace(home)) as workspace:
        failures = options.job(workspace, options)
    if failures:
        sys.exit("\n".join(f"error: {failure}" for failure in failures))


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up, and ends what it started
    cli.run(_administer)


if __name__ == "__main__":
    main()
