import csv
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.tirads import DESCRIPTORS, Advice, Feature, Findings, Size, join_foci, score
from engine.tirads.spelling import parse_feature
from engine.tirads.systems import ACR, SYSTEMS

LETTERS = {Advice.FNA: "F", Advice.CONSIDER: "c", Advice.FOLLOW: "f", Advice.NONE: "n"}
PLAIN = {"shape": "wider_than_tall", "margin": "smooth", "foci": "none"}
TALLER, PUNCTATE = {"shape": "taller_than_wide"}, {"foci": "punctate"}

# In the order of SYSTEMS: ACR, EU, K, ATA, C, AI. One letter for each size.
CASES = [
    ("cystic anechoic", {}, [30], "TR1 n|2 f|2 f|benign f|3 n|TR1 n"),
    ("spongiform isoechoic", {}, [19, 20], "TR1 nn|2 ff|2 ff|very low fc|3 nn|TR1 nn"),
    ("spongiform isoechoic", {"whole": "no"}, [21], "TR1 n|3 F|2 f|very low c|3 n|TR1 n"),
    ("mixed isoechoic", {"foci": "comet_tail"}, [25], "TR2 n|3 F|2 f|very low c|2 n|TR1 n"),
    ("mixed isoechoic", {"eccentric": "yes"}, [15], "TR2 n|3 f|3 f|low F|3 n|TR1 n"),
    ("mixed isoechoic", TALLER, [11], "TR4 f|5 F|4 c|NC|4A f|TR1 n"),
    ("mixed hypoechoic", PUNCTATE, [12], "TR4 f|5 F|4 c|high F|4A f|TR4 f"),
    ("solid isoechoic", PUNCTATE, [14], "TR4 f|5 F|4 c|NC|4B F|TR4 f"),
    ("solid isoechoic", {}, [15, 20, 21], "TR3 fff|3 ffF|3 ffF|low FFF|4A fFF|TR3 fff"),
    ("solid isoechoic", {"margin": "ill_defined", "patch": "yes"}, [11], "TR3 n|4 f|3 f|low f|4B F|TR3 n"),
    ("solid hypoechoic", {}, [10, 15, 16], "TR4 fFF|4 ffF|4 fcF|intermediate FFF|4A ffF|TR4 fFF"),
    ("solid hypoechoic", TALLER | {"near": "yes"}, [6], "TR5 f|5 f|5 F|high f|4B c|TR4 n"),
    (
        "solid very_hypoechoic",
        TALLER | PUNCTATE | {"margin": "lobulated_or_irregular"},
        [5, 10, 11],
        "TR5 fFF|5 ffF|5 fcF|high fFF|5 ffF|TR5 fFF",
    ),
    (
        "undetermined undetermined",
        {"margin": "undetermined", "foci": "peripheral", "calcified": "yes"},
        [16],
        "TR4 F|NC|4 F|NC|NC|TR2 n",
    ),
]
any_descriptors = st.fixed_dictionaries(
    {str(feature): st.sampled_from(list(DESCRIPTORS[feature])) for feature in Feature},
    optional={each.key: st.sampled_from(each.choices) for system in SYSTEMS.values() for each in system.questions},
)
any_size = st.integers(1, 600).map(Size)
any_system = st.sampled_from(list(SYSTEMS.values()))


def nodule(words, **more):
    composition, echogenicity = words.split()
    return PLAIN | {"composition": composition, "echogenicity": echogenicity} | more


def assess(key, descriptors, mm):
    return SYSTEMS[key].assess(descriptors, Size.from_mm(mm))


@pytest.mark.parametrize(("words", "more", "sizes", "expected"), CASES)
def test_acceptance_cases(words, more, sizes, expected):
    found = []
    for key in SYSTEMS:
        results = [assess(key, nodule(words, **more), mm) for mm in sizes]
        found.append(f"{results[0].category.name} {''.join(LETTERS.get(each.advice, '') for each in results)}".strip())
    assert "|".join(found) == expected


def test_above_ten_starts_at_ten_and_a_half():
    advice = [assess("eu", nodule("solid very_hypoechoic"), mm).advice for mm in (10.4, 10.5)]
    assert advice == [Advice.FOLLOW, Advice.FNA]


def test_extension_lowers_the_sizes_of_eu_and_k():
    extending = nodule("solid hypoechoic", margin="extrathyroidal")
    assert [LETTERS[assess("eu", extending, mm).advice] for mm in (4, 5, 10, 11)] == list("fccF")
    assert assess("eu", extending | {"irregular": "no"}, 8).advice is Advice.FNA
    assert [LETTERS[assess("k", extending, mm).advice] for mm in (5, 6)] == list("fF")


