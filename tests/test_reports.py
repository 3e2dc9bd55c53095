"""The report's words, through the sessions and with no Qt."""

from contextlib import closing
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reporter import Reporter
from sessions import TR3, TR4, TR5, visit_on
from support import images

from engine.errors import UserError
from engine.tirads import Advice, Feature, Location
from engine.tirads.cytology import Bethesda, Biopsy
from stn_viewer.reading.finding import Kind, Presence
from stn_viewer.reporting.session import DRAFT_NOTICE, Part
from stn_viewer.reporting.settings import ReportSettings, Template, checked_settings
from stn_viewer.workspace.users import Role
from stn_viewer.workspace.workspace import Workspace

TR1 = ("spongiform", "isoechoic", "wider_than_tall", "smooth", "none")


@pytest.fixture
def on(phantoms, tmp_path):
    return lambda day, **elements: [visit_on(day, images(phantoms[0])[0], tmp_path, **elements)]


@pytest.fixture
def user(workspace, on):
    with Reporter(workspace) as reporter:
        reporter.open(on("20240110"))
        yield reporter


def test_a_normal_neck(user):
    assert "Not assessed." in user.reporting.review().text
    user.reporting.toggle_template("normal")
    user.reporting.toggle_nodes_surveyed()
    user.measurer.type_lobe(Location.RIGHT, "20 x 15 x 50")
    report = user.signed()
    assert report.impression == "The thyroid is normal, with no nodule. No suspicious lymph node."
    assert "Right lobe: 2.0 x 1.5 x 5.0 cm (7.9 mL)." in report.text
    assert not any(word in report.text for word in ("UTC", "rules", "typed", "Not assessed"))


def test_the_header(user, on):
    header = {"AccessionNumber": "A77", "ReferringPhysicianName": "Roe^Ann", "InstitutionName": "Clinic"}
    user.open(on("20250301", PatientID="X", PatientBirthDate="19700302", PatientSex="F", **header))
    expected = {"Born: 2 Mar 1970 (age 54 years)", "Sex: female", "Accession: A77", "Referrer: Roe, Ann"}
    assert expected | {"Institution: Clinic"} <= set(user.reporting.draft.header)


def test_a_growing_nodule_is_put_as_a_referrer_needs_it(user, on):
    user.read_nodule(TR3, "12 x 9 x 16")
    user.signed()
    user.follow(on("20250812"), TR5, "14.6 x 11.5 x 20")
    assert user.signed().impression == (
        "Nodule 1, right lobe: 2.0 cm highly suspicious nodule (TR5), previously 1.6 cm. Volume has increased by 94% "
        "in 19 months. Upgraded from TR3 to TR5. Ultrasound-guided FNA is recommended."
    )
    assert user.reporting.report.lesions[0].earlier == ("10 Jan 2024: 1.2 x 0.9 x 1.6 cm, TR3",)


@pytest.mark.parametrize(
    ("earlier", "sizes", "expected"),
    [
        (["2019-01-10 12x10x15", "2023-01-10 15x12x21"], "16 x 13 x 22", "in 60 months, from 1.5 cm on 10 Jan 2019."),
        (["2019-01-10 12x10x15"], "12 x 10 x 15", "No significant growth in 60 months. Follow-up can stop."),
        (["2019-07-10 12x10x15"], "12 x 10 x 15", "Ultrasound in 6 months is recommended."),
        (["2023-01-10 15"], "12 x 10 x 19", "It has grown in 12 months."),
        (["2019-01-10 15"], "12 x 10 x 17.5", "is not ruled out"),
    ],
)
def test_each_sentence_is_true_of_the_whole_history(user, earlier, sizes, expected):
    user.read_nodule(TR3, sizes)
    for scan in earlier:
        assert user.history.type_outside_scan(scan), user.problems
    assert expected in user.words()


