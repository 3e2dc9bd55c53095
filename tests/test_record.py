"""One record that a team shares, through the sessions and with no Qt."""

import json
import shutil
from contextlib import ExitStack, closing
from datetime import date, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sessions import TR3, TR4, TR5, User, visit_on
from sqlalchemy import text
from support import images, run_module

from engine.errors import UserError
from engine.tirads import Advice, Feature, Location, Size
from engine.tirads.cytology import Bethesda
from engine.tirads.systems import ACR, SYSTEMS
from stn_viewer.reading.finding import NODE_LEVEL, Kind, Presence
from stn_viewer.reading.sessions.typed_history import possible_dates, typed_scan
from stn_viewer.reading.signing import Weight, blockers, checks
from stn_viewer.studies.intake import Intake
from stn_viewer.studies.records import Status
from stn_viewer.workspace import people
from stn_viewer.workspace.users import Role, system_account
from stn_viewer.workspace.verification import verify
from stn_viewer.workspace.workspace import Workspace


@pytest.fixture
def log_in(request, tmp_path):
    if "store" not in request.fixturenames:
        request.getfixturevalue("home")
    with ExitStack() as stack:

        def user(account):
            return stack.enter_context(User(stack.enter_context(closing(Workspace(tmp_path / "home", account)))))

        yield user


@pytest.fixture
def on(phantoms, tmp_path):
    return lambda day, **elements: [visit_on(day, images(phantoms[0])[0], tmp_path, **elements)]


def followed_up(user, files, answers=TR4, sizes="12 x 8 x 14"):
    user.open(files)
    for visit in user.study.awaited:
        user.history.mark(visit, Presence.SEEN)
    user.read_nodule(answers, sizes)
    return user.plan


def test_two_users_hand_over_sign_amend_and_follow_up(store, log_in, on):
    store.change_user("sam", name="Sam Okafor", role=Role.SONOGRAPHER)
    store.change_user("rhea", name="Dr Rhea Lindqvist", role=Role.RADIOLOGIST)
    sam, rhea = log_in("sam"), log_in("rhea")
    study_id = sam.open(on("20240110")).study_id
    sam.read_nodule(TR3)
    assert not sam.sign()
    assert "may not sign" in sam.problems[-1]
    sam.editor.mark_ready()

    assert rhea.open(study_id).summary.status is Status.READY
    rhea.editor.choose(Feature.ECHOGENICITY, "hypoechoic")
    authors = rhea.study.history.authors(rhea.session.key)
    assert (authors["sizes"], authors["echogenicity"]) == ("Sam Okafor", "Dr Rhea Lindqvist")
    assert rhea.sign(), rhea.problems
    sam.editor.choose(Feature.MARGIN, "ill_defined")  # in a window that has not heard of the signature
    sam.settle()
    assert "has been signed" in sam.problems[-1]
    assert (sam.study.summary.status, sam.study.read) == (Status.SIGNED, rhea.study.read)

    rhea.amend()
    rhea.editor.choose(Feature.FOCI, "punctate")
    with User(store) as meanwhile:
        assert meanwhile.open(on("20250115")).awaited[0].finding.features.foci == "none"
    assert rhea.sign(), rhea.problems
    first, second = (json.loads(each.document) for each in rhea.study.versions)
    assert rhea.study.summary.status is Status.AMENDED
    assert [each["lesions"][0]["category"] for each in (first, second)] == ["TR4", "TR5"]
    assert all(name in second["text"] for name in ("Sam Okafor", "Dr Rhea Lindqvist"))

    sam.open(on("20250115"))
    assert "not yet marked" in blockers(sam.study)[0]
    plan = followed_up(sam, on("20250115"), TR5, "16 x 11 x 18")
    assert (plan.upgraded_from, plan.grown.volume_percent, plan.advice) == (None, 136, Advice.FNA)
    sam.editor.add()
    assert sam.study.title(sam.session.finding) == "Nodule 2"
    rhea.open(sam.study.study_id)
    assert rhea.sign(), rhea.problems
    (lesion,) = json.loads(rhea.study.versions[0].document)["lesions"]
    assert (lesion["number"], lesion["tracking_uid"]) == (1, first["lesions"][0]["tracking_uid"])
    with store.transaction() as session:
        done = {(each.account, each.action) for each in people.events(session, study_id)}
    assert done >= {("sam", "opened"), ("rhea", "opened"), ("rhea", "signed"), ("rhea", "amended")}
    assert verify(store).problems.found == []


