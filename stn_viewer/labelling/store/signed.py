"""Copying the nodules of signed reports into the labelling set. Nothing done to a case can reach a report."""

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from engine.errors import Problems
from engine.imaging.crop import Frame
from engine.tirads import score
from stn_viewer.labelling.case import CaseView
from stn_viewer.labelling.labels import Kind, Label, Marking, Verdict
from stn_viewer.labelling.store import cases
from stn_viewer.labelling.store.label_set import LabelSet, in_batches
from stn_viewer.reading import finding as findings
from stn_viewer.reading.assessment import confirmed_size
from stn_viewer.reading.store.rows import load_version
from stn_viewer.reading.study import Version
from stn_viewer.studies.filing import load_images
from stn_viewer.studies.records import Purpose
from stn_viewer.workspace.tables.labelling import AdoptionRow, CaseRow, VoteRow
from stn_viewer.workspace.tables.reading import ReadRow, ReportRow, SuggestionRow
from stn_viewer.workspace.tables.studies import PatientRow, StudyRow
from stn_viewer.workspace.workspace import Workspace

_LATEST = select(func.max(ReportRow.id)).group_by(ReportRow.read_id)
_WAITING = select(ReportRow.id).where(ReportRow.id.in_(_LATEST), ~exists().where(AdoptionRow.report_id == ReportRow.id))


def catch_up(workspace: Workspace, problems: Problems) -> None:
    """Bring the labelling set up to today's rules, and to the latest signed version of every report."""
    LabelSet(workspace).settle_outdated()
    with workspace.transaction() as session:
        listed = _WAITING.join(ReadRow).join(StudyRow).where(StudyRow.purpose != Purpose.REMOVED)
        waiting = session.scalars(listed.order_by(ReportRow.id)).all()
    for report_id in waiting:
        with problems.noted(f"signed report {report_id}"):
            _adopt(workspace, report_id)
    if _follow_studies(workspace) or waiting:
        LabelSet(workspace).freeze_newcomers()


def _follow_studies(workspace: Workspace) -> bool:
    """A case whose study has been removed is withheld, and one whose patient was merged is linked to them."""
    columns = CaseRow.id, CaseRow.links, CaseRow.withheld, StudyRow.purpose, PatientRow
    query = select(*columns).select_from(CaseRow).join(ReadRow).join(StudyRow).join(StudyRow.patient)
    with workspace.transaction() as session:
        changes = {
            case_id: (link, purpose == Purpose.REMOVED)
            for case_id, links, withheld, purpose, patient in session.execute(query)
            if (link := f"patient row {patient.person}") not in links or (purpose == Purpose.REMOVED and not withheld)
        }
    for _, case in in_batches(workspace, list(changes)):
        link, is_removed = changes[case.id]
        case.links, case.withheld = list(dict.fromkeys([*case.links, link])), case.withheld or is_removed
    return bool(changes)


def _adopt(workspace: Workspace, report_id: int) -> None:
    with workspace.transaction() as session:
        report = session.get_one(ReportRow, report_id)
        version, read_id, signer_id = load_version(report), report.read_id, report.reader_id
        study = session.get_one(StudyRow, session.get_one(ReadRow, read_id).study_id)
        study_id, patient_row, images = (
            study.id,
            study.patient.person,
            load_images(session, workspace.archive, study.id),
        )
        # A suggestion is kept only if it was shown.
        saw_model = bool(session.scalar(select(exists().where(SuggestionRow.read_id == read_id))))
    nodules = {
        key: finding
        for key, finding in version.signature.read.findings.items()
        if finding.kind is findings.Kind.NODULE and finding.presence is findings.Presence.SEEN
    }
    fresh = {}
    for key, nodule in nodules.items():
        views = [CaseView(images[view.image_id], view.frame, plane) for plane, view in nodule.views.items()]
        frames = [Frame(view.image.open().scan, view.frame) for view in views]
        name, patient = f"study {study_id}, nodule {nodule.number}", version.signature.identity.patient_id
        fresh[key] = case = cases.new_case(("signed", read_id, key, version.number), name, patient, frames)
        case.read_id, case.finding, case.views = read_id, key, list(map(cases.dump_view, views))
        case.links = [*case.links, f"patient row {patient_row}"]

    with workspace.transaction(writing=True) as session:
        if not session.scalar(_WAITING.where(ReportRow.id == report_id)):
            return
        known = _still_standing(session, read_id, fresh)
        for key, nodule in nodules.items():
            case = known.get(key, fresh[key])
            if key not in known:
                cases.set_views(session, case, case.views)
            vote = _signed_vote(session, case) or cases.own_vote(session, case.id, signer_id, Kind.SIGNED)
            vote.note = " ".join(f"Addendum: {text}" for text in version.signature.addenda)
            if change := _change_of_vote(vote, version, nodule):
                vote.reader_id, vote.saw_model = signer_id, vote.saw_model or saw_model or bool(nodule.accepted)
                cases.cast(session, case, vote, *change)
        session.add(AdoptionRow(report_id=report_id))


def _still_standing(session: Session, read_id: int, fresh: dict[int, CaseRow]) -> dict[int, CaseRow]:
    """The read's cases, by finding. One that an amendment dropped, or gave other images, is withdrawn."""
    standing = {}
    for case in session.scalars(select(CaseRow).filter_by(read_id=read_id)).all():
        if case.finding in fresh and _sources(case) == _sources(fresh[case.finding]):
            standing[case.finding] = case
        elif case.finding is not None and (vote := _signed_vote(session, case)):
            case.finding = None
            cases.cast(session, case, vote, Verdict.UNUSABLE, cases.load_vote(vote).label)
    return standing


def _change_of_vote(vote: VoteRow, version: Version, nodule: findings.Finding) -> tuple[Verdict, Label] | None:
    # An addendum is free text that may take an answer back, so somebody has to look.
    verdict = Verdict.FLAGGED if version.signature.addenda else Verdict.CONFIRMED
    boxes = tuple(Marking(view.box) for view in nodule.views.values())
    label = Label(nodule.features, nodule.location, score(nodule.features).level, confirmed_size(nodule), boxes)
    return None if (vote.verdict, cases.load_label(vote.label)) == (verdict, label) else (verdict, label)


def _signed_vote(session: Session, case: CaseRow) -> VoteRow | None:
    return session.scalar(select(VoteRow).filter_by(case_id=case.id, kind=Kind.SIGNED.value))


def _sources(case: CaseRow) -> list[tuple[str, int, str]]:
    return [(view["sha256"], view["frame"], view["plane"]) for view in case.views]
