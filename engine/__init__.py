"""TI-RADS rules, imaging, models, training and inference. No Qt."""

import os

# The hub client reads these when it is first imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
# ONNX Runtime starts its uploader as it is imported, before its API could stop that.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
