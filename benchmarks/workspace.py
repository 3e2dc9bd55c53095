"""The worklist, its search and the queue's next case, with 1,000 nodules and with 100,000. The rows are made up.

Each nodule has a patient, a study and an imported label. The reader has reviewed a third, and signed a tenth.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from sqlalchemy import insert, select, text, update
from timing import milliseconds

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sample import Dataset
from stn_viewer.labelling.case import Lane
from stn_viewer.labelling.labels import Kind, Stage, Verdict
from stn_viewer.labelling.store.intake import ImportedLabels, LabelIntake
from stn_viewer.labelling.store.queue import LabelQueue
from stn_viewer.labelling.store.votes import VoteStore
from stn_viewer.studies import worklist
from stn_viewer.studies.records import Status
from stn_viewer.workspace.tables.labelling import CaseRow, VoteRow
from stn_viewer.workspace.tables.studies import PatientRow, StudyRow
from stn_viewer.workspace.team import Team, join_team
from stn_viewer.workspace.workspace import Workspace

_ROUNDS = 60
_SYLLABLES = [first + second for first in "bdfghklmnprstvz" for second in "aeiou"]


def fill(workspace: Workspace, nodules: int) -> None:
    """One real import, and copies of its rows."""
    samples = write_phantoms(workspace.home / "phantom", [random_nodule(1)])
    LabelIntake(workspace).add(Dataset(samples, "phantom"), samples, "table", ImportedLabels())
    chance, numbers = random.Random(0), range(2, nodules + 1)
    with workspace.transaction(writing=True) as session:

        def copy(table: Any, changes: Iterator[dict[str, Any]]) -> None:
            first = dict(session.execute(select(table.__table__)).mappings().first() or {})
            first.pop("id", None)
            session.execute(insert(table), [first | each for each in changes])

        names = {n: "".join(chance.choices(_SYLLABLES, k=4)) for n in numbers} | {500: "quillfeather"}
        copy(PatientRow, ({"identifier": f"MRN{n:07}", "name": names[n]} for n in numbers))
        words = {n: f"{names[n]} mrn{n:07} 2026-{n % 12 + 1:02}-{n % 28 + 1:02} im0001.dcm" for n in numbers}
        copy(StudyRow, ({"patient_id": n, "uid": str(n), "search_text": words[n]} for n in numbers))
        session.execute(update(StudyRow).values(purpose="reading"))
        session.execute(update(StudyRow).where(StudyRow.id % 10 == 0).values(status=Status.SIGNED.value))
        reviewed = {"stage": Stage.READ_ONCE.value, "reviewer_id": 1}
        ranked = ({"key": str(n), "random_key": chance.random(), "rank": 1 + chance.random()} for n in numbers)
        copy(CaseRow, (each | (reviewed if n % 3 == 0 else {}) for n, each in zip(numbers, ranked, strict=True)))
        copy(VoteRow, ({"case_id": n} for n in numbers))
        copy(VoteRow, ({"case_id": n, "reader_id": 1, "kind": Kind.READ.value} for n in numbers if n % 3 == 0))
        if workspace.team:  # as autovacuum would within the minute
            session.execute(text("ANALYZE"))


def next_case(workspace: Workspace) -> None:
    """From the queue to decoded images, and the verdict on disk."""
    case_id, votes = LabelQueue(workspace).take(Lane.FIRST), VoteStore(workspace)
    assert case_id
    opened = votes.open(case_id)
    for view in opened.case.views:
        view.image.open().scan.decode(view.frame)
    votes.decide(opened, Verdict.CONFIRMED)


def listing(words: str, status: Status | None, workspace: Workspace) -> None:
    with workspace.transaction() as session:
        worklist.search(session, words, status)


JOBS: dict[str, Callable[[Workspace], object]] = {
    "worklist": partial(listing, "", None),
    "worklist, unread": partial(listing, "", Status.UNREAD),
    "worklist, in progress": partial(listing, "", Status.IN_PROGRESS),
    "search, a name": partial(listing, "quillf", None),
    "search, an ID": partial(listing, "MRN0000777", None),
    "search, a year": partial(listing, "2026", None),
    "search, no match": partial(listing, "nobody", None),
    "next case": next_case,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", nargs=2, metavar="URL", help="two empty databases, in place of SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        workspaces = []
        for nodules, url in zip((1000, 100_000), options.postgresql or ("", ""), strict=True):
            if url:
                join_team(Path(folder, str(nodules)), Team(database=url, folder=Path(folder)))
            workspaces.append(stack.enter_context(closing(Workspace(Path(folder, str(nodules))))))
            fill(workspaces[-1], nodules)
        for name, job in JOBS.items():
            # In turn, so that whatever else the machine does weighs on both.
            rounds = [[milliseconds(partial(job, each)) for each in workspaces] for _ in range(_ROUNDS)]
            small, large = map(median, zip(*rounds, strict=True))
            figures = {"ms_1000": small, "ms_100000": large, "ratio": large / small}
            print(json.dumps({"job": name} | {key: round(value, 2) for key, value in figures.items()}))


if __name__ == "__main__":
    main()
