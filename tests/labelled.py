"""Helpers for the tests of the labelling set."""

from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from engine.data.sources import read_dataset
from engine.data.table import write_table
from engine.inference.decoding import suggest
from engine.tirads import Findings
from stn_viewer.labelling import deidentify
from stn_viewer.labelling.labels import Kind, Marking, Verdict
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.store.intake import ImportedLabels, LabelIntake
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.store.votes import VoteStore
from stn_viewer.workspace.workspace import Workspace

TR4 = Findings("solid", "hypoechoic", "wider_than_tall", "smooth", "none")


@pytest.fixture
def seat(tmp_path):
    """The workspace as another user has it. Ask for the first user's fixture before this one."""
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(closing(Workspace(tmp_path / "home", name)))


@pytest.fixture
def quick_cleaning(monkeypatch):
    """Without the search for writing, which takes a second an image, for tests that are about something else."""
    cleaned = deidentify.Cleaned
    monkeypatch.setattr(deidentify, "deidentify", lambda frame, *_: cleaned(frame.rgb * frame.area[..., None], ()))


def import_labels(workspace, source, labeller="table", layout=None, **options):
    dataset, result = read_dataset(source, layout), ImportedLabels()
    LabelIntake(workspace).add(dataset, dataset.samples, labeller, result, **options)
    assert result.problems.found == []
    return result


def import_samples(workspace, samples, labeller="table", **options):
    write_table(table := workspace.home.parent / "t.csv", samples)
    return import_labels(workspace, table, labeller, **options)


def one_view(sample, **fields):
    return replace(sample, **{"views": sample.views[:1], "level": None, "findings": TR4} | fields)


def cases(workspace):
    return LabelSet(workspace).cases()


def state(workspace, case_id):
    case = next(case for case in cases(workspace) if case.case_id == case_id)
    return case.stage, case.label and case.label.findings


def opinion(solid):
    return Opinion.of(suggest({"composition": {"mixed": 1 - solid, "solid": solid}}, {}, "model", None, ""))


def vote(workspace, case_id, verdict=Verdict.CONFIRMED, kind=Kind.READ, box=None, size=None, note="", **answers):
    """Gives the case as it first opened."""
    votes = VoteStore(workspace)
    opened = votes.open(case_id, kind)
    start, draft = replace(opened), opened.draft.with_findings(replace(opened.draft.findings, **answers))
    draft = replace(draft.with_marking(0, Marking(box)) if box else draft, size=size or draft.size)
    votes.edit(opened, "edit", draft)
    votes.decide(opened, verdict, note)
    return start