def test_one_sentence_serves_the_nodules_that_need_the_same(user):
    for answers, sizes in ((TR4, 16), (TR4, 20), (TR3, 30), (TR3, 18), (TR1, 12), (TR1, 25)):
        user.editor.add()
        user.read_nodule(answers, f"10 x 8 x {sizes}")
    first, second, followed, rest = user.signed().impression.splitlines()
    assert first.startswith("1. Nodule 2") and second.startswith("2. Nodule 1") and "FNA is recommended" in second
    assert followed.startswith("3. Nodules 3 and 4 (TR3, up to 3.0 cm): ultrasound in 12 months")
    assert rest == "4. Nodules 5 and 6 (TR1, up to 2.5 cm) need no FNA or follow-up."


def test_no_fna_on_two_axes_says_which_is_missing(user):
    user.read_nodule(TR4, "12 x 8")
    assert user.words().endswith("Its length was not measured.")


def test_there_is_a_draft_while_a_nodule_is_incomplete(user):
    user.editor.choose(Feature.COMPOSITION, "solid")
    assert user.words() == "Nodule 1: not yet assessed."
    assert "Still to answer: echogenicity" in user.words("nodules")
    assert user.reporting.review() is None


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("I", "Bethesda I (nondiagnostic). Repeat ultrasound-guided FNA is recommended."),
        ("II", "Bethesda II (benign). Ultrasound in 12 months is recommended."),
        ("VI", "Bethesda VI (malignant). Usual management is lobectomy or near-total thyroidectomy."),
    ],
)
def test_cytology_reaches_the_impression(user, result, expected):
    user.read_nodule(TR4, "12 x 8 x 19")
    user.history.add_biopsy(Biopsy(date(2023, 5, 2), Bethesda(result)))
    assert user.words().endswith(f"Cytology on 2 May 2023 was {expected}")


def test_a_proven_cancer_is_not_called_benign_for_its_looks(user):
    user.read_nodule(TR1)
    user.history.add_biopsy(Biopsy(None, Bethesda.VI))
    assert user.words().startswith("Nodule 1, right lobe: 1.4 cm nodule (TR1). Cytology was Bethesda VI")


def test_last_years_tr5_is_mentioned_whatever_has_become_of_it(user, on):
    user.read_nodule(TR5, "7 x 6 x 8")
    user.signed()
    user.open(on("20250110"))
    assert "TR5 on 10 Jan 2024), is still to be looked for" in user.words()
    user.history.mark(user.study.awaited[0], Presence.NOT_SEEN)
    assert user.words() == "Nodule 1, right lobe (0.8 cm, TR5 on 10 Jan 2024), is not seen today."
    user.session.undo()
    user.history.mark(user.study.awaited[0], Presence.SEEN)
    user.read_nodule(TR3, "7 x 6 x 8")
    assert "It was TR5 on 10 Jan 2024." in user.words()
    user.reporting.type_section("impression", "Nothing of note.")
    assert "TR5" in user.signed().impression


def test_what_is_only_typed_reaches_the_impression(user):
    user.reporting.toggle_template("thyroidectomy")
    user.reporting.toggle_nodes_surveyed()
    assert "No abnormal tissue in the thyroid bed." in user.words()
    user.append("gland", "No collection. Recurrence in the left bed")
    user.append("other", "Metastatic node at level IV.")
    report = user.signed()
    assert (
        report.impression == "1. Recurrence in the left bed.\n2. Metastatic node at level IV.\n3. Total thyroidectomy."
    )
    assert "No suspicious" not in report.text


