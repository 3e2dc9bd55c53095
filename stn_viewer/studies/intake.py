"""Bringing images into the workspace."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError, located
from engine.files import fingerprint_of
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Plane
from engine.imaging.scan import Identity, Scan, check_one_nodule
from stn_viewer.studies import filing, headers
from stn_viewer.studies.identity import names_its_study, patient_key
from stn_viewer.studies.notices import NoticeKind, add_notice, mark_received, mark_receiving, withdraw_notices
from stn_viewer.studies.patients import details_of, identity_of, index_for_search, note_spelling
from stn_viewer.studies.planes import assign_planes
from stn_viewer.studies.rearranging import IMPORTED, change_identity
from stn_viewer.studies.records import SIGNED, CarryOn, Imported, Origin, Purpose, StudySummary, described
from stn_viewer.studies.staging import Arrival, all_arriving, arriving, readable
from stn_viewer.studies.unpacking import Candidate, candidates
from stn_viewer.workspace.tables.base import EventRow
from stn_viewer.workspace.tables.studies import ImageRow, StudyRow
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace

_SECONDS_UNTIL_ABANDONED = 120  # without another image, after which an import is taken to have been killed
_INTERRUPTED = "Its import did not finish, so images may be missing. Import it again."
_DOCUMENTS = (".txt", ".csv", ".json", ".xml", ".html", ".htm", ".pdf", ".md", ".xlsx", ".docx")


@dataclass(frozen=True)
class Delivery:
    """How some files came."""

    origin: Origin = Origin.FILES
    quiet_seconds: float | None = None  # more may follow, so their studies are "receiving" for this much longer
    unattended: bool = False  # the service took them: nobody can undo it as their own import, and priors are wanted
    are_priors: bool = False


BY_HAND = Delivery()


class Intake:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._archive = workspace, workspace.archive

    def views(self, paths: Sequence[Path]) -> tuple[int, dict[Plane, int]]:
        """One nodule's one or two views. Gives their study, and the image of each plane."""
        scans = [open_scan(path) for path in paths]
        with located(" and ".join(path.name for path in paths)):
            check_one_nodule(scans[0].identity, scans[-1].identity)
        with (
            all_arriving(self._archive, paths, scans) as arrivals,
            self._workspace.transaction(writing=True) as session,
        ):
            planes = assign_planes([f"{arrival.file_name} {arrival.scan.description}" for arrival in arrivals])
            study = filing.study_for(session, arrivals)
            return study.id, dict(zip(planes, self._file_in(session, study.id, arrivals), strict=True))

    def into_study(self, summary: StudySummary, path: Path) -> int:
        """One more image for a study. Gives its id."""
        scan = open_scan(path)
        with located(path.name):
            if summary.identity.is_blank and not scan.identity.is_blank:
                raise UserError(
                    "it belongs to a named patient or study, and the open read does not; "
                    "if they show one nodule, open both files together"
                )
            check_one_nodule(summary.identity, scan.identity)
        with arriving(self._archive, path, scan) as arrival, self._workspace.transaction(writing=True) as session:
            return self._file_in(session, summary.study_id, [arrival])[0]

    def studies(
        self, paths: Sequence[Path], carry_on: CarryOn = lambda _: True, delivery: Delivery = BY_HAND
    ) -> Imported:
        """Every image in some files, folders, DICOMDIRs or zips. A bad file is noted, and the rest load."""
        with self._archive.scratch() as scratch, candidates(paths, scratch) as found:
            return _Import(self._workspace, found, delivery).run(carry_on)

    def _file_in(self, session: Session, study_id: int, arrivals: Sequence[Arrival]) -> list[int]:
        image_ids, import_id = [], None
        for arrival in arrivals:
            image_id, is_new = filing.image_for(session, study_id, arrival)
            if (image := session.get_one(ImageRow, image_id)).study_id != study_id:
                raise UserError(f"{arrival.file_name} has been moved to another study")
            if is_new:
                image.import_id = import_id = import_id or _log_import(session, self._workspace, IMPORTED)
            image_ids.append(image_id)
        return image_ids


def _log_import(session: Session, workspace: Workspace, action: str) -> int:
    session.add(event := EventRow(reader_id=workspace.user.user_id, action=action, details={}))
    session.flush()
    return event.id


class _Undecided(Exception):
    """The image has a known study's UID under another header. The other files may show that it is a corrected copy."""


