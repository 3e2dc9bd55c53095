"""Bringing labels into the labelling set: from a table or DDTI, and from signed reads."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from engine.data.ddti import case_files
from engine.data.sample import Dataset, Sample
from engine.data.sources import TABLE_NAME
from engine.data.survey import pixel_digest
from engine.errors import Problems, located
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.scan import check_one_nodule
from stn_viewer.labelling.case import CaseView
from stn_viewer.labelling.deidentify import blanked
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict
from stn_viewer.labelling.store import cases
from stn_viewer.studies import filing as studies
from stn_viewer.studies.staging import Arrival, all_arriving
from stn_viewer.studies.unpacking import is_table
from stn_viewer.workspace.people import reader_named
from stn_viewer.workspace.tables.labelling import CaseRow
from stn_viewer.workspace.workspace import Workspace


def holds_labels(path: Path) -> bool:
    return is_table(path) or (path.is_dir() and ((path / TABLE_NAME).is_file() or bool(case_files(path))))


@dataclass
class ImportedLabels:
    added: int = 0
    relabelled: int = 0
    already_there: int = 0
    problems: Problems = field(default_factory=Problems)


class LabelIntake:
    def __init__(self, workspace: Workspace) -> None:
        self._database, self._archive = workspace.database, workspace.archive

    def add(self, dataset: Dataset, samples: Iterable[Sample], labeller: str, result: ImportedLabels) -> None:
        """Each row is whole or absent, so an import that was stopped carries on when it is run again."""
        for sample in samples:
            with result.problems.noted(sample.origin):
                self._add(dataset, sample, labeller, result)

    def _add(self, dataset: Dataset, sample: Sample, labeller: str, result: ImportedLabels) -> None:
        scans, boxes = [open_scan(view.image) for view in sample.views], []
        for view, scan in zip(sample.views, scans, strict=True):
            check_one_nodule(scans[0].identity, scan.identity)
            with located(view.image.name):
                boxes.append(view.box and scan.fit(view.box))
        frames = [Frame(scan, view.frame) for view, scan in zip(sample.views, scans, strict=True)]
        label = Label(sample.findings, sample.location, sample.level, sample.size, tuple(boxes))
        with all_arriving(self._archive, [view.image for view in sample.views], scans) as arrivals:
            sources = [(arrival.content, view.frame) for view, arrival in zip(sample.views, arrivals, strict=True)]
            case = new_case(repr((sample.id, sources)), sample.id, sample.patient, frames)
            case.credit, case.terms = dataset.credit, dataset.terms
            self._file(case, sample, arrivals, label, labeller, result)

    def _file(
        self,
        case: CaseRow,
        sample: Sample,
        arrivals: list[Arrival],
        label: Label,
        labeller: str,
        result: ImportedLabels,
    ) -> None:
        with self._database.transaction(writing=True) as session:
            if known := session.scalar(select(CaseRow).filter_by(key=case.key)):
                known.links = list(dict.fromkeys([*known.links, *case.links]))
                for view, arrival in zip(known.views, arrivals, strict=True):
                    if view["sha256"] == arrival.sha256:  # which mends a lost copy
                        arrival.keep()
            elif arrivals:
                study_id = (study := studies.study_for(session, arrivals, sample.id)).id
                if not studies.load_images(session, self._archive, study_id):
                    study.purpose = "labelling"
                image_ids = [studies.image_for(session, study_id, arrival)[0] for arrival in arrivals]
                images = studies.load_images(session, self._archive, study_id)
                case.views = [
                    cases.dump_view(CaseView(images[image_id], view.frame, view.plane))
                    for image_id, view in zip(image_ids, sample.views, strict=True)
                ]
            session.add(case := known or case)
            reader = reader_named(session, labeller)
            vote = cases.own_vote(session, case.id, reader.id, Kind.IMPORTED)
            if changed := cases.load_label(vote.label) != label:
                cases.cast(session, case, vote, Verdict.CONFIRMED, label)
        result.added += not known
        result.relabelled += bool(known and changed)
        result.already_there += not changed


def new_case(identity: str, name: str, patient: str, frames: Sequence[Frame]) -> CaseRow:
    key = hashlib.sha256(identity.encode()).hexdigest()
    digests = [pixel_digest(pixels) for frame in frames for pixels in (frame.rgb, blanked(frame))]
    # A table's patient and a header's ID are one kind of link, since a hospital uses one number for both.
    patients = [patient, *(frame.scan.identity.patient_id for frame in frames)]
    links = [
        *(f"patient {each.casefold()}" for each in patients if each),
        *(f"study {uid}" for frame in frames if (uid := frame.scan.identity.study_uid)),
        *(f"pixels {digest}" for frame, digest in zip(frames, digests[1::2], strict=True) if frame.area.any()),
    ]
    return CaseRow(
        key=key,
        name=name,
        patient=next(filter(None, patients), ""),
        credit="",
        terms="",
        views=[],
        links=list(dict.fromkeys(links)),
        digests=digests,
        lot=int(key[:12], 16) / 16**12,
        stage=Stage.WAITING.value,
        rank=0,
    )
