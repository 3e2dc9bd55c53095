"""The labelling set in the store, on each kind of database."""
# ruff: noqa: F811  (a fixture is imported, and then named as an argument)

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, timedelta

import pytest
from labelled import TR4, cases, import_samples, one_view, opinion, seat, state, vote  # noqa: F401
from sessions import TR5, User, visit_on
from support import images

from engine.data.outcome import Outcome
from engine.data.sample import Sample
from engine.errors import Problems, UserError
from engine.imaging.geometry import Box
from engine.tirads import Feature, Findings, Level, Location, Size
from engine.tirads.cytology import Bethesda, Biopsy
from stn_viewer.labelling.case import Lane
from stn_viewer.labelling.export import export_labels
from stn_viewer.labelling.export_tables import write_key
from stn_viewer.labelling.figures.paper import BLIND, INDEPENDENT, SIGNED, load_figures
from stn_viewer.labelling.figures.report import write_report
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.labelling.store import queue as label_queue
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.store.queue import LabelQueue
from stn_viewer.labelling.store.signed import catch_up
from stn_viewer.labelling.store.team import TeamStore
from stn_viewer.labelling.store.votes import VoteStore
from stn_viewer.reading import finding as findings
from stn_viewer.reading.finding import NODE_LEVEL, Presence
from stn_viewer.studies.rearranging import Rearranger
from stn_viewer.studies.records import ChangedElsewhere
from stn_viewer.workspace.users import Role

ANSWERS = {str(feature): value for feature, value in TR4.known().items()}


@pytest.fixture
def fill(phantoms):
    def with_rows(workspace, *rows, model_labelled=False, **fields):
        samples = [one_view(phantoms[0], id=f"n{n}", findings=each, **fields) for n, each in enumerate(rows)]
        import_samples(workspace, samples, model_labelled=model_labelled)
        return [case.case_id for case in cases(workspace)]

    return with_rows


@pytest.fixture
def box(phantoms):
    return phantoms[0].views[0].box


def figures(workspace):
    return load_figures(workspace, Problems())


def test_the_queue_runs_from_conflicts_to_agreement_and_remembers_the_place(store, seat, fill):
    agreed, unranked, uncertain, disputed, conflict = fill(store, *[TR4] * 4, replace(TR4, echogenicity="anechoic"))
    queue, votes = LabelQueue(store), VoteStore(store)
    LabelSet(store).set_opinions({agreed: opinion(0.9), uncertain: opinion(0.5), disputed: opinion(0.02)})
    assert queue.take(Lane.FIRST) == conflict
    with pytest.raises(UserError, match="Anechoic"):
        vote(store, conflict, margin="ill_defined")
    later = seat("reader")
    assert LabelQueue(later).take(Lane.FIRST) == conflict
    assert VoteStore(later).open(conflict).draft.findings.margin == "ill_defined"
    assert state(store, conflict)[1].margin == "smooth"  # a draft is not a label
    order = []
    while case := queue.take(Lane.FIRST):
        order.append(case)
        votes.skip(votes.open(case))
    assert order == [conflict, disputed, uncertain, unranked, agreed]
    assert LabelQueue(seat("colleague")).take(Lane.FIRST) == conflict
    queue.bring_back_skipped()
    assert queue.take(Lane.FIRST) == disputed


def test_every_tenth_case_is_drawn_at_random_and_gives_the_error_rate(workspace, fill):
    fill(workspace, *[TR4] * 24)
    at_random = [case.case_id for case in sorted(cases(workspace), key=lambda case: case.random_key)]
    LabelSet(workspace).set_opinions({case: opinion(0.9 - place / 30) for place, case in enumerate(at_random)})
    taken = []
    for _ in range(20):
        taken.append(LabelQueue(workspace).take(Lane.FIRST))
        vote(workspace, taken[-1], composition="solid" if taken[-1] == at_random[0] else "mixed")
    assert (taken[0], taken[9], taken[19]) == (at_random[-1], at_random[0], at_random[1])
    found = figures(workspace).dashboard
    assert (vars(found.corrections), found.by_feature) == ({"corrected": 19, "reviewed": 20}, {"composition": 19})
    assert vars(found.sampled) == {"corrected": 1, "reviewed": 2}
    assert found.sampled.interval == pytest.approx((1 - 0.975**0.5, 0.975**0.5))


