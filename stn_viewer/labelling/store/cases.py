"""Cases and votes to rows and back."""

from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.imaging.geometry import Plane
from stn_viewer.labelling.case import Case, CaseView
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict, Vote, settle
from stn_viewer.labelling.queue_order import Opinion, doubt
from stn_viewer.studies.records import ImageEntry
from stn_viewer.workspace.archive import Archive
from stn_viewer.workspace.tables.labelling import CaseChangeRow, CaseRow, VoteRow

_LABEL = TypeAdapter(Label)


def dump_label(label: Label | None) -> dict[str, Any] | None:
    return _LABEL.dump_python(label, mode="json") if label else None


def load_label(values: dict[str, Any] | None) -> Label | None:
    return _LABEL.validate_python(values) if values else None


def load_opinion(row: CaseRow) -> Opinion | None:
    return Opinion.model_validate(row.opinion) if row.opinion else None


def dump_view(view: CaseView) -> dict[str, Any]:
    image = view.image
    return {"id": image.image_id, "name": image.name, "sha256": image.sha256, "frame": view.frame, "plane": view.plane}


def load_case(row: CaseRow, archive: Archive) -> Case:
    views = tuple(
        CaseView(
            ImageEntry(view["id"], view["name"], archive.path(view["sha256"]), view["frame"] + 1, b""),
            view["frame"],
            view["plane"] and Plane(view["plane"]),
        )
        for view in row.views
    )
    plain = {name: getattr(row, name) for name in ("key", "name", "patient", "lot", "frozen", "withheld", "credit")}
    return Case(
        row.id,
        views=views,
        links=tuple(row.links),
        digests=tuple(row.digests),
        stage=Stage(row.stage),
        label=load_label(row.label),
        terms=row.terms,
        **plain,
    )


def load_vote(row: VoteRow) -> Vote:
    label = load_label(row.label)
    assert label and row.verdict
    return Vote(
        row.reader.name, Kind(row.kind), Verdict(row.verdict), label, row.turn, row.knew, row.saw_model, row.saw_others
    )


def cast_votes(session: Session, case_id: int) -> Sequence[VoteRow]:
    """Drafts are not votes."""
    query = select(VoteRow).where(VoteRow.case_id == case_id, VoteRow.verdict.is_not(None))
    return session.scalars(query.order_by(VoteRow.turn)).all()


def own_vote(session: Session, case_id: int, reader_id: int, kind: Kind) -> VoteRow:
    key = {"case_id": case_id, "reader_id": reader_id, "kind": kind.value}
    session.add(row := session.scalar(select(VoteRow).filter_by(**key)) or VoteRow(**key))
    session.flush()
    return row


def log_change(
    session: Session, case_id: int, reader_id: int, action: str, before: Label | None = None, after: Label | None = None
) -> None:
    session.add(
        CaseChangeRow(
            case_id=case_id, reader_id=reader_id, action=action, before=dump_label(before), after=dump_label(after)
        )
    )


def cast(session: Session, case: CaseRow, vote: VoteRow, verdict: Verdict, label: Label) -> None:
    """Record a vote, and all that follows from it."""
    action = vote.kind if verdict is Verdict.CONFIRMED and vote.kind != Kind.READ else verdict.value
    log_change(session, case.id, vote.reader_id, action, load_label(vote.label or case.label), label)
    case.revision += 1
    vote.verdict, vote.label, vote.draft, vote.turn = verdict.value, dump_label(label), None, case.revision
    rows = cast_votes(session, case.id)
    stage, settled = settle([load_vote(row) for row in rows])
    case.stage, case.label = (stage if case.views else Stage.NO_IMAGE).value, dump_label(settled)
    people = (row.reader_id for row in reversed(rows) if row.kind != Kind.IMPORTED)
    case.reviewer_id = next(people) if stage is Stage.READ_ONCE else None
    rank_case(case)


def rank_case(case: CaseRow) -> None:
    label = load_label(case.label) or Label()
    case.rank = doubt(label, load_opinion(case), case.lot)[1]


def without_answers(label: Label) -> Label:
    """Which nodule is meant, and nothing of what anyone made of it."""
    return Label(boxes=label.boxes)