def test_opening_a_study_changes_nothing_in_the_record(log_in, on):
    user = log_in("ann")
    study_id = user.open(on("20240110")).study_id
    user.editor.add()
    assert user.open(study_id).summary.status is Status.UNREAD
    with user.workspace.transaction() as session:
        assert [session.scalar(text(f"SELECT count(*) FROM {name}")) for name in ("reads", "changes")] == [0, 0]


def test_a_second_read_is_apart_and_makes_no_second_final_report(log_in, on):
    first, second = log_in("ann"), log_in("bo")
    followed_up(first, on("20240110"), TR5)
    assert first.sign()
    assert second.open(first.study.study_id).locked
    assert not second.sign()
    assert second.open(first.study.study_id, second_read=True).read.findings == {}
    second.read_nodule(TR3)
    assert second.study.title(second.session.finding) == "Nodule 1"
    assert second.sign(), second.problems
    (visit,) = second.open(on("20250110")).visits
    assert (visit.signer, visit.finding.features.foci) == ("ann", "punctate")
    assert (first.open(visit.study_id).summary.status, len(first.study.versions)) == (Status.SIGNED, 1)


def test_blind_mode_hides_a_colleagues_work_and_still_counts_it(log_in, on):
    first, second = log_in("ann"), log_in("bo")
    followed_up(first, on("20240110"), TR3, "8 x 6 x 9")
    assert first.sign()
    seeing = followed_up(second, on("20250110"), TR3, "12 x 9 x 13")
    second.session.set_blind(True)
    second.settle()
    assert second.plan == seeing
    assert (seeing.advice, second.session.hides(second.study.visits[0].signer)) == (Advice.FOLLOW, True)
    blind = second.open(first.study.study_id)
    assert (blind.is_second_read, blind.read.findings, blind.versions) == (True, {}, ())


def test_a_signature_never_rests_on_a_prior_or_images_that_have_since_changed(log_in, on, phantoms, tmp_path):
    here, there = log_in("ann"), log_in("ann")
    followed_up(there, on("20240110"))
    assert there.sign()
    followed_up(here, on("20250110"))
    there.open(there.study.study_id)
    there.amend()
    there.measurer.type_sizes("8 x 6 x 9")
    assert there.sign(), there.problems
    assert not here.sign()
    assert "history has changed" in here.problems[-1]
    assert here.plan.grown

    other = images(phantoms[0])[1]
    Intake(there.workspace).studies([visit_on("20250110", other, tmp_path)])
    assert not here.sign()
    assert "images have changed" in here.problems[-1]
    assert here.sign(), here.problems
    Intake(there.workspace).studies([visit_on("20250110", other, tmp_path, SOPInstanceUID="1.2.9")])
    assert len(here.open(here.study.study_id).late_images) == 1


@pytest.mark.parametrize(
    ("result", "advice"),
    [(Bethesda.I, Advice.FNA), (Bethesda.II, Advice.FOLLOW), (Bethesda.VI, Advice.CYTOLOGY)],
)
def test_a_biopsy_entered_after_signing_belongs_to_the_nodule_for_good(result, advice, log_in, on):
    first, second = log_in("ann"), log_in("bo")
    assert followed_up(first, on("20190110"), sizes="16 x 11 x 18").advice is Advice.FNA
    assert first.sign()
    assert first.history.type_biopsy("20 Feb 2019", result)
    for day in ("20200110", "20220110"):
        assert followed_up(second, on(day), sizes="16 x 11 x 18").advice is advice
        assert second.sign(), second.problems


