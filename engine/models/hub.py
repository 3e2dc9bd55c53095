"""Pretrained weights: from the model hub by name, or from a folder. The hub is asked only for what is not here."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from engine.errors import UserError, first_line
from engine.models.encoder_spec import EncoderSpec

DownloadProgress = Callable[[int, int], None]  # bytes so far, bytes in all


def fetch_weights(spec: EncoderSpec, local: Path | None = None, progress: DownloadProgress | None = None) -> Path:
    """`local` is the weights' file, or a folder that holds it under its published name."""
    if local:
        if not (file := local / spec.file if local.is_dir() else local).is_file():
            raise UserError(f"{file}: there is no such file; {spec.name} comes from {spec.hub_name or spec.source}")
        return file
    if not spec.hub_name:
        raise UserError(
            f"{spec.name} is not on the model hub. Get it from {spec.source} ({spec.licence}), "
            "and give it with --encoder-weights"
        )
    if isinstance(cached := try_to_load_from_cache(spec.hub_name, spec.file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(spec.hub_name, spec.file, tqdm_class=_reporting_to(progress) if progress else None))
    except Exception as error:  # the client passes on whatever its transport raised
        reason = f" ({first_line(error)})" if isinstance(error, OSError) and error.errno else ""
        raise UserError(
            f"the image encoder is not on this computer and could not be downloaded{reason}. Connect to "
            f"huggingface.co once, or give {spec.hub_name} with --encoder-weights"
        ) from error


def _reporting_to(progress: DownloadProgress) -> Any:
    class Reporter(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def display(self, *_: Any, **__: Any) -> None:
            progress(int(self.n), int(self.total or 0))

    return Reporter
