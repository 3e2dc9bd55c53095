"""The worklist's search."""

from typing import Any

from sqlalchemy import ColumnElement, column, select, table
from sqlalchemy.orm import Session

from stn_viewer.studies.filing import summary_of
from stn_viewer.studies.records import MOST_LISTED, Status, StudySummary
from stn_viewer.workspace.tables.studies import StudyRow

_TRIGRAMS = table("study_trigrams", column("rowid"), column("search_text"))


def search(session: Session, text: str = "", status: Status | None = None) -> list[StudySummary]:
    """The latest arrivals that have every word in their name, ID or date."""
    query = select(StudyRow).filter_by(purpose="reading")
    words = text.casefold().replace(",", " ").replace("\0", " ").split()
    newest: ColumnElement[Any] = StudyRow.id.expression
    if status:
        query = query.where(StudyRow.status == status.value)
    for word in words:  # PostgreSQL has a trigram index for this
        query = query.where(StudyRow.search_text.contains(word, autoescape=True))
    # Every ID starts alike, so the index is asked only for its end.
    telling = (word if word.isalpha() else word[-5:] for word in words if len(word) >= 3)
    phrases = ['"' + word.replace('"', '""') + '"' for word in telling]
    if phrases and session.get_bind().dialect.name == "sqlite":
        newest = _TRIGRAMS.c.rowid
        query = query.join(_TRIGRAMS, newest == StudyRow.id).where(_TRIGRAMS.c.search_text.match(" ".join(phrases)))
    return list(map(summary_of, session.scalars(query.order_by(newest.desc()).limit(MOST_LISTED))))
