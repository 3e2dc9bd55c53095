"""Pretrained weights: from the model hub by name, or from a folder. The hub is asked only for what is not here."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from engine.errors import UserError, first_line

WEIGHTS_FILE = "model.safetensors"

DownloadProgress = Callable[[int, int], None]  # bytes so far, bytes in all


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch_weights(name: str, folder: Path | None = None, progress: DownloadProgress | None = None) -> Path:
    if folder:
        if not (folder / WEIGHTS_FILE).is_file():
            raise UserError(f"{folder}: there is no {WEIGHTS_FILE} in this folder; copy it from {name} on the hub")
        return folder / WEIGHTS_FILE
    if isinstance(cached := try_to_load_from_cache(name, WEIGHTS_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(name, WEIGHTS_FILE, tqdm_class=_reporting_to(progress) if progress else None))
    except Exception as error:  # the client passes on whatever its transport raised
        reason = first_line(error) if isinstance(error, OSError) and error.errno else "the hub cannot be reached"
        raise UserError(
            f"the image encoder {name} is not on this computer and could not be downloaded from huggingface.co "
            f"({reason}). Connect once, or give a folder that holds it with --encoder"
        ) from error


def _reporting_to(progress: DownloadProgress) -> Any:
    class Reporter(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def display(self, *_: Any, **__: Any) -> None:
            progress(int(self.n), int(self.total or 0))

    return Reporter
