"""Reports that are on their way to the PACS. One stays here until it has arrived."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import func, select

from stn_viewer.workspace.database import Database
from stn_viewer.workspace.tables.reading import AddendumRow
from stn_viewer.workspace.tables.studies import SendingRow


@dataclass(frozen=True)
class Sending:
    sending_id: int
    report_id: int
    addenda: int
    last_error: str
    sent: bool


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def queue(self, report_id: int) -> None:
        """With the addenda that it has now. Queuing it again sends the same objects again."""
        with self._database.transaction(writing=True) as session:
            key = {"report_id": report_id}
            addenda = session.scalar(select(func.count(AddendumRow.id)).filter_by(**key))
            row = session.scalar(select(SendingRow).filter_by(**key, addenda=addenda)) or SendingRow(
                **key, addenda=addenda
            )
            row.sent_at = None
            session.add(row)

    def waiting(self) -> list[Sending]:
        return self._list(sent_at=None)

    def latest(self, report_id: int) -> Sending | None:
        return next(reversed(self._list(report_id=report_id)), None)

    def record(self, sending: Sending, error: str) -> None:
        with self._database.transaction(writing=True) as session:
            row = session.get_one(SendingRow, sending.sending_id)
            row.last_error, row.sent_at = error, None if error else datetime.now(UTC)

    def _list(self, **where: object) -> list[Sending]:
        with self._database.transaction() as session:
            rows = session.scalars(select(SendingRow).filter_by(**where).order_by(SendingRow.id))
            return [
                Sending(row.id, row.report_id, row.addenda, row.last_error, row.sent_at is not None) for row in rows
            ]
