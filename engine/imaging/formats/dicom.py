"""DICOM files, decoded one frame at a time."""

import io
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import generate_fragments
from pydicom.pixels import get_decoder, pixel_array

from engine.errors import UserError
from engine.imaging.formats.dicom_header import (
    read_aspect,
    read_details,
    read_frame_ms,
    read_identity,
    read_order,
    read_scale,
    text_of,
)
from engine.imaging.formats.dicom_pixels import Renderer
from engine.imaging.formats.gdcm_process import decode_with_gdcm
from engine.imaging.geometry import Box
from engine.imaging.scan import SYNTHETIC_MARK, NoImage, Pixels, Scan

# Keyed by (implicit VR, little endian).
_PLAIN_SYNTAXES: dict[tuple[bool | None, bool | None], uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_NOT_IMAGES = ("SR", "PR", "KO", "DOC")
# These decoders give whole pixels, whatever PlanarConfiguration says.
_INTERLEAVED = (*uid.JPEGTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_VIDEO_BLOCK = 16


def read_dicom(path: Path) -> Scan:
    header = dcmread(path, force=True, defer_size="256 KB")
    if "PixelData" not in header and (
        text_of(header, "Modality") in _NOT_IMAGES or "DirectoryRecordSequence" in header
    ):
        raise NoImage("this DICOM file is a report or an index, not an image")
    if "PixelData" not in header or "Rows" not in header:
        raise UserError("this DICOM file holds no image, or is cut off")
    syntax = header.file_meta.get("TransferSyntaxUID")
    frames = max(int(header.get("NumberOfFrames") or 1), 1)
    # Read from the file, a cine loop costs one frame of memory. That reader is stricter, so stills go without it.
    source = path if frames > 1 and syntax not in (None, uid.DeflatedExplicitVRLittleEndian) else header
    header.file_meta.TransferSyntaxUID = syntax = syntax or _PLAIN_SYNTAXES[header.original_encoding]
    if syntax in uid.MPEGTransferSyntaxes:
        frames, decode = _video_frames(header)
    else:
        _check_decoder(syntax, header.get("BitsStored") or 8)
        decode = Renderer(header, frames, partial(_stored_values, path, source, syntax)).render
    scan = Scan(
        rows=header.Rows,
        cols=header.Columns,
        decode=decode,
        frames=frames,
        scale=read_scale(header, Box(0, 0, header.Columns, header.Rows)),
        header_aspect=read_aspect(header),
        identity=read_identity(header),
        details=read_details(header),
        modality=text_of(header, "Modality"),
        device=f"{text_of(header, 'Manufacturer')} {text_of(header, 'ManufacturerModelName')}".strip(),
        description=f"{text_of(header, 'SeriesDescription')} {text_of(header, 'ImageComments')}".strip(),
        synthetic=text_of(header, "Manufacturer") == SYNTHETIC_MARK,
        instance_uid=text_of(header, "SOPInstanceUID"),
        order=read_order(header),
        frame_ms=read_frame_ms(header),
    )
    _swap_big_endian_palette(header)
    return scan


def _check_decoder(syntax: uid.UID, bits: int) -> None:
    try:
        available = get_decoder(syntax).is_available
    except NotImplementedError:
        available = False
    if not available or (syntax == uid.JPEGExtended12Bit and bits > 8):
        raise UserError(f"its compression, {syntax.name}, is not supported; export it uncompressed or as JPEG")


def _swap_big_endian_palette(header: Dataset) -> None:
    """pydicom reads a plain palette as little-endian whatever the file is. It gets segmented ones right."""
    if header.file_meta.TransferSyntaxUID != uid.ExplicitVRBigEndian:
        return
    for colour in ("Red", "Green", "Blue"):
        if table := header.get(keyword := f"{colour}PaletteColorLookupTableData"):
            header[keyword].value = np.frombuffer(table, np.uint16).byteswap().tobytes()


def _video_frames(header: Dataset) -> tuple[int, Callable[[int], Pixels]]:
    from engine.imaging.formats.video import read_video  # OpenCV is slow to import

    _offsets, *fragments = generate_fragments(header.PixelData)
    clip = read_video(partial(io.BytesIO, b"".join(fragments)))
    rows, cols = header.Rows, header.Columns
    # A stream may be padded to whole blocks. At any other size, the header's regions are not its own.
    if not (0 <= clip.rows - rows < _VIDEO_BLOCK and 0 <= clip.cols - cols < _VIDEO_BLOCK):
        raise UserError(f"its video is {clip.cols} x {clip.rows}, but its header says {cols} x {rows}")
    return clip.frames, lambda frame: np.ascontiguousarray(clip.decode(frame)[:rows, :cols])


def _stored_values(path: Path, source: Path | Dataset, syntax: uid.UID, frame: int, raw: bool) -> NDArray[Any]:
    """GDCM comes last, as it needs a process of its own."""
    options: dict[str, Any] = {"index": frame, "raw": raw}
    if syntax in _INTERLEAVED:
        options["planar_configuration"] = 0
    plugins = get_decoder(syntax).available_plugins
    if "gdcm" not in plugins:
        return pixel_array(source, **options)
    for plugin in set(plugins) - {"gdcm"}:
        with suppress(RuntimeError):
            return pixel_array(source, decoding_plugin=plugin, **options)
    return decode_with_gdcm(path, options)
