"""Which rows of an import are nodules that the labelling set has already."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.data.sample import Sample
from engine.errors import UserError
from engine.imaging.geometry import Box
from stn_viewer.labelling.labels import Stage, boxes_agree, sizes_agree
from stn_viewer.labelling.store import cases
from stn_viewer.workspace.tables.labelling import CaseRow, VoteRow

_MOST_CONTRADICTED = 0.25  # of the rows that can be compared
_AT_ONCE = 500  # ids in one query


@dataclass(frozen=True)
class Overlap:
    """The ids of a table without images that one earlier series of cases has too."""

    series: str
    ids: int
    compared: int  # those with an outcome or a size on both sides
    contradicted: int

    @property
    def looks_same(self) -> bool:
        return self.contradicted <= _MOST_CONTRADICTED * self.compared

    def __str__(self) -> str:
        differing = (
            f"{self.contradicted:,} of them with another outcome or size" if self.compared else "none comparable"
        )
        return f"{self.ids:,} of its ids are here already, {differing}"


def overlap_of(session: Session, samples: Sequence[Sample], labeller: str) -> Overlap | None:
    """Rows without images have only their id, and two unrelated tables both count from 1."""
    rows = {sample.id: sample for sample in samples if not sample.views}
    found = defaultdict[str, dict[str, bool | None]](dict)  # by series and id: whether it is contradicted
    ids = list(rows)
    for start in range(0, len(ids), _AT_ONCE):
        query = select(CaseRow, VoteRow).outerjoin(VoteRow, VoteRow.case_id == CaseRow.id)
        for case, vote in session.execute(query.where(CaseRow.name.in_(ids[start : start + _AT_ONCE]))):
            # A reader's own table again corrects their rows, so it cannot contradict them.
            differs = _differs(rows[case.name], vote) if vote and vote.reader.name != labeller else None
            if found[case.series].get(case.name) is not False:
                found[case.series][case.name] = found[case.series].get(case.name) if differs is None else differs
    overlaps = [
        Overlap(series, len(own), sum(each is not None for each in own.values()), sum(map(bool, own.values())))
        for series, own in found.items()
    ]
    return max(overlaps, key=lambda each: (each.series == labeller, each.looks_same, each.ids), default=None)


def _differs(sample: Sample, vote: VoteRow) -> bool | None:
    label, agreements = cases.load_label(vote.label), []
    if sample.outcome and vote.outcome:
        agreements.append(sample.outcome == vote.outcome)
    if sample.size and label and label.size:
        agreements.append(sizes_agree(sample.size, label.size))
    return not all(agreements) if agreements else None


class Matcher:
    """Finds the case of each row of one import. No two of its rows get the same case."""

    def __init__(self, samples: Sequence[Sample], series: str) -> None:
        self._ids, self._series = {sample.id for sample in samples}, series
        self.taken: set[int] = set()

    def find(self, session: Session, new: CaseRow, marks: Sequence[tuple[str, Box | None]]) -> CaseRow | None:
        """`marks` has the source and the box of each of the row's views."""
        if known := session.scalar(select(CaseRow).filter_by(key=new.key)):
            return known
        named = select(CaseRow).filter_by(name=new.name, series=self._series, read_id=None)
        if not marks:
            if len(found := session.scalars(named).all()) > 1:
                raise UserError(f"{len(found)} nodules here have the id {new.name!r}; add the image's column")
            return next(iter(found), None)
        showing = [
            case for case in cases.cases_on(session, (source for source, _ in marks)) if case.id not in self.taken
        ]
        if same_name := [case for case in showing if case.name == new.name]:
            return same_name[0]
        # A case that another row names is that row's.
        free = [case for case in showing if case.name not in self._ids]
        if not any(box for _, box in marks) and len(free) == 1:
            return free[0]
        same_box = (case for case in free if _has_a_box_like(session, case, marks))
        unboxed = (case for case in free if case.stage == Stage.UNLABELLED)
        # A table that came without images at first is the same table only if it is the same patient's.
        imageless = session.scalars(named.filter_by(stage=Stage.NO_IMAGE.value))
        same_row = (case for case in imageless if not case.patient or case.patient == new.patient)
        return next(same_box, None) or next(unboxed, None) or next(same_row, None)


def _has_a_box_like(session: Session, case: CaseRow, marks: Sequence[tuple[str, Box | None]]) -> bool:
    return any(boxes_agree(box, own) for source, box in marks if box for own in cases.boxes_on(session, case, source))
