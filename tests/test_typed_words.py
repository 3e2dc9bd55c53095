import pytest
from hypothesis import given
from hypothesis import strategies as st

from stn_viewer.reporting.wording.typed import is_reassuring, merged, sentences, worrying_words


@pytest.mark.parametrize(
    "text",
    [
        "No suspicious nodes.",
        "There is no evidence of recurrence in the thyroid bed.",
        "No mass, abnormal node or collection.",
        "Small reactive nodes.",
        "Normal vascularity; no retrosternal extension.",
    ],
)
def test_plain_denials_and_normals_are_reassuring(text):
    assert is_reassuring(text)


@pytest.mark.parametrize(
    "text",
    [
        "Recurrence in the left bed.",
        "No change in the metastatic node.",
        "No nodes on the right, metastatic node on the left.",
        "No nodule, but a suspicious level IV node.",
        "No nodule, metastatic node in level III or IV.",
        "Metastasis cannot be excluded.",
        "No fatty hilum in a suspicious level III node.",
        "No doubt a recurrence.",
        "Normal gland with an invasive mass beside it.",
        "No vascularity within a 2 cm mass in the bed.",
    ],
)
def test_what_is_worrying_is_never_taken_for_a_denial(text):
    assert worrying_words(text)


@pytest.mark.parametrize("text", ["Ganglion rond de 14 mm.", "The nodes are not normal.", "Loss of the normal hilum."])
def test_what_cannot_be_read_counts_as_a_finding(text):
    assert not is_reassuring(text)


def test_a_size_or_a_title_does_not_end_a_sentence():
    assert sentences("A 1.2 cm node, seen by Dr. Roe. Next.\nLast") == [
        "A 1.2 cm node, seen by Dr. Roe.",
        "Next.",
        "Last",
    ]


def test_untouched_sentences_follow_the_findings_and_typed_ones_stay():
    before, after = "It is TR4. Follow it.\nGoitre.", "It is TR5. Biopsy it.\nGoitre."
    assert merged("It is TR4. Follow it. Phoned through.", before, after) == "It is TR5. Biopsy it. Phoned through."


texts = st.lists(st.sampled_from(["One.", "Two.", "Three.", "Four.", "\n"]), max_size=6).map(" ".join)


@given(texts, texts, st.data())
def test_no_typed_sentence_is_lost_and_no_generated_one_is_missed(before, after, data):
    pieces = before.split(" ")
    pieces.insert(data.draw(st.integers(0, len(pieces))), "Mine.")
    result = sentences(merged(" ".join(pieces), before, after))
    assert result.count("Mine.") == 1
    assert set(result) >= set(sentences(after))
