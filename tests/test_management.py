from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.tirads import Advice, Size
from engine.tirads.cytology import Bethesda, Biopsy, standing_biopsy
from engine.tirads.growth import AXES, Growth, Scan, compare, months_after, months_between
from engine.tirads.lymph_nodes import NodeSuspicion, node_suspicion
from engine.tirads.management import Basis, NoduleHistory, plan_nodule, plan_study
from engine.tirads.special_cases import SpecialCase, is_child
from engine.tirads.systems import ACR, SYSTEMS

START = date(2020, 1, 1)
SOLID = {"composition": "solid", "shape": "wider_than_tall", "margin": "smooth", "foci": "none"}
LEVELS = {
    "TR1": SOLID | {"composition": "spongiform", "echogenicity": "isoechoic"},
    "TR3": SOLID | {"echogenicity": "isoechoic"},
    "TR4": SOLID | {"echogenicity": "hypoechoic"},
    "TR5": SOLID | {"echogenicity": "hypoechoic", "foci": "punctate"},
}


def sized(millimetres, axes=AXES):
    return {axis: Size.from_mm(mm) for axis, mm in zip(axes, millimetres, strict=False)}


def scan(month, millimetres, level=None, axes=AXES):
    return Scan(months_after(START, month), sized(millimetres, axes), level and ACR.category(level))


def history(level, month, millimetres, *earlier, system=ACR, **more):
    sizes = sized(millimetres)
    assessment = system.assess(LEVELS[level], max(sizes.values()))
    return NoduleHistory(assessment, months_after(START, month), sizes, earlier, **more)


def plan(*arguments, **more):
    return plan_nodule(history(*arguments, **more))


def biopsies(*results):
    return tuple(Biopsy(months_after(START, month), Bethesda(result)) for month, result in enumerate(results))


def test_slow_growth_shows_against_the_first_scan():
    earlier = scan(0, (12, 10, 15), "TR3"), scan(12, (13, 11, 18), "TR3"), scan(36, (15, 12, 21), "TR3")
    result = plan("TR3", 60, (16, 13, 24), *earlier)
    assert (result.advice, result.basis, result.months) == (Advice.FOLLOW, Basis.GROWTH, 12)
    assert [each.growth.significant for each in result.comparisons] == [False, True, True]


@pytest.mark.parametrize(("month", "advice", "months"), [(54, "follow", 6), (56, "follow", 6), (57, "none", None)])
def test_follow_up_stops_at_57_months(month, advice, months):
    result = plan("TR5", month, (7, 6, 8), scan(0, (7, 6, 8), "TR5"))
    assert (result.advice, result.months) == (advice, months)


@pytest.mark.parametrize(("month", "months"), [(0, 12), (11, 24), (13, 24), (24, 12), (36, 24)])
def test_a_stable_nodule_keeps_to_the_schedule(month, months):
    result = plan("TR3", month, (12, 10, 16), scan(0, (12, 10, 16), "TR3"))
    assert (result.months, result.due) == (months, months_after(START, month + months))


def test_an_upgrade_restarts_the_clock_and_brings_a_scan_in_a_year():
    result = plan("TR4", 60, (7, 6, 8), scan(0, (7, 6, 8), "TR3"))
    assert (result.basis, result.months, result.upgraded_from.name) == (Basis.UPGRADE, 12, "TR3")
    later = plan("TR4", 72, (7, 6, 11), scan(0, (7, 6, 11), "TR3"), scan(60, (7, 6, 11), "TR4"))
    assert (later.advice, later.stable_months) == (Advice.FOLLOW, 12)


@pytest.mark.parametrize(
    ("before", "axes", "expected"),
    [
        ((16,), ["largest"], Growth.BY_ONE_DIAMETER),
        ((17.2,), ["largest"], Growth.UNCERTAIN),
        ((19,), ["largest"], Growth.NONE),
        ((10, 16), ["first", "second"], Growth.BY_DIAMETERS),
        ((20, 14, 12), ["first", "second", "third"], Growth.NONE),
        ((14,), ["width"], Growth.UNCERTAIN),
        ((), [], Growth.UNKNOWN),
    ],
)
def test_growth_from_a_prior_with_fewer_or_unnamed_sizes(before, axes, expected):
    assert compare(scan(0, before, axes=axes), scan(12, (14, 12, 20))).growth is expected


def test_a_cyst_that_was_never_followed_is_not_followed_for_growth():
    assert plan("TR1", 12, (9, 9, 9), scan(0, (5, 5, 5), "TR1")).advice is Advice.NONE
    assert plan("TR1", 12, (9, 9, 9), scan(0, (5, 5, 5), "TR4")).advice is Advice.FOLLOW