def test_readers_at_once_are_never_handed_one_case_and_lose_no_vote(store, seat, fill, box):
    all_cases = fill(store, *[TR4] * 12)
    readers, others = ([seat(name) for name in names] for names in ("abc", "xyz"))

    def work(reader):
        taken = []
        while case := LabelQueue(reader).take(Lane.FIRST):
            vote(reader, case)
            taken.append(case)
        return taken

    with ThreadPoolExecutor(3) as pool:
        assert sorted(case for taken in pool.map(work, readers) for case in taken) == all_cases
        list(pool.map(lambda reader: vote(reader, all_cases[0], box=box, margin="ill_defined"), others))
    assert {each.reader for each in LabelSet(store).votes()[all_cases[0]]} >= set("xyz")
    assert state(store, all_cases[0]) == (Stage.CONTESTED, None)


def test_a_hold_lapses_and_a_second_read_is_never_ones_own(store, seat, fill, box, monkeypatch):
    (case,), colleague = fill(store, TR4), seat("colleague")
    mine, theirs = LabelQueue(store), LabelQueue(colleague)
    assert (mine.take(Lane.FIRST), theirs.take(Lane.FIRST)) == (case, None)
    tomorrow = label_queue.now() + timedelta(days=1)
    monkeypatch.setattr(label_queue, "now", lambda: tomorrow)
    assert theirs.take(Lane.FIRST) == case
    vote(colleague, case)
    assert (theirs.take(Lane.SECOND), mine.take(Lane.SECOND)) == (None, case)
    vote(store, case, box=box, **ANSWERS)
    assert state(store, case) == (Stage.SETTLED, TR4)


def test_a_second_read_starts_empty_and_only_independent_reads_count(workspace, seat, fill, box):
    (case,) = fill(workspace, TR4)
    LabelSet(workspace).set_opinions({case: opinion(0.9)})
    vote(seat("ann"), case)  # with the import and the model in sight
    with pytest.raises(UserError, match="no box"):
        vote(seat("bo"), case, **ANSWERS)
    second = vote(seat("cy"), case, box=box.shifted(3, 0), **ANSWERS)
    assert (second.draft, second.votes, second.opinion, second.case.label) == (Label(), [], None, None)
    assert not any(word in repr(second) for word in ("solid", "table", "ann", "n0", "Box"))
    found = figures(workspace)
    assert [pair for pair in found.dashboard.pairs if "The model" not in pair] == [("cy", "table")]
    assert [pair[0] for pair in found.dashboard.pairs if "The model" in pair] == ["cy", "table"]
    assert (list(found.agreement), found.agreement[BLIND].readers, found.dependent_reads) == ([BLIND], 2, 1)
    assert found.agreement[BLIND].box_iou.mean.value == pytest.approx(box.iou(box.shifted(3, 0)), abs=1e-4)


def test_reads_made_with_suggestions_are_counted_apart_from_blind_ones(workspace, seat, fill, box):
    (case,) = fill(workspace, Findings(), size=None, location=None)
    LabelSet(workspace).set_opinions({case: opinion(0.9)})
    vote(seat("ann"), case, **ANSWERS)
    vote(seat("bo"), case, box=box, **ANSWERS)
    agreement = figures(workspace).agreement
    assert [agreement[reads].features[Feature.MARGIN].cases for reads in (BLIND, INDEPENDENT)] == [0, 1]


@pytest.mark.parametrize("differing", ["box", "size"])
def test_readers_who_mean_different_nodules_are_not_settled(workspace, seat, fill, box, differing):
    (case,) = fill(workspace, TR4, size=None)
    vote(seat("ann"), case, size=Size(80))
    other = (
        {"box": box.shifted(box.width, 0), "size": Size(85)} if differing == "box" else {"box": box, "size": Size(300)}
    )
    vote(seat("bo"), case, **other, **ANSWERS)
    assert state(workspace, case) == (Stage.CONTESTED, None)
    with pytest.raises(UserError, match=f"differ on {differing};"):
        vote(workspace, case, kind=Kind.RULING)
    vote(workspace, case, kind=Kind.RULING, box=box, size=Size(90))
    assert state(workspace, case) == (Stage.SETTLED, TR4)


