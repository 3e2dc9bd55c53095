import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import UserError
from engine.tirads import Size
from engine.tirads.typed_sizes import Measured, SizeDoubt, read_sizes, sizes_text, typed_numbers


def read(text, measured="nodule", box=None):
    return read_sizes(text, Measured(measured), box and Size.from_mm(box))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (("12x8x19 mm.",), "12 x 8 x 19 mm"),
        (("12mm x 8 x 1.5cm",), "12 x 8 x 15 mm"),
        (("1,6 × 1,0 × 2,0 CM",), "16 x 10 x 20 mm"),
        (("1.6 cm x 1.0 x 2.0",), "16 x 10 x 20 mm"),
        (("1.6 by 1 centimetres",), "16 x 10 mm"),
        (("3 x 2 x 4", "nodule", 4), "3 x 2 x 4 mm"),
        (("2 mm",), "2 mm"),
        (("16 x 14 x 43", "lobe"), "16 x 14 x 43 mm"),
        (("3", "isthmus"), "3 mm"),
        (("3 cm", "ruler"), "30 mm"),
    ],
)
def test_certain_sizes(typed, expected):
    assert sizes_text(read(*typed)) == expected


@pytest.mark.parametrize(
    ("typed", "likely", "literal"),
    [
        (("1.6 x 1.0 x 2.0",), "16 x 10 x 20 mm", "1.6 x 1 x 2 mm"),
        (("1.6 x 1.0 x 2.0", "nodule", 25), "16 x 10 x 20 mm", "1.6 x 1 x 2 mm"),
        (("1.6 x 1.0 x 2.0 mm", "nodule", 25), "16 x 10 x 20 mm", "1.6 x 1 x 2 mm"),
        (("1.6 x 1.4 x 4.3", "lobe"), "16 x 14 x 43 mm", "1.6 x 1.4 x 4.3 mm"),
        (("0.3", "isthmus"), "3 mm", "0.3 mm"),
        (("3", "ruler"), "30 mm", "3 mm"),
        (("12 x 8 x 1.5cm",), "12 x 8 x 15 mm", "120 x 80 x 15 mm"),
        (("12mm x 0.8 x 1.5cm",), "12 x 8 x 15 mm", "12 x 0.8 x 15 mm"),
        (("16 x 9 x 1.1",), "16 x 9 x 11 mm", "16 x 9 x 1.1 mm"),
        (("9 x 8 x 10", "nodule", 30), None, "9 x 8 x 10 mm"),
    ],
)
def test_doubts(typed, likely, literal):
    doubt = read(*typed)
    assert (doubt.likely and sizes_text(doubt.likely), sizes_text(doubt.literal)) == (likely, literal)


def test_it_tells_which_numbers_had_a_unit():
    assert [number.unit for number in typed_numbers("12mm x 8 x 1.5cm")] == ["mm", None, "cm"]


@pytest.mark.parametrize("text", ["", "12 x", "1 x 2 x 3 x 4", "12 in", "0", "250", "1.2.3", "-4", "12 8 19"])
def test_what_is_not_a_size_is_refused(text):
    with pytest.raises(UserError):
        read(text)


@given(st.lists(st.integers(8, 45), min_size=1, max_size=3), st.booleans())
def test_centimetres_with_no_unit_are_never_taken_for_millimetres(millimetres, boxed):
    doubt = read(" x ".join(str(mm / 10) for mm in millimetres), box=max(millimetres) if boxed else None)
    assert isinstance(doubt, SizeDoubt)
    assert doubt.likely == tuple(map(Size.from_mm, millimetres))
