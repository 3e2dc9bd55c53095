"""Settling, doubting, agreeing and comparing, which need no database."""

import csv
import subprocess
import sys
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from support import import_labels

from engine.data.layout import Layout
from engine.inference.decoding import suggest
from engine.tirads import DESCRIPTORS, Feature, Findings
from engine.tirads.spelling import Numbers
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict, Vote, settle, standing
from stn_viewer.labelling.models.comparison import Outcome, compare, finder_loss
from stn_viewer.labelling.queue_order import Opinion

findings = st.builds(Findings, *(st.none() | st.sampled_from(list(DESCRIPTORS[feature])) for feature in Feature))


@st.composite
def histories(draw):
    votes, pool = [], st.sampled_from(draw(st.lists(findings, min_size=1, max_size=2)))
    for turn in range(1, draw(st.integers(2, 5))):
        kind = draw(st.sampled_from(Kind))
        verdict = Verdict.CONFIRMED if kind is Kind.IMPORTED else draw(st.sampled_from(Verdict))
        votes.append(Vote(f"reader {turn}", kind, verdict, Label(draw(pool)), turn, draw(st.integers(0, turn - 1))))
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


def test_the_dashboards_kappas_are_scikit_learns_on_nine_real_readers(workspace, real_data):
    theirs = {}
    for number in range(9):
        with (real_data / f"acr-labels/reader-{number}.csv").open(encoding="utf-8-sig") as file:
            header, *rows = csv.reader(file)
        # The headings differ from file to file, but not their order: four features' points, then five ticks for foci.
        start, nodule = next(n for n, name in enumerate(header) if "COMPOSITION" in name), header.index("Nodule number")
        ticks = {"punctate": start + 8, "peripheral": start + 7, "macro": start + 6}
        theirs[f"reader {number}"] = answers = {
            row[nodule]: dict(zip(Feature, row[start : start + 4], strict=False))
            | {"foci": next((kind for kind, place in ticks.items() if row[place] != "0"), "none")}
            for row in rows
        }
        with (table := workspace.home / "reader.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["id", *Feature], *([key, *own.values()] for key, own in answers.items())])
        import_labels(workspace, table, f"reader {number}", Layout(numbers=Numbers.POINTS))
    pairs = workspace.label_set.dashboard().pairs
    assert list(pairs) == list(combinations(theirs, 2))
    for (first, second), features in pairs.items():
        for feature, found in features.items():
            columns = ([theirs[name][key][feature] for key in theirs[first]] for name in (first, second))
            assert (found.cases, found.kappa) == (99, pytest.approx(cohen_kappa_score(*columns), abs=1e-9))


def test_the_app_loads_no_torch():
    modules = "stn_viewer.admin, stn_viewer.ui.reading.main_window, stn_viewer.ui.labelling.window"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_clearly_worse_finder_counts_against_a_model():
    assert "proposes 2 of 12" in finder_loss([True] * 10 + [False] * 2, [False] * 10 + [True] * 2)
    assert finder_loss([True] * 12, [False] * 2 + [True] * 10) == finder_loss([], []) == ""
