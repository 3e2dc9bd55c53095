"""Helpers that several test files share."""

import subprocess
import sys

import pydicom


def run_module(module, *arguments, **options):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def altered_dicom(source, target, pixels=None, photometric="MONOCHROME2", **elements):
    """A copy with some elements changed; None removes one."""
    dataset = pydicom.dcmread(source)
    if pixels is not None:
        dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    for keyword, value in elements.items():
        if value is None:
            delattr(dataset, keyword)
        else:
            setattr(dataset, keyword, value)
    dataset.save_as(target)
    return target


def images(sample):
    return [view.image for view in sample.views]
