"""Frozen caption embeddings, for training only. Each distinct caption is embedded once and kept on disk."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from platformdirs import user_cache_path
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import AutoModel, AutoTokenizer
from transformers import logging as transformers_logging

from engine.errors import UserError, first_line
from engine.files import written_whole
from engine.progress import progress

_BATCH = 32


def embed_captions(captions: Sequence[str], encoder: str, device: torch.device) -> Tensor:
    """The mean of the last hidden state over each caption's tokens. `encoder` is a hub name or a folder."""
    cache = user_cache_path("stn-viewer", appauthor=False) / "captions"
    files = {caption: cache / hashlib.sha256(f"{encoder}\n{caption}".encode()).hexdigest() for caption in captions}
    if missing := [caption for caption, file in files.items() if not file.exists()]:
        cache.mkdir(parents=True, exist_ok=True)
        tokenizer, model = _load(encoder)
        model.to(device).eval()
        for start in progress("Embedding captions", range(0, len(missing), _BATCH)):
            batch = missing[start : start + _BATCH]
            tokens = tokenizer(batch, padding=True, return_tensors="pt").to(device)
            with torch.no_grad():
                states = model(input_ids=tokens.input_ids, attention_mask=tokens.attention_mask).last_hidden_state
            mask = tokens.attention_mask[..., None]
            for caption, embedding in zip(batch, (states * mask).sum(1) / mask.sum(1), strict=True):
                _store(files[caption], embedding.float().cpu())
    embeddings = {caption: load_file(file)["embedding"].clone() for caption, file in files.items()}
    return torch.stack([embeddings[caption] for caption in captions])


def _load(encoder: str) -> tuple[Any, Any]:
    # The checkpoint has a masked-word head that we do not use, which transformers reports at length.
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        try:
            tokenizer, model, report = _open(encoder, offline=True)
        except OSError:
            tokenizer, model, report = _open(encoder, offline=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"the text encoder {encoder} could not be loaded ({first_line(error)}); "
            "connect once, or give a folder that holds it with --set text_encoder=DIR"
        ) from error
    if report["missing_keys"]:
        raise UserError(f"the text encoder {encoder} lacks weights, such as {min(report['missing_keys'])}")
    return tokenizer, model


def _open(encoder: str, *, offline: bool) -> tuple[Any, Any, Any]:
    """Given a hub name, transformers calls the hub even for what it has cached, so it is given the cached folder."""
    if offline and not Path(encoder).is_dir():
        encoder = str(Path(hf_hub_download(encoder, "config.json", local_files_only=True)).parent)
    model, report = AutoModel.from_pretrained(encoder, use_safetensors=True, output_loading_info=True)
    return AutoTokenizer.from_pretrained(encoder), model, report


def _store(file: Path, embedding: Tensor) -> None:
    with written_whole(file) as partial:
        save_file({"embedding": embedding.clone()}, partial)