def test_slow_growth_is_judged_against_every_earlier_scan(log_in, on):
    user = log_in("ann")
    for day, sizes in (("2019", "12x10x15"), ("2020", "13x11x18"), ("2022", "15x12x21"), ("2024", "17x13x24")):
        plan = followed_up(user, on(f"{day}0110"), TR3, sizes)
        assert user.sign(), user.problems
    assert plan.advice is Advice.FOLLOW
    assert plan.grown


def test_a_link_to_the_other_lobe_is_put_to_the_reader_and_blocks_signing(log_in, on):
    user = log_in("ann")
    followed_up(user, on("20190110"))
    assert user.sign()
    followed_up(user, on("20240110"))
    assert user.plan.advice is Advice.NONE
    user.editor.set_location(Location.LEFT)
    user.session.answer(None)
    assert "was in the right lobe" in blockers(user.study)[0]
    user.editor.ask_about_side()
    user.answer("This is a different one")
    assert (user.study.title(user.session.finding), user.plan.advice) == ("Nodule 2", Advice.FOLLOW)
    assert "Nodule 1 of 2019-01-10 is not yet marked" in blockers(user.study)[0]


def test_a_prior_that_was_never_read_here_needs_a_date_and_a_size(log_in, on):
    user = log_in("ann")
    followed_up(user, on("20250110"))
    assert user.history.type_outside_scan("03/04/2024 0.8 x 0.6 x 0.9 tr3")
    user.answer("3 April")
    user.answer("8 x 6 x 9")
    assert (user.plan.grown.earlier.day, user.plan.upgraded_from.name) == (date(2024, 4, 3), "TR3")
    for typed, cause in (("12 x 8", "needs a date"), ("2025-06-01 9 mm", "not before"), ("2024-01-01", "not a size")):
        assert not user.history.type_outside_scan(typed)
        assert cause in user.problems[-1]
    assert user.sign(), user.problems
    assert len(followed_up(user, on("20260110")).comparisons) == 2


def test_a_decision_does_not_outlive_the_findings_that_it_was_made_on(log_in, on):
    user = log_in("ann")
    followed_up(user, on("20250110", PatientBirthDate="20120301"), TR5, "7 x 6 x 8")
    assert "your decision" in blockers(user.study)[0]
    user.editor.decide(Advice.FNA)
    user.editor.give_reason("A child. " * 100)
    assert (blockers(user.study), len(user.session.finding.override_reason)) == ([], 899)

    followed_up(user, on("20250210", PatientID="other"), TR4)
    user.editor.decide(Advice.FOLLOW)
    user.measurer.type_sizes("22 x 18 x 24")
    assert "decide again" in blockers(user.study)[0]
    user.editor.decide(Advice.FNA)
    assert blockers(user.study) == []
    user.editor.add(Kind.NODE)
    user.editor.toggle_node_feature("cystic_change")
    assert "decide again" in blockers(user.study)[0]


def test_a_size_far_from_its_box_must_be_confirmed_even_if_the_box_came_later(log_in, on):
    user = log_in("ann")
    followed_up(user, on("20250110"), sizes="30 x 8 x 32")
    user.box()
    (doubt,) = (each for each in checks(user.study) if each.weight is Weight.CONFIRM)
    assert "width is 30 mm, but its box measures 12 mm" in doubt.text
    with pytest.raises(UserError, match="its box measures"):
        user.session.store.sign(user.study, "{}", None)


def test_a_suspicious_node_is_followed_and_puts_a_small_nodule_to_the_reader(log_in, on):
    user = log_in("ann")
    followed_up(user, on("20240110"))
    nodule = user.session.key
    user.editor.add(Kind.NODE)
    user.editor.set_location(Location.RIGHT)
    user.editor.answer(NODE_LEVEL, "IV")
    user.editor.toggle_node_feature("cystic_change")
    user.session.select(nodule)
    assert user.plan.undecided
    user.editor.decide(user.plan.by_rules)
    assert user.sign(), user.problems
    user.open(on("20250110"))
    assert [user.study.title(each.finding) for each in user.study.awaited] == ["Nodule 1", "Lymph node 1"]
    for visit in user.study.awaited:
        user.history.mark(visit, Presence.REMOVED)
    assert user.sign(), user.problems
    assert user.open(on("20260110")).awaited == []


