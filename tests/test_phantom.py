from dataclasses import replace

import numpy as np
import pytest
from support import run_module

from engine.data.phantom.nodule import PhantomNodule, random_nodule
from engine.data.phantom.render import render
from engine.data.sources import read_dataset
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Plane
from engine.tirads import Feature, Findings, Location, Size, choices, parts, score

PLAIN = PhantomNodule(Findings("solid", "isoechoic", "wider_than_tall", "smooth", "none"), Location.LEFT, 16, 12, 20, 1)


def drawn(**features):
    return render(replace(PLAIN, findings=replace(PLAIN.findings, **features)), Plane.LONGITUDINAL)


def core(view):
    return view.grey[view.box.grown(-0.2).slices]


def test_every_descriptor_occurs_and_none_conflicts():
    nodules = [random_nodule(seed) for seed in range(300)]
    assert all(score(nodule.findings).level for nodule in nodules)
    for feature in Feature:
        seen = {part for nodule in nodules for part in parts(nodule.findings[feature])}
        assert seen == set(choices(feature)) - {"undetermined"}


def test_the_pixels_show_the_labels():
    order = ["anechoic", "very_hypoechoic", "hypoechoic", "isoechoic", "hyperechoic"]
    levels = [np.median(core(drawn(echogenicity=each))) for each in order]
    assert np.diff(levels).min() > 10
    plain, macro = drawn(), drawn(foci="macro")
    assert np.mean(core(drawn(composition="mixed")) < 40) > 0.15 > np.mean(core(plain) < 40)
    assert np.sum(core(drawn(foci="punctate")) > 165) > 20 + np.sum(core(plain) > 165)
    behind = plain.box.shifted(0, plain.box.height).slices
    assert macro.grey[behind].mean(axis=0).min() < 0.6 * plain.grey[behind].mean(axis=0).min()


def test_dicom_boxes_measure_the_known_size_and_shape(phantoms):
    for sample in phantoms:
        scans = [open_scan(view.image) for view in sample.views]
        sides = [mm for scan, view in zip(scans, sample.views, strict=True) for mm in scan.scale.measure(view.box)]
        assert Size.from_mm(max(sides)) == sample.size
        assert scans[0].shape_of(sample.views[0].box) == sample.findings.shape


@pytest.mark.parametrize("file_format", ["dcm", "png"])
def test_the_command_writes_a_table_of_marked_images(tmp_path, file_format):
    arguments = "engine.dataset", "phantom", "--out", tmp_path, "--count", 1, "--format", file_format
    assert run_module(*arguments).returncode == 0
    (sample,) = read_dataset(tmp_path).samples
    assert sample.findings == random_nodule(1).findings
    assert [open_scan(view.image).synthetic for view in sample.views] == [True, True]
    assert "not empty" in run_module(*arguments).stderr
