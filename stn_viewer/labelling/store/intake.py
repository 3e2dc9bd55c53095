"""Bringing a table, an annotated folder or a folder of images into the labelling set."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.data.sample import Dataset, Sample, View
from engine.data.sources import TABLE_NAME, is_annotated
from engine.errors import Problems, UserError, located
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.imaging.scan import Scan, check_one_nodule
from stn_viewer.labelling.case import CaseView
from stn_viewer.labelling.labels import Kind, Label, Marking, Verdict
from stn_viewer.labelling.own_columns import LABELLED_BY, MODEL
from stn_viewer.labelling.store import cases
from stn_viewer.labelling.store.imports import record_step
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.store.matching import Matcher, Overlap, overlap_of
from stn_viewer.labelling.visibility import require_leader
from stn_viewer.studies import filing
from stn_viewer.studies.records import ImageEntry, Purpose
from stn_viewer.studies.staging import Arrival, all_arriving, readable
from stn_viewer.studies.unpacking import is_table
from stn_viewer.workspace.people import log_event, reader_named
from stn_viewer.workspace.tables.labelling import CaseRow, ImportRow
from stn_viewer.workspace.tables.studies import ImageRow
from stn_viewer.workspace.workspace import Workspace

_FEWEST_FOLDERS, _MOST_IN_A_FOLDER = 4, 100


def holds_labels(path: Path) -> bool:
    return is_table(path) or is_annotated(path)


def default_labeller(path: Path) -> str:
    """A table is named with its folder, since two readers' tables often have one name in two folders."""
    whole = path.resolve() / TABLE_NAME if (path / TABLE_NAME).is_file() else path.resolve()
    return readable(f"{whole.parent.name}/{whole.name}" if whole.is_file() else whole.name)


@dataclass
class ImportedLabels:
    added: int = 0
    relabelled: int = 0
    already_there: int = 0
    problems: Problems = field(default_factory=Problems)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Run:
    dataset: Dataset
    labeller: str
    model_labelled: bool
    series: str
    matcher: Matcher
    exported: dict[str, int]  # this workspace's own cases, by the pseudonyms that its exports give them
    patient_folders: set[Path]
    result: ImportedLabels
    import_id: int | None = None  # once it has changed something


