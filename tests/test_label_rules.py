"""Settling, doubting, agreeing and comparing, which need no database."""

import subprocess
import sys
from datetime import date
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.imaging.geometry import Box
from engine.inference.decoding import suggest
from engine.tirads import DESCRIPTORS, Feature, Findings, Size
from engine.tirads.cytology import Bethesda, Biopsy
from stn_viewer.labelling.labels import Kind, Label, Marking, Stage, Verdict, Vote, settle, standing, unassisted
from stn_viewer.labelling.models.comparison import Outcome, compare, compare_finders
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.store.biopsies import diagnosis

findings = st.builds(Findings, *(st.none() | st.sampled_from(list(DESCRIPTORS[feature])) for feature in Feature))


boxes = st.sampled_from([None, Box(10, 10, 50, 50), Box(12, 11, 52, 50), Box(60, 10, 99, 50)])
sizes = st.sampled_from([None, Size(80), Size(90), Size(300)])
labels = st.builds(Label, findings, size=sizes, markings=st.tuples(st.builds(Marking, boxes)))


@st.composite
def histories(draw):
    votes, pool = [], st.sampled_from(draw(st.lists(labels, min_size=1, max_size=2)))
    for turn in range(1, draw(st.integers(2, 5))):
        kind, label = draw(st.sampled_from(Kind)), draw(pool)
        verdict = draw(st.sampled_from(Verdict)) if kind.is_review else Verdict.CONFIRMED
        label, seen = label.without_answers() if kind is Kind.BOXED else label, draw(st.integers(0, turn - 1))
        votes.append(Vote(f"reader {turn}", kind, verdict, label, turn, seen, saw_model=draw(st.booleans())))
    return votes


@given(histories())
def test_a_settled_label_contradicts_no_standing_vote_and_invents_nothing(votes):
    stage, label = settle(votes)
    assert (stage, label) == settle(votes[::-1])
    assert (label is None) == (stage in (Stage.CONTESTED, Stage.UNUSABLE))
    live = standing(votes)
    assert votes[-1] in live
    if label:
        assert all(vote.verdict is Verdict.CONFIRMED and label.findings.fits(vote.label.findings) for vote in live)
        for feature in Feature:
            given_answers = {vote.label.findings[feature] for vote in live} - {None}
            assert label.findings[feature] in (given_answers or {None})
        drawn = [box for vote in live if (box := vote.label.marking(0).box)]
        assert all(first.overlaps(second) for first, second in combinations(drawn, 2))
        assert not {Size(80), Size(300)} <= {vote.label.size for vote in live}


@given(histories())
def test_every_answer_in_the_test_set_was_given_without_a_model(votes):
    label = settle(unassisted(votes))[1]
    for feature, answer in label.findings.known().items() if label else ():
        assert answer in {vote.label.findings[feature] for vote in votes if not vote.saw_model}


def test_the_model_disputes_only_what_it_was_taught():
    heads = {
        "echogenicity": {"hyperechoic_or_isoechoic": 0.9, "hypoechoic": 0.1},
        "foci": {"none": 0.05, "macro": 0.05, "macro+punctate": 0.9},
    }
    opinion = Opinion.of(suggest(heads, {}, "model", "taller_than_wide", ""))
    assert opinion.disputes(Findings("solid", "isoechoic", "wider_than_tall", "smooth", "macro+punctate")) == {}
    assert opinion.disputes(Findings(echogenicity="very_hypoechoic", foci="peripheral")) == {}
    assert opinion.disputes(Findings()) == {}
    assert opinion.disputes(Findings(echogenicity="hypoechoic", foci="macro")) == {
        "echogenicity": "hyperechoic_or_isoechoic",
        "foci": "macro+punctate",
    }


def test_a_model_is_better_only_if_it_clearly_is_and_loses_nothing():
    truths = [{"composition": ("mixed", "solid")[n % 2], "margin": ("smooth", "ill_defined")[n % 2]} for n in range(60)]

    def wrong(**counts):
        return [{task: truths[n - (n < counts.get(task, 0))][task] for task in own} for n, own in enumerate(truths)]

    def outcome(old, new):
        return compare(truths, old, new, range(60))[2]

    assert outcome(wrong(composition=20, margin=20), wrong()) is Outcome.BETTER
    assert outcome(wrong(margin=1), wrong()) is Outcome.UNCLEAR
    assert outcome(wrong(), wrong(margin=1)) is Outcome.WORSE
    assert outcome(wrong(composition=30), wrong(margin=12)) is Outcome.WORSE  # though better on average
    assert outcome(wrong(composition=30), [{"composition": own["composition"]} for own in truths]) is Outcome.WORSE
    assert outcome(wrong(composition=30), [{}, *truths[1:]]) is Outcome.WORSE
    assert outcome([{}] * 60, truths) is Outcome.UNCLEAR
    margin = compare(truths, wrong(margin=12), wrong(), range(60))[0]["margin"]
    assert (margin.old.value, margin.new.value, margin.gain.value) == (0.6, 1, 0.4)


def test_the_app_loads_no_torch():
    modules = "stn_viewer.admin, stn_viewer.ui.reading.main_window, stn_viewer.ui.labelling.window"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_clearly_worse_finder_counts_against_a_model():
    is_worse, words = compare_finders([True] * 10 + [False] * 2, [False] * 10 + [True] * 2)
    assert (is_worse, "proposes 2 of 12" in words) == (True, True)
    assert not compare_finders([True] * 12, [False] * 2 + [True] * 10)[0]


@pytest.mark.parametrize(
    ("results", "deciding"),
    [("II", "II"), ("III II", "II"), ("II IV", None), ("VI II", "VI"), ("II I", "II"), ("V", None)],
)
def test_only_a_benign_or_malignant_biopsy_is_an_outcome(results, deciding):
    found = diagnosis([Biopsy(date(2020 + n, 1, 1), Bethesda(each)) for n, each in enumerate(results.split())])
    assert (found and found.result) == deciding
