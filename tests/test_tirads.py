import csv
import subprocess
import sys
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import UserError
from engine.tirads import (
    DESCRIPTORS,
    Advice,
    Feature,
    Findings,
    Growth,
    Level,
    Location,
    Size,
    caption,
    growth,
    join_foci,
    recommend,
    score,
    shape_of,
)
from engine.tirads.spelling import Numbers, parse_feature, parse_level
from engine.tirads.systems import ACR

any_findings = st.builds(Findings, *(st.sampled_from([None, *DESCRIPTORS[feature]]) for feature in Feature))


def nodule(composition="solid", echogenicity="isoechoic", shape="wider_than_tall", margin="smooth", foci="none"):
    return Findings(composition, echogenicity, shape, margin, foci)


@pytest.mark.parametrize(
    ("findings", "points", "level", "advice_by_mm"),
    [
        (nodule("spongiform", "hypoechoic", foci="punctate"), 0, "TR1", {30: "none", None: "none"}),
        (nodule("cystic", "hypoechoic", foci="punctate"), 0, "TR1", {30: "none"}),
        (Findings("cystic"), 0, "TR1", {30: "none"}),
        (nodule("mixed"), 2, "TR2", {60: "none", None: "none"}),
        (nodule(margin="ill_defined"), 3, "TR3", {14: "none", 15: "follow", 24: "follow", 25: "fna"}),
        (
            nodule(echogenicity="hypoechoic"),
            4,
            "TR4",
            {9: "none", 10: "follow", 14: "follow", 14.4: "follow", 14.5: "fna", 14.6: "fna", 15: "fna"},
        ),
        (nodule(foci="macro+punctate"), 7, "TR5", {4: "none", 5: "follow", 9: "follow", 10: "fna"}),
        (nodule("undetermined", "undetermined", margin="undetermined", foci="peripheral"), 5, "TR4", {}),
        (nodule(shape="taller_than_wide", foci="comet_tail"), 6, "TR4", {None: "size_needed"}),
        (
            nodule("solid", "very_hypoechoic", "taller_than_wide", "extrathyroidal", "macro+peripheral+punctate"),
            17,
            "TR5",
            {None: "size_needed"},
        ),
    ],
)
def test_acr_cases(findings, points, level, advice_by_mm):
    result = score(findings)
    assert (result.points, result.level) == (points, level)
    assert {mm: ACR.assess(findings.known(), mm and Size.from_mm(mm)).advice for mm in advice_by_mm} == advice_by_mm


@pytest.mark.parametrize("composition", ["mixed", "solid", "undetermined"])
def test_anechoic_conflicts_unless_cystic(composition):
    result = score(nodule(composition, "anechoic"))
    assert result.level is None
    assert recommend(result, Size(300)).advice is Advice.CONFLICT


def test_a_total_of_one_never_arises():
    scores = [score(Findings(*values)) for values in product(*(DESCRIPTORS[feature] for feature in Feature))]
    assert {each.points for each in scores if each.level} == {0, *range(2, 18)}


def test_a_missing_feature_gives_no_level_and_no_advice():
    result = score(nodule(margin=None))
    assert (result.level, result.missing, recommend(result, Size(300))) == (None, (Feature.MARGIN,), None)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ((10, 10, 10), (12, 12, 10), Growth.BY_DIAMETERS),
        ((4, 4, 4), (5, 5, 4), Growth.BY_VOLUME),
        ((10, 10, 10), (12, 11.9, 10), Growth.NONE),
        ((20, 20, 20), (23, 23, 20), Growth.NONE),
        ((10, 10, 10), (15, 10, 10), Growth.BY_VOLUME),
    ],
)
def test_growth(before, after, expected):
    assert growth(tuple(map(Size.from_mm, before)), tuple(map(Size.from_mm, after))) is expected


def test_equal_sides_are_wider_than_tall():
    assert [shape_of(0.3, 0.1 * 3), shape_of(10, 10.1)] == ["wider_than_tall", "taller_than_wide"]


@given(st.integers(1, 2000))
def test_sizes_read_back_in_any_spelling(tenths):
    size = Size(tenths)
    spellings = [str(size), f" {size} MM", str(size).replace(".", ","), f"{tenths / 100:.2f} cm"]
    assert {Size.parse(text) for text in spellings} == {size}