def test_a_nodule_that_is_not_classifiable_has_no_advice_and_shows_acrs():
    result = assess("ata", nodule("solid isoechoic", **PUNCTATE), 16)
    assert (result.advice, result.fallback.category.name, result.fallback.advice) == (None, "TR4", Advice.FNA)
    assert "TR4" in result.reason


def test_a_question_is_asked_only_where_it_changes_the_advice():
    mixed = nodule("mixed isoechoic")
    assert [each.key for each in assess("ata", mixed, 15).unanswered] == ["eccentric"]
    small = assess("ata", mixed, 12)
    assert (small.questions, [each.key for each in small.assumed]) == ((), ["eccentric"])
    answered = assess("ata", mixed | {"eccentric": "no"}, 15)
    assert (len(answered.questions), answered.unanswered, answered.assumed) == (1, (), ())


def test_only_acr_and_ai_settle_a_cyst_by_its_composition():
    missing = {key: bool(assess(key, {"composition": "cystic"}, 20).missing) for key in SYSTEMS}
    assert [key for key in SYSTEMS if not missing[key]] == ["acr", "ai"]


@pytest.mark.parametrize("key", SYSTEMS)
def test_the_anechoic_conflict_holds_everywhere(key):
    result = assess(key, nodule("solid anechoic"), 20)
    assert (result.category, result.advice) == (None, Advice.CONFLICT)


@given(any_descriptors, any_size)
def test_the_acr_system_gives_the_acr_sum(descriptors, size):
    expected = score(Findings(*(descriptors[feature] for feature in Feature)))
    result = ACR.assess(descriptors, size)
    assert (result.points, result.category and result.category.name) == (expected.points, expected.level)


@given(any_system, any_descriptors, any_size, any_size)
def test_a_larger_nodule_never_gets_milder_advice_in_any_system(system, descriptors, first, second):
    order = [None, Advice.CONFLICT, Advice.NONE, Advice.FOLLOW, Advice.CONSIDER, Advice.FNA]
    small, large = (order.index(system.assess(descriptors, size).advice) for size in sorted((first, second)))
    assert small <= large


@given(any_system, any_descriptors, any_size)
def test_an_answer_changes_the_advice_exactly_where_it_is_asked(system, descriptors, size):
    result = system.assess(descriptors, size)
    for question in system.questions:
        outcomes = {system.assess(descriptors | {question.key: each}, size).advice for each in question.choices}
        assert (len(outcomes) > 1) == (question in result.questions)


def test_fna_counts_on_a_published_series(real_data):
    with (real_data / "acr-labels/nodules.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    counts = {key: [0, 0] for key in SYSTEMS}
    for row in rows:
        descriptors = {
            "composition": parse_feature(Feature.COMPOSITION, row["Composition"]),
            "echogenicity": parse_feature(Feature.ECHOGENICITY, row["Echogenicity"] or "undetermined"),
            "shape": "taller_than_wide" if row["Shape"] == "y" else "wider_than_tall",
            "margin": parse_feature(Feature.MARGIN, row["MargA"] or "undetermined"),
            "foci": join_foci({parse_feature(Feature.FOCI, row[f"Calcs{n}"] or "none") for n in (1, 2, 3)} - {"none"}),
        }
        largest = max(float(row[axis] or 0) for axis in ("Length", "Width", "Thickness"))
        for key, count in counts.items():
            if assess(key, descriptors, largest).advice is Advice.FNA:
                count[0] += 1
                count[1] += row["Cancer"] == "1"
    assert list(counts.values()) == [[778, 104], [973, 100], [909, 96], [628, 95], [835, 99], [641, 97]]


def test_the_command_scores_by_a_system_and_goes_on_past_a_bad_row(tmp_path):
    table = tmp_path / "nodules.csv"
    table.write_text(
        "id,composition,echogenicity,shape,margin,foci,size_mm\n"
        "a,solid,isoechoic,wider,smooth,punctate,14\n"
        "b,fluffy,isoechoic,wider,smooth,none,14\n"
        "c,spongiform,isoechoic,wider,smooth,none,20\n"
    )
    command = [sys.executable, "-m", "engine.score", table, "--system", "ata"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stdout == "id,points,level,advice\na,,NC,\nc,,very low,consider\n"
    assert result.returncode and "fluffy" in result.stderr and len(result.stderr.splitlines()) == 1
