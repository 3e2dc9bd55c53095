"""The labelling set as a whole, for the figures, the export and the model."""

import hmac
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session, defer

from stn_viewer.labelling.case import Case
from stn_viewer.labelling.labels import Vote
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.store import cases
from stn_viewer.labelling.test_set import by_patient, is_frozen, to_freeze
from stn_viewer.labelling.visibility import require_leader
from stn_viewer.workspace.tables.labelling import CaseRow, CaseSourceRow, ExportRow, SecretRow, VoteRow
from stn_viewer.workspace.tables.studies import ImageRow, StudyRow
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace

_BATCH = 20  # rows a transaction, so that a reader's own save never waits long
_BREATH_SECONDS = 0.01  # SQLite has no line for its lock, so others need a gap to take it in
_STREAMED = {"yield_per": 200}


class Pseudonyms:
    """Keyed, so that nobody can find a patient by hashing IDs."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()

    def __call__(self, kind: str, text: str) -> str:
        return f"{kind}-{hmac.digest(self._secret, f'{kind} {text}'.encode(), 'sha256').hex()[:16]}"


def in_batches(workspace: Workspace, case_ids: Sequence[int]) -> Iterator[tuple[Session, CaseRow]]:
    """The rows, to be changed."""
    for start in range(0, len(case_ids), _BATCH):
        query = select(CaseRow).where(CaseRow.id.in_(case_ids[start : start + _BATCH]))
        with workspace.transaction(writing=True) as session:
            yield from ((session, row) for row in session.scalars(query).all())
        time.sleep(_BREATH_SECONDS)


class LabelSet:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._reader_id = workspace, workspace.user.user_id

    def cases(self) -> list[Case]:
        query, archive = select(CaseRow).options(defer(CaseRow.opinion)).order_by(CaseRow.id), self._workspace.archive
        with self._workspace.transaction() as session:
            return [cases.load_case(row, archive) for row in session.scalars(query, execution_options=_STREAMED)]

    def votes(self) -> dict[int, list[Vote]]:
        """By case, the earliest first."""
        found = defaultdict(list)
        query = select(VoteRow).where(VoteRow.verdict.is_not(None)).order_by(VoteRow.case_revision)
        with self._workspace.transaction() as session:
            for row in session.scalars(query, execution_options=_STREAMED):
                found[row.case_id].append(cases.load_vote(row))
        return found

    def opinions(self) -> dict[int, Opinion]:
        with self._workspace.transaction() as session:
            rows = session.execute(select(CaseRow.id, CaseRow.opinion), execution_options=_STREAMED)
            return {case_id: Opinion.model_validate(opinion) for case_id, opinion in rows if opinion}

    def skipped(self) -> set[int]:
        with self._workspace.transaction() as session:
            return set(session.scalars(select(VoteRow.case_id).filter_by(skipped=True)))

    def assisted(self) -> set[int]:
        """The cases with a vote that a model had a part in."""
        query = select(VoteRow.case_id).where(VoteRow.verdict.is_not(None), VoteRow.saw_model | VoteRow.model_labelled)
        with self._workspace.transaction() as session:
            return set(session.scalars(query))

    def frozen_count(self) -> int:
        with self._workspace.transaction() as session:
            return session.scalars(select(func.count(CaseRow.id)).where(CaseRow.frozen)).one()

    def is_all_synthetic(self) -> bool:
        """Whether there are images, and every one is a phantom."""
        sha256 = func.substr(CaseSourceRow.source, 1, 64)
        query = select(StudyRow.synthetic).join(ImageRow).where(ImageRow.sha256.in_(select(sha256))).distinct()
        with self._workspace.transaction() as session:
            return session.scalars(query).all() == [True]

    def set_opinions(self, opinions: Mapping[int, Opinion | None]) -> None:
        for _, row in in_batches(self._workspace, list(opinions)):
            opinion = opinions[row.id]
            row.opinion = opinion.model_dump(mode="json") if opinion else None
            cases.rank_case(row)

    def add_digests(self, digests: Mapping[int, Sequence[str]]) -> None:
        for _, row in in_batches(self._workspace, list(digests)):
            row.digests = list(dict.fromkeys([*row.digests, *digests[row.id]]))

    def freeze_share(self, percent: int, trained_on: Callable[[Case], bool]) -> None:
        self._workspace.user.require(Permission.ADMINISTER)
        self.freeze(to_freeze(self.cases(), percent, trained_on, self.assisted()))
        self._workspace.log("froze a test set", percent=percent)

    def freeze(self, chosen: Iterable[Case]) -> None:
        """For good: nothing thaws a case."""
        for session, row in in_batches(self._workspace, [case.case_id for case in chosen if not case.frozen]):
            row.frozen = True
            cases.settle_case(session, row)
            cases.log_change(session, row.id, self._reader_id, "frozen")

    def freeze_newcomers(self) -> None:
        """Cases of frozen patients that have arrived since."""
        if self.frozen_count():
            self.freeze(case for patient in by_patient(self.cases()) if is_frozen(patient) for case in patient)

    def settle_outdated(self) -> None:
        with self._workspace.transaction() as session:
            outdated = session.scalars(select(CaseRow.id).filter_by(outdated=True)).all()
        for session, row in in_batches(self._workspace, outdated):
            cases.settle_case(session, row)

    def withhold(self, case_id: int, withheld: bool) -> None:
        require_leader(self._workspace.user, "choose what is exported")
        for session, row in in_batches(self._workspace, [case_id]):
            row.withheld = withheld
            cases.log_change(session, row.id, self._reader_id, "withheld" if withheld else "no longer withheld")

    def pseudonyms(self) -> Pseudonyms:
        with self._workspace.transaction() as session:
            return Pseudonyms(session.scalars(select(SecretRow.value)).one())

    def version_of(self, sha256: str) -> int:
        """The same labels keep their version."""
        with self._workspace.transaction(writing=True) as session:
            session.add(row := session.scalar(select(ExportRow).filter_by(sha256=sha256)) or ExportRow(sha256=sha256))
            session.flush()
            return row.id
