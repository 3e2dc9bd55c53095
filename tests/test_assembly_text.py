import pytest
from hypothesis import given
from hypothesis import strategies as st
from scanner_study import LANGUAGES, READOUTS

from engine.assembly.text.labels import Words, label_of, parse_label
from engine.assembly.text.readouts import parse_readouts
from engine.errors import UserError

WORDS = Words()


def said(*lines, words=WORDS):
    label, _ = label_of(filter(None, (parse_label(line, words) for line in lines)))
    return " ".join(map(str, label.model_dump(exclude_none=True).values()))


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("RT THYROID TRANS MID NOD 1", "right transverse mid nodule 1"),
        ("Lt Sag lower pole #2", "left longitudinal lower nodule 2"),
        ("RTTRANS N0D1", "right transverse nodule 1"),
        ("RT SAG NODl", "right longitudinal nodule 1"),
        ("L TRV N3", "left transverse nodule 3"),
        ("R2 SAG", "right longitudinal nodule 2"),
        ("LT LONGITUDlNAL", "left longitudinal"),
        ("RT SAG LAT TO MED", "right longitudinal"),
        ("RT MID/INF", "right lower"),
        ("IZQ NC", "left"),
        ("IZQ NODULO 2", "left nodule 2"),
        ("LI LAENGS KN 1", "left longitudinal nodule 1"),
        ("Lobe gauche axial", "left transverse lobe"),
        ("甲状腺右侧叶下极结节2 横切面", "right transverse lower nodule 2"),
        ("RT ISTHMUS", "isthmus"),
        ("LT NECK LEVEL III", "left node 3"),
        ("RT LEVEL 2A LN 1", "right node 1 2"),
        ("RT THYROID BED NOD 1", "right node 1"),
        ("LYMPH NODE", "node"),
        ("RT LT TRANS", "transverse"),
    ],
)
def test_labels(text, meaning):
    assert said(text) == meaning


@pytest.mark.parametrize(
    "text",
    [
        "R",
        "L",
        "LI",
        "LI WEI",
        "LONG, MARY",
        "SMITH RE ID 4411 ML6-15 Thyroid",
        "VAN DER BERG",
        "LS7",
        "P Low",
        "Persist Mid",
        "Neck",
        "G 50 D 4.0",
        "王中下",
    ],
)
def test_names_and_settings_are_not_labels(text):
    assert said(text) == ""


@given(
    st.sampled_from(list(LANGUAGES.values())),
    st.permutations(range(4)),
    st.sampled_from(["right", "left"]),
    st.sampled_from(["transverse", "longitudinal"]),
    st.sampled_from(["upper", "mid", "lower"]),
    st.sampled_from([str.upper, str.lower, str.title]),
)
def test_a_label_means_the_same_in_any_language_order_and_case(words, order, side, plane, pole, case):
    parts = [words[side], words[plane], words[pole], words["nodule"] + "2"]
    assert said(case(" ".join(parts[index] for index in order))) == f"{side} {plane} {pole} nodule 2"


def test_a_site_adds_its_own_words(tmp_path):
    (own := tmp_path / "words.toml").write_text('right = ["destro"]\nother = ["TX"]', encoding="utf-8")
    assert said("DESTRO TX", words=Words(own)) == "right"
    assert said("RT SAG", words=Words(own)) == "right longitudinal"
    for text, cause in (
        ('rite = ["A"]', "no list called 'rite'"),
        ('right = "DX"', "list of"),
        ("right = [", "cannot"),
    ):
        own.write_text(text, encoding="utf-8")
        with pytest.raises(UserError, match=cause):
            Words(own)


@given(st.sampled_from(list(READOUTS.values())), st.integers(10, 990), st.booleans(), st.booleans())
def test_a_readout_keeps_its_value_whatever_spaces_are_lost(form, tenths, comma, squeezed):
    text = form.format(glyph="+", number=2, letter="B", mm=tenths / 10, cm=tenths / 100)
    text = text.replace(".", "," if comma else ".").replace(" ", "" if squeezed else " ")
    (readout,), _ = parse_readouts(text, WORDS)
    assert tenths / 10 in readout.choices_mm
    assert readout.certain
    assert readout.name.model_dump(exclude_none=True) == {}
    assert squeezed or len(readout.choices_mm) == 1


@pytest.mark.parametrize(
    "text", ["75 mm/s", "A 1.23 cm²", "Vol 3.21 cm3", "Vol 3.21 cm", "4.1 ml", "Circ 4.52 cm", "18,0 MHz"]
)
def test_other_quantities_are_not_distances(text):
    assert parse_readouts(text, WORDS)[0] == []


@pytest.mark.parametrize("text", ["11cm", "15.0cm", "P 30mm", "3cm3cm", "D 4.0cm", "Depth 40.0 mm"])
def test_the_depth_of_the_screen_is_not_taken_for_a_measurement(text):
    readouts, _ = parse_readouts(text, WORDS)
    assert readouts
    assert not any(each.certain for each in readouts)


def test_a_readout_may_name_what_it_measures():
    (first, second), _ = parse_readouts("Rt Lobe L 4.42 cm  L Nodule 2 H 8.1 mm", WORDS)
    assert first.name.model_dump(exclude_none=True) == {"side": "right", "subject": "lobe", "axis": "length"}
    assert second.name.model_dump(exclude_none=True) == {
        "side": "left",
        "subject": "nodule",
        "number": 2,
        "axis": "depth",
    }


@given(st.text(max_size=40) | st.lists(st.sampled_from([*WORDS.meanings, *"#127 .,²٣", "cm", "IV"])).map(" ".join))
def test_any_text_parses_to_numbers_and_known_words_only(text):
    assert all(0 < mm <= 200 for readout in parse_readouts(text, WORDS)[0] for mm in readout.choices_mm)
    assert all(word.isdigit() or word in WORDS.meanings.values() for word in said(text).split())
