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
from engine.imaging.scan import MOST_PIXELS, Pixels, Scan

# pydicom's warnings quote header values, which are patient data.
warnings.filterwarnings("ignore", module=r"pydicom\b")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


# Without a preamble, a DICOM file begins with an element of group 0002 or 0008.
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")


def has_dicom_signature(start: bytes) -> bool:
    return start[128:132] == b"DICM" or start[:2] in _FIRST_GROUPS


def _read_dicom(path: Path) -> Scan:
    from engine.imaging.formats.dicom import read_dicom  # pydicom is slow to import, and a PNG need not wait for it

    return read_dicom(path)


def open_scan(path: Path) -> Scan:
    """The whole file is known to be there: its first and last frames have been decoded."""
    with _explained(path):
        with path.open("rb") as file:
            start = file.read(132)
        if not start:
            raise UserError("the file is empty")
        scan = _read_dicom(path) if has_dicom_signature(start) else read_raster(path)

    @lru_cache(maxsize=1)
    def decode(frame: int) -> Pixels:
        with _explained(path):
            if not 0 <= frame < scan.frames:
                raise UserError(f"there is no frame {frame}; the file has {scan.frames}")
            return scan.decode(frame)

    decode(scan.frames - 1)
    decode(0)
    return replace(scan, decode=decode)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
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
            raise UserError("this is not a DICOM, PNG or JPEG image") from None
        except Image.DecompressionBombError:
            raise UserError(f"the image is over the limit of {MOST_PIXELS // 10**6} megapixels") from None
        except Exception as error:  # decoders raise almost anything on damaged bytes
            raise UserError(f"the file is damaged or cut off ({first_line(error)})") from error
