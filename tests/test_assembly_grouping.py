"""From readings to nodules. The readings are written out here, so no pixel is read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, FileMetaDataset, uid

from engine.assembly.grouping import assemble
from engine.assembly.matching import Earlier, match_earlier
from engine.assembly.records import Anatomy, Found, ImageReading, Measurement, PaneReading, ProposedSize, Structure
from engine.assembly.report import read_report
from engine.assembly.text.labels import Words, label_of, parse_label
from engine.imaging.geometry import Box

WORDS = Words()


def image(text, across=None, down=None, disputed=False, **pane):
    """At 0.1 mm a pixel, around (400, 300)."""
    calipers = [
        (mm, (400 - dx * mm, 300 - dy * mm, 400 + dx * mm, 300 + dy * mm))
        for mm, dx, dy in ((across, 5, 0), (down, 0, 5))
        if mm
    ]
    measurements = [
        Measurement(readout_mm=mm + 5 * disputed, caliper=ends, caliper_mm=mm, checked=not disputed, disputed=disputed)
        for mm, ends in calipers
    ]
    label, contradicted = label_of(filter(None, [parse_label(text, WORDS)]))
    pane = PaneReading(
        box=Box(0, 0, 800, 600),
        label=label,
        contradicted=contradicted,
        measurements=measurements,
        marked=bool(calipers),
        **pane,
    )
    return ImageReading(cols=800, rows=600, has_scale=True, panes=[pane])


def study(*images, reports=()):
    return assemble({f"IM{number}": each for number, each in enumerate(images, 1)}, reports)


def sizes(structure):
    return tuple(structure.size_mm.values())


PROTOCOL = [
    image("RT TRANS", 18.9, 16.9),
    image("RT SAG", 44.2),
    image("ISTHMUS TRANS", down=3.1),
    image("RT TRANS MID NOD 1", 12.1, 9.0),
    image("RT SAG NOD 1", 15.3, 9.6),
    image("RT TRANS INF NOD 2", 6.0, 7.5),
    image("RT SAG INF NOD 2", 31.0),
    image("LT TRANS NOD 1", 8.0, 5.0),
    image("LT SAG NOD 1", 9.0),
    image("LT NECK LEVEL 3 TRANS", 11.0, 4.0),
    image("LT TRANS SUP"),
]


@given(st.permutations(PROTOCOL))
def test_a_labelled_study_adds_up_the_same_in_any_order(images):
    result = study(*images)
    assert {(each.side, each.number, each.pole): sizes(each) for each in result.nodules} == {
        ("right", 1, "mid"): (12.1, 9.0, 15.3),
        ("right", 2, "lower"): (6.0, 7.5, 31.0),
        ("left", 1, None): (8.0, 5.0, 9.0),
    }
    assert (sizes(result.right_lobe), result.left_lobe) == ((18.9, 16.9, 44.2), None)
    assert sizes(result.isthmus) == (None, 3.1, None)
    assert [(each.side, each.level, sizes(each)) for each in result.nodes] == [("left", 3, (11.0, 4.0, None))]
    assert not result.unassigned


def test_without_numbers_the_largest_is_the_lobe_and_planes_pair_in_turn():
    result = study(
        *(image("RT TRANS", 9.0, 7.0), image("RT SAG", 11.0)),
        *(image("RT TRANS", 18.9, 16.9), image("RT SAG", 44.2)),
        *(image("RT TRANS", 12.1, 9.0), image("RT SAG", 15.3)),
    )
    assert sizes(result.right_lobe) == (18.9, 16.9, 44.2)
    assert [sizes(each) for each in result.nodules] == [(9.0, 7.0, 11.0), (12.1, 9.0, 15.3)]
    assert all(each.conflicts[0].about == "subject" for each in result.nodules)


def test_planes_that_could_pair_either_way_are_left_apart():
    transverse = image("RT TRANS NOD", 9.0, 7.0), image("RT TRANS NOD", 14.0, 10.0)
    assert all(None in sizes(each) for each in study(*transverse, image("RT SAG NOD", 15.0)).nodules)
    by_depth = study(*transverse, image("RT SAG NOD", 11.0, 7.2))
    assert [sizes(each) for each in by_depth.nodules] == [(9.0, 7.0, 11.0), (14.0, 10.0, None)]


def test_a_measurement_alone_makes_no_nodule_until_the_finder_agrees():
    alone = study(image("RT TRANS", 16.0, 14.0))
    assert (alone.nodules, alone.right_lobe, len(alone.unassigned)) == ((), None, 1)
    box, elsewhere = Box(322, 228, 478, 366), Found(box=Box(20, 20, 90, 70), score=0.7)
    result = study(image("RT TRANS", 16.0, 14.0, found=[Found(box=box, score=0.9), elsewhere]))
    assert [(view.box, view.box_source) for view in result.nodules[0].views] == [(box, "finder")]
    assert result.images[0].unmeasured == (elsewhere,)


@pytest.mark.parametrize(
    ("images", "choices"),
    [
        ([image("RT TRANS NOD 1", 12.0, disputed=True)], (17.0, 12.0)),
        ([image("RT TRANS NOD 1", 12.0), image("RT TRANS NOD 1", 17.0)], (12.0, 17.0)),  # a label left over
    ],
)
def test_two_sizes_that_disagree_are_both_shown_and_neither_is_offered(images, choices):
    (nodule,) = study(*images).nodules
    assert sizes(nodule) == (None, None, None)
    assert [(each.about, each.choices_mm) for each in nodule.conflicts] == [("width", choices)]


def test_anatomy_fills_in_for_a_label_and_questions_one():
    left = Anatomy(plane="transverse", plane_chance=0.99, side="left", side_chance=0.99)
    (guessed,) = study(image("NOD 1", 12.0, 9.0, anatomy=left)).nodules
    assert (guessed.side, guessed.side_source, guessed.views[0].plane_source) == ("left", "anatomy", "anatomy")
    assert not guessed.sizes["width"].checked  # it would be a length in the other plane
    (labelled,) = study(image("RT TRANS NOD 1", 12.0, 9.0, anatomy=left)).nodules
    assert (labelled.side, [each.about for each in labelled.conflicts]) == ("right", ["side"])
    assert study(image("RT LT TRANS", anatomy=left)).images[0].side is None


def test_a_box_around_one_diameter_is_as_deep_as_the_other_plane_says():
    (nodule,) = study(image("RT TRANS NOD 1", 12.0, 6.0), image("RT SAG NOD 1", 20.0)).nodules
    assert [view.box for view in nodule.views] == [(340, 270, 460, 330), (300, 270, 500, 330)]


def code(value, meaning):
    item = Dataset()
    item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = value, "99TEST", meaning
    return [item]


def item(kind, name, *children, **elements):
    made = Dataset()
    made.ValueType, made.ConceptNameCodeSequence = kind, code(*(name if isinstance(name, tuple) else ("1", name)))
    made.ContentSequence = list(children)
    made.update(elements)
    return made


def number(name, value, unit, *children):
    measured = Dataset()
    measured.NumericValue, measured.MeasurementUnitsCodeSequence = value, code(unit, unit)
    return item("NUM", name, *children, MeasuredValueSequence=[measured])


def coded(value):
    return item("CODE", "Modifier", ConceptCodeSequence=code(value, "?"))


def saved_report(path, *children, **elements):
    root = item(
        "CONTAINER", "Report", *children, SOPClassUID=uid.ComprehensiveSRStorage, SOPInstanceUID="1.2.3", **elements
    )
    root.file_meta = FileMetaDataset()
    root.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    root.save_as(path, enforce_file_format=True)
    return path


def test_a_scanners_report_fills_in_and_never_overrules(tmp_path):
    mean = item("CODE", ("121401", "Derivation"), ConceptCodeSequence=code("R-00317", "Mean"))
    length, width = ("G-D7FE", "?"), ("103355008", "?")
    path = saved_report(
        tmp_path / "sr.dcm",
        item(
            "CONTAINER",
            "Findings",
            coded("T-B6000"),
            coded("G-A101"),
            *(number(length, *each) for each in ((4.0, "cm"), (4.4, "cm"), (4.2, "cm", mean))),
        ),
        item(
            "CONTAINER",
            "Measurement",
            item("TEXT", "Label", TextValue="Rt Nodule 1 L"),
            number("Distance", 15.34, "mm"),
        ),
        item(
            "CONTAINER",
            ("237495005", "?"),
            coded("29565003"),
            item("TEXT", ("125010", "Identifier"), TextValue="1"),
            item("TEXT", ("121106", "Comment"), TextValue="Jane Doe, left"),
            number(width, 14.0, "mm"),
            number(("121207", "?"), 9.04, "mm"),
            number("Volume", 0.9, "ml"),
        ),
        number("Isthmus", 0.31, "cm"),
        number("Right Kidney Length", 10.5, "cm"),
    )
    report = read_report(path)
    assert "Doe" not in report.model_dump_json()
    result = study(image("RT TRANS NOD 1", 12.1, 9.0), reports=[report])
    (nodule,) = result.nodules
    assert sizes(nodule) == (None, 9.0, 15.34)
    assert [each.choices_mm for each in nodule.conflicts] == [(12.1, 14.0)]
    assert (nodule.sizes["length"].source, nodule.sizes["length"].checked) == ("report", False)
    assert (sizes(result.left_lobe), result.right_lobe, sizes(result.isthmus)[1]) == ((None, None, 42.0), None, 3.1)
    assert result.not_understood == ("Volume", "Right Kidney Length")


def test_images_and_our_own_reports_are_not_a_scanners_report(tmp_path, phantoms):
    assert read_report(phantoms[0].views[0].image) is None
    assert (
        read_report(saved_report(tmp_path / "ours.dcm", number("Isthmus", 3, "mm"), Manufacturer="STN Viewer")) is None
    )


def proposed(side, pole, *mm):
    axes = zip(("length", "width", "depth"), mm, strict=False)
    sized = {axis: ProposedSize(mm=each, axis=axis, checked=True, source="read-out") for axis, each in axes}
    return Structure(side=side, pole=pole, sizes=sized)


def test_nodules_match_last_years_by_side_pole_and_size():
    earlier = {
        7: Earlier("right", "upper", (8, 6, 5)),
        8: Earlier("right", "lower", (9,)),
        9: Earlier("left", None, (20,)),
    }
    now = [proposed("right", "lower", 16, 9, 8), proposed("right", "upper", 9, 6, 6), proposed("isthmus", None, 20)]
    assert match_earlier(now, earlier) == [8, 7, None]
    assert match_earlier([proposed("right", "mid", 8.5)], earlier) == [None]  # either would do


places = st.tuples(
    st.sampled_from(["right", "left", None]),
    st.sampled_from(["upper", "mid", "lower", None]),
    st.lists(st.floats(2, 60), max_size=3),
)


@given(st.lists(places, max_size=5), st.lists(places, max_size=5))
def test_a_match_never_crosses_lobes_or_takes_one_nodule_twice(now, before):
    matches = match_earlier(
        [proposed(side, pole, *mm) for side, pole, mm in now], dict(enumerate(map(Earlier._make, before)))
    )
    taken = [key for key in matches if key is not None]
    assert len(taken) == len(set(taken))
    assert all(key is None or before[key][0] == side is not None for key, (side, *_) in zip(matches, now, strict=True))
