"""What each experiment compares."""

from dataclasses import dataclass

from engine.models.encoder_spec import DEFAULT_ENCODER
from engine.training.presets import ABLATIONS, FLAMM_RATES, PRESETS, Settings

TEXT_ONLY = "text"
_HEADS = ("v1", "v2")
_CMCNET = PRESETS["cmcnet-biomedclip"]

# What two cores can manage: a small frozen encoder, so that each image passes through it once.
SMALL_SCALE: Settings = {
    "encoder": DEFAULT_ENCODER,
    "side": 224,
    "tuning": "frozen",
    "variants": 1,
    "learning_rate": 2e-3,
    "batch": 64,
    "epochs": 30,
    "split": "folds",
    "folds": 3,
    "repeats": 1,
}


@dataclass(frozen=True)
class Experiment:
    title: str
    arms: dict[str, Settings]  # differences are measured from the first that runs
    varies_encoder: bool = False
    shows_alignment: bool = False
    has_vqa: bool = False

    def at_scale(self, *, small: bool) -> dict[str, list[Settings]]:
        """Each arm's layers of settings."""
        kept = ("encoder", "side") if self.varies_encoder else ()
        shrink = {name: value for name, value in SMALL_SCALE.items() if name not in kept}
        return {name: [settings, shrink if small else {}] for name, settings in self.arms.items()}


EXPERIMENTS = {
    "encoders": Experiment(
        "Six encoders under e5", {name: PRESETS[f"flamm-{name}"] for name in FLAMM_RATES}, varies_encoder=True
    ),
    "ablation": Experiment(
        "FLaMM-Net ablation",
        {"baseline": PRESETS["baseline"]}
        | {f"{name}, heads {heads}": PRESETS[name] | {"heads": heads} for heads in _HEADS for name in ABLATIONS},
    ),
    "losses": Experiment(
        "CMCNet with and without the auxiliary and consistency losses",
        {
            f"{name}, heads {heads}": _CMCNET | {"heads": heads} | dict.fromkeys(dropped, 0.0)
            for heads in _HEADS
            for name, dropped in {
                "neither": ("auxiliary_weight", "consistency_weight"),
                "auxiliary": ("consistency_weight",),
                "consistency": ("auxiliary_weight",),
                "both": (),
            }.items()
        },
    ),
    "alignments": Experiment(
        "Four ways to align images with text",
        {
            name: _CMCNET | {"alignment": alignment}
            for name, alignment in (
                ("InfoNCE", "infonce"),
                ("centre loss", "centre"),
                ("CMCLoss L1", "cmc_l1"),
                ("CMCLoss L2", "cmc_l2"),
            )
        },
        shows_alignment=True,
    ),
    "comparison": Experiment(
        "CMCNet against FLaMM-Net and a visual question-answering model",
        {
            f"{network} as for {title}": PRESETS[f"{prefix}-{encoder}"]
            for encoder, title in (("biomedclip", "BiomedCLIP"), ("usfm", "USFM"))
            for prefix, network in (("flamm", "FLaMM-Net"), ("cmcnet", "CMCNet"))
        },
        has_vqa=True,
    ),
}
NAMES = (TEXT_ONLY, *EXPERIMENTS)  # in the paper's order
