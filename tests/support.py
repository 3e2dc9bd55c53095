"""Helpers that several test files share."""

import os
import shutil
import socket
import subprocess
import sys

import pydicom
import pytest

from engine.data.sources import read_dataset
from stn_viewer.labelling.store.intake import ImportedLabels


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


def transverse_picture(nodule):
    return nodule.pictures[nodule.read.transverse.image_id]


def opened_study(workspace, paths):
    return workspace.open(workspace.intake.views(paths)[0])


def import_labels(workspace, source, labeller="table", layout=None):
    dataset, result = read_dataset(source, layout), ImportedLabels()
    workspace.label_intake.add(dataset, dataset.samples, labeller, result)
    workspace.label_set.freeze_newcomers()
    return result


def dicom_errors(path):
    """What dciodvfy calls errors."""
    result = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace")
    return [line for line in result.stderr.splitlines() if line.startswith(("Error", "Abort"))]


def program(name):
    """One of Debian's that the README's test command does not install. CI does."""
    if path := shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin"):
        return path
    assert not os.environ.get("CI"), f"{name} is not installed"
    return pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
