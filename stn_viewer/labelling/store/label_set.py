"""The labelling set as a whole, for the dashboard, the export and the model."""

import hmac
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session, defer

from engine.tirads import Findings
from stn_viewer.labelling.case import Case
from stn_viewer.labelling.dashboard import Dashboard, dashboard
from stn_viewer.labelling.labels import Vote
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.store import cases
from stn_viewer.labelling.test_set import by_patient, is_frozen
from stn_viewer.workspace.tables.labelling import CaseRow, ExportRow, SecretRow, VoteRow
from stn_viewer.workspace.workspace import Workspace

_BATCH = 20  # rows a transaction, so that a reader's own save never waits long
_BREATH_SECONDS = 0.01  # SQLite has no line for its lock, so others need a gap to take it in
_STREAMED = {"yield_per": 200}


class LabelSet:
    def __init__(self, workspace: Workspace) -> None:
        self._database, self._archive, self._reader_id = workspace.database, workspace.archive, workspace.user.user_id

    def cases(self) -> list[Case]:
        query = select(CaseRow).options(defer(CaseRow.opinion)).order_by(CaseRow.id)
        with self._database.transaction() as session:
            return [cases.load_case(row, self._archive) for row in session.scalars(query, execution_options=_STREAMED)]

    def votes(self) -> dict[int, list[Vote]]:
        """By case, the earliest first."""
        found = defaultdict(list)
        query = select(VoteRow).where(VoteRow.verdict.is_not(None)).order_by(VoteRow.turn)
        with self._database.transaction() as session:
            for row in session.scalars(query, execution_options=_STREAMED):
                found[row.case_id].append(cases.load_vote(row))
        return found

    def dashboard(self) -> Dashboard:
        return dashboard(self.cases(), self.votes(), self._suggested(), self._skipped())

    def frozen_count(self) -> int:
        with self._database.transaction() as session:
            return session.scalars(select(func.count(CaseRow.id)).where(CaseRow.frozen)).one()

    def _skipped(self) -> set[int]:
        with self._database.transaction() as session:
            return set(session.scalars(select(VoteRow.case_id).filter_by(skipped=True)))

    def _suggested(self) -> dict[int, Findings]:
        with self._database.transaction() as session:
            rows = session.execute(select(CaseRow.id, CaseRow.opinion), execution_options=_STREAMED)
            return {case_id: Opinion.model_validate(opinion).findings for case_id, opinion in rows if opinion}

    def set_opinions(self, opinions: Mapping[int, Opinion | None]) -> None:
        for _, row in self._in_batches(list(opinions)):
            opinion = opinions[row.id]
            row.opinion = opinion.model_dump(mode="json") if opinion else None
            cases.rank_case(row)

    def freeze(self, chosen: Iterable[Case]) -> None:
        """For good: nothing thaws a case."""
        for session, row in self._in_batches([case.case_id for case in chosen if not case.frozen]):
            row.frozen = True
            cases.log_change(session, row.id, self._reader_id, "frozen")

    def freeze_newcomers(self) -> None:
        """Cases of frozen patients that have arrived since."""
        self.freeze(case for patient in by_patient(self.cases()) if is_frozen(patient) for case in patient)

    def withhold(self, case_id: int, withheld: bool) -> None:
        for session, row in self._in_batches([case_id]):
            row.withheld = withheld
            cases.log_change(session, row.id, self._reader_id, "withheld" if withheld else "no longer withheld")

    def pseudonyms(self) -> "Pseudonyms":
        with self._database.transaction() as session:
            return Pseudonyms(session.scalars(select(SecretRow.value)).one())

    def version_of(self, sha256: str) -> int:
        """The same labels keep their version."""
        with self._database.transaction(writing=True) as session:
            session.add(row := session.scalar(select(ExportRow).filter_by(sha256=sha256)) or ExportRow(sha256=sha256))
            session.flush()
            return row.id

    def _in_batches(self, case_ids: Sequence[int]) -> Iterator[tuple[Session, CaseRow]]:
        for start in range(0, len(case_ids), _BATCH):
            query = select(CaseRow).where(CaseRow.id.in_(case_ids[start : start + _BATCH]))
            with self._database.transaction(writing=True) as session:
                yield from ((session, row) for row in session.scalars(query).all())
            time.sleep(_BREATH_SECONDS)


class Pseudonyms:
    """Keyed, so that nobody can find a patient by hashing IDs."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()

    def __call__(self, kind: str, text: str) -> str:
        return f"{kind}-{hmac.digest(self._secret, f'{kind} {text}'.encode(), 'sha256').hex()[:16]}"
