"""Cases and votes to rows and back."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from engine.data.groups import fingerprint, signature
from engine.data.outcome import Outcome
from engine.data.survey import pixel_digest
from engine.imaging.crop import Frame
from engine.imaging.geometry import Box, Plane
from stn_viewer.labelling.case import Case, CaseView
from stn_viewer.labelling.deidentify import blanked
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict, Vote, settle, standing, unassisted
from stn_viewer.labelling.queue_order import Opinion, doubt
from stn_viewer.studies.records import ImageEntry
from stn_viewer.workspace.archive import Archive
from stn_viewer.workspace.people import printed_name
from stn_viewer.workspace.tables.labelling import CaseChangeRow, CaseRow, CaseSourceRow, VoteRow

_LABEL = TypeAdapter(Label)
_PLAIN = ("key", "name", "patient", "random_key", "frozen", "withheld", "model_labelled", "credit", "terms")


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
    return Case(
        row.id,
        views=views,
        links=tuple(row.links),
        digests=tuple(row.digests),
        signatures=tuple(row.signatures or ()),
        stage=Stage(row.stage),
        label=load_label(row.label),
        outcome=Outcome(row.outcome) if row.outcome else None,
        extra=row.extra or {},
        **{name: getattr(row, name) for name in _PLAIN},
    )


def load_vote(row: VoteRow) -> Vote:
    label = load_label(row.label)
    assert label and row.verdict
    seen = row.seen_revision, row.saw_model, row.saw_others, row.saw_box
    kind, verdict = Kind(row.kind), Verdict(row.verdict)
    name = row.reader.name if printed_name(row.reader) == row.reader.name else _both_names(row)
    return Vote(name, kind, verdict, label, row.case_revision, *seen, row.model_labelled, row.note)


def _both_names(row: VoteRow) -> str:
    """Two people may print the same name, and must not count as one reader."""
    return f"{printed_name(row.reader)} ({row.reader.name})"


def new_case(identity: object, name: str, patient: str, frames: Sequence[Frame]) -> CaseRow:
    """Not yet in the database, and without its views."""
    key = hashlib.sha256(repr(identity).encode()).hexdigest()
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
        signatures=[signature(fingerprint(frame)) for frame in frames],
        random_key=int(key[:12], 16) / 16**12,
        stage=Stage.UNLABELLED.value,
        rank=0,
    )


def sources_of(case: CaseRow) -> list[str]:
    return [f"{view['sha256']} {view['frame']}" for view in case.views]


def set_views(session: Session, case: CaseRow, views: list[dict[str, Any]]) -> None:
    """Also adds a case that is new."""
    case.views = views
    session.add(case)
    session.flush()
    session.execute(delete(CaseSourceRow).filter_by(case_id=case.id))
    session.add_all(CaseSourceRow(case_id=case.id, source=source) for source in set(sources_of(case)))


def cases_on(session: Session, sources: Iterable[str]) -> Sequence[CaseRow]:
    showing = select(CaseSourceRow.case_id).where(CaseSourceRow.source.in_(list(sources)))
    return session.scalars(select(CaseRow).where(CaseRow.id.in_(showing)).order_by(CaseRow.id)).all()


def boxes_on(session: Session, case: CaseRow, source: str) -> list[Box]:
    """The boxes of its label on that frame or, while it has no label, those of its votes."""
    label = load_label(case.label)
    if label is None and case.stage == Stage.CONTESTED:
        labels = [vote.label for vote in standing(list(map(load_vote, cast_votes(session, case.id))))]
    else:
        labels = [label] if label else []
    places = [place for place, own in enumerate(sources_of(case)) if own == source]
    return [box for each in labels for place in places if (box := each.marking(place).box)]


def cast_votes(session: Session, case_id: int) -> Sequence[VoteRow]:
    """Drafts are not votes."""
    query = select(VoteRow).where(VoteRow.case_id == case_id, VoteRow.verdict.is_not(None))
    return session.scalars(query.order_by(VoteRow.case_revision)).all()


def find_vote(session: Session, case_id: int, reader_id: int, kind: Kind) -> VoteRow | None:
    return session.scalar(select(VoteRow).filter_by(case_id=case_id, reader_id=reader_id, kind=kind.value))


def own_vote(session: Session, case_id: int, reader_id: int, kind: Kind) -> VoteRow:
    """Added if it is new."""
    if not (row := find_vote(session, case_id, reader_id, kind)):
        session.add(row := VoteRow(case_id=case_id, reader_id=reader_id, kind=kind.value))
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
    vote.verdict, vote.label, vote.draft, vote.case_revision = verdict.value, dump_label(label), None, case.revision
    settle_case(session, case)


def counted_votes(case: CaseRow, rows: Sequence[VoteRow]) -> list[Vote]:
    votes = list(map(load_vote, rows))
    return unassisted(votes) if case.frozen else votes


def settle_case(session: Session, case: CaseRow) -> None:
    """Work out again every column that follows from the votes."""
    rows = cast_votes(session, case.id)
    stage, label = settle(votes := counted_votes(case, rows))
    case.stage, case.label, case.outdated = (stage if case.views else Stage.NO_IMAGE).value, dump_label(label), False
    answering = [vote for vote in standing(votes) if vote.label.has_answers]
    case.model_labelled = bool(answering) and all(vote.model_labelled for vote in answering)
    reviewers = (row.reader_id for row, vote in zip(rows[::-1], votes[::-1], strict=True) if vote.kind.is_review)
    case.reviewer_id = next(reviewers) if stage is Stage.READ_ONCE else None
    outcomes = {row.outcome for row in rows if row.outcome}
    case.outcome = outcomes.pop() if len(outcomes) == 1 else None
    case.extra = {heading: text for row in rows for heading, text in (row.extra or {}).items()}
    rank_case(case)


def rank_case(case: CaseRow) -> None:
    if case.stage == Stage.UNLABELLED:
        case.rank = case.id  # as imported, so that a patient's images come together
    else:
        # If the model chose which labels of the test set were reviewed, the test set would lean towards it.
        opinion = None if case.frozen else load_opinion(case)
        case.rank = doubt(load_label(case.label) or Label(), opinion, case.random_key, case.model_labelled)[1]
