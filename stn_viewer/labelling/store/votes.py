"""One reader's work on cases. Each method changes the open case only once the change is on disk."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.errors import UserError
from engine.imaging.geometry import Box
from engine.tirads import Feature, score
from stn_viewer.labelling.case import LoggedChange, OpenCase, Sight
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict, boxes_agree, common_ground, differences, standing
from stn_viewer.labelling.store import cases
from stn_viewer.labelling.store.queue import hold
from stn_viewer.labelling.visibility import require_leader, sight_of, why_answers_hidden
from stn_viewer.studies.records import ChangedElsewhere
from stn_viewer.workspace.people import printed_name
from stn_viewer.workspace.tables.base import in_utc
from stn_viewer.workspace.tables.labelling import CaseChangeRow, CaseRow, VoteRow
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace

_PIN_PX = 6  # half the side of the mark that stands for a neighbour whose box is hidden


class VoteStore:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._reader_id = workspace, workspace.user.user_id

    def open(self, case_id: int, kind: Kind = Kind.READ, *, to_inspect: bool = False) -> OpenCase:
        """`to_inspect` shows a leader what others made of a case, where the queue would give a second read."""
        workspace = self._workspace
        if (kind is Kind.RULING or to_inspect) and (reason := why_answers_hidden(workspace.user, workspace.blind)):
            raise UserError(reason)
        with workspace.transaction() as session:
            if not (row := session.get(CaseRow, case_id)):
                raise UserError("that case has been removed")
            own, rows = cases.find_vote(session, case_id, self._reader_id, kind), cases.cast_votes(session, case_id)
            votes = list(zip(rows, cases.counted_votes(row, rows), strict=True))
            by_others = [vote for each, vote in votes if each.reader_id != self._reader_id]
            is_second = kind is Kind.READ and not to_inspect and any(vote.kind.is_review for vote in by_others)
            sight = sight_of(
                kind, blind=workspace.blind, required=row.blind, frozen=row.frozen, is_second_read=is_second
            )
            shown = [vote for each, vote in votes if sight.others or each is own]
            given = _visible(common_ground([vote.label for vote in standing([vote for _, vote in votes])]), sight)
            # A new ruling starts from the votes as they are now, not from this reader's last one.
            earlier = cases.load_label(own.draft or (own.label if kind is Kind.READ else None)) if own else None
            case, opinion = cases.load_case(row, workspace.archive), cases.load_opinion(row) if sight.model else None
            case = replace(case, outcome=None, extra={})
            return OpenCase(
                case=case if sight.others else replace(case, label=None, name=f"Case {case_id}", patient=""),
                kind=kind,
                sight=sight,
                draft=earlier or given,
                edits=own.edits if own else 0,
                seen_revision=row.revision if sight.others else 0,
                votes=shown,
                opinion=opinion,
                neighbours=_neighbours(session, row, sight),
                saw_model=bool(opinion) or any(vote.is_assisted and vote.label.has_answers for vote in shown),
                saw_others=sight.others and any(vote.label.has_answers or vote.label.size for vote in by_others),
                saw_box=sight.boxes and any(vote.label.has_box for vote in by_others),
            )

    def log(self, opened: OpenCase) -> list[LoggedChange]:
        """The reader's own changes, and everybody's if they may see the other readers and the model."""
        query = select(CaseChangeRow).filter_by(case_id=opened.case.case_id).order_by(CaseChangeRow.id)
        if not (opened.sight.others and opened.sight.model):
            query = query.filter_by(reader_id=self._reader_id)
        with self._workspace.transaction() as session:
            return list(map(_logged, session.scalars(query)))

    def note_shown(self, opened: OpenCase) -> None:
        """What was once on screen stays seen, even if the reader goes blind before they answer."""
        with self._workspace.transaction(writing=True) as session:
            if not session.get(CaseRow, opened.case.case_id):
                return
            # A leader who has looked at the votes to settle them cannot give an independent read afterwards either.
            for kind in {opened.kind, Kind.READ}:
                if (vote := cases.own_vote(session, opened.case.case_id, self._reader_id, kind)).verdict is None:
                    _note_seen(vote, opened)

    def edit(self, opened: OpenCase, action: str, draft: Label) -> None:
        with self._workspace.transaction(writing=True) as session:
            self._advanced(session, opened).draft = cases.dump_label(draft)
            cases.log_change(session, opened.case.case_id, self._reader_id, action, opened.draft, draft)
        opened.draft, opened.edits = draft, opened.edits + 1

    def decide(self, opened: OpenCase, verdict: Verdict, note: str = "") -> None:
        label = _confirmable(opened) if verdict is Verdict.CONFIRMED else opened.draft
        with self._workspace.transaction(writing=True) as session:
            self._cast(session, opened, self._advanced(session, opened), verdict, label, note)
        opened.edits += 1

    def hand_over(self, opened: OpenCase) -> None:
        """Save the boxes, for somebody else to describe."""
        if not opened.draft.has_box:
            raise UserError("there is no box to hand over")
        with self._workspace.transaction(writing=True) as session:
            if (draft := self._advanced(session, opened)).verdict or opened.kind is Kind.RULING:
                raise UserError("this nodule has been described already; confirm it instead")
            vote, draft.draft = cases.own_vote(session, draft.case_id, self._reader_id, Kind.BOXED), None
            vote.saw_box = draft.saw_box
            self._cast(session, opened, vote, Verdict.CONFIRMED, opened.draft.without_answers())
        opened.edits += 1

    def skip(self, opened: OpenCase) -> None:
        """It stays in the queue for everyone else."""
        with self._workspace.transaction(writing=True) as session:
            case = self._case(session, opened)
            cases.own_vote(session, case.id, self._reader_id, opened.kind).skipped = True
            self._let_go(case)

    def add_nodule(self, opened: OpenCase) -> int:
        """A new case on the same images, which is held for this reader."""
        self._workspace.user.require(Permission.LABEL)
        with self._workspace.transaction(writing=True) as session:
            first = self._case(session, opened)
            beside = cases.cases_on(session, cases.sources_of(first))
            number, latest = len(beside) + 1, beside[-1].id
            case = cases.new_case(("beside", first.key, latest), f"{first.name.partition('#')[0]}#{number}", "", [])
            for name in (
                "series",
                "patient",
                "credit",
                "terms",
                "links",
                "digests",
                "signatures",
                "frozen",
                "withheld",
                "blind",
            ):
                setattr(case, name, getattr(first, name))
            planes = opened.case.planes(opened.draft)
            cases.set_views(
                session, case, [{**view, "plane": own} for view, own in zip(first.views, planes, strict=False)]
            )
            case.rank = first.id
            hold(case, self._reader_id)
            cases.log_change(session, case.id, self._reader_id, "added")
            return case.id

    def _cast(
        self, session: Session, opened: OpenCase, vote: VoteRow, verdict: Verdict, label: Label, note: str = ""
    ) -> None:
        case = self._case(session, opened)
        vote.seen_revision, vote.skipped, vote.note = max(vote.seen_revision, opened.seen_revision), False, note
        cases.cast(session, case, vote, verdict, label)
        if case.assignee_id == self._reader_id:
            case.assignee_id = None
        self._let_go(case)

    def _let_go(self, case: CaseRow) -> None:
        if case.holder_id == self._reader_id:
            case.holder_id = case.held_until = None

    def _case(self, session: Session, opened: OpenCase) -> CaseRow:
        if not (case := session.get(CaseRow, opened.case.case_id)):
            raise UserError("this case has been removed, since its import was undone")
        return case

    def _advanced(self, session: Session, opened: OpenCase) -> VoteRow:
        self._workspace.user.require(Permission.LABEL)
        if opened.kind is Kind.RULING:
            require_leader(self._workspace.user, "adjudicate")
        vote = cases.own_vote(session, self._case(session, opened).id, self._reader_id, opened.kind)
        if vote.edits != opened.edits:
            raise ChangedElsewhere("you changed this case in another window, and it now shows those changes")
        vote.edits += 1
        _note_seen(vote, opened)
        return vote


def _visible(label: Label, sight: Sight) -> Label:
    if sight.others:
        return label
    return label.boxes_alone() if sight.boxes else Label()


def _neighbours(session: Session, case: CaseRow, sight: Sight) -> list[list[Box]]:
    """Where boxes are hidden, a neighbour is only pinned, since its own second read may be still to come."""
    sources, found = cases.sources_of(case), []
    others = [each for each in cases.cases_on(session, sources) if each.id != case.id and each.stage != Stage.UNUSABLE]
    for source in sources:
        own = cases.boxes_on(session, case, source)
        boxes = [box for other in others for box in cases.boxes_on(session, other, source)[:1]]
        boxes = [box for box in boxes if not any(boxes_agree(box, each) for each in own)]
        found.append(boxes if sight.boxes else list(map(_pin, boxes)))
    return found


def _pin(box: Box) -> Box:
    x, y = map(round, box.centre)
    return Box(x - _PIN_PX, y - _PIN_PX, x + _PIN_PX, y + _PIN_PX)


def _confirmable(opened: OpenCase) -> Label:
    """The draft with its level, unless something must be put right first."""
    label, result = opened.draft, score(opened.draft.findings)
    if label.no_nodule:
        return label
    if result.conflict:
        raise UserError(result.conflict.rstrip("."))
    if not label.has_answers:
        raise UserError("there is no answer to confirm")
    if not label.has_box and (not opened.sight.boxes or opened.case.stage is Stage.UNLABELLED):
        raise UserError("the nodule has no box; drag one around it")
    if opened.kind is Kind.RULING:
        given = {str(name): label.findings[name] for name in Feature} | {"box": label.has_box, "size": label.size}
        differing = differences([vote.label for vote in standing(opened.votes)])
        if blank := [name for name in differing if not given.get(name, True)]:
            raise UserError(f"the readers differ on {' and '.join(blank)}; choose an answer")
    return replace(label, level=result.level or label.level)


def _note_seen(vote: VoteRow, opened: OpenCase) -> None:
    vote.saw_model |= opened.saw_model
    vote.saw_others |= opened.saw_others
    vote.saw_box |= opened.saw_box


def _logged(row: CaseChangeRow) -> LoggedChange:
    before, after = cases.load_label(row.before), cases.load_label(row.after)
    return LoggedChange(printed_name(row.reader), in_utc(row.created_at), row.action, before, after)
