"""Bringing labels into the labelling set: from a table or DDTI, and from signed reads."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from engine.data.ddti import case_files
from engine.data.sample import Dataset, Sample
from engine.data.sources import TABLE_NAME
from engine.data.survey import pixel_digest
from engine.errors import Problems, located
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.scan import check_one_nodule
from engine.tirads import score
from stn_viewer.labelling.case import CaseView
from stn_viewer.labelling.deidentify import blanked
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict
from stn_viewer.labelling.store import cases
from stn_viewer.reading.follow_up import confirmed_size
from stn_viewer.reading.store import load_read
from stn_viewer.reporting.documents import load_images
from stn_viewer.studies import filing as studies
from stn_viewer.studies.records import ImageEntry
from stn_viewer.studies.staging import Arrival, all_arriving
from stn_viewer.studies.unpacking import is_table
from stn_viewer.workspace.archive import Archive
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.tables.reading import AddendumRow
from stn_viewer.workspace.tables.labelling import CaseRow
from stn_viewer.workspace.tables.reading import NoduleRow
from stn_viewer.workspace.tables.reading import ReadRow
from stn_viewer.workspace.tables.reading import ReportRow
from stn_viewer.workspace.tables.reading import SuggestionRow
from stn_viewer.workspace.tables.labelling import VoteRow

_SIGNED_READS = (
    select(ReadRow.id)
    .join(ReadRow.nodule)
    .join(ReportRow, (ReportRow.study_id == NoduleRow.study_id) & (ReportRow.reader_id == ReadRow.reader_id))
    .where(ReportRow.signed_sha256.is_not(None), ~ReadRow.removed)
)


def holds_labels(path: Path) -> bool:
    return is_table(path) or (path.is_dir() and ((path / TABLE_NAME).is_file() or bool(case_files(path))))


@dataclass
class ImportedLabels:
    added: int = 0
    relabelled: int = 0
    already_there: int = 0
    problems: Problems = field(default_factory=Problems)


class LabelIntake:
    def __init__(self, database: Database, archive: Archive) -> None:
        self._database, self._archive = database, archive

    def add(self, dataset: Dataset, samples: Iterable[Sample], labeller: str, result: ImportedLabels) -> None:
        """Each row is whole or absent, so an import that was stopped carries on when it is run again."""
        for sample in samples:
            with result.problems.noted(sample.origin):
                self._add(dataset, sample, labeller, result)

    def adopt_signed(self, problems: Problems) -> int:
        """How many signed reads became cases. They are copied, so nothing done to a case can reach a report."""
        with self._database.transaction() as session:
            fresh = session.scalars(_SIGNED_READS.where(~exists().where(CaseRow.read_id == ReadRow.id))).all()
        for read_id in fresh:
            with problems.noted(f"signed read {read_id}"):
                self._adopt(read_id)
        # An addendum is free text that may take an answer back, so somebody has to look.
        amended = _SIGNED_READS.join(AddendumRow, AddendumRow.report_id == ReportRow.id)
        query = select(CaseRow, VoteRow).join(VoteRow).where(CaseRow.read_id.in_(amended), VoteRow.kind == Kind.SIGNED)
        with self._database.transaction(writing=True) as session:
            for case, vote in session.execute(query.where(VoteRow.verdict == Verdict.CONFIRMED)).all():
                cases.cast(session, case, vote, Verdict.FLAGGED, cases.load_vote(vote).label)
        return len(fresh)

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
            case = _new_case(repr((sample.id, sources)), sample.id, sample.patient, frames)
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
                study_id = studies.study_for(session, arrivals, sample.id).id
                image_ids = [studies.image_for(session, study_id, arrival)[0] for arrival in arrivals]
                images = load_images(session, self._archive, study_id)
                case.views = [
                    cases.dump_view(CaseView(images[image_id], view.frame, view.plane))
                    for image_id, view in zip(image_ids, sample.views, strict=True)
                ]
            session.add(case := known or case)
            reader = cases.reader_named(session, labeller)
            vote = cases.own_vote(session, case.id, reader.id, Kind.IMPORTED)
            if changed := cases.load_label(vote.label) != label:
                cases.cast(session, case, vote, Verdict.CONFIRMED, label)
        result.added += not known
        result.relabelled += bool(known and changed)
        result.already_there += not changed

    def _adopt(self, read_id: int) -> None:
        with self._database.transaction() as session:
            row = session.get_one(ReadRow, read_id)
            read, reader_id, study = load_read(session, row), row.reader_id, row.nodule.study
            identity, name = studies.identity_of(study), f"study {study.id}, nodule {row.nodule.number}"
            images: dict[int, ImageEntry] = load_images(session, self._archive, study.id)
            own_links, saw_model = [f"patient row {study.patient_id}"], _saw_model(session, read_id)
        views = [CaseView(images[view.image_id], view.frame, plane) for plane, view in read.views.items()]
        frames = [Frame(view.image.open().scan, view.frame) for view in views]
        case = _new_case(repr(("signed", read_id)), name, identity.patient_id, frames)
        case.read_id, case.views, case.links = read_id, list(map(cases.dump_view, views)), case.links + own_links
        boxes = tuple(view.box for view in read.views.values())
        label = Label(read.findings, read.location, score(read.findings).level, confirmed_size(read), boxes)
        with self._database.transaction(writing=True) as session:
            if not session.scalar(select(CaseRow.id).filter_by(key=case.key)):
                session.add(case)
                session.flush()
                vote = cases.own_vote(session, case.id, reader_id, Kind.SIGNED)
                vote.saw_model = saw_model
                cases.cast(session, case, vote, Verdict.CONFIRMED, label)


def _saw_model(session: Session, read_id: int) -> bool:
    """A suggestion is kept only if it was shown."""
    return bool(session.scalar(select(exists().where(SuggestionRow.read_id == read_id))))


def _new_case(identity: str, name: str, patient: str, frames: Sequence[Frame]) -> CaseRow:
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
