"""One reader's work on cases. Each method changes the open case only once the change is on disk."""

from dataclasses import replace
from datetime import UTC

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError
from engine.tirads import score
from stn_viewer.labelling.case import LoggedChange, OpenCase
from stn_viewer.labelling.labels import Kind, Label, Verdict, common_ground, differences, standing
from stn_viewer.labelling.store import cases
from stn_viewer.studies.records import ChangedElsewhere
from stn_viewer.workspace.tables.labelling import CaseChangeRow, CaseRow, VoteRow
from stn_viewer.workspace.workspace import Workspace


class VoteStore:
    def __init__(self, workspace: Workspace) -> None:
        self._database, self._archive, self._reader_id = workspace.database, workspace.archive, workspace.user.user_id

    def open(self, case_id: int, kind: Kind, *, blind: bool) -> OpenCase:
        with self._database.transaction() as session:
            row = session.get_one(CaseRow, case_id)
            own = session.scalar(select(VoteRow).filter_by(case_id=case_id, reader_id=self._reader_id, kind=kind.value))
            case, rows = cases.load_case(row, self._archive), cases.cast_votes(session, case_id)
            start = common_ground([vote.label for vote in standing([cases.load_vote(each) for each in rows])])
            shown = [each for each in rows if not blind or each is own]
            # A new ruling starts from the votes as they are now, not from this reader's last one.
            earlier = (own.draft or (own.label if kind is Kind.READ else None)) if own else None
            return OpenCase(
                case=replace(case, label=None) if blind else case,
                kind=kind,
                draft=cases.load_label(earlier) or (cases.without_answers(start) if blind else start),
                revision=own.revision if own else 0,
                knew=0 if blind else row.revision,
                votes=[cases.load_vote(each) for each in shown],
                # The test set's labels must not lean towards the model that they will judge.
                opinion=None if blind or row.frozen else cases.load_opinion(row),
                shows_others=any(each.reader_id != self._reader_id for each in shown),
            )

    def log(self, case_id: int) -> list[LoggedChange]:
        query = select(CaseChangeRow).filter_by(case_id=case_id).order_by(CaseChangeRow.id)
        with self._database.transaction() as session:
            return list(map(_logged, session.scalars(query)))

    def note_shown(self, opened: OpenCase) -> None:
        """What was once on screen stays seen, even if the reader goes blind before they answer."""
        with self._database.transaction(writing=True) as session:
            if (vote := self._own(session, opened)).verdict is None:
                _note_seen(vote, opened)

    def edit(self, opened: OpenCase, action: str, draft: Label) -> None:
        with self._database.transaction(writing=True) as session:
            self._advanced(session, opened).draft = cases.dump_label(draft)
            cases.log_change(session, opened.case.case_id, self._reader_id, action, opened.draft, draft)
        opened.draft, opened.revision = draft, opened.revision + 1

    def decide(self, opened: OpenCase, verdict: Verdict) -> None:
        label, result = opened.draft, score(opened.draft.findings)
        if verdict is Verdict.CONFIRMED:
            if result.conflict:
                raise UserError(result.conflict.rstrip("."))
            if not (label.findings.known() or label.level):
                raise UserError("there is no answer to confirm")
            if opened.kind is Kind.RULING and (
                blank := [f for f in differences(opened.votes) if not label.findings[f]]
            ):
                raise UserError(f"the readers differ on {' and '.join(blank)}; choose an answer")
            label = replace(label, level=result.level or label.level)
        with self._database.transaction(writing=True) as session:
            vote, case = self._advanced(session, opened), session.get_one(CaseRow, opened.case.case_id)
            vote.knew, vote.skipped = max(vote.knew, opened.knew), False
            cases.cast(session, case, vote, verdict, label)
            self._let_go(case)
        opened.revision += 1

    def skip(self, opened: OpenCase) -> None:
        """It stays in the queue for everyone else."""
        with self._database.transaction(writing=True) as session:
            self._own(session, opened).skipped = True
            self._let_go(session.get_one(CaseRow, opened.case.case_id))

    def _let_go(self, case: CaseRow) -> None:
        if case.holder_id == self._reader_id:
            case.holder_id = case.held_until = None

    def _own(self, session: Session, opened: OpenCase) -> VoteRow:
        return cases.own_vote(session, opened.case.case_id, self._reader_id, opened.kind)

    def _advanced(self, session: Session, opened: OpenCase) -> VoteRow:
        if (vote := self._own(session, opened)).revision != opened.revision:
            raise ChangedElsewhere("you changed this case in another window, and it now shows those changes")
        vote.revision += 1
        _note_seen(vote, opened)
        return vote


def _note_seen(vote: VoteRow, opened: OpenCase) -> None:
    vote.saw_model |= opened.opinion is not None
    vote.saw_others |= opened.shows_others


def _logged(row: CaseChangeRow) -> LoggedChange:
    before, after = cases.load_label(row.before), cases.load_label(row.after)
    return LoggedChange(row.reader.name, row.created_at.replace(tzinfo=UTC), row.action, before, after)