def test_an_abandoned_amendment_leaves_the_signed_values(log_in, on):
    user = log_in("ann")
    followed_up(user, on("20240110"))
    assert user.sign()
    signed = user.study.read
    user.amend()
    user.session.undo()
    assert user.study.read == signed
    user.editor.discard()
    user.session.save(user.session.store.abandon_amendment)
    assert (user.open(user.study.study_id).read, user.study.locked) == (signed, True)
    assert verify(user.workspace).problems.found == []


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["edit", "type", "add", "undo", "redo"]), max_size=20))
def test_undo_and_redo_match_a_plain_timeline_and_outlast_the_app(tmp_path_factory, empty_database, on, steps):
    shutil.copy(empty_database, home := tmp_path_factory.mktemp("home"))
    with closing(Workspace(home, "ann")) as workspace, User(workspace) as user:
        timeline, place, typing = [user.open(on("20240110")).read], 0, None
        for number, step in enumerate(steps, 10):
            if step == "add":
                user.editor.add()
            elif step in ("undo", "redo"):
                getattr(user.session, step)()
                moved = min(max(place + (1 if step == "redo" else -1), 0), len(timeline) - 1)
                place, typing = moved, typing if moved == place else None
            else:
                user.editor.set_note("x" * number) if step == "type" else user.measurer.type_sizes(f"{number} mm")
                place += not (step == "type" and typing == user.session.key)
                timeline[place:], typing = [user.study.read], user.session.key if step == "type" else None
            assert user.study.read == timeline[place]
        assert vars(user.session.store.open(user.study.study_id).history) == vars(user.study.history)
        assert verify(workspace).problems.found == []


@given(
    st.dates(date(1990, 1, 1), date(2025, 12, 31)),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%Y"]),
    st.sampled_from(["12 x 8 x 15", "1,2 x 0,8 cm", "9 mm", "12.5"]),
    st.sampled_from([(key, each.name) for key, system in SYSTEMS.items() for each in system.categories]),
    st.permutations(range(3)),
)
def test_an_earlier_scan_is_read_in_any_spelling_and_order(day, spelling, sizes, category, order):
    words = day.strftime(spelling), sizes, SYSTEMS[category[0]].category(category[1]).label.lower()
    typed = typed_scan(", ".join(words[place] for place in order), SYSTEMS[category[0]])
    assert (typed.sizes, typed.level) == (sizes, category[1])
    ambiguous = spelling in ("%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y") and day.day <= 12 and day.day != day.month
    assert day in typed.days
    assert len(typed.days) == 1 + ambiguous


@pytest.mark.parametrize("typed", ["2024", "March 2024", "2024-13-01", "31/02/2024", str(date.today() + timedelta(2))])
def test_what_is_not_a_past_date_is_refused(typed):
    with pytest.raises(UserError):
        possible_dates(typed)
    with pytest.raises(UserError):
        typed_scan(f"{typed} {Size(120)} mm", ACR)


def test_identity_is_the_systems_and_only_an_administrator_changes_roles(log_in, tmp_path, monkeypatch):
    account = system_account()
    for name in ("LOGNAME", "USER", "USERNAME"):
        monkeypatch.setenv(name, "someone-else")
    listed = run_module("stn_viewer.admin", "--home", log_in(account).workspace.home, "people", "--name", "Dr  Å")
    assert json.loads(listed.stdout) == {"id": 1, "account": account, "name": "Dr Å", "role": "administrator"}
    with pytest.raises(UserError, match="may not"):
        log_in("bo").workspace.change_user("bo", role=Role.ADMINISTRATOR)
    with pytest.raises(UserError, match="no administrator"):
        log_in(account).workspace.change_user(account, role=Role.ANNOTATOR)
