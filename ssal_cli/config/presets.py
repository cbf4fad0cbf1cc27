"""Named sets of settings, as dotted keys. What a preset leaves out has its field's default."""

from typing import Any

DINOV2_SMALL, DINOV2_BASE = "vit_small_patch14_dinov2.lvd142m", "vit_base_patch14_dinov2.lvd142m"

DINOV2_LARGE = "vit_large_patch14_dinov2.lvd142m"
DEFAULT = "auto"
METHOD_VALUES_OF = {"auto": "fast", "accurate": "fast", "paper-small": "usb"}
"""Presets under which a method takes the values that it declares for another."""

_SHORT_RUNS: dict[str, Any] = {
    "fit_positions": True,
    "realign": {"agreed_only": True},
    "lora": {
        "steps": 700,
        "labeled_batch": 8,
        "unlabeled_ratio": 4,
        "adapter_rate": 1e-4,
        "head_rate": 5e-4,
        "ema": 0.99,
    },
    "full": {
        "steps": 700,
        "labeled_batch": 8,
        "unlabeled_ratio": 4,
        "backbone_rate": 2e-5,
        "layer_decay": 0.8,
        "ema": 0.999,
    },
}

FROM_SCRATCH: dict[str, Any] = {
    "tune": "full",
    "weights": "random",
    "image_size": 32,
    "network": {"head": "linear"},
    "full": {
        "labeled_batch": 64,
        "unlabeled_ratio": 7,
        "optimizer": "sgd",
        "backbone_rate": 0.03,
        "head_rate": 0.03,
        "weight_decay": 1e-3,
        "layer_decay": 1,
        "warmup": 0,
        "ema": 0.999,
    },
}
"""Replaces a preset's fine-tuning recipe for a wide ResNet, which has no pretrained weights."""

PRESETS: dict[str, dict[str, Any]] = {
    # The resolver replaces this encoder by the best that the pool affords.
    "auto": {"backbone": DINOV2_SMALL, "image_size": 112, "tune": "head", **_SHORT_RUNS},
    "fast": {"backbone": DINOV2_SMALL, "image_size": 112, "tune": "head", **_SHORT_RUNS},
    "accurate": {
        "backbone": DINOV2_BASE,
        "image_size": 224,
        "tune": "lora",
        **_SHORT_RUNS,
        "lora": _SHORT_RUNS["lora"] | {"steps": 2000, "labeled_batch": 16},
        "full": _SHORT_RUNS["full"] | {"steps": 2000, "labeled_batch": 16},
    },
    "usb": {
        "backbone": "vit_small_patch16_224.augreg_in21k_ft_in1k",
        "image_size": 224,
        "tune": "full",
        "network": {"head": "linear", "drop_path": 0.2},
        "lora": _SHORT_RUNS["lora"],
        "full": {
            "steps": 204_800,
            "labeled_batch": 8,
            "unlabeled_ratio": 1,
            "head_rate": 5e-4,
            "layer_decay": 0.5,
        },
    },
    # The conditions of the paper on re-alignment, shrunk to about a quarter of an hour of one core.
    "paper-small": {
        "backbone": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
        "image_size": 96,
        "tune": "full",
        "network": {"head": "linear", "drop_path": 0.1},
        "lora": _SHORT_RUNS["lora"],
        "full": {
            "steps": 2000,
            "labeled_batch": 8,
            "unlabeled_ratio": 4,
            "head_rate": 5e-4,
            "layer_decay": 0.5,
        },
    },
    "classic": {
        **FROM_SCRATCH,
        "backbone": "wrn-28-8",
        "weights": "pretrained",
        "lora": _SHORT_RUNS["lora"],
        "full": FROM_SCRATCH["full"] | {"steps": 2**20},
    },
}
