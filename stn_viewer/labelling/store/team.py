"""What a team's leader sees and arranges: the list of cases, assignments, blind reads and each reader's progress."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, exists, func, or_, select

from engine.errors import UserError
from stn_viewer.labelling.labels import Kind, Stage, Verdict
from stn_viewer.labelling.store import cases
from stn_viewer.labelling.store.label_set import in_batches
from stn_viewer.labelling.visibility import require_leader, why_answers_hidden
from stn_viewer.workspace import people
from stn_viewer.workspace.tables.base import ReaderRow, in_utc
from stn_viewer.workspace.tables.labelling import CaseChangeRow, CaseRow, VoteRow
from stn_viewer.workspace.users import User
from stn_viewer.workspace.workspace import Workspace

MOST_LISTED = 500


@dataclass(frozen=True)
class ListedCase:
    case_id: int
    name: str
    patient: str
    stage: Stage
    readers: list[str]
    assignee: str
    marks: list[str]  # such as "blind" and "test set"
    flags: list[str]  # who flagged it, and why


@dataclass(frozen=True)
class ReaderProgress:
    user: User
    last_active: datetime | None
    assigned: int  # and not yet done
    boxed: int
    read: int
    blind: int  # of those that were read
    flagged: int
    adjudicated: int


class TeamStore:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def search(self, words: str = "", stage: Stage | None = None) -> tuple[list[ListedCase], list[int]]:
        """The first cases whose name, patient, reader or flag holds each word, and the ids of them all."""
        if reason := why_answers_hidden(self._workspace.user, self._workspace.blind):
            raise UserError(reason)
        with self._workspace.transaction() as session:
            found = list(session.scalars(_matching(words, stage)))
            first, votes = found[:MOST_LISTED], defaultdict[int, list[VoteRow]](list)
            for vote in session.scalars(
                select(VoteRow).where(VoteRow.case_id.in_(first), VoteRow.verdict.is_not(None))
            ):
                votes[vote.case_id].append(vote)
            names = {user.user_id: user.name for user in people.users(session)}
            rows = session.scalars(select(CaseRow).where(CaseRow.id.in_(first)).order_by(CaseRow.id))
            return [_listed(row, votes[row.id], names.get(row.assignee_id or 0, "")) for row in rows], found

    def progress(self) -> list[ReaderProgress]:
        is_blind = ~(VoteRow.saw_model | VoteRow.saw_others)
        kinds = VoteRow.reader_id, VoteRow.kind, VoteRow.verdict, VoteRow.saw_model, VoteRow.saw_others
        votes = select(*kinds[:3], is_blind, func.count()).where(VoteRow.verdict.is_not(None)).group_by(*kinds)
        assigned = select(CaseRow.assignee_id, func.count()).group_by(CaseRow.assignee_id)
        changes = CaseChangeRow
        latest = select(changes.reader_id, func.max(changes.created_at)).group_by(changes.reader_id)
        counts = Counter[tuple[int, str]]()
        with self._workspace.transaction() as session:
            for reader_id, kind, verdict, blind, count in session.execute(votes):
                counts[reader_id, Verdict.FLAGGED if verdict == Verdict.FLAGGED else kind] += count
                counts[reader_id, "blind"] += count if blind and kind == Kind.READ and verdict != Verdict.FLAGGED else 0
            counts.update(
                {(reader_id, "assigned"): count for reader_id, count in session.execute(assigned) if reader_id}
            )
            active = {reader_id: in_utc(moment) for reader_id, moment in session.execute(latest)}
            tallies = "assigned", Kind.BOXED, Kind.READ, "blind", Verdict.FLAGGED, Kind.RULING
            return [
                ReaderProgress(user, active.get(user.user_id), *(counts[user.user_id, each] for each in tallies))
                for user in people.users(session)
            ]

    def assign(self, case_ids: Sequence[int], to: User | None) -> int:
        """Only that reader is handed them. Gives how many were passed over, as cases that they could not take."""
        user, passed_over = self._workspace.user, 0
        require_leader(user, "assign cases")
        for session, row in in_batches(self._workspace, case_ids):
            if to and not _can_take(to, row, cases.cast_votes(session, row.id)):
                passed_over += 1
                continue
            row.assignee_id, row.holder_id, row.held_until = to.user_id if to else None, None, None
            cases.log_change(session, row.id, user.user_id, f"assigned to {to.name if to else 'anyone'}")
        return passed_over

    def require_blind(self, case_ids: Sequence[int], required: bool) -> None:
        user = self._workspace.user
        require_leader(user, "require blind reads")
        for session, row in in_batches(self._workspace, case_ids):
            if row.blind != required:
                row.blind = required
                cases.log_change(
                    session, row.id, user.user_id, "blind reads required" if required else "open reads allowed"
                )


def _can_take(user: User, case: CaseRow, votes: Sequence[VoteRow]) -> bool:
    if case.stage == Stage.CONTESTED:
        return not why_answers_hidden(user, blind=False)
    has_read = any(vote.reader_id == user.user_id and Kind(vote.kind).is_review for vote in votes)
    return case.stage in (Stage.UNLABELLED, Stage.WAITING, Stage.READ_ONCE) and not has_read


def _matching(words: str, stage: Stage | None) -> Select[Any]:
    query = select(CaseRow.id).order_by(CaseRow.id)
    for word in words.split():
        name, patient, account, printed, note = (
            column.icontains(word, autoescape=True)
            for column in (CaseRow.name, CaseRow.patient, ReaderRow.name, ReaderRow.printed_name, VoteRow.note)
        )
        voted = VoteRow.case_id == CaseRow.id, VoteRow.reader_id == ReaderRow.id, VoteRow.verdict.is_not(None)
        assigned = exists().where(ReaderRow.id == CaseRow.assignee_id, account | printed)
        query = query.where(or_(name, patient, assigned, exists().where(*voted, account | printed | note)))
    return query.filter_by(stage=stage.value) if stage else query


def _listed(row: CaseRow, votes: Sequence[VoteRow], assignee: str) -> ListedCase:
    marks = {"model-labelled": row.model_labelled, "blind": row.blind, "test set": row.frozen, "withheld": row.withheld}
    flags = [vote for vote in votes if vote.verdict == Verdict.FLAGGED]
    return ListedCase(
        row.id,
        row.name,
        row.patient,
        Stage(row.stage),
        list(dict.fromkeys(people.printed_name(vote.reader) for vote in votes)),
        assignee,
        [mark for mark, has in marks.items() if has],
        [f"{people.printed_name(vote.reader)}: {vote.note or 'no reason given'}" for vote in flags],
    )
