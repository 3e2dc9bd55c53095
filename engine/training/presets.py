"""Named recipes, as their differences from the default."""

from typing import Any

Settings = dict[str, Any]

# The paper gives no gamma, margin, loss weights, pooling or widths. Those are ours.
_PAPER: Settings = {
    "pooling": "global",
    "statistics": False,
    "tuning": "full",
    "branch_width": 256,
    "labels": "paper",
    "focal_gamma": 2.0,
    "class_balance": 0.0,
    "auxiliary_weight": 1.0,
    "epochs": 50,
    "select_by": "level_accuracy",
    "members": 1,
    "split": "holdout",
    "scanner_variety": 0.5,
    "risk_weight": 0.0,
    "finder_steps": 0,
}
_FLAMM = _PAPER | {"alignment": "none", "batch": 4}
_CMCNET = _PAPER | {"batch": 128, "consistency_weight": 0.5}
FLAMM_RATES = {
    "usfm": 1e-5,
    "biomedclip": 1e-5,
    "samus": 1e-5,
    "resnet50": 1e-3,
    "densenet": 1e-3,
    "efficientnet": 1e-3,
}

_PARTS: dict[str, Settings] = {
    "crop": {"region": "box"},
    "two views": {"views": "all"},
    "consistency": {"consistency_weight": 0.5},
    "auxiliary": {"auxiliary_weight": 1.0},
}
ABLATIONS = {
    "e1": ("auxiliary",),
    "e2": ("crop",),
    "e3": ("crop", "auxiliary"),
    "e4": ("crop", "two views"),
    "e5": ("crop", "two views", "auxiliary"),
    "e6": ("crop", "two views", "consistency"),
    "e7": ("crop", "two views", "consistency", "auxiliary"),
}
_BARE = _FLAMM | {
    "encoder": "usfm",
    "learning_rate": 1e-5,
    "region": "scan",
    "views": "transverse",
    "auxiliary_weight": 0.0,
}

_MOBILENET: Settings = {
    "encoder": "mobilenet",
    "tuning": "full",
    "branch_width": 128,
    "dropout": 0.2,
    "scanner_variety": 1.0,
    "class_balance": 0.25,
    "epochs": 20,
    "encoder_learning_rate": 7e-4,
    "select_by": "last",
    "members": 1,
    "split": "holdout",
    "finder_steps": 3000,
}

PRESETS: dict[str, Settings] = {
    "default": {},
    "quick": {"variants": 1, "epochs": 15, "members": 2, "folds": 2, "repeats": 1}
    | {"finder_steps": 80, "finder_images": 40, "steadiness_nodules": 0},
    "mobilenet": _MOBILENET,
    "starter": _MOBILENET | {"finder_steps": 6000, "steadiness_nodules": 300},
    "tuned": {
        "tuning": "partial",
        "encoder_learning_rate": 3e-5,
        "epochs": 15,
        "members": 1,
        "split": "holdout",
    },
    **{f"flamm-{name}": _FLAMM | {"encoder": name, "learning_rate": rate} for name, rate in FLAMM_RATES.items()},
    "cmcnet-usfm": _CMCNET
    | {"encoder": "usfm", "learning_rate": 1e-5, "epochs": 200, "heads": "v2", "alignment": "cmc_l1"},
    "cmcnet-biomedclip": _CMCNET | {"encoder": "biomedclip", "learning_rate": 1e-3},
    "baseline": _BARE | {"tasks": "level", "focal_gamma": 0.0},
    **{
        name: _BARE | {key: value for part in parts for key, value in _PARTS[part].items()}
        for name, parts in ABLATIONS.items()
    },
}


def suited_to(nodules: int, *, carrying_on: bool) -> Settings:
    """What to do when nothing is asked for. A model that is carried on keeps its encoder as it is."""
    if nodules > 1000 and not carrying_on:
        return _MOBILENET
    gently: Settings = {"learning_rate": 5e-4, "finder_steps": 200} if carrying_on else {}
    if nodules <= 500:
        return gently
    if nodules <= 1500:  # repeats steady the figures of a small set; a larger one has no need of them
        return gently | {"repeats": 1}
    return gently | {"split": "holdout", "variants": 2, "epochs": 20, "batch": 64}
