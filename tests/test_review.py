import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.imaging.geometry import Box, Plane
from engine.tirads import Feature
from stn_viewer.reading.box_editing import Grip, dragged, grip_at
from stn_viewer.reading.finding import Finding
from stn_viewer.studies.planes import assign_planes

BOUNDS = Box(0, 0, 200, 150)
boxes = st.builds(
    lambda x, y, width, height: Box(x, y, x + width, y + height).clipped(BOUNDS),
    *(st.integers(0, 196), st.integers(0, 146), st.integers(4, 200), st.integers(4, 150)),
)
grips = st.sampled_from(
    [Grip.WHOLE, *(x | y for x in (Grip.NONE, Grip.LEFT, Grip.RIGHT) for y in (Grip.NONE, Grip.TOP, Grip.BOTTOM))]
)


@given(boxes, grips, st.integers(-400, 400), st.integers(-400, 400))
def test_a_drag_keeps_the_box_whole_and_moves_only_the_held_edges(box, grip, dx, dy):
    moved = dragged(box, grip, dx, dy, BOUNDS)
    assert BOUNDS.holds(moved)
    assert not moved.is_empty
    for edge, before, after in zip((Grip.LEFT, Grip.TOP, Grip.RIGHT, Grip.BOTTOM), box, moved, strict=True):
        assert edge in grip or before == after
    if grip == Grip.WHOLE:
        assert (moved.width, moved.height) == (box.width, box.height)


@given(boxes, st.floats(0.1, 30))
def test_any_box_can_be_taken_by_its_middle_edge_or_corner(box, reach):
    x, y = box.centre
    points = (x, y), (box.x0, y), (box.x1, box.y1), (x, box.y0 - reach - 1)
    taken = [grip_at(box, point, (reach, reach)) for point in points]
    assert taken == [Grip.WHOLE, Grip.LEFT, Grip.RIGHT | Grip.BOTTOM, Grip.NONE]


def test_foci_add_up_and_unticking_is_not_none():
    read, answers = Finding(), []
    for choice in ("punctate", "macro", "none", "peripheral", "peripheral"):
        read = read.with_choice(Feature.FOCI, choice)
        answers.append(read.features.foci)
    assert answers == ["punctate", "macro+punctate", "none", "peripheral", None]


@pytest.mark.parametrize(
    ("names", "first"),
    [
        (["a.png", "b.png"], Plane.TRANSVERSE),
        (["n1_long.png", "n1_trans.png"], Plane.LONGITUDINAL),
        (["IM1", "IM2 RT TRV"], Plane.LONGITUDINAL),
        (["long_trans.png", "long_long.png"], Plane.TRANSVERSE),
        (["left SAG.jpg"], Plane.LONGITUDINAL),
        (["Longman.png"], Plane.TRANSVERSE),
    ],
)
def test_planes_follow_the_files_names(names, first):
    assert assign_planes(names) == [first, first.other][: len(names)]