def test_copied_sizes_give_no_figure_and_unsettled_nodules_stay_in_the_audit(workspace):
    for reader, margin in (("first", "smooth"), ("second", "extrathyroidal")):
        labels = [replace(TR4, margin=margin), TR4]
        rows = [
            Sample(str(n), (), "", findings=each, size=Size(120 + n), outcome=Outcome.BENIGN)
            for n, each in enumerate(labels)
        ]
        import_samples(workspace, rows, reader)
    found = figures(workspace)
    assert (found.agreement[BLIND].cases, found.agreement[BLIND].sizes.icc, state(workspace, 1)[1]) == (2, None, None)
    assert {each.accuracy.cases for each in found.raters} == {2}
    assert "<td>Reader 2</td>" in write_report(workspace, workspace.home / "report", Problems())[0].read_text()


def test_two_windows_of_one_reader_never_overwrite_each_other(store, fill):
    (case,) = fill(store, TR4)
    stale = VoteStore(store).open(case)
    vote(store, case, margin="ill_defined")
    with pytest.raises(ChangedElsewhere):
        VoteStore(store).decide(stale, Verdict.CONFIRMED)
    assert state(store, case)[1].margin == "ill_defined"


def test_adjudication_keeps_the_originals_and_covers_only_what_it_saw(store, seat, fill, box):
    (case,), votes = fill(store, TR4), VoteStore(store)
    vote(seat("ann"), case, margin="ill_defined")
    vote(seat("bo"), case, box=box, margin="extrathyroidal")
    assert LabelQueue(store).take(Lane.SETTLE) == case
    ruling = votes.open(case, Kind.RULING)
    assert ruling.draft.findings == replace(TR4, margin=None)
    with pytest.raises(UserError, match="differ on margin"):
        votes.decide(ruling, Verdict.CONFIRMED)
    vote(seat("cy"), case, Verdict.FLAGGED)
    votes.edit(ruling, "margin", ruling.draft.with_findings(TR4))
    votes.decide(ruling, Verdict.CONFIRMED)
    assert state(store, case) == (Stage.CONTESTED, None)
    vote(store, case, kind=Kind.RULING, margin="ill_defined")
    assert state(store, case) == (Stage.SETTLED, replace(TR4, margin="ill_defined"))
    margins = {each.reader: each.label.findings.margin for each in LabelSet(store).votes()[case]}
    assert margins.items() >= {"table": "smooth", "ann": "ill_defined", "bo": "extrathyroidal"}.items()
    edit = votes.log(ruling)[1]
    assert (edit.reader, edit.before.findings.margin, edit.after.findings.margin) == ("ann", "smooth", "ill_defined")
    assert abs(edit.at - label_queue.now()) < timedelta(minutes=5)


def test_blind_loads_nobody_elses_answers_and_a_peek_is_recorded(store, fill):
    (first, second), votes = fill(store, TR4, TR4, level=Level.TR4, extra={"grade": "TR4"}), VoteStore(store)
    LabelSet(store).set_opinions({first: opinion(0.9), second: opinion(0.9)})
    votes.note_shown(votes.open(second))
    store.set_blind(True)
    assert not any(word in repr(votes.open(first)) for word in ("solid", "TR4", "table", "n0"))
    assert votes.log(votes.open(first)) == []
    for case in (first, second):
        vote(store, case, composition="mixed")
    seen = [(own[-1].saw_model, own[-1].saw_others) for own in map(LabelSet(store).votes().get, (first, second))]
    assert seen == [(False, False), (True, True)]
    assert state(store, first) == (Stage.CONTESTED, None)  # a blind read cannot overrule what it never saw
    for hidden in (lambda: votes.open(first, Kind.RULING), lambda: figures(store), TeamStore(store).search):
        with pytest.raises(UserError, match="blind mode"):
            hidden()


