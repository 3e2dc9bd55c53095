"""Open any supported image file, by its content and not its name."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from engine.errors import UserError, first_line, located
from engine.imaging.formats.raster import read_raster
from engine.imaging.formats.volume import is_volume, read_volume_scan
from engine.imaging.scan import MOST_PIXELS, Pixels, Scan

# pydicom's warnings quote header values, which are patient data.
warnings.filterwarnings("ignore", module=r"pydicom\b")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


# Without a preamble, a DICOM file begins with an element of group 0002 or 0008.
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide")


def has_dicom_signature(start: bytes) -> bool:
    return start[128:132] == b"DICM" or start[:2] in _FIRST_GROUPS


def _is_video(start: bytes) -> bool:
    return (start[:4], start[8:12]) == (b"RIFF", b"AVI ") or start[4:8] in _MP4_BOXES


def _read(path: Path, start: bytes) -> Scan:
    """pydicom and OpenCV are slow to import, and a PNG need not wait for them."""
    if has_dicom_signature(start):
        from engine.imaging.formats.dicom import read_dicom

        return read_dicom(path)
    if _is_video(start):
        from engine.imaging.formats.video import read_video

        return read_video(lambda: path.open("rb"))
    return read_volume_scan(path) if is_volume(path) else read_raster(path)


def open_scan(path: Path) -> Scan:
    """The whole file is known to be there: its first and last frames have been decoded."""
    with explained(path):
        with path.open("rb") as file:
            start = file.read(132)
        if not start:
            raise UserError("the file is empty")
        scan = _read(path, start)

    @lru_cache(maxsize=1)
    def decode(frame: int) -> Pixels:
        with explained(path):
            if not 0 <= frame < scan.frames:
                raise UserError(f"there is no frame {frame}; the file has {scan.frames}")
            return scan.decode(frame)

    decode(scan.frames - 1)
    decode(0)
    return replace(scan, decode=decode)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into a message that names the file and the cause."""
    with located(path):
        try:
            yield
        except UserError:
            raise
        except FileNotFoundError:
            raise UserError("there is no such file") from None
        except IsADirectoryError:
            raise UserError("this is a folder, not an image") from None
        except PermissionError:
            raise UserError("you do not have permission to read it") from None
        except UnidentifiedImageError:
            raise UserError("this is not a DICOM, PNG or JPEG image, nor BMP, TIFF, AVI, MP4, NIfTI or NRRD") from None
        except Image.DecompressionBombError:
            raise UserError(f"the image is over the limit of {MOST_PIXELS // 10**6} megapixels") from None
        except Exception as error:  # decoders raise almost anything on damaged bytes
            raise UserError(f"the file is damaged or cut off ({first_line(error)})") from error
