"""Bringing images into the workspace."""

from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from engine.errors import UserError, located
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Plane
from engine.imaging.scan import NoImage, check_one_nodule
from stn_viewer.studies import filing as studies
from stn_viewer.studies.planes import assign_planes
from stn_viewer.studies.records import Imported, StudySummary
from stn_viewer.studies.staging import all_arriving, arriving, readable
from stn_viewer.studies.unpacking import Candidate, candidates
from stn_viewer.workspace.workspace import Workspace


class Intake:
    def __init__(self, workspace: Workspace) -> None:
        self._database, self._archive = workspace.database, workspace.archive

    def views(self, paths: Sequence[Path]) -> tuple[int, dict[Plane, int]]:
        """One nodule's one or two views. Gives their study, and the image of each plane."""
        scans = [open_scan(path) for path in paths]
        with located(" and ".join(path.name for path in paths)):
            check_one_nodule(scans[0].identity, scans[-1].identity)
        with all_arriving(self._archive, paths, scans) as arrivals, self._database.transaction(writing=True) as session:
            planes = assign_planes([f"{arrival.file_name} {arrival.scan.description}" for arrival in arrivals])
            study = studies.study_for(session, arrivals)
            image_ids = [studies.image_for(session, study.id, arrival)[0] for arrival in arrivals]
            return study.id, dict(zip(planes, image_ids, strict=True))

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
        with arriving(self._archive, path, scan) as arrival, self._database.transaction(writing=True) as session:
            return studies.image_for(session, summary.study_id, arrival)[0]

    def studies(self, paths: Sequence[Path], carry_on: Callable[[Imported], bool] = lambda _: True) -> Imported:
        """Every image in some files, folders, DICOMDIRs or zips. A bad file is noted, and the rest load."""
        with self._archive.scratch() as scratch, candidates(paths, scratch) as found:
            result = Imported(len(found))
            unnamed: dict[PurePosixPath, int] = {}
            for candidate in found:
                try:
                    self._add(candidate, unnamed, result)
                except NoImage:
                    pass
                except UserError as error:
                    result.failures.append(readable(f"{candidate.name}: {error}"))
                result.looked_at += 1
                if not carry_on(result):
                    break
        return result

    def _add(self, candidate: Candidate, unnamed: dict[PurePosixPath, int], result: Imported) -> None:
        """PNGs and JPEGs have only their folder to say what belongs together."""
        folder = candidate.name.parent
        with candidate.on_disk() as path:
            try:
                scan = open_scan(path)
            except UserError as error:
                raise type(error)(str(error).removeprefix(f"{path}: ")) from error
            headerless = scan.identity.is_blank and not scan.instance_uid
            label, study_id = (readable(folder.name), unnamed.get(folder)) if headerless else ("", None)
            with (
                arriving(self._archive, path, scan, candidate.name.name) as arrival,
                self._database.transaction(writing=True) as session,
            ):
                study_id = study_id or studies.study_for(session, [arrival], label).id
                is_new = studies.image_for(session, study_id, arrival)[1]
        if headerless:
            unnamed[folder] = study_id
        if study_id not in result.study_ids:
            result.study_ids.append(study_id)
        result.added += is_new
        result.already_there += not is_new
