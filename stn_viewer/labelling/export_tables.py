"""The tables that go with an export: where each label came from, every vote, and the owner's key."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from engine.data.table import for_spreadsheet
from engine.files import written_whole
from engine.tirads import Feature, score
from stn_viewer.labelling.case import Case, CaseView
from stn_viewer.labelling.labels import Label, Vote, standing, unassisted
from stn_viewer.labelling.own_columns import is_plain
from stn_viewer.labelling.store.label_set import LabelSet, Pseudonyms
from stn_viewer.labelling.test_set import by_patient
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace

PROVENANCE_FILE, VOTES_FILE = "provenance.csv", "votes.csv"


def image_pseudonym(name: Pseudonyms, view: CaseView) -> str:
    return name("i", view.source)


def write_provenance(path: Path, exported: Mapping[str, Case], votes: Mapping[int, list[Vote]]) -> None:
    """`exported` are the cases by their ids in the export."""
    rows = []
    for case_id, case in sorted(exported.items()):
        own = votes.get(case.case_id, [])
        live = standing(unassisted(own) if case.frozen else own)
        answering = [vote for vote in live if vote.label.has_answers]
        sources = sorted({"model-labelled" if vote.model_labelled else vote.kind for vote in answering or live})
        rows.append([case_id, "+".join(sources), len(answering or live), _yes(any(v.saw_model for v in answering))])
    _write(path, ["id", "source", "readers", "suggestions_seen"], rows)


def write_votes(
    path: Path, named: Mapping[str, Case], votes: Mapping[int, list[Vote]], reader: Callable[[str], str]
) -> None:
    """A row for each vote, even on a case that is unsettled. A flag's reason is free text, and never leaves."""
    header = ["id", "reader", "kind", "verdict", "model_labelled", "saw_model", "saw_readers", "saw_box"]
    header += [*Feature, "level", "location", "size_mm", "no_nodule", "boxes"]
    rows = [
        [
            *(case_id, reader(vote.reader), vote.kind, vote.verdict),
            *map(_yes, (vote.model_labelled, vote.saw_model, vote.saw_others, vote.saw_box)),
            *_answers(vote.label),
        ]
        for case_id, case in sorted(named.items())
        for vote in votes.get(case.case_id, ())
    ]
    _write(path, header, rows)


def write_key(workspace: Workspace, path: Path) -> int:
    """Every pseudonym and code that an export can hold, with what it stands for. Gives how many."""
    workspace.user.require(Permission.ADMINISTER)
    label_set = LabelSet(workspace)
    rows = sorted(set(_key(label_set.cases(), label_set.votes(), label_set.pseudonyms())))
    workspace.log("exported the key to the pseudonyms", to=str(path.absolute()))
    with written_whole(path) as partial:
        partial.touch()
        partial.chmod(0o600)
        _write(partial, ["pseudonym", "kind", "original"], rows)
    return len(rows)


def _key(cases: Sequence[Case], votes: Mapping[int, list[Vote]], name: Pseudonyms) -> Iterator[tuple[str, str, str]]:
    for patient in by_patient(cases):
        for known_as in {case.patient for case in patient if case.patient} or {""}:
            yield name("p", patient[0].key), "patient", known_as
    for case in cases:
        yield name("n", case.key), "nodule", case.name
        yield from ((image_pseudonym(name, view), "image", view.image.name) for view in case.views)
        yield from ((name("r", vote.reader), "reader", vote.reader) for vote in votes.get(case.case_id, ()))
        yield from ((name("v", text), "cell", text) for head, text in case.extra.items() if not is_plain(head, text))


def _answers(label: Label) -> list[object]:
    boxes = "; ".join(str(marking.box or "") for marking in label.markings)
    level = score(label.findings).level or label.level
    return [
        *(label.findings[each] for each in Feature),
        level,
        label.location,
        label.size,
        _yes(label.no_nodule),
        boxes,
    ]


def _yes(truth: bool) -> str:
    return "yes" if truth else "no"


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        cells = ([for_spreadsheet(str(cell or "")) for cell in row] for row in rows)
        csv.writer(file).writerows([header, *cells])
