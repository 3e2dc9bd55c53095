"""DICOM files, decoded one frame at a time."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread, uid
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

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
from engine.imaging.formats.gdcm_process import decode_with_gdcm
from engine.imaging.geometry import Box
from engine.imaging.scan import SYNTHETIC_MARK, NoImage, Pixels, Scan, grey_to_rgb, to_8_bits

# Keyed by (implicit VR, little endian).
_PLAIN_SYNTAXES: dict[tuple[bool | None, bool | None], uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_NOT_IMAGES = ("SR", "PR", "KO", "DOC")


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
    _check_decoder(syntax, header.get("BitsStored") or 8)
    scan = Scan(
        rows=header.Rows,
        cols=header.Columns,
        decode=partial(_decode, path, source, header),
        frames=frames,
        scale=read_scale(header, Box(0, 0, header.Columns, header.Rows)),
        header_aspect=read_aspect(header),
        identity=read_identity(header),
        details=read_details(header),
        modality=text_of(header, "Modality"),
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


def _stored_values(path: Path, source: Path | Dataset, syntax: uid.UID, frame: int) -> NDArray[Any]:
    """GDCM comes last, as it needs a process of its own."""
    plugins = get_decoder(syntax).available_plugins
    if "gdcm" not in plugins:
        return pixel_array(source, index=frame)
    for plugin in set(plugins) - {"gdcm"}:
        with suppress(RuntimeError):
            return pixel_array(source, index=frame, decoding_plugin=plugin)
    return decode_with_gdcm(path, frame)


def _decode(path: Path, source: Path | Dataset, header: Dataset, frame: int) -> Pixels:
    values = _stored_values(path, source, header.file_meta.TransferSyntaxUID, frame)  # YBR comes back as RGB already
    photometric = text_of(header, "PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        colours = apply_color_lut(values, header)[..., :3]
        return (colours >> (header.RedPaletteColorLookupTableDescriptor[2] - 8)).astype(np.uint8)
    if values.dtype != np.uint8:
        values = to_8_bits(values, *_value_range(header, values))
    if values.ndim == 3:
        return np.ascontiguousarray(values)
    return grey_to_rgb(255 - values if photometric == "MONOCHROME1" else values)


def _value_range(header: Dataset, values: NDArray[Any]) -> tuple[float, float]:
    if values.dtype.kind == "i":
        return float(values.min()), float(values.max())
    # A header may claim 16 bits for data that uses 8 or 12.
    return 0, 2 ** min(header.BitsStored, max(8, int(values.max()).bit_length())) - 1
