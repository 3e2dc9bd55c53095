"""TI-RADS rules, imaging, models, training and inference. No Qt."""

import os
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from engine.api import Model

# The hub client reads these when it is first imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
# ONNX Runtime starts its uploader as it is imported, before its API could stop that.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def load(folder: str | os.PathLike[str] | None = None, runtime: Literal["auto", "cpu", "exact"] = "auto") -> "Model":
    """The starter model, or the one in a model folder."""
    from engine.api import Model  # here, so that importing the package stays light

    return Model(folder, runtime)