class _Import:
    """One run through some files. Each is filed in a transaction of its own, so a kill loses nothing."""

    def __init__(self, workspace: Workspace, found: list[Candidate], delivery: Delivery) -> None:
        self._workspace, self._found, self._delivery = workspace, found, delivery
        self._result = Imported(len(found))
        self._import_id: int | None = None
        self._lacking: set[str] = set()  # the keys of studies of which a file could not be read
        self._folders = defaultdict[PurePosixPath, list[Candidate]](list)
        for candidate in found:
            self._folders[candidate.name.parent].append(candidate)
        self._by_folder: dict[str, int] = {}  # the studies of images that only their folder holds together

    def run(self, carry_on: CarryOn) -> Imported:
        queue, whole = [(candidate, False) for candidate in self._found], True
        for candidate, is_last_try in queue:
            try:
                self._take(candidate, is_last_try)
            except _Undecided:  # this loop comes to it again, after all the others
                queue.append((candidate, True))
                continue
            self._result.looked_at += 1
            if not carry_on(self._result):
                whole = self._result.looked_at == self._result.total
                break
        self._note_lacking()
        if self._result.study_ids and self._delivery.quiet_seconds is None:
            self._finish(whole and not self._result.unsaved)
        return self._result

    def _take(self, candidate: Candidate, is_last_try: bool) -> None:
        failed, cause = self._result.unreadable, ""
        with ExitStack() as stack:
            path = None
            try:
                path = stack.enter_context(candidate.on_disk())
                try:
                    scan = open_scan(path)
                except UserError:
                    if not headers.is_other_object(path):
                        if self._delivery.unattended and (key := headers.key_in(path)):
                            self._lacking.add(key)
                        raise
                    report, failed = headers.scanner_report(path, self._workspace.home), self._result.unsaved
                    if report:
                        with self._workspace.transaction(writing=True) as session:
                            headers.keep_scanner_report(session, *report)
                    return
                if self._delivery.origin is not Origin.FILES and _is_our_key_image(scan):
                    return
                failed = self._result.unsaved
                arrival = stack.enter_context(arriving(self._workspace.archive, path, scan, candidate.name.name))
                self._file(candidate, arrival, is_last_try)
            except UserError as error:
                cause = str(error).removeprefix(f"{path}: ")
                failed.append(str(candidate.name))
                self._result.failures.append(readable(f"{candidate.name}: {cause}"))

    def _note_lacking(self) -> None:
        """Nobody is watching the service, so the study's reader is told."""
        for key in self._lacking:
            with suppress(UserError), self._workspace.transaction(writing=True) as session:
                if study := filing.study_with_key(session, key):
                    text = "A file that was sent for this study could not be read, so an image is missing."
                    add_notice(session, study.id, NoticeKind.INCOMPLETE, text)

    def _file(self, candidate: Candidate, arrival: Arrival, is_last_try: bool) -> None:
        result, by_header = self._result, names_its_study(arrival.scan.identity)
        place = fingerprint_of("folder", str(candidate.name.parent), filing.key_of(arrival))
        files = set() if by_header or place in self._by_folder else self._files_beside(candidate)
        with self._workspace.transaction(writing=True) as session:
            if by_header:
                study = self._study_by_header(session, arrival, is_last_try)
            elif place in self._by_folder:
                study = session.get_one(StudyRow, self._by_folder[place])
            else:
                study = self._study_by_folder(session, arrival, readable(candidate.name.parent.name), place, files)
            filed_under, (image_id, is_new) = study.id, filing.image_for(session, study.id, arrival)
            image = session.get_one(ImageRow, image_id)
            study, import_id = session.get_one(StudyRow, image.study_id), self._import_id
            if is_new or (study.purpose != Purpose.READING and not self._delivery.unattended):
                action = "received" if self._delivery.unattended else IMPORTED
                image.import_id = import_id = import_id or _log_import(session, self._workspace, action)
                self._note_arrival(session, study)
            study.is_prior &= self._delivery.are_priors
            study_id = study.id
        self._import_id = import_id
        if not by_header:
            self._by_folder[place] = filed_under
        if study_id not in result.study_ids:
            result.study_ids.append(study_id)
        result.added += is_new
        result.already_there += not is_new

    def _note_arrival(self, session: Session, study: StudyRow) -> None:
        filing.list_for_reading(study)
        quiet = self._delivery.quiet_seconds
        mark_receiving(study, _SECONDS_UNTIL_ABANDONED if quiet is None else quiet)
        if quiet is None and study.id not in self._result.study_ids:
            add_notice(session, study.id, NoticeKind.INTERRUPTED, _INTERRUPTED)

    def _new_study(self, session: Session, arrival: Arrival, label: str = "") -> StudyRow:
        study = filing.new_study(session, arrival, label)
        study.is_prior = self._delivery.are_priors
        study.wants_priors = self._delivery.unattended and not study.is_prior
        return study

    def _study_by_header(self, session: Session, arrival: Arrival, is_last_try: bool) -> StudyRow:
        identity, key, origin = arrival.scan.identity, filing.key_of(arrival), self._delivery.origin
        study = filing.study_with_key(session, key)
        # The PACS is right about the patient, even if it goes back to an earlier header. A scanner's may be stale.
        may_correct = origin is Origin.PACS or (origin is Origin.SENDER and not study)
        if may_correct and patient_key(identity) and not (study and study.header_key == key):
            copied = filing.study_with_copy(session, arrival)
            if copied and study in (None, copied):
                self._correct(session, study := copied, arrival)
        if study := study or filing.released_study_of(session, arrival):
            if patient_key(identity) and patient_key(identity) == patient_key(identity_of(study)):
                note_spelling(study.patient, identity.name)
                index_for_search(session, study)
            return study
        if not is_last_try and session.scalar(select(StudyRow.id).filter_by(uid=identity.study_uid).limit(1)):
            raise _Undecided
        return self._new_study(session, arrival)

    def _correct(self, session: Session, study: StudyRow, arrival: Arrival) -> None:
        """The same images have come again under another patient or date."""
        before, after, user = identity_of(study), arrival.scan.identity, self._workspace.user
        filing.add_key(session, study, key := filing.key_of(arrival))
        may_change = user.may(Permission.ADMINISTER) and not self._delivery.unattended
        if study.status in SIGNED and before != after and not may_change:
            text = f"A corrected copy says: {_with_date(after)}. It is signed, so an administrator must change it."
            add_notice(session, study.id, NoticeKind.IDENTITY, text)
            return
        study.header_key = key
        filing.set_details(session, study, arrival.scan.details, details_of(study))
        if change_identity(session, user, study, after):
            text = f"A corrected copy changed this study's patient or date. It was: {_with_date(before)}."
            add_notice(session, study.id, NoticeKind.IDENTITY, text)

    def _files_beside(self, candidate: Candidate) -> set[str]:
        """The hashes of the images of its own kind in its folder."""
        beside = (each for each in self._folders[candidate.name.parent] if each.name.suffix.lower() not in _DOCUMENTS)
        return {each.sha256 for each in (candidate, *beside) if each.is_dicom == candidate.is_dicom and each.sha256}

    def _study_by_folder(self, session: Session, arrival: Arrival, label: str, place: str, files: set[str]) -> StudyRow:
        """A folder is known by all its files together, since any one of them may be a logo that others have too."""
        key = fingerprint_of("files", sorted(files), filing.key_of(arrival))
        study = filing.study_with_key(session, key) or filing.study_holding(session, files)
        if not study and (earlier := filing.study_with_key(session, place)):
            had = set(session.scalars(select(ImageRow.sha256).filter_by(study_id=earlier.id)))
            study = earlier if len(had) > 1 and had <= files else None  # the same folder, which has grown
        study = study or self._new_study(session, arrival, label)
        filing.add_key(session, study, key)
        return study

    def _finish(self, whole: bool) -> None:
        try:
            with self._workspace.transaction(writing=True) as session:
                for study_id in self._result.study_ids:
                    mark_received(session, session.get_one(StudyRow, study_id))
                    if whole:
                        withdraw_notices(session, study_id, NoticeKind.INTERRUPTED)
                for place, study_id in self._by_folder.items() if whole else ():
                    filing.add_key(session, session.get_one(StudyRow, study_id), place)
        except UserError as error:
            self._result.failures.append(str(error))


def _is_our_key_image(scan: Scan) -> bool:
    """The PACS holds those of our reports among the study's images, and they are not new images of it."""
    return scan.device.startswith("STN Viewer") and not scan.synthetic


def _with_date(identity: Identity) -> str:
    return f"{described(identity)} · scanned {identity.study_date or 'on no known date'}"