@pytest.mark.parametrize("text", ["", "0", "-3", "nan", "12x8", "1e3", "999", "1.2.3", "12 in"])
def test_bad_sizes_are_refused(text):
    with pytest.raises(UserError):
        Size.parse(text)


def test_caption_follows_the_template_and_drops_what_is_missing():
    assert caption(nodule(margin="ill_defined", foci="macro+punctate"), Location.LEFT) == (
        "A thyroid nodule in the left lobe, showing solid composition, isoechoic echogenicity, wider-than-tall shape, "
        "ill-defined margin, and macrocalcifications and punctate echogenic foci."
    )
    assert caption(Findings(margin="smooth")) == "A thyroid nodule, showing smooth margin."
    assert caption(Findings()) == "A thyroid nodule."


@pytest.mark.parametrize("feature", Feature)
def test_every_descriptor_reads_back_from_its_name_and_phrase(feature):
    for value, entry in DESCRIPTORS[feature].items():
        assert {parse_feature(feature, text) for text in (value, value.upper(), entry.phrase)} == {value}


def test_codes_are_not_points():
    assert parse_feature(Feature.MARGIN, "1", Numbers.CODES) == "ill_defined"
    assert parse_feature(Feature.MARGIN, "0", Numbers.POINTS) == "smooth_or_ill_defined"
    assert parse_feature(Feature.COMPOSITION, "0.0", Numbers.CODES) == "cystic_or_spongiform"
    for text, numbers in (("1", Numbers.POINTS), ("2", None)):
        with pytest.raises(UserError):
            parse_feature(Feature.MARGIN, text, numbers)
    for points in range(7):
        assert DESCRIPTORS[Feature.FOCI][parse_feature(Feature.FOCI, str(points), Numbers.POINTS)].points == points


def test_foci_in_any_order_but_not_none_with_some():
    assert parse_feature(Feature.FOCI, "Punctate + Macro") == "macro+punctate"
    with pytest.raises(UserError):
        parse_feature(Feature.FOCI, "none+macro")


def test_the_older_scale_is_not_a_level():
    assert {parse_level(text) for text in ("TR4", "tr 4", "4", "TI-RADS 4")} == {Level.TR4}
    with pytest.raises(UserError):
        parse_level("4a")


@given(any_findings, any_findings)
def test_fitting_is_symmetric_and_survives_forgetting(first, second):
    assert first.fits(second) == second.fits(first)
    assert first.fits(first.changed(Feature.MARGIN, None))


def test_rules_and_imaging_load_no_torch():
    code = (
        "import sys, engine.tirads, engine.imaging.formats.files, engine.imaging.crop; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_totals_match_the_radiologists_own(real_data):
    with (real_data / "acr-labels/nodules.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["Shape"] in ("y", "n")]
    agreeing = []
    for row in rows:
        kinds = {parse_feature(Feature.FOCI, row[f"Calcs{n}"] or "none") for n in (1, 2, 3)} - {"none"}
        findings = Findings(
            parse_feature(Feature.COMPOSITION, row["Composition"]),
            parse_feature(Feature.ECHOGENICITY, row["Echogenicity"]),
            "taller_than_wide" if row["Shape"] == "y" else "wider_than_tall",
            parse_feature(Feature.MARGIN, row["MargA"]),
            join_foci(kinds),
        )
        # The file's total column disagrees with its own parts in one row of eight, so add up the parts.
        theirs = sum(
            int(row[f"{part}Pts"]) for part in ("Composition", "Echogenicity", "Shape", "EchogenicFoci", "Margin")
        )
        if findings.composition not in ("cystic", "spongiform"):
            agreeing.append(score(findings).points == theirs)
    assert len(agreeing) > 1200
    assert agreeing.count(False) <= 2  # two solid nodules there have 0 and 1 for composition


@pytest.mark.parametrize(
    ("feature", "text", "value"),
    [
        (Feature.COMPOSITION, "Composition cannot be determined", "undetermined"),
        (Feature.MARGIN, "smooth margins", "smooth"),
        (Feature.MARGIN, "Margin: cannot be assessed", "undetermined"),
    ],
)
def test_a_descriptor_may_name_its_feature(feature, text, value):
    assert parse_feature(feature, text) == value
