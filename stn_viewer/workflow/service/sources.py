"""The three ways by which studies reach the service: pushed to it, left in a folder, or found in the PACS."""

import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from engine import cli
from engine.errors import UserError
from engine.files import fingerprint_of, publish, sync, written_whole
from stn_viewer.studies.headers import read_header
from stn_viewer.studies.intake import Delivery, Intake
from stn_viewer.studies.pacs import statuses
from stn_viewer.studies.pacs.client import Pacs
from stn_viewer.studies.pacs.listener import addresses_of, listening
from stn_viewer.studies.pacs.transfers import fetch_study
from stn_viewer.studies.records import Imported, Origin
from stn_viewer.studies.unpacking import is_collection, is_hidden
from stn_viewer.wording import counted
from stn_viewer.workflow.service.settings import Listen, Poll
from stn_viewer.workspace.workspace import Workspace

UNATTENDED = Delivery(unattended=True)
_FILES_AT_ONCE = 500
_EMPTY_FOR_SECONDS = 3600  # by when no association is still writing to a folder
_MOST_POLLED = 5000
_MOST_TRIES = 3  # at a study of which the PACS sends only a part


def log_import(source: str, result: Imported) -> None:
    """Counts and row numbers only: a file's name or a failure's text may name a patient."""
    if result.added:
        cli.say(f"{source}: {counted(result.added, 'image')} for study {', '.join(map(str, result.study_ids))}")
    if result.unreadable:
        cli.say(f"{source}: {counted(len(result.unreadable), 'file')} could not be read")


class Pushes:
    """A sender is told that a file is stored only once it is on disk, and it is deleted only once it is filed."""

    def __init__(self, workspace: Workspace, incoming: Path, quiet_seconds: float) -> None:
        self._intake, self._spool, self._unreadable = Intake(workspace), incoming / "pushed", incoming / "unreadable"
        self._delivery = replace(UNATTENDED, origin=Origin.SENDER, quiet_seconds=quiet_seconds)
        for folder in (self._spool, self._unreadable):
            folder.mkdir(mode=0o700, exist_ok=True)
        for cut_off in self._spool.glob("*/.*"):
            cut_off.unlink()

    def listen(self, settings: Listen) -> AbstractContextManager[None]:
        senders = {(each.title, address) for each in settings.senders for address in addresses_of(each.host)}
        folders = WeakKeyDictionary[object, Path]()

        def store(event: Any) -> int:
            if (event.assoc.requestor.ae_title, event.assoc.requestor.address) not in senders:
                return statuses.NOT_AUTHORISED
            try:
                self._keep(folders.setdefault(event.assoc, self._spool / _new_name()), event.encoded_dataset())
            except OSError:
                return statuses.OUT_OF_RESOURCES
            return 0

        hosts = {address for _, address in senders}
        return listening((settings.address, settings.port), settings.title, settings, hosts, store)

    def has_waiting(self) -> bool:
        return any(self._spool.glob("*/*"))

    def import_waiting(self) -> None:
        if files := sorted(self._spool.glob("*/[!.]*"))[:_FILES_AT_ONCE]:
            log_import("Pushed", result := self._intake.studies(files, delivery=self._delivery))
            unreadable, unsaved = set(map(Path, result.unreadable)), set(map(Path, result.unsaved))
            for file in files:
                if file in unreadable:
                    file.replace(self._unreadable / file.name)
                elif file not in unsaved:
                    file.unlink()
            if unsaved:
                raise UserError("the workspace could not take some files; they are kept, and will be tried again")
        for folder in self._spool.iterdir():
            with suppress(OSError):  # it is not empty
                if time.time() - folder.stat().st_mtime > _EMPTY_FOR_SECONDS:
                    folder.rmdir()

    def _keep(self, folder: Path, encoded: bytes) -> None:
        if not folder.exists():
            folder.mkdir(mode=0o700)
            sync(self._spool)
        partial = folder / f".{(name := _new_name())}"
        try:
            partial.write_bytes(encoded)
            publish(partial, folder / name)
        finally:
            partial.unlink(missing_ok=True)


