import random
import shutil
from contextlib import closing
from dataclasses import replace
from datetime import date

import pytest
from filed_studies import (
    JANE,
    actions,
    bring,
    listed,
    matches_of,
    names_in,
    notices,
    opened,
    priors_of,
    sign_empty,
    write_study,
)
from PIL import Image
from sqlalchemy import update

from engine.errors import UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.scan import Identity
from stn_viewer.reading.finding import Finding, FindingView
from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.studies import filing
from stn_viewer.studies.headers import fill_in_details
from stn_viewer.studies.intake import Intake
from stn_viewer.studies.notices import settle_quiet_studies
from stn_viewer.studies.rearranging import Rearranger
from stn_viewer.studies.records import Listing, Origin, Purpose, Status
from stn_viewer.studies.staging import all_arriving
from stn_viewer.workspace.tables.base import now
from stn_viewer.workspace.tables.studies import StudyKeyRow, StudyRow
from stn_viewer.workspace.verification import verify
from stn_viewer.workspace.workspace import Workspace


def write_stills(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.frombytes("L", (16, 4), name.encode().ljust(64)).save(folder / f"{name}.png")
    return folder


@pytest.fixture
def radiologist(workspace):
    with closing(Workspace(workspace.home, "colleague")) as second:
        yield second


@pytest.mark.parametrize("seed", range(4))
def test_two_people_never_share_a_patient_or_a_study_in_any_order(workspace, tmp_path, seed):
    """People share IDs, names, birth dates, study UIDs and a logo, and their headers lose fields at random."""
    chance, sources = random.Random(seed), []
    people = [("1", "DOE^JANE", "19700101"), ("1", "ROE^RAY", "19800101"), ("2", "DOE^JANE", "19900101")]
    for person, (number, name, born) in enumerate(people):
        for visit in range(4):
            header = {"PatientID": number, "PatientName": name, "PatientBirthDate": born}
            header |= chance.choice(
                [{}, {}, {"PatientName": name.lower()}, {"PatientBirthDate": ""}, {"PatientName": ""}]
                + [{"PatientName": "", "PatientBirthDate": ""}] * 2
                + [{"PatientID": "ANON", "PatientName": "Anonymous", "PatientBirthDate": "19000101"}] * 2
            )
            names, folder = ["a-logo", *(f"p{person}v{visit}i{n}" for n in range(2))], tmp_path / f"{person}-{visit}"
            if chance.random() < 0.25:
                write_stills(folder, names)
            else:
                day = "" if header["PatientID"] == "ANON" and chance.random() < 0.5 else f"202{visit}0{person + 1}01"
                write_study(folder, names, chance.choice(["1.2.1", "1.2.2"]), day, **header)
            sources += [folder, folder, min(folder.iterdir())]
    chance.shuffle(sources)
    while sources:
        bring(workspace, *(sources.pop() for _ in range(min(chance.randint(1, 3), len(sources)))))
    whole = 0
    for entry in listed(workspace):
        own = names_in(workspace, study_id := entry.summary.study_id)
        assert len({name[:4] for name in own if "logo" not in name}) <= 1
        related = [name for other in priors_of(workspace, study_id) for name in names_in(workspace, other)]
        assert len({name[:2] for name in own + related if "logo" not in name}) <= 1
        whole += len(own) == 3
    assert whole == 12


def test_a_folder_that_shares_a_file_is_another_study_and_one_that_grew_is_the_same(workspace, tmp_path):
    (first,) = bring(workspace, write_stills(tmp_path / "one", ["logo", "x"]))
    sign_empty(workspace, first)
    (second,) = bring(workspace, write_stills(tmp_path / "two", ["logo", "x", "y"]))
    assert (names_in(workspace, first), len(names_in(workspace, second))) == (["logo.png", "x.png"], 3)
    assert bring(workspace, shutil.copytree(tmp_path / "one", tmp_path / "copy")) == [first]
    assert bring(workspace, write_stills(tmp_path / "two", ["z"])) == [second]
    shutil.rmtree(tmp_path / "two")
    assert bring(workspace, write_stills(tmp_path / "two", ["logo", "another"])) != [second]


def test_spellings_of_one_name_are_one_patient_and_all_are_searched(store, tmp_path):
    (first,) = bring(store, write_study(tmp_path / "a", "a", **JANE | {"PatientName": "Müller^Zoë"}))
    details = {"AccessionNumber": "ACC-77", "ReferringPhysicianName": "Ref^Ann", "PatientSex": "F"}
    details |= {"InstitutionName": "General", "ReasonForStudy": "Lump", "PatientName": "MULLER ZOE"}
    (second,) = bring(store, write_study(tmp_path / "b", "b", "1.2.2", "20270101", **JANE | details))
    assert priors_of(store, second) == [first]
    for text, found in (("acc-77", [second]), ("h1", [second, first]), ("müller, zoe", [second, first])):
        assert [each.summary.study_id for each in listed(store, text)] == found
    kept = opened(store, second).summary.details
    assert (kept.referrer, kept.sex, kept.institution, kept.indication) == ("Ref^Ann", "F", "General", "Lump")


@pytest.mark.parametrize(
    ("other", "is_near"),
    [
        ({"PatientName": "DOE^JANE^M"}, True),
        ({"PatientName": "SMITH^JANE"}, True),
        ({"PatientID": "H2", "PatientName": "Jane^Doe"}, True),
        ({"PatientName": "", "PatientBirthDate": ""}, True),
        ({"IssuerOfPatientID": "ELSEWHERE"}, True),
        ({"PatientID": "H2", "PatientName": "DOE^JOAN"}, False),
        ({"PatientName": "ROE^RAY", "PatientBirthDate": "19500101"}, False),
    ],
)
def test_a_near_match_is_asked_about_and_shares_nothing_meanwhile(workspace, tmp_path, other, is_near):
    bring(workspace, write_study(tmp_path / "a", "a", **JANE))
    (second,) = bring(workspace, write_study(tmp_path / "b", "b", "1.2.2", "20270101", **JANE | other))
    assert (priors_of(workspace, second), len(matches_of(workspace, second))) == ([], is_near)


def test_patients_are_merged_and_parted_and_keep_their_own_ids(workspace, radiologist, tmp_path):
    (first,) = bring(workspace, write_study(tmp_path / "a", "a", **JANE))
    sign_empty(workspace, first)
    renamed = JANE | {"PatientID": "NEW-9"}
    (second,) = bring(workspace, write_study(tmp_path / "b", "b", "1.2.2", "20260601", **renamed))
    Rearranger(radiologist).merge_patients(second, (match := matches_of(workspace, second)[0]).patient_row)
    (third,) = bring(workspace, write_study(tmp_path / "c", "c", "1.2.3", "20270101", **renamed))
    assert (priors_of(workspace, third), matches_of(workspace, third)) == ([first, second], [])
    assert [each.summary.identity.patient_id for each in listed(workspace, "new-9")] == ["NEW-9", "NEW-9", "H1"]
    with pytest.raises(UserError, match="needs an administrator"):
        Rearranger(radiologist).part_patient(match.patient_row)
    Rearranger(workspace).part_patient(match.patient_row)
    assert (priors_of(workspace, third), matches_of(workspace, third)) == ([second], [])
    assert len(listed(workspace, "new-9")) == 2
    assert actions(workspace, first)[-2:] == ["merged patients", "parted patients"]


def test_a_corrected_copy_from_the_pacs_updates_the_study_and_one_from_a_disc_does_not(store, tmp_path):
    (study_id,) = bring(store, original := write_study(tmp_path / "a", "bc", **JANE))
    corrected = write_study(tmp_path / "b", "abc", **JANE | {"PatientID": "H2", "AccessionNumber": "A5"})
    assert bring(store, corrected, origin=Origin.PACS) == [study_id]
    assert "It was: DOE, JANE · ID H1" in notices(store, study_id)[0]
    for origin in (Origin.SENDER, Origin.FILES):
        assert bring(store, original, origin=origin) == [study_id]
    (entry,) = listed(store, "a5 h2")
    assert (entry.has_notice, names_in(store, study_id)) == (True, ["a", "b", "c"])
    assert actions(store, study_id).count("changed patient or date") == 1
    assert bring(store, write_study(tmp_path / "c", "bc", **JANE | {"PatientID": "H3"})) != [study_id]
    assert bring(store, write_study(tmp_path / "d", "xy", **JANE | {"PatientID": "H4"}), origin=Origin.PACS) != [
        study_id
    ]
    assert opened(store, study_id).summary.identity.patient_id == "H2"


def test_a_signed_study_is_corrected_only_for_an_administrator_and_still_verifies(workspace, radiologist, tmp_path):
    (study_id,) = bring(workspace, write_study(tmp_path / "a", "a", **JANE))
    sign_empty(workspace, study_id)
    corrected = write_study(tmp_path / "b", "a", **JANE | {"PatientID": "H2"})
    bring(radiologist, corrected, origin=Origin.PACS)
    assert opened(workspace, study_id).summary.identity.patient_id == "H1"
    assert "an administrator must change it" in notices(workspace, study_id)[0]
    bring(workspace, corrected, origin=Origin.PACS)
    study = opened(workspace, study_id)
    assert (study.summary.identity.patient_id, study.versions[0].signature.identity.patient_id) == ("H2", "H1")
    assert [text[:16] for text in notices(workspace, study_id)] == ["Its report was s", "A corrected copy"]
    assert verify(workspace).problems.found == []


def test_a_headerless_study_is_given_a_patient_and_stays_with_them(store, tmp_path):
    (first,) = bring(store, write_study(tmp_path / "a", "a", **JANE))
    (stills,) = bring(store, write_stills(tmp_path / "scan", "xy"))
    typed = Identity("H1", "", "Doe^Jane", date(1970, 3, 4), "", date(2025, 5, 5))
    with pytest.raises(UserError, match="birth date is after"):
        Rearranger(store).change_identity(stills, replace(typed, study_date=date(1960, 1, 1)))
    Rearranger(store).change_identity(stills, typed)
    assert bring(store, tmp_path / "scan") == priors_of(store, first) == [stills]
    assert [each.summary.study_id for each in listed(store, "doe 2025-05")] == [stills]


def test_split_and_merged_images_stay_where_they_were_put(workspace, tmp_path):
    (study_id,) = bring(workspace, folder := write_study(tmp_path / "a", "abc", **JANE))
    rearranger, study = Rearranger(workspace), opened(workspace, study_id)
    a, b, c = study.images
    ReadingStore(workspace).edit(study, "view", study.read.with_finding(1, Finding("1", 1, transverse=FindingView(a))))
    with pytest.raises(UserError, match="a finding has used the image a"):
        rearranger.split(study_id, [a, b])
    part = rearranger.split(study_id, [b, c])
    rearranger.change_identity(part, Identity("H2", "", "Roe", study_date=date(2026, 1, 1)))
    assert bring(workspace, folder) == [study_id, part]
    assert (names_in(workspace, study_id), names_in(workspace, part)) == (["a"], ["b", "c"])
    assert Intake(workspace).views([folder / "b"])[0] == part
    with pytest.raises(UserError, match="of two patients"):
        rearranger.merge(part, study_id)
    rearranger.change_identity(part, study.summary.identity)
    assert rearranger.merge(part, study_id) == study_id
    assert bring(workspace, folder) == [each.summary.study_id for each in listed(workspace)] == [study_id]
    assert (names_in(workspace, study_id), listed(workspace, shown=Listing.REMOVED)) == (["a", "b", "c"], [])


def test_signed_studies_are_rearranged_only_by_an_administrator(workspace, radiologist, tmp_path):
    (study_id,) = bring(radiologist, write_study(tmp_path / "a", "ab", **JANE))
    (later,) = bring(workspace, write_study(tmp_path / "b", "c", "1.2.2", **JANE))
    sign_empty(workspace, study_id)
    image, import_id = min(opened(workspace, study_id).images), Rearranger(radiologist).last_import().import_id
    for change in (
        lambda by: by.split(study_id, [image]),
        lambda by: by.merge(later, study_id),
        lambda by: by.change_identity(study_id, Identity("H2")),
        lambda by: by.undo_import(import_id),
        lambda by: by.remove(study_id),
    ):
        with pytest.raises(UserError, match="needs an administrator"):
            change(Rearranger(radiologist))
        logged = len(actions(workspace, study_id))
        change(Rearranger(workspace))
        assert len(actions(workspace, study_id)) > logged
        assert verify(workspace).problems.found == []


def test_an_import_is_undone_and_can_be_made_again(store, tmp_path):
    (first,) = bring(store, write_study(tmp_path / "a", "a", **JANE))
    more = write_study(tmp_path / "more/1", "b", **JANE), write_study(tmp_path / "more/2", "c", "1.2.2", **JANE)
    _, second = bring(store, *more)
    last = (rearranger := Rearranger(store)).last_import()
    assert (last.images, rearranger.undo_import(last.import_id)) == (2, [second])
    assert (names_in(store, first), priors_of(store, first), rearranger.last_import().images) == (["a"], [], 1)
    assert [each.summary.study_id for each in listed(store, shown=Listing.REMOVED)] == [second]
    assert bring(store, *more) == [first, second]
    assert (names_in(store, first), priors_of(store, first)) == (["a", "b"], [second])


def test_late_images_and_due_follow_ups_are_listed(store, tmp_path):
    (first,) = bring(store, write_study(tmp_path / "a", "a", **JANE))
    (other,) = bring(store, write_study(tmp_path / "o", "o", "1.2.9", PatientID="H9", PatientName="Roe"))
    sign_empty(store, first, date(2027, 1, 20))
    sign_empty(store, other, date(2026, 7, 1))
    bring(store, write_study(tmp_path / "a", "b", **JANE))
    assert [(each.summary.status, each.has_late_images) for each in listed(store)] == [
        ("signed", False),
        ("signed", True),
    ]
    assert [each.summary.study_id for each in listed(store, shown=Listing.DUE)] == [other, first]
    assert [each.due for each in listed(store, shown=Listing.DUE, today=date(2026, 8, 1))] == [date(2026, 7, 1)]
    (again,) = bring(store, write_study(tmp_path / "b", "c", "1.2.2", "20261230", **JANE | {"PatientID": "H2"}))
    assert len(listed(store, shown=Listing.DUE)) == 2
    Rearranger(store).merge_patients(again, matches_of(store, again)[0].patient_row)
    assert [each.summary.study_id for each in listed(store, shown=Listing.DUE)] == [other]


def test_a_study_is_receiving_while_it_arrives_and_says_so_if_that_was_killed(workspace, tmp_path):
    def kill(result):
        assert (listed(workspace)[0].summary.status, notices(workspace, result.study_ids[0])) == (Status.RECEIVING, [])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Intake(workspace).studies([folder := write_study(tmp_path / "a", "ab", **JANE)], kill)
    assert not settle_quiet_studies(workspace)
    with workspace.transaction(writing=True) as session:
        session.execute(update(StudyRow).values(receiving_until=now()))
    assert settle_quiet_studies(workspace)
    (entry,) = listed(workspace)
    assert (entry.summary.status, entry.has_notice) == (Status.UNREAD, True)
    assert notices(workspace, *bring(workspace, folder)) == []


def test_a_label_case_joins_the_worklist_only_when_it_is_imported_for_reading(workspace, tmp_path):
    paths = list(write_study(tmp_path / "a", "a", **JANE).iterdir())
    with (
        all_arriving(workspace.archive, paths, list(map(open_scan, paths))) as arrivals,
        workspace.transaction(writing=True) as session,
    ):
        study_id = filing.study_for(session, arrivals, "case", Purpose.LABELLING).id
        filing.image_for(session, study_id, arrivals[0])
    assert listed(workspace) == listed(workspace, "doe") == []
    assert bring(workspace, *paths) == [each.summary.study_id for each in listed(workspace)] == [study_id]


def test_the_first_releases_studies_are_known_again_and_get_their_details(workspace, tmp_path):
    (study_id,) = bring(workspace, write_study(tmp_path / "a", "b", **JANE, AccessionNumber="OLD-1"))
    with workspace.transaction(writing=True) as session:
        session.execute(update(StudyRow).values(details="", header_key="", search_text="doe^jane h1"))
        session.query(StudyKeyRow).delete()
    assert bring(workspace, write_study(tmp_path / "a", "a", **JANE, AccessionNumber="OLD-1")) == [study_id]
    assert [fill_in_details(workspace) for _ in range(2)] == [True, False]
    assert [each.summary.details.accession for each in listed(workspace, "old-1")] == ["OLD-1"]
