"""NIfTI and NRRD files, as segmentation tools save images and masks. Their slices are frames."""

import gzip
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import UserError
from engine.imaging.formats.scale_note import read_scale_note, scale_note
from engine.imaging.geometry import Box
from engine.imaging.scale import Scale
from engine.imaging.scan import SYNTHETIC_MARK, Scan, check_extent, grey_range, grey_to_rgb, to_8_bits

_MOST_VOXELS = 500_000_000
_GZIP, _NRRD = b"\x1f\x8b", b"NRRD"
_NIFTI_MAGIC = slice(344, 348), b"n+1\0"
_SLICE_MM = 999  # nnU-Net's way to say that an image is 2D


@dataclass(frozen=True)
class Volume:
    values: NDArray[Any]  # frames x rows x columns
    oriented: bool  # False for an array saved by a script, which may have put rows or columns first
    scale: Scale = field(default_factory=Scale)
    names: Mapping[int, str] = field(default_factory=dict)  # of a mask's values
    synthetic: bool = False


def is_volume(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(348)
    if start.startswith(_GZIP):
        with gzip.open(path) as unpacked:
            start = unpacked.read(348)
    return start.startswith(_NRRD) or start[_NIFTI_MAGIC[0]] == _NIFTI_MAGIC[1]


def read_volume(path: Path) -> Volume:
    with path.open("rb") as file:
        start = file.read(4)
    return _read_nrrd(path) if start == _NRRD else _read_nifti(path, packed=start.startswith(_GZIP))


def read_volume_scan(path: Path) -> Scan:
    volume = read_volume(path)
    frames, rows, cols = volume.values.shape
    limits = grey_range([volume.values])

    def decode(frame: int) -> NDArray[np.uint8]:
        return grey_to_rgb(to_8_bits(volume.values[frame], *limits))

    return Scan(rows, cols, decode, frames, volume.scale, synthetic=volume.synthetic)


def _check_shape(shape: Sequence[int]) -> None:
    if len(shape) < 2 or sum(side > 1 for side in shape[2:]) > 1:
        raise UserError(f"it has {len(shape)} dimensions; save one layer, as a label map or a grey image")
    check_extent(shape[1], shape[0], math.prod(shape[2:]))
    if math.prod(shape) > _MOST_VOXELS:
        raise UserError(f"it is over the limit of {_MOST_VOXELS // 10**6} million voxels")


def _as_frames(values: NDArray[Any], steps: Sequence[float]) -> NDArray[Any]:
    """`steps` say how the first two axes run in DICOM's patient space, where both are positive for a screen."""
    frames = values.reshape(*values.shape[:2], -1).T
    return frames[:, :: -1 if steps[1] < 0 else 1, :: -1 if steps[0] < 0 else 1]


def _read_nifti(path: Path, *, packed: bool) -> Volume:
    import nibabel  # slow to import

    with gzip.open(path) if packed else path.open("rb") as file:
        image: Any = nibabel.Nifti1Image.from_stream(file)
        _check_shape(image.shape)
        values, header = np.asarray(image.dataobj).copy(), image.header
    if values.dtype.names:  # RGB
        values = np.maximum.reduce([values[name] for name in values.dtype.names[:3]])
    steps = -np.diag(image.affine)[:2]  # NIfTI's space is DICOM's with both axes reversed
    oriented = bool((header["sform_code"] or header["qform_code"]) and not (steps < 0).all())
    frames = _as_frames(values, steps.tolist() if oriented else (1, 1))
    bounds = Box(0, 0, frames.shape[2], frames.shape[1])
    notes = (read_scale_note(note.content, bounds) for note in header.extensions)
    mm_x, mm_y = (float(f"{step:.6g}") for step in header.get_zooms()[:2])
    stated = Scale.of_spacing(mm_x, mm_y, bounds) if header.get_xyzt_units()[0] == "mm" else Scale()
    synthetic = header["descrip"].item() == SYNTHETIC_MARK.encode()
    return Volume(frames, oriented, next(filter(None, notes), stated), synthetic=synthetic)


def _read_nrrd(path: Path) -> Volume:
    import nrrd  # slow to import

    with path.open("rb") as file:
        header = nrrd.read_header(file)
        if "data file" in header or "datafile" in header:
            raise UserError("its data is in another file; save it as one .nrrd file")
        if header.get("kinds", ["domain"])[0] not in ("domain", "space"):
            raise UserError("it has several layers or colours; save one, as a label map or a grey image")
        _check_shape(header["sizes"].tolist())
        values = nrrd.read_data(header, file)
    names = {
        int(header.get(f"{match[1]}_LabelValue", 1)): str(name)
        for key, name in header.items()
        if (match := re.fullmatch(r"(Segment\d+)_Name", key))  # 3D Slicer's
    }
    if "space directions" not in header:
        return Volume(_as_frames(values, (1, 1)), False, names=names)
    directions = np.array(header["space directions"][:2], float)
    reversed_axes = header.get("space") in ("right-anterior-superior", "RAS")
    frames = _as_frames(values, (np.diag(directions) * (-1 if reversed_axes else 1)).tolist())
    mm_x, mm_y = np.linalg.norm(directions, axis=1).tolist()
    return Volume(frames, True, Scale.of_spacing(mm_x, mm_y, Box(0, 0, frames.shape[2], frames.shape[1])), names)


def write_nifti(
    path: Path, values: NDArray[np.uint8], mm_per_px: tuple[float, float], scale: Scale, *, synthetic: bool
) -> None:
    """One slice, laid out as ITK would. The note keeps the scale of each pane, which one spacing cannot."""
    import nibabel

    image = nibabel.Nifti1Image(values.T[..., None], np.diag([-mm_per_px[0], -mm_per_px[1], _SLICE_MM, 1]))
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = SYNTHETIC_MARK if synthetic else ""
    note = scale_note(scale, values.shape[1], values.shape[0])
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", note.encode()))
    nibabel.save(image, path)