def _new_name() -> str:
    return f"{time.time_ns()}-{secrets.token_hex(2)}"


class _Ledger:
    """What has been taken already, kept across restarts. If it is lost, things are taken again and found to be here."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.entries: dict[str, Any] = {}
        with suppress(OSError, ValueError):
            self.entries = dict(json.loads(path.read_bytes()))

    def save(self, entries: dict[str, Any]) -> None:
        if entries != self.entries:
            with written_whole(self._path) as partial:
                partial.write_text(json.dumps(entries), encoding="utf-8")
            self.entries = entries


class WatchedFolder:
    """Each folder, zip or DICOM file in it is imported once it has stopped changing. Nothing in it is touched."""

    def __init__(self, workspace: Workspace, folder: Path, incoming: Path, quiet_seconds: float) -> None:
        self._intake, self._folder, self._quiet_seconds = Intake(workspace), folder, quiet_seconds
        self._taken = _Ledger(incoming / "watched.json")
        self._since: dict[str, float] = {}  # when each state of an entry was first seen

    def import_new(self) -> None:
        try:
            entries = [each for each in sorted(self._folder.iterdir()) if not is_hidden(each.name)]
        except OSError as error:
            raise UserError(f"the watched folder cannot be read ({error.strerror})") from None
        states, now = (
            {fingerprint_of(str(entry), sorted(_listing(entry))): entry for entry in entries},
            time.monotonic(),
        )
        self._since = {state: self._since.get(state, now) for state in states}
        taken = {state: True for state in states if state in self._taken.entries}
        for state, entry in states.items():
            if state not in taken and now - self._since[state] >= self._quiet_seconds and self._import(entry):
                taken[state] = True
        self._taken.save(taken)

    def _import(self, entry: Path) -> bool:
        """Gives whether it is done with."""
        if not is_collection(entry) and read_header(entry) is None:
            cli.say("Watched: a loose file is not DICOM, so nothing says whose it is; give each study a folder")
            return True
        # A loose file's study may have more to come.
        delivery = UNATTENDED if is_collection(entry) else replace(UNATTENDED, quiet_seconds=self._quiet_seconds)
        try:
            log_import("Watched", result := self._intake.studies([entry], delivery=delivery))
        except UserError:
            cli.say("Watched: a folder or zip is damaged or too large; `stn-admin import` will say which, and why")
            return True
        return not result.unsaved


def _listing(entry: Path) -> Iterator[tuple[str, int, int]]:
    for path in [entry] if entry.is_file() else (Path(at, name) for at, _, names in os.walk(entry) for name in names):
        with suppress(OSError):  # it has just gone
            yield str(path), (status := path.stat()).st_size, status.st_mtime_ns


class Poller:
    """A study is fetched when it appears in the PACS, and again whenever it has gained files or been corrected."""

    def __init__(self, workspace: Workspace, settings: Poll, incoming: Path) -> None:
        self._workspace, self._settings, self._taken = workspace, settings, _Ledger(incoming / "polled.json")

    def fetch_new(self, pacs: Pacs, today: date) -> None:
        found = pacs.find(days=(today - timedelta(self._settings.days - 1), today), most=_MOST_POLLED)
        tries_left, failed = {}, 0
        for study in found.studies:
            state = fingerprint_of(study.identity, study.instances or len(pacs.instances(study.identity.study_uid)))
            left = self._taken.entries.get(state, _MOST_TRIES)
            if left and pacs.is_thyroid(study):
                result = fetch_study(pacs, self._workspace, study, delivery=replace(UNATTENDED, origin=Origin.PACS))
                log_import("Polled", result)
                failed += not result.is_all_there
                # A study of which nothing came is tried for as long as it is listed, since no notice tells of it.
                tries_left[state] = 0 if result.is_all_there else left - bool(result.study_ids)
                self._taken.save(self._taken.entries | tries_left)
            else:
                tries_left[state] = 0
        self._taken.save(tries_left)
        if failed or found.why_cut_short:
            raise UserError(found.why_cut_short or f"{failed} of the studies did not arrive whole")
