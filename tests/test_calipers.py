"""The rules that turn lines into sizes, whatever is drawn and in whatever order."""

import math
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.imaging.geometry import Box, Plane
from engine.imaging.scan import Scan
from engine.tirads import Size
from stn_viewer.reading.finding import Finding, FindingView
from stn_viewer.reading.measurement import ACROSS, DOWN, Axis, Calibration, Caliper, by_axis
from stn_viewer.reading.measuring import calibrated, lies_on, measured, scale_of, with_caliper
from stn_viewer.reading.read import Read
from stn_viewer.studies.records import Picture

TRANS, LONG = Plane
IMAGES = {TRANS: 1, LONG: 2}
BARE = Finding(transverse=FindingView(1), longitudinal=FindingView(2))
lines = st.tuples(st.sampled_from(Plane), st.integers(10, 400), st.integers(0, 179))


def line(plane, pixels, degrees, middle=(300, 250)):
    dx, dy = (pixels / 2 * each(math.radians(degrees)) for each in (math.cos, math.sin))
    return Caliper(IMAGES[plane], 0, (middle[0] - dx, middle[1] - dy), (middle[0] + dx, middle[1] + dy), plane)


def drawn(*each_line, on=BARE):
    """A pixel is a tenth of a millimetre."""
    for plane, tenths, degrees in each_line:
        on = with_caliper(on, line(plane, tenths, degrees), Size(tenths), 1)
    return on


def named(finding):
    return {each.axis.value: each.size.tenths for each in finding.sizes}


@given(st.lists(lines, min_size=1, max_size=8))
def test_the_longest_line_drawn_always_counts(every):
    finding, longest = drawn(*every), Size(max(tenths for _, tenths, _ in every))
    assert finding.largest == max(by_axis(finding.sizes).values()) == finding.swapped().largest == longest


@given(st.lists(lines, max_size=6), lines)
def test_a_line_is_kept_and_changes_nothing_of_the_other_plane(earlier, last):
    before, plane = drawn(*earlier), last[0]
    after = drawn(last, on=before)
    assert after.calipers_on(plane.other) == before.calipers_on(plane.other)
    assert line(*last) in [each.caliper for each in after.sizes]
    axes = [each.axis for each in after.calipers_on(plane) if each.axis is not Axis.OBLIQUE]
    assert axes and len(set(axes)) == len(axes) and set(axes) <= {ACROSS[plane], DOWN[plane]}


@given(st.sampled_from(Plane), st.integers(-40, 40), st.integers(-15, 15), st.integers(10, 400), st.integers(10, 400))
def test_a_cross_gives_the_same_axes_in_either_order(plane, tilt, error, across, down):
    cross = [(plane, across, tilt), (plane, down, tilt + 90 + error)]
    assert named(drawn(*cross)) == named(drawn(*reversed(cross)))
    if abs(tilt) + abs(error) < 25:
        assert named(drawn(*cross)) == {ACROSS[plane]: across, DOWN[plane]: down}


@pytest.mark.parametrize(
    ("every", "axes"),
    [
        ([(LONG, 200, 55), (LONG, 90, 145)], {"length": 200, "longitudinal depth": 90}),
        ([(LONG, 120, 0), (LONG, 160, 35), (LONG, 90, 90)], {"length": 160, "longitudinal depth": 90, "oblique": 120}),
        ([(LONG, 200, 0), (LONG, 150, 50), (LONG, 90, 90)], {"length": 200, "longitudinal depth": 90, "oblique": 150}),
        ([(TRANS, 160, 55), (TRANS, 100, 90)], {"depth": 100, "oblique": 160}),
        ([(TRANS, 160, 50), (TRANS, 100, 132)], {"width": 100, "depth": 160}),
        ([(TRANS, 200, 0), (TRANS, 120, 90), (TRANS, 100, 85)], {"width": 200, "depth": 100}),
    ],
)
def test_sloping_lines_find_their_axes(every, axes):
    assert named(drawn(*every)) == axes


@given(st.lists(lines, min_size=1, max_size=5), st.integers(0, 590), st.integers(0, 490))
def test_no_caliper_is_left_away_from_a_redrawn_box(every, x, y):
    before = drawn(*every)
    after = before.with_box(TRANS, Box(x, y, x + 40, y + 40))
    is_there = abs(x + 20 - 300) <= 29 and abs(y + 20 - 250) <= 29
    is_away = abs(x + 20 - 300) > 31 or abs(y + 20 - 250) > 31
    assert not is_there or after.sizes == before.sizes
    assert not is_away or list(after.sizes) == before.calipers_on(LONG)


def test_without_a_box_a_line_belongs_where_it_crosses_the_others():
    finding = drawn((TRANS, 120, 0))
    assert lies_on(finding, TRANS, line(TRANS, 80, 90, (330, 255)))
    assert not lies_on(finding, TRANS, line(TRANS, 120, 0, (420, 250)))


@given(st.lists(st.tuples(st.sampled_from([None, 0, 1]), st.integers(5, 20)), max_size=5))
def test_every_caliper_on_an_image_follows_the_last_calibration_of_its_half(calibrations):
    picture, halves = Picture(1, "", Path(), Scan(500, 600, None)), (Box(0, 0, 300, 500), Box(300, 0, 600, 500))
    read, hundredths = Read(calibrations=(Calibration(1, 0.1),)), [10, 10]
    for key, x in enumerate((150, 450)):
        caliper = line(TRANS, 100, 0, (x, 250))
        size = measured(scale_of(read.calibrations, picture), caliper.start, caliper.end)
        read = read.with_finding(key, with_caliper(replace(BARE, number=key), caliper, size, 1))
    for half, scale in calibrations:
        read = calibrated(read, picture, Calibration(1, scale / 100, None if half is None else halves[half]))
        hundredths = [scale if half in (None, side) else hundredths[side] for side in (0, 1)]
    assert [each.largest.tenths for each in read.findings.values()] == [10 * each for each in hundredths]
