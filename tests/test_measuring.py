import math
from dataclasses import replace
from pathlib import Path

import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import altered_dicom, images

from engine.errors import UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.imaging.scale import Region, Scale
from engine.imaging.scan import Identity, Scan
from engine.tirads import Advice, Feature, Size, parse_sizes, volume_ml
from stn_viewer.reading.assessment import assess_nodules, sizing_of
from stn_viewer.reading.finding import Finding, FindingView
from stn_viewer.reading.measurement import Axis, Caliper
from stn_viewer.reading.measuring import measured as length_of
from stn_viewer.reading.measuring import ruler_scale, with_caliper
from stn_viewer.reading.study import OpenStudy
from stn_viewer.studies.records import Picture, Status, StudySummary

TWO_PANES = Scale((Region(Box(0, 0, 300, 400), (0.1, 0.2)), Region(Box(300, 0, 600, 400), (0.05, 0.05))))
PICTURES = {
    n: Picture(n, "", Path(), Scan(400, 600, None, scale=scale))
    for n, scale in enumerate([TWO_PANES, TWO_PANES, Scale()])
}
STUDY = OpenStudy(StudySummary(1, Identity(), "", True, Status.UNREAD), {}, pictures=PICTURES)
BOXED = Finding(
    transverse=FindingView(0, 0, Box(10, 10, 130, 50)),
    longitudinal=FindingView(1, 0, Box(10, 10, 155, 55)),
    descriptors=dict(zip(Feature, ("solid", "hypoechoic", "wider_than_tall", "smooth", "none"), strict=True)),
)
points = st.tuples(st.floats(0, 299), st.floats(0, 399))


def outcome(finding):
    nodule = assess_nodules(STUDY, {1: finding})[1]
    return nodule.sizing.size and nodule.sizing.size.tenths, nodule.sizing.is_estimate, nodule.plan.advice


def measured(finding, image_id, start, end, axis):
    plane = Plane.LONGITUDINAL if axis is Axis.LENGTH else Plane.TRANSVERSE
    size = length_of(PICTURES[image_id].scan.scale, start, end)
    return with_caliper(finding, Caliper(image_id, 0, start, end, plane), size, 1)


@pytest.mark.parametrize(
    ("name", "start", "end", "on_screen"),
    [
        ("philips_cx50_palette", (459, 290), (498, 301), 10.6),
        ("philips_epiq7c_jpeglossless_mono", (628, 320), (688, 434), 33),
    ],
)
def test_calipers_agree_with_the_scanners_own(real_data, name, start, end, on_screen):
    assert open_scan(real_data / f"dicom/{name}.dcm").scale.length(start, end) == pytest.approx(on_screen, abs=0.3)


@given(points, points)
def test_a_length_uses_each_axis_own_scale(start, end):
    expected = math.hypot(0.1 * (end[0] - start[0]), 0.2 * (end[1] - start[1]))
    assert TWO_PANES.length(start, end) == TWO_PANES.length(end, start) == pytest.approx(expected, abs=1e-9)


def test_a_caliper_across_two_panes_or_with_no_scale_is_refused():
    assert measured(BOXED, 0, (310, 5), (510, 5), Axis.WIDTH).sizes[0].size == Size(100)
    for image_id, cause in ((0, "one calibrated region"), (2, "no scale. Calibrate")):
        with pytest.raises(UserError, match=cause):
            measured(BOXED, image_id, (250, 5), (350, 5), Axis.WIDTH)


def test_regions_that_are_not_tissue_in_centimetres_give_no_scale(phantoms, tmp_path):
    image = images(phantoms[0])[0]
    unitless, spectrum, flow = (pydicom.dcmread(image).SequenceOfUltrasoundRegions[0] for _ in range(3))
    unitless.PhysicalUnitsXDirection = unitless.PhysicalUnitsYDirection = 0
    spectrum.RegionSpatialFormat = 3
    flow.RegionDataType, flow.PhysicalDeltaX, flow.PhysicalDeltaY = 2, 0.02, 0.02
    flow.RegionLocationMaxX1 = 480  # one pixel over
    scans = [
        open_scan(
            altered_dicom(image, tmp_path / str(count), SequenceOfUltrasoundRegions=[unitless, spectrum, flow][:count])
        )
        for count in (2, 3)
    ]
    assert [scan.scale.length((50, 50), (150, 50)) for scan in scans] == [None, pytest.approx(20)]