@pytest.mark.parametrize(
    ("level", "results", "advice", "undecided"),
    [
        ("TR4", ["I"], Advice.FNA, False),
        ("TR4", ["II"], Advice.FOLLOW, False),
        ("TR5", ["II"], Advice.CONSIDER, True),
        ("TR1", ["VI"], Advice.CYTOLOGY, False),
        ("TR4", ["III", "II"], Advice.FOLLOW, False),
        ("TR4", ["V", "II"], Advice.CYTOLOGY, False),
        ("TR4", ["III", "I"], Advice.CYTOLOGY, False),
    ],
)
def test_cytology_guides_the_advice(level, results, advice, undecided):
    result = plan(level, 12, (14, 12, 20), biopsies=biopsies(*results))
    assert (result.advice, result.undecided) == (advice, undecided)


def test_the_reader_decides_on_a_benign_nodule_that_has_grown():
    grown = ("TR4", 24, (14, 12, 20), scan(0, (10, 9, 15)))
    assert plan(*grown, biopsies=biopsies("II")).undecided
    decided = plan(*grown, biopsies=biopsies("II"), decision=Advice.FNA)
    assert (decided.advice, decided.by_rules, decided.undecided) == (Advice.FNA, Advice.CONSIDER, False)


def test_special_cases_are_put_to_the_reader():
    avid = plan("TR3", 0, (9, 8, 11), special_cases=(SpecialCase.FDG_AVID,))
    child = plan("TR5", 0, (9, 8, 11), special_cases=(SpecialCase.CHILD,))
    assert (avid.advice, avid.undecided, child.advice, child.undecided) == (Advice.FNA, True, None, True)
    assert [is_child(date(2001, 6, 1), day) for day in (date(2020, 5, 31), date(2020, 6, 1))] == [True, False]


def test_acr_biopsies_two_and_describes_four_and_any_that_gets_fna():
    nodules = {number: history("TR5", 0, (4, 4, 4 + number)) for number in range(1, 5)}
    nodules |= {5: history("TR3", 0, (9, 9, 30)), 6: history("TR4", 0, (9, 9, 16)), 7: history("TR3", 0, (9, 9, 26))}
    plans = plan_study(nodules)
    assert list(plans) == [4, 3, 2, 1, 6, 5, 7]
    assert [key for key, each in plans.items() if each.advice is Advice.FNA] == [6, 5]
    assert (plans[7].basis, plans[7].months, plans[7].described) == (Basis.PASSED_OVER, 12, False)
    assert plans[5].described


def test_acrs_advice_stands_in_for_a_nodule_that_is_not_classifiable():
    sizes = sized((9, 9, 16))
    assessment = SYSTEMS["ata"].assess(LEVELS["TR3"] | {"foci": "punctate"}, sizes["length"])
    assert plan_nodule(NoduleHistory(assessment, START, sizes)).advice is Advice.FNA


def test_node_suspicion():
    cases = ([], ["echogenic_hilum"], ["echogenic_hilum", "cystic_change"])
    expected = [NodeSuspicion.INDETERMINATE, NodeSuspicion.PROBABLY_BENIGN, NodeSuspicion.SUSPICIOUS]
    assert [node_suspicion(features) for features in cases] == expected


any_level = st.sampled_from(list(LEVELS))
any_results = st.lists(st.sampled_from(list(Bethesda)), max_size=3)


@st.composite
def any_history(draw):
    """Earlier sizes stay near today's, so that stable histories are common."""
    today = draw(st.tuples(*[st.integers(4, 26)] * 3))
    earlier = [
        scan(
            draw(st.integers(0, 83)),
            [mm * draw(st.sampled_from([1, 1, 1, 1.1, 0.9, 0.7])) for mm in today][: draw(st.integers(0, 3))],
            draw(st.none() | any_level),
            draw(st.sampled_from([AXES, ("first", "second", "third")])),
        )
        for _ in range(draw(st.integers(0, 4)))
    ]
    system = draw(st.sampled_from([ACR, ACR, *SYSTEMS.values()]))
    results = draw(st.just([]) | any_results)
    return history(draw(any_level), 84, today, *earlier, system=system, biopsies=biopsies(*results))


@given(any_history())
def test_advice_never_stops_after_growth_or_abnormal_cytology(nodule):
    result = plan_nodule(nodule)
    volumes = [
        each.sizes["width"].tenths * each.sizes["depth"].tenths * each.sizes["length"].tenths
        for each in (nodule, *nodule.earlier)
        if "length" in each.sizes
    ]
    grown = any(2 * volumes[0] >= 3 * before for before in volumes[1:])
    assert result.grown or not grown
    if result.grown and nodule.assessment.category.rank >= 3:
        assert result.advice is not Advice.NONE
    if any(each.result.abnormal for each in nodule.biopsies):
        assert result.advice is not Advice.NONE
    if result.basis is Basis.STABLE:
        assert not result.grown
        assert any(each.sizes and months_between(each.day, nodule.day) >= 57 for each in nodule.earlier)
    if result.advice is Advice.FOLLOW and nodule.assessment.system != "c":
        assert result.due > nodule.day


@given(any_results)
def test_a_result_of_four_or_worse_stands_whatever_follows(results):
    worst = max((each.number for each in results), default=0)
    if worst >= 4:
        assert standing_biopsy(biopsies(*results)).result.number == worst