def test_the_test_set_takes_no_answer_that_a_model_had_a_part_in(store, seat, fill, box):
    assisted, by_model = fill(store, Findings(), TR4, model_labelled=True)
    label_set = LabelSet(store)
    label_set.set_opinions({assisted: opinion(0.9), by_model: opinion(0.01)})
    vote(store, assisted, **ANSWERS)
    assert [state(store, each)[1] for each in (assisted, by_model)] == [TR4, TR4]
    label_set.freeze(label_set.cases())
    assert [state(store, each) for each in (assisted, by_model)] == [(Stage.WAITING, Findings())] * 2
    assert LabelQueue(store).take(Lane.FIRST, [by_model]) is None  # this reader has seen the suggestions
    for case in (assisted, by_model):
        opened = vote(seat("ann"), case, composition="mixed")
        assert (opened.draft.marking(0).box, "solid" in repr(opened)) == (box, False)
        assert state(store, case) == (Stage.READ_ONCE, Findings("mixed"))


def test_model_labelled_cases_are_marked_and_the_most_doubted_are_checked_first(workspace, seat, fill):
    sure, doubted, _ = fill(workspace, TR4, TR4, TR4, model_labelled=True)
    LabelSet(workspace).set_opinions({sure: opinion(0.95), doubted: opinion(0.4)})
    assert LabelQueue(workspace).take(Lane.FIRST) == doubted
    vote(workspace, doubted, margin="ill_defined")
    seat("ann").set_blind(True)
    vote(seat("ann"), sure, composition="mixed")  # a person's read needs no adjudication against a model's
    assert state(workspace, sure) == (Stage.READ_ONCE, Findings("mixed"))
    assert [case.model_labelled for case in cases(workspace)] == [False, False, True]
    assert ["model-labelled" in each.marks for each in TeamStore(workspace).search()[0]] == [False, False, True]
    found = figures(workspace)
    assert (("ann", "table (model-labelled)") in found.dashboard.pairs, found.agreement[BLIND].cases) == (True, 0)


def test_a_leader_assigns_requires_blind_reads_and_reads_why_a_case_was_flagged(store, seat, fill):
    first, second, third = fill(store, TR4, TR4, TR4)
    store.change_user("ann", name="Ann Ito", role=Role.ANNOTATOR)
    ann, team = seat("ann"), TeamStore(store)
    assert team.assign([second, third], ann.user) == 0
    team.require_blind([second, third], True)
    assert [LabelQueue(seat(name)).take(Lane.FIRST) for name in ("bo", "cy")] == [first, None]
    taken = LabelQueue(ann).take(Lane.FIRST)
    assert vote(ann, taken, Verdict.FLAGGED, note="100% a lymph_node").draft.findings == Findings()
    (listed,), found = team.search("0% LYMPH_")
    assert (found, listed.flags, listed.marks) == ([taken], ["Ann Ito: 100% a lymph_node"], ["blind"])
    assert (team.search("ito")[1], team.search("%x")[1], team.search("", Stage.CONTESTED)[1]) == (
        [second, third],
        [],
        [taken],
    )
    progress = next(each for each in team.progress() if each.user == ann.user)
    assert (progress.assigned, progress.flagged, progress.read, bool(progress.last_active)) == (1, 1, 0, True)
    assert team.assign([taken], ann.user) == 1


def test_each_role_may_do_only_its_own_part(workspace, seat, fill, tmp_path):
    (case,) = fill(workspace, TR4)
    workspace.change_user("ann", role=Role.ANNOTATOR)
    ann, radiologist = seat("ann"), seat("rhea")
    for_leaders = (
        lambda who: fill(who, TR4),
        lambda who: export_labels(who, tmp_path / "out"),
        lambda who: VoteStore(who).open(case, Kind.RULING),
        lambda who: VoteStore(who).open(case, to_inspect=True),
        lambda who: TeamStore(who).require_blind([case], False),
        figures,
    )
    for_administrators = (
        lambda who: export_labels(who, tmp_path / "out", identified=True),
        lambda who: write_key(who, tmp_path / "key.csv"),
        lambda who: LabelSet(who).freeze_share(20, bool),
        lambda who: ModelRegistry(who).roll_back(),
    )
    for who, actions in ((ann, for_leaders), (radiologist, for_administrators)):
        for action in actions:
            with pytest.raises(UserError, match="role of"):
                action(who)
    vote(ann, case)
    assert state(workspace, case)[0] is Stage.READ_ONCE