def test_nodes_and_bed_lesions_come_first_and_are_followed(user, on):
    user.reporting.toggle_template("left_lobectomy")
    user.add_node("cystic_change")
    user.editor.add(Kind.BED)
    user.editor.set_location(Location.LEFT)
    user.measurer.type_sizes("8 x 6 x 9")
    node, bed, gland = user.signed().impression.splitlines()
    assert node == "1. Lymph node 1, left level IV: 1.6 cm. Suspicious node, with cystic change."
    assert (bed, gland) == ("2. Thyroid bed lesion 1, left: 0.9 cm.", "3. Left lobectomy.")
    user.open(on("20250110"))
    user.history.mark(user.study.awaited[0], Presence.NOT_SEEN)
    user.history.mark(user.study.awaited[0], Presence.SEEN)
    user.measurer.type_sizes("11 x 9 x 12")
    assert "previously 0.9 cm. Volume has increased by 175% in 12 months." in user.words()
    assert "suspicious on 10 Jan 2024), is not seen today" in user.words()
    assert "left lobe had been removed" in user.reporting.review().to_confirm[0]


def test_a_nodule_cannot_be_signed_in_a_lobe_that_was_removed(user):
    user.read_nodule()
    user.reporting.toggle_template("right_lobectomy")
    assert user.reporting.review() is None
    assert "marked as removed" in user.problems[-1]
    user.reporting.toggle_template("right_lobectomy")
    assert (len(user.study.read.findings), bool(user.reporting.review())) == (1, True)


def test_the_readers_words_survive_an_edit_and_are_pointed_out(user):
    user.read_nodule(TR4)
    user.append("impression", "The patient prefers to wait.")
    assert not [each for each in user.reporting.review().to_confirm if "changed" in each]
    user.editor.choose(Feature.FOCI, "punctate")
    assert user.words().endswith("(TR5). Ultrasound-guided FNA is recommended. The patient prefers to wait.")
    user.append("impression", "Phoned through.")
    assert [each for each in user.reporting.review().to_confirm if "“The patient prefers to wait.”" in each]
    user.reporting.keep_words("impression")
    assert not [each for each in user.reporting.review().to_confirm if "changed" in each]
    user.reporting.reset_section("impression")
    assert user.words().endswith("recommended.")


def test_a_typed_level_that_no_finding_has_must_be_confirmed(user):
    user.read_nodule(TR3)
    user.append("other", "The TR2 nodule lies deep.")
    review = user.reporting.review()
    assert "says TR2" in review.to_confirm[0]
    assert not user.reporting.sign(review)


def test_an_impression_in_the_readers_own_words_stands_if_it_says_what_is_suspicious(user):
    user.read_nodule(TR5)
    user.reporting.type_section("impression", "Right TR5 nodule, for FNA.")
    assert user.reporting.draft.omitted == ()
    user.add_node("cystic_change")
    user.reporting.type_section("impression", "Right TR5 nodule, for FNA. No suspicious node on the left.")
    assert [line.split(",")[0] for line in user.reporting.draft.omitted] == ["Lymph node 1"]


def test_a_child_and_an_indication_that_hints_at_a_special_case_are_put_to_the_reader(user, on):
    user.read_nodule(TR3)
    user.append("indication", "Uptake on PET.")
    assert "FDG uptake" in user.reporting.review().to_confirm[0]
    user.open(on("20250110", PatientID="child", PatientBirthDate="20120101"))
    user.read_nodule(TR4, "7 x 6 x 8")
    assert user.reporting.review() is None
    user.editor.decide(Advice.FNA)
    user.editor.give_reason("suspicious in a child")
    assert user.signed().impression.endswith(
        "FNA is recommended. Reason: Suspicious in a child.\n"
        "2. The advice takes account of the patient's age, not only of size."
    )


def test_an_amendment_is_a_new_version_that_says_what_was_corrected(user):
    user.read_nodule(TR4)
    first = user.signed()
    user.reporting.amend()
    user.editor.choose(Feature.FOCI, "punctate")
    assert not user.reporting.sign(user.reporting.review())
    second = user.signed("foci seen on review")
    assert (second.version, second.uid_seed, second.lesions[0].category) == (2, first.uid_seed, "TR5")
    assert second.sections[0].lines[1:] == (
        "Reason: Foci seen on review.",
        "Nodule 1 is corrected: category from “TR4” to “TR5”; advice from “Ultrasound in 12 months” to “FNA”.",
    )
    assert first.to_json() == user.study.versions[0].document


