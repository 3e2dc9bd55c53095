"""Suggestions, kept beside the read with the boxes and the model that they came from."""

from collections.abc import Iterable

from sqlalchemy import select

from engine.inference.suggestion import Suggestion
from stn_viewer.reading.read import Read
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.tables import SuggestionRow


class SuggestionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def keep(self, read_id: int, read: Read, suggestion: Suggestion) -> None:
        key = {"read_id": read_id, "boxes": _boxes(read), "model": suggestion.model}
        with self._database.transaction(writing=True) as session:
            if not session.scalar(select(SuggestionRow.id).filter_by(**key)):
                session.add(SuggestionRow(**key, body=suggestion.model_dump(mode="json")))

    def latest(self, read_id: int, read: Read) -> Suggestion | None:
        """The newest one for exactly these boxes."""
        query = select(SuggestionRow.body).filter_by(read_id=read_id, boxes=_boxes(read))
        with self._database.transaction() as session:
            body = session.scalar(query.order_by(SuggestionRow.id.desc()))
        return Suggestion.model_validate(body) if body else None

    def models(self, read_ids: Iterable[int]) -> tuple[str, ...]:
        query = select(SuggestionRow.model).where(SuggestionRow.read_id.in_(list(read_ids))).distinct()
        with self._database.transaction() as session:
            return tuple(sorted(session.scalars(query)))


def _boxes(read: Read) -> str:
    return "; ".join(
        f"{plane} image {view.image_id} frame {view.frame} box {view.box}"
        for plane, view in read.views.items()
        if view.box
    )