def test_only_seen_nodules_of_signed_reports_become_cases_and_an_amendment_corrects_them(store, seat, phantoms):
    with User(store) as user:
        user.open(images(phantoms[0]))
        user.box()
        user.read_nodule()
        nodule = user.session.key
        user.editor.add()
        user.read_nodule(TR5, "8 x 7 x 9", Location.LEFT)
        dropped = user.session.key
        user.measurer.type_lobe(Location.RIGHT, "18 x 16 x 45")
        user.editor.add(findings.Kind.NODE, Location.RIGHT)
        user.editor.answer(NODE_LEVEL, "III")
        user.measurer.type_sizes("8 x 5 x 12")
        catch_up(store, Problems())
        assert cases(store) == []
        assert user.sign(), user.problems
        for _ in range(2):
            catch_up(store, Problems())
        first, _ = cases(store)
        assert (first.stage, first.label.findings, first.label.size) == (Stage.READ_ONCE, TR4, Size(140))
        vote(seat("ann"), first.case_id, box=Box(150, 120, 270, 200), **ANSWERS)

        user.amend()
        user.session.edit("remove", lambda read: read.with_finding(dropped, None))
        user.session.select(nodule)
        user.editor.choose(Feature.MARGIN, "ill_defined")
        catch_up(store, Problems())
        assert state(store, first.case_id) == (Stage.SETTLED, TR4)  # until the amendment is signed
        assert user.sign(), user.problems
        catch_up(store, Problems())
        assert [case.stage for case in cases(store)] == [Stage.CONTESTED, Stage.UNUSABLE]
        signed = [each for each in LabelSet(store).votes()[first.case_id] if each.kind is Kind.SIGNED]
        assert [each.label.findings.margin for each in signed] == ["ill_defined"]

        vote(seat("bo"), first.case_id, kind=Kind.RULING, margin="smooth")
        assert user.open(user.study.study_id).read.findings[nodule].features.margin == "ill_defined"
        Rearranger(store).remove(user.study.study_id)
    catch_up(store, Problems())
    assert [case.withheld for case in cases(store)] == [True, True]


def test_an_accepted_answer_in_a_signed_read_stays_out_of_the_test_set(workspace, phantoms):
    with User(workspace) as user:
        user.open(images(phantoms[0]))
        user.box()
        user.read_nodule()
        user.editor.edit("accept", lambda finding: finding.with_answer(Feature.MARGIN, "ill_defined", "a model"))
        assert user.sign(), user.problems
    catch_up(workspace, Problems())
    LabelSet(workspace).freeze(cases(workspace))
    assert state(workspace, 1) == (Stage.WAITING, Findings())


def test_a_biopsy_typed_in_a_read_counts_once_at_the_scan_that_led_to_it(store, phantoms, tmp_path):
    with User(store) as user:
        for day, answers in (("20230110", TR4.known().values()), ("20240110", TR5), ("20250110", TR4.known().values())):
            user.open([visit_on(day, images(phantoms[0])[0], tmp_path)])
            for visit in user.study.awaited:
                user.history.mark(visit, Presence.SEEN)
            user.read_nodule(tuple(answers))
            assert user.sign(), user.problems
        add = user.session.store.add_biopsy
        add(user.study, user.session.key, Biopsy(date(2024, 2, 1), Bethesda.III))
        assert figures(store).raters == []
        add(user.study, user.session.key, Biopsy(date(2024, 5, 1), Bethesda.VI))
    found = figures(store)
    raters = {each.name: each.accuracy for each in found.raters}
    assert (found.with_outcome, found.read_after_biopsy, len(raters)) == (1, 0, 8)
    for name in ("reader", SIGNED, "ACR TI-RADS"):
        assert (list(raters[name].by_level), raters[name].sensitivity.count) == (["TR5"], 1)
