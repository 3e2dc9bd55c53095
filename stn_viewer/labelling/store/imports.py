"""The record of each import, by which it is undone."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from engine.errors import UserError
from stn_viewer.labelling.labels import Kind, Label
from stn_viewer.labelling.store import cases
from stn_viewer.labelling.store.label_set import in_batches
from stn_viewer.labelling.visibility import require_leader
from stn_viewer.workspace.people import log_event
from stn_viewer.workspace.tables.base import ReaderRow, in_utc
from stn_viewer.workspace.tables.labelling import (
    CaseChangeRow,
    CaseRow,
    CaseSourceRow,
    EmbeddingRow,
    ImportRow,
    ImportStepRow,
    VoteRow,
)
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace

_VOTE_COLUMNS = ("label", "verdict", "case_revision", "model_labelled", "outcome", "extra")


@dataclass(frozen=True)
class PastImport:
    import_id: int
    at: datetime
    source: str
    labeller: str
    cases: int  # that it added or changed


@dataclass
class Undone:
    removed: int = 0
    restored: int = 0  # as they were before, apart from what readers have done since


def record_step(session: Session, import_id: int, case: CaseRow, views: list[Any], vote: VoteRow | None) -> None:
    """`views` and `vote` are as the import found them."""
    before = {"views": len(views), "vote": vote and {name: getattr(vote, name) for name in _VOTE_COLUMNS}}
    session.add(ImportStepRow(import_id=import_id, case_id=case.id, before=before))


def past_imports(workspace: Workspace) -> list[PastImport]:
    """The latest first."""
    steps = select(func.count()).where(ImportStepRow.import_id == ImportRow.id).scalar_subquery()
    query = select(ImportRow, ReaderRow.name, steps).join(ReaderRow, ReaderRow.id == ImportRow.labeller_id)
    with workspace.transaction() as session:
        rows = session.execute(query.order_by(ImportRow.id.desc()))
        return [PastImport(row.id, in_utc(row.created_at), row.source, name, count) for row, name, count in rows]


def undo_import(workspace: Workspace, import_id: int) -> Undone:
    """Its labels go, and so do the cases that only it had. Any that a reader has worked on stay."""
    user, undone = workspace.user, Undone()
    require_leader(user, "undo an import")
    with workspace.transaction() as session:
        if not (row := session.get(ImportRow, import_id)):
            raise UserError(f"there is no import {import_id} to undo")
        if row.reader_id != user.user_id:
            user.require(Permission.ADMINISTER)
        own = select(ImportStepRow.case_id).filter_by(import_id=import_id)
        labeller_id, case_ids = row.labeller_id, session.scalars(own).all()
        later = select(ImportRow.source).join(ImportStepRow).where(ImportStepRow.case_id.in_(own))
        if source := session.scalar(
            later.where(ImportRow.id > import_id, ImportRow.labeller_id == labeller_id).limit(1)
        ):
            raise UserError(f"a later import, {source}, has changed the same labels; undo that one first")
    for session, case in in_batches(workspace, case_ids):
        step = session.scalars(select(ImportStepRow).filter_by(import_id=import_id, case_id=case.id)).one()
        _restore_vote(session, case, labeller_id, step.before["vote"])
        session.delete(step)
        session.flush()
        if _is_unused(session, case):
            for table in (VoteRow, CaseChangeRow, CaseSourceRow, EmbeddingRow):
                session.execute(delete(table).filter_by(case_id=case.id))
            session.delete(case)
            undone.removed += 1
        else:
            _drop_added_views(session, case, step.before["views"])
            case.revision += 1
            cases.settle_case(session, case)
            cases.log_change(session, case.id, user.user_id, "import undone")
            undone.restored += 1
    with workspace.transaction(writing=True) as session:
        session.execute(delete(ImportRow).filter_by(id=import_id))
        log_event(session, user, "undid an import of labels", labels_import=import_id, **vars(undone))
    return undone


def _restore_vote(session: Session, case: CaseRow, labeller_id: int, before: dict[str, Any] | None) -> None:
    if not (vote := cases.find_vote(session, case.id, labeller_id, Kind.IMPORTED)):
        return
    if before is None:
        session.delete(vote)
    for name, value in (before or {}).items():
        setattr(vote, name, value)


def _labels(session: Session, case: CaseRow) -> list[Label]:
    """Of every vote and draft."""
    votes = session.scalars(select(VoteRow).filter_by(case_id=case.id))
    return [label for vote in votes for values in (vote.label, vote.draft) if (label := cases.load_label(values))]


def _has_steps(session: Session, case: CaseRow) -> bool:
    return bool(session.scalar(select(exists().where(ImportStepRow.case_id == case.id))))


def _is_unused(session: Session, case: CaseRow) -> bool:
    return not (_labels(session, case) or _has_steps(session, case))


def _drop_added_views(session: Session, case: CaseRow, before: int) -> None:
    marked = max((len(label.markings) for label in _labels(session, case)), default=0)
    later = session.scalars(select(ImportStepRow.before).filter_by(case_id=case.id))
    if 0 < before < len(case.views) and marked <= before and all(step["views"] <= before for step in later):
        cases.set_views(session, case, case.views[:before])
