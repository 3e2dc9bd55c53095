"""The confirmed nodules nearest to a new one, by the embedding that is aligned with their descriptions."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import and_, func, or_, select

from stn_viewer.labelling.case import Case, Unplaced
from stn_viewer.labelling.labels import Stage
from stn_viewer.labelling.store import cases
from stn_viewer.workspace.tables.labelling import CaseRow, EmbeddingRow
from stn_viewer.workspace.workspace import Workspace

_CONFIRMED = CaseRow.stage.in_((Stage.WAITING, Stage.READ_ONCE, Stage.SETTLED)) & ~CaseRow.model_labelled
_AT_ONCE = 24


class SimilarStore:
    def __init__(self, workspace: Workspace) -> None:
        self._database, self._archive = workspace.database, workspace.archive

    def unplaced(self, model: str) -> tuple[list[Unplaced], int]:
        """The newest few that this model has not placed as they now stand, and how many there are in all."""
        current = and_(EmbeddingRow.model == model, EmbeddingRow.revision == CaseRow.revision)
        wanted = select(CaseRow).outerjoin(EmbeddingRow, and_(EmbeddingRow.case_id == CaseRow.id, current))
        wanted = wanted.where(_CONFIRMED, EmbeddingRow.id.is_(None))
        with self._database.transaction() as session:
            rows = session.scalars(wanted.order_by(CaseRow.id.desc()).limit(_AT_ONCE))
            found = [Unplaced(cases.load_case(row, self._archive), row.revision) for row in rows]
            return found, session.scalars(wanted.with_only_columns(func.count(CaseRow.id))).one()

    def place(self, model: str, placed: Sequence[tuple[Unplaced, Sequence[float]]]) -> None:
        """An empty embedding says that the model declined the case."""
        with self._database.transaction(writing=True) as session:
            for (case, revision), embedding in placed:
                row = session.scalar(select(EmbeddingRow).filter_by(case_id=case.case_id))
                row = row or EmbeddingRow(case_id=case.case_id)
                row.model, row.revision, row.vector = model, revision, np.array(embedding, "<f4").tobytes()
                session.add(row)

    def nearest(self, model: str, embedding: Sequence[float], count: int, not_read: int | None) -> list[Case]:
        query = (
            select(EmbeddingRow.case_id, EmbeddingRow.vector)
            .join(CaseRow)
            .where(_CONFIRMED, EmbeddingRow.model == model, EmbeddingRow.revision == CaseRow.revision)
            .where(EmbeddingRow.vector != b"", or_(CaseRow.read_id.is_(None), CaseRow.read_id != (not_read or 0)))
        )
        with self._database.transaction() as session:
            rows = session.execute(query).all()
            vectors = np.frombuffer(b"".join(row.vector for row in rows), "<f4").reshape(-1, len(embedding))
            best = np.argsort(-(vectors @ np.array(embedding, np.float32)))[:count]
            return [cases.load_case(session.get_one(CaseRow, rows[each].case_id), self._archive) for each in best]