class LabelIntake:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def overlap(self, dataset: Dataset, labeller: str) -> Overlap | None:
        with self._workspace.transaction() as session:
            return overlap_of(session, dataset.samples, labeller)

    def add(
        self,
        dataset: Dataset,
        samples: Iterable[Sample],
        labeller: str,
        result: ImportedLabels,
        *,
        model_labelled: bool = False,
        same_ids: bool | None = None,
    ) -> None:
        """Each row is whole or absent, so an import that was stopped carries on when it is run again.

        `same_ids` says whether rows without images are the nodules that have their ids. None goes by their outcomes
        and sizes.
        """
        require_leader(self._workspace.user, "import labels")
        series = ""
        if overlap := self.overlap(dataset, labeller):
            is_same = overlap.looks_same if same_ids is None else same_ids
            series = overlap.series if is_same else labeller
            result.notes.append(f"{overlap}; taken as {'the same' if is_same else 'different'} nodules")
        if folders := _patient_folders(dataset.samples):
            result.notes.append(f"each of its {len(folders):,} folders is taken to be one patient's")
        matcher = Matcher(dataset.samples, series)
        run = _Run(dataset, labeller, model_labelled, series, matcher, self._exported(dataset), folders, result)
        for sample in samples:
            with result.problems.noted(sample.origin):
                self._add(run, sample)
        LabelSet(self._workspace).freeze_newcomers()

    def _exported(self, dataset: Dataset) -> dict[str, int]:
        if not any(sample.id.startswith("n-") for sample in dataset.samples):
            return {}
        name = LabelSet(self._workspace).pseudonyms()
        with self._workspace.transaction() as session:
            return {name("n", key): case_id for case_id, key in session.execute(select(CaseRow.id, CaseRow.key))}

    def _add(self, run: _Run, sample: Sample) -> None:
        scans = [open_scan(view.image) for view in sample.views]
        views = [_checked(view, scan, scans[0]) for view, scan in zip(sample.views, scans, strict=True)]
        sample = replace(sample, views=tuple(views))
        if sample.id in run.exported:
            self._take_back(run, sample, scans)
            return
        frames = [Frame(scan, view.frame) for view, scan in zip(views, scans, strict=True)]
        with all_arriving(self._workspace.archive, [view.image for view in views], scans) as arrivals:
            sources = [(arrival.content, view.frame) for view, arrival in zip(views, arrivals, strict=True)]
            identity = (sample.id, sources, run.series) if run.series and not views else (sample.id, sources)
            new = cases.new_case(identity, sample.id, sample.patient, frames)
            new.series, new.credit, new.terms = run.series, run.dataset.credit, run.dataset.terms
            folders = {view.image.parent for view in views} & run.patient_folders
            new.links = [*new.links, *(f"folder {readable(str(folder.resolve()))}" for folder in folders)]
            with self._workspace.transaction(writing=True) as session:
                filed = self._filed(session, sample, arrivals)
                marks = [(own.source, view.box) for own, view in zip(filed, views, strict=True)]
                known = run.matcher.find(session, new, marks)
                if known and known.key == new.key and len(known.views) >= len(filed):
                    places, wanted = list(range(len(filed))), known.views
                else:
                    places, wanted = _placed(filed, known or new)
                case_id = self._save(session, run, sample, known, new, wanted, places)
        run.matcher.taken.add(case_id)

    def _filed(self, session: Session, sample: Sample, arrivals: Sequence[Arrival]) -> list[CaseView]:
        """Images that are here already are not added again, but a lost copy is mended."""
        if not arrivals:
            return []
        study_id = filing.study_for(session, arrivals, sample.id, purpose=Purpose.LABELLING).id
        rows = [session.get_one(ImageRow, filing.image_for(session, study_id, each)[0]) for each in arrivals]
        path = self._workspace.archive.path
        images = [ImageEntry(row.id, row.file_name, path(row.sha256), row.frames, b"") for row in rows]
        return [CaseView(image, view.frame, view.plane) for image, view in zip(images, sample.views, strict=True)]

    def _take_back(self, run: _Run, sample: Sample, scans: Sequence[Scan]) -> None:
        """A row of this workspace's own export, perhaps edited elsewhere, is a vote on the original images."""
        with self._workspace.transaction(writing=True) as session:
            row = session.get_one(CaseRow, run.exported[sample.id])
            case = cases.load_case(row, self._workspace.archive)
            planes, places, views = case.planes(case.label or Label()), list[int](), []
            for view, scan in zip(sample.views, scans, strict=True):
                free = (place for place, plane in enumerate(planes) if plane == view.plane and place not in places)
                if (place := next(free, None)) is None:
                    raise UserError("its views are not those that were exported")
                original = case.views[place].image.open().scan
                places.append(place)
                views.append(stretched(view, original.cols / scan.cols, original.rows / scan.rows))
            returned = replace(sample, views=tuple(views), extra={LABELLED_BY: sample.extra.get(LABELLED_BY, "")})
            self._save(session, run, returned, row, row, row.views, places)

    def _save(
        self,
        session: Session,
        run: _Run,
        sample: Sample,
        known: CaseRow | None,
        new: CaseRow,
        views: list[dict[str, Any]],
        places: list[int],
    ) -> int:
        case, reader = known or new, reader_named(session, run.labeller)
        vote = cases.find_vote(session, case.id, reader.id, Kind.IMPORTED) if known else None
        label = _label(sample, places, views)
        if vote and not sample.views and (earlier := cases.load_label(vote.label)):
            label = replace(label, markings=earlier.markings)  # a table without images says nothing about boxes
        extra = {heading: text for heading, text in sample.extra.items() if heading != LABELLED_BY}
        by_model = label.has_answers and (run.model_labelled or sample.extra.get(LABELLED_BY, "").lower() == MODEL)
        wanted = label, sample.outcome, extra, by_model
        there = (cases.load_label(vote.label), vote.outcome, vote.extra or {}, vote.model_labelled) if vote else None
        says_something = wanted != (Label(), None, {}, False)
        is_new_vote = says_something and wanted != there
        case.links, case.digests = (_joined(*pair) for pair in ((case.links, new.links), (case.digests, new.digests)))
        if case.signatures is not None:
            case.signatures = _joined(case.signatures, new.signatures or ())
        case.patient = case.patient or new.patient
        if known and not is_new_vote and views == case.views:
            run.result.already_there += 1
            return case.id

        before = case.views
        cases.set_views(session, case, views)
        run.import_id = run.import_id or self._begin(session, run, reader.id)
        record_step(session, run.import_id, case, before, vote)
        if is_new_vote:
            vote = cases.own_vote(session, case.id, reader.id, Kind.IMPORTED)
            vote.outcome, vote.extra, vote.model_labelled = sample.outcome, extra, by_model
            cases.cast(session, case, vote, Verdict.CONFIRMED, label)
        else:
            cases.settle_case(session, case)
        run.result.added += not known
        run.result.relabelled += bool(known)
        return case.id

    def _begin(self, session: Session, run: _Run, labeller_id: int) -> int:
        user = self._workspace.user
        session.add(row := ImportRow(reader_id=user.user_id, labeller_id=labeller_id, source=run.dataset.name))
        session.flush()
        log_event(session, user, "imported labels", labels_import=row.id)
        return row.id


