"""Handing out cases: those assigned first, then the most doubted, and each to one reader at a time."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, func, or_, select, update
from sqlalchemy.orm import Session

from stn_viewer.labelling.case import Lane
from stn_viewer.labelling.labels import Kind, Stage
from stn_viewer.workspace.tables.base import ReaderRow, now
from stn_viewer.workspace.tables.labelling import CaseRow, VoteRow
from stn_viewer.workspace.workspace import Workspace

HELD_FOR = timedelta(hours=2)
SAMPLE_EVERY = 10
_COUNTS = select(CaseRow.stage, func.count()).group_by(CaseRow.stage)


def hold(case: CaseRow, reader_id: int) -> None:
    case.holder_id, case.held_until = reader_id, now() + HELD_FOR


class LabelQueue:
    def __init__(self, workspace: Workspace) -> None:
        self._database, self._reader_id = workspace.database, workspace.user.user_id

    def take(self, lane: Lane, besides: Collection[int] = ()) -> int | None:
        """The case that this reader left off at, or else the next that nobody holds."""
        with self._database.transaction(writing=True) as session:
            held = select(CaseRow).filter_by(holder_id=self._reader_id).order_by(CaseRow.held_until)
            own = [case for case in session.scalars(held) if case.stage == lane.stage and case.id not in besides]
            if case := own[0] if own else self._next(session, lane, besides):
                hold(case, self._reader_id)
            return case.id if case else None

    def left_off_in(self) -> Lane:
        """The lane of the case that this reader holds, or of one assigned to them, or else the first with any work."""
        held = select(CaseRow.stage).filter_by(holder_id=self._reader_id).order_by(CaseRow.held_until.desc())
        assigned = select(CaseRow.stage).filter_by(assignee_id=self._reader_id).distinct()
        with self._database.transaction() as session:
            own = [*session.scalars(held), *session.scalars(assigned)]
            with_work = (lane for lane in (Lane.NEW, Lane.FIRST) if session.scalar(self._free(lane, (), None)))
            return next((lane for stage in own for lane in Lane if lane.stage == stage), next(with_work, Lane.FIRST))

    def release(self, keeping: int | None = None) -> None:
        held = update(CaseRow).where(CaseRow.holder_id == self._reader_id, CaseRow.id != (keeping or 0))
        with self._database.transaction(writing=True) as session:
            session.execute(held.values(holder_id=None, held_until=None))

    def bring_back_skipped(self) -> None:
        with self._database.transaction(writing=True) as session:
            session.execute(update(VoteRow).filter_by(reader_id=self._reader_id, skipped=True).values(skipped=False))

    def counts(self) -> dict[Stage, int]:
        with self._database.transaction() as session:
            found = {stage: count for stage, count in session.execute(_COUNTS)}  # noqa: C416
        return {stage: found.get(stage, 0) for stage in Stage}

    def _next(self, session: Session, lane: Lane, besides: Collection[int]) -> CaseRow | None:
        if assigned := session.scalar(self._free(lane, besides, self._reader_id).order_by(CaseRow.rank)):
            return assigned
        free = self._free(lane, besides, None)
        reader = session.get_one(ReaderRow, self._reader_id)
        if lane is Lane.FIRST:
            reader.turns += 1
            if reader.turns % SAMPLE_EVERY == 0:
                return session.scalar(free.order_by(CaseRow.random_key))
        # One look-up for each first reader, so that this reader's own cases are never waded through.
        reviewers: list[ColumnElement[Any]] = [CaseRow.reviewer_id.is_(None)]
        if lane is Lane.SECOND:
            others = session.scalars(select(ReaderRow.id).where(ReaderRow.id != reader.id))
            reviewers = [CaseRow.reviewer_id == other for other in others]
        ranked = free.order_by(CaseRow.reviewer_id, CaseRow.rank)  # as the index is, or PostgreSQL sorts them all
        firsts = (session.scalar(ranked.where(reviewer)) for reviewer in reviewers)
        return min(filter(None, firsts), key=lambda case: case.rank, default=None)

    def _free(self, lane: Lane, besides: Collection[int], assignee_id: int | None) -> Select[Any]:
        own = VoteRow.case_id == CaseRow.id, VoteRow.reader_id == self._reader_id
        if lane is Lane.SETTLE:
            barred: ColumnElement[bool] = (VoteRow.kind == Kind.RULING.value) & VoteRow.skipped
        else:
            has_read = VoteRow.kind.in_([Kind.READ.value, Kind.SIGNED.value]) & VoteRow.verdict.is_not(None)
            # The test set would not take the answers of a reader who has seen the model's.
            barred = or_(
                has_read, (VoteRow.kind == Kind.READ.value) & VoteRow.skipped, CaseRow.frozen & VoteRow.saw_model
            )
        return (
            select(CaseRow)
            .where(CaseRow.stage == lane.stage.value, CaseRow.id.not_in(besides), CaseRow.assignee_id == assignee_id)
            .where(CaseRow.held_until.is_(None) | (CaseRow.held_until < now()))
            .where(~exists().where(*own, barred))
            .limit(1)
        )
