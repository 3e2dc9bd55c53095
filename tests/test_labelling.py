"""The labelling set in the store, on each kind of database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta

import pytest
from support import images, import_labels, opened_study

from engine.data.table import write_table
from engine.errors import Problems, UserError
from engine.inference.decoding import suggest
from engine.tirads import Feature, Findings, Level, Location, Size
from stn_viewer.labelling.case import Lane
from stn_viewer.labelling.labels import Kind, Stage, Verdict
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.store import queue as label_queue
from stn_viewer.studies.records import ChangedElsewhere
from stn_viewer.workspace.workspace import Workspace

TR4 = Findings("solid", "hypoechoic", "wider_than_tall", "smooth", "none")


@pytest.fixture
def seat(store):
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(closing(Workspace(store.home, name)))


@pytest.fixture
def fill(store, phantoms, tmp_path):
    def with_rows(*findings, **fields):
        one_view = replace(phantoms[0], views=phantoms[0].views[:1], **{"level": None} | fields)
        write_table(tmp_path / "t.csv", [replace(one_view, id=f"n{n}", findings=f) for n, f in enumerate(findings)])
        import_labels(store, tmp_path / "t.csv")
        return [case.case_id for case in store.label_set.cases()]

    return with_rows


def opinion(solid):
    return Opinion.of(suggest({"composition": {"mixed": 1 - solid, "solid": solid}}, {}, "model", None, ""))


def vote(workspace, case_id, verdict=Verdict.CONFIRMED, kind=Kind.READ, blind=False, **answers):
    opened = workspace.votes.open(case_id, kind, blind=blind)
    workspace.votes.edit(opened, "edit", opened.draft.with_findings(replace(opened.draft.findings, **answers)))
    workspace.votes.decide(opened, verdict)


def state(workspace, case_id):
    case = next(case for case in workspace.label_set.cases() if case.case_id == case_id)
    return case.stage, case.label and case.label.findings


def test_importing_again_adds_nothing_and_another_table_overwrites_nothing(store, fill, tmp_path):
    (case,) = fill(TR4)
    assert import_labels(store, tmp_path / "t.csv").already_there == 1
    (tmp_path / "t.csv").write_text((tmp_path / "t.csv").read_text().replace("smooth", "ill_defined"))
    assert import_labels(store, tmp_path / "t.csv", "other").relabelled == 1
    assert [each.label.findings.margin for each in store.label_set.votes()[case]] == ["smooth", "ill_defined"]
    assert state(store, case) == (Stage.CONTESTED, None)


def test_the_queue_runs_from_conflicts_to_agreement_and_remembers_the_place(store, seat, fill):
    agreed, unranked, uncertain, disputed, conflict = fill(*[TR4] * 4, replace(TR4, echogenicity="anechoic"))
    store.label_set.set_opinions({agreed: opinion(0.9), uncertain: opinion(0.5), disputed: opinion(0.02)})
    assert store.queue.take(Lane.FIRST) == conflict
    with pytest.raises(UserError, match="Anechoic"):
        vote(store, conflict, margin="ill_defined")
    later = seat("reader")
    assert later.queue.take(Lane.FIRST) == conflict
    assert later.votes.open(conflict, Kind.READ, blind=False).draft.findings.margin == "ill_defined"
    assert state(store, conflict)[1].margin == "smooth"  # a draft is not a label
    order = []
    while case := store.queue.take(Lane.FIRST):
        order.append(case)
        store.votes.skip(store.votes.open(case, Kind.READ, blind=False))
    assert order == [conflict, disputed, uncertain, unranked, agreed]
    assert seat("colleague").queue.take(Lane.FIRST) == conflict
    store.queue.bring_back_skipped()
    assert store.queue.take(Lane.FIRST) == disputed


def test_every_tenth_case_is_drawn_at_random_and_gives_the_error_rate(store, fill):
    fill(*[TR4] * 24)
    by_lot = [case.case_id for case in sorted(store.label_set.cases(), key=lambda case: case.lot)]
    store.label_set.set_opinions({case: opinion(0.9 - place / 30) for place, case in enumerate(by_lot)})
    taken = []
    for _ in range(20):
        taken.append(store.queue.take(Lane.FIRST))
        vote(store, taken[-1], composition="solid" if taken[-1] == by_lot[0] else "mixed")
    assert (taken[0], taken[9], taken[19]) == (by_lot[-1], by_lot[0], by_lot[1])
    found = store.label_set.dashboard()
    assert (vars(found.corrections), found.by_feature) == ({"corrected": 19, "reviewed": 20}, {"composition": 19})
    assert vars(found.sampled) == {"corrected": 1, "reviewed": 2}
    assert found.sampled.interval == pytest.approx((1 - 0.975**0.5, 0.975**0.5))


def test_readers_at_once_are_never_handed_one_case_and_lose_no_vote(store, seat, fill):
    cases = fill(*[TR4] * 12)
    readers = [seat(name) for name in "abc"]

    def work(reader):
        taken = []
        while case := reader.queue.take(Lane.FIRST):
            vote(reader, case)
            taken.append(case)
        return taken

    with ThreadPoolExecutor(3) as pool:
        assert sorted(case for taken in pool.map(work, readers) for case in taken) == cases
        list(pool.map(lambda name: vote(seat(name), cases[0], margin="ill_defined"), "xyz"))
    assert {each.reader for each in store.label_set.votes()[cases[0]]} >= set("xyz")
    assert state(store, cases[0]) == (Stage.CONTESTED, None)


def test_a_hold_lapses_and_a_second_read_is_never_ones_own(store, seat, fill, monkeypatch):
    (case,), colleague = fill(TR4), seat("colleague")
    assert (store.queue.take(Lane.FIRST), colleague.queue.take(Lane.FIRST)) == (case, None)
    tomorrow = label_queue.now() + timedelta(days=1)
    monkeypatch.setattr(label_queue, "now", lambda: tomorrow)
    assert colleague.queue.take(Lane.FIRST) == case
    vote(colleague, case)
    assert (colleague.queue.take(Lane.SECOND), store.queue.take(Lane.SECOND)) == (None, case)
    vote(store, case)
    assert state(store, case) == (Stage.SETTLED, TR4)


def test_two_windows_of_one_reader_never_overwrite_each_other(store, fill):
    (case,) = fill(TR4)
    stale = store.votes.open(case, Kind.READ, blind=False)
    vote(store, case, margin="ill_defined")
    with pytest.raises(ChangedElsewhere):
        store.votes.decide(stale, Verdict.CONFIRMED)
    assert state(store, case)[1].margin == "ill_defined"


def test_adjudication_keeps_the_originals_and_covers_only_what_it_saw(store, seat, fill):
    (case,) = fill(TR4)
    vote(seat("ann"), case, margin="ill_defined")
    vote(seat("bo"), case, margin="extrathyroidal")
    assert store.queue.take(Lane.SETTLE) == case
    ruling = store.votes.open(case, Kind.RULING, blind=False)
    assert ruling.draft.findings == replace(TR4, margin=None)
    with pytest.raises(UserError, match="differ on margin"):
        store.votes.decide(ruling, Verdict.CONFIRMED)
    vote(seat("cy"), case, Verdict.FLAGGED)
    store.votes.edit(ruling, "margin", ruling.draft.with_findings(TR4))
    store.votes.decide(ruling, Verdict.CONFIRMED)
    assert state(store, case) == (Stage.CONTESTED, None)
    vote(store, case, kind=Kind.RULING, margin="ill_defined")
    assert state(store, case) == (Stage.SETTLED, replace(TR4, margin="ill_defined"))
    margins = {each.reader: each.label.findings.margin for each in store.label_set.votes()[case]}
    assert margins.items() >= {"table": "smooth", "ann": "ill_defined", "bo": "extrathyroidal"}.items()
    edit = store.votes.log(case)[1]
    assert (edit.reader, edit.before.findings.margin, edit.after.findings.margin) == ("ann", "smooth", "ill_defined")
    assert abs(edit.at - label_queue.now()) < timedelta(minutes=5)


def test_blind_loads_nobody_elses_answers_and_a_peek_is_recorded(store, seat, fill):
    first, second = fill(TR4, TR4, level=Level.TR4)
    store.label_set.set_opinions({first: opinion(0.9), second: opinion(0.9)})
    blind = store.votes.open(first, Kind.READ, blind=True)
    assert not any(word in repr(blind) for word in ("solid", "TR4", "table"))
    store.votes.note_shown(store.votes.open(second, Kind.READ, blind=False))
    for case in (first, second):
        vote(store, case, blind=True, composition="mixed")
    seen = [(votes[-1].saw_model, votes[-1].saw_others) for votes in map(store.label_set.votes().get, (first, second))]
    assert seen == [(False, False), (True, True)]
    assert state(store, first) == (Stage.CONTESTED, None)  # a blind read cannot overrule what it never saw
    store.set_blind(True)
    assert (seat("reader").blind, seat("colleague").blind) == (True, False)


def test_a_signed_read_becomes_a_label_and_is_never_changed_by_annotators(store, seat, phantoms):
    study = opened_study(store, images(phantoms[0]))
    nodule = study.nodules[0]
    nodule.edit("all", replace(nodule.read, findings=TR4, location=Location.LEFT).with_typed_sizes([Size(120)]))
    store.take_in_signed(Problems())
    assert store.label_set.cases() == []
    store.reports.sign(study)
    for _ in range(2):
        store.take_in_signed(Problems())
    (case,) = store.label_set.cases()
    assert (case.stage, case.label.findings, case.label.size) == (Stage.READ_ONCE, TR4, Size(120))

    store.reports.add_addendum(study, "The margin is irregular.")
    store.take_in_signed(Problems())
    assert state(store, case.case_id) == (Stage.CONTESTED, None)
    vote(seat("ann"), case.case_id, kind=Kind.RULING, margin="lobulated_or_irregular")
    store.take_in_signed(Problems())
    assert state(store, case.case_id)[1][Feature.MARGIN] == "lobulated_or_irregular"
    again = store.open(study.summary.study_id)
    assert (again.signed, again.nodules[0].read, again.addenda) == (study.signed, nodule.read, study.addenda)