def test_a_signature_covers_only_what_was_shown(user):
    user.read_nodule(TR4)
    review = user.reporting.review()
    user.editor.choose(Feature.FOCI, "punctate")
    assert not user.reporting.sign(review)
    assert "changed since it was shown" in user.problems[-1]


def test_a_copy_is_marked_as_a_draft_until_it_is_signed(user):
    user.read_nodule(TR4)
    assert all(user.reporting.copy(part).startswith(DRAFT_NOTICE) for part in Part)
    report = user.signed()
    whole, findings, impression = (user.reporting.copy(part) for part in Part)
    assert (whole, impression) == (report.text, f"IMPRESSION\n{report.impression}\n")
    assert "NODULES" in findings and "IMPRESSION" not in findings
    user.session.open_study(user.study.study_id)
    assert user.reporting.copy() == ""


def test_a_sites_settings_reach_a_colleague_and_leave_signed_reports_alone(user, on, workspace):
    user.read_nodule(TR4, "12 x 8 x 16")
    before = user.signed()
    workspace.change_user("colleague", role=Role.RADIOLOGIST)
    site = ReportSettings(
        system="k", unit="mm", axes=("length", "width", "depth"), templates={"normal": Template(findings="All fine.")}
    )
    with closing(Workspace(workspace.home, "colleague")) as theirs, Reporter(theirs) as colleague:
        with pytest.raises(UserError, match="administrator"):
            colleague.reporting.save_settings(site)
        user.reporting.save_settings(site)
        colleague.open(on("20250110", PatientID="other"))
        colleague.read_nodule(TR4, "12 x 8 x 16")
        colleague.reporting.toggle_template("normal")
        assert colleague.reporting.review() is None
        assert "cystic part" in colleague.problems[-1]
        colleague.editor.answer("cysts", "no")
        text = colleague.signed().text
    assert all(each in text for each in ("16 x 12 x 8 mm", "(K-TIRADS 4)", "All fine.", "length x width x depth"))
    assert user.reporting.report == before


def test_a_nodule_that_is_not_classifiable_is_reported_by_acr(user):
    user.reporting.save_settings(ReportSettings(system="ata"))
    user.read_nodule((*TR3[:4], "punctate"), "12 x 8 x 16")
    assert "not classifiable by ATA 2015; by ACR TI-RADS it is TR4 (6 points)" in user.words("nodules")
    assert "(ACR TR4). Ultrasound-guided FNA" in user.words()


def test_bad_settings_name_the_cause():
    with pytest.raises(UserError, match="system: must be one of acr"):
        checked_settings({"system": "bta"})


def test_blind_mode_hides_the_draft_but_not_the_advice(user, on, workspace):
    user.read_nodule(TR3, "7 x 6 x 8")
    user.signed()
    workspace.change_user("colleague", role=Role.RADIOLOGIST)
    with closing(Workspace(workspace.home, "colleague")) as theirs, Reporter(theirs) as blind:
        blind.session.set_blind(True)
        blind.follow(on("20250110"), TR4, "7 x 6 x 8")
        assert (blind.reporting.is_veiled, blind.reporting.copy()) == (True, "")
        assert "Upgraded from TR3 to TR4. Ultrasound in 12 months" in blind.signed().impression


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["No", "suspicious", "nodule", "normal", "TR4", "FNA.", "node", "\n"]), max_size=8))
def test_whatever_the_impression_is_changed_to_a_tr5_is_still_in_it(user, words):
    user.read_nodule(TR5)
    user.reporting.type_section("impression", " ".join(words))
    assert "(TR5). Ultrasound-guided FNA is recommended." in user.reporting.draft.sections[-1].lines[0]
