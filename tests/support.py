"""Helpers that several test files share."""

import os
import shutil
import socket
import subprocess
import sys
import time

import pydicom
import pytest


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


def wait(condition, seconds=90, meanwhile=bool):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        meanwhile()
        time.sleep(0.01)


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