def test_advice_waits_for_every_axis_that_the_views_show():
    assert outcome(BOXED) == (145, True, Advice.FNA)
    width_only = measured(BOXED, 0, (10, 20), (110, 20), Axis.WIDTH)
    assert outcome(width_only) == (145, True, Advice.FNA)
    assert outcome(width_only.with_box(Plane.LONGITUDINAL, None)) == (None, False, Advice.SIZE_NEEDED)
    assert outcome(BOXED.with_view(Plane.LONGITUDINAL, None)) == (120, True, Advice.FOLLOW)
    assert outcome(BOXED.with_view(Plane.LONGITUDINAL, FindingView(2, 0, Box(0, 0, 9, 9)))) == (
        None,
        False,
        Advice.SIZE_NEEDED,
    )
    assert outcome(BOXED.with_typed_sizes([Size(90)])) == (90, False, Advice.NONE)


def test_a_longitudinal_depth_does_not_hide_a_deeper_transverse_box():
    tall = BOXED.with_box(Plane.TRANSVERSE, Box(10, 10, 130, 90))
    drawn = measured(measured(tall, 0, (10, 50), (130, 50), Axis.WIDTH), 1, (10, 30), (140, 30), Axis.LENGTH)
    assert outcome(measured(drawn, 1, (80, 10), (80, 55), Axis.LENGTH)) == (160, True, Advice.FNA)


def test_a_size_never_outlives_what_it_came_from():
    confirmed = BOXED.with_sizes(*sizing_of(STUDY, BOXED).estimates)
    assert outcome(confirmed) == (145, False, Advice.FNA)
    assert outcome(confirmed.with_box(Plane.LONGITUDINAL, Box(10, 10, 100, 55))) == (120, True, Advice.FOLLOW)
    drawn = measured(BOXED, 0, (10, 20), (110, 20), Axis.WIDTH)
    assert drawn.with_view(Plane.TRANSVERSE, replace(BOXED.transverse, frame=1)).sizes == ()
    assert [each.axis for each in drawn.swapped().sizes] == [Axis.LENGTH]


def test_retyping_one_number_keeps_the_others_sources():
    read = measured(BOXED, 0, (10, 20), (110, 20), Axis.WIDTH).with_typed_sizes(parse_sizes("10.0 x 8 x 15"))
    assert [each.source for each in read.sizes] == ["caliper", "typed", "typed"]
    assert volume_ml(each.size for each in read.sizes) == pytest.approx(0.628, abs=1e-3)


def test_a_ruler_gives_a_scale_only_where_that_makes_sense():
    assert ruler_scale(PICTURES[2], (590, 20), (590, 320), Size(300)) == pytest.approx(0.1)
    for image_id, end, mm, cause in (
        (0, 320, 30, "scanner's own"),
        (2, 25, 30, "too short"),
        (2, 320, 1, "check the unit"),
    ):
        with pytest.raises(UserError, match=cause):
            ruler_scale(PICTURES[image_id], (590, 20), (590, end), Size.from_mm(mm))


@pytest.mark.parametrize(
    ("read", "axes"),
    [
        (Finding(longitudinal=BOXED.longitudinal).with_typed_sizes(parse_sizes("15 x 8")), [Axis.DEPTH, Axis.LENGTH]),
        (
            measured(measured(BOXED, 0, (10, 20), (90, 20), Axis.WIDTH), 1, (10, 20), (160, 20), Axis.LENGTH),
            [Axis.WIDTH, Axis.LENGTH],
        ),
    ],
)
def test_correcting_one_of_two_sizes_keeps_both_on_their_axes(read, axes):
    assert [(each.axis, each.size.tenths) for each in read.sizes] == list(zip(axes, (80, 150), strict=True))
    corrected = read.with_typed_sizes(parse_sizes("8.0 x 16"))
    assert corrected.sizes[0] == read.sizes[0]
    assert (corrected.sizes[1].axis, corrected.sizes[1].size) == (axes[1], Size(160))