def stretched(view: View, across: float, down: float) -> View:
    """On an image that has been resized by these factors."""
    if (across, down) == (1, 1):
        return view
    box = view.box and Box.around((x * across, y * down) for x, y in (view.box[:2], view.box[2:]))
    return replace(view, box=box, outline=tuple((round(x * across, 2), round(y * down, 2)) for x, y in view.outline))


def _patient_folders(samples: Sequence[Sample]) -> set[Path]:
    """Many small folders of images with no patient are a patient each. A few large ones are classes or splits."""
    sizes = Counter(view.image.parent for sample in samples if not sample.patient for view in sample.views)
    return set(sizes) if len(sizes) >= _FEWEST_FOLDERS and max(sizes.values()) <= _MOST_IN_A_FOLDER else set()


def _checked(view: View, scan: Scan, first: Scan) -> View:
    check_one_nodule(first.identity, scan.identity)
    with located(view.image.name):
        return replace(view, box=view.box and scan.fit(view.box))


def _placed(filed: Sequence[CaseView], case: CaseRow) -> tuple[list[int], list[dict[str, Any]]]:
    """Where each of a row's views is among the case's, and the case's views with any that it lacked."""
    views, sources, places = list(case.views), cases.sources_of(case), list[int]()
    for view in filed:
        free = (place for place, source in enumerate(sources) if source == view.source and place not in places)
        places.append(next(free, len(views)))
        if places[-1] == len(views):
            views.append(cases.dump_view(view))
    return places, views


def _label(sample: Sample, places: Sequence[int], views: Sequence[dict[str, Any]]) -> Label:
    no_nodule = bool(sample.views) and all(view.no_nodule for view in sample.views)
    label = Label(sample.findings, sample.location, sample.level, sample.size, no_nodule=no_nodule)
    for place, view in zip(places, sample.views, strict=True):
        plane = view.plane if view.plane != views[place]["plane"] else None
        label = label.with_marking(place, Marking(view.box, view.outline, plane))
    return label


def _joined(first: Sequence[str], second: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
