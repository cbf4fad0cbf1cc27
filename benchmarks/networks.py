"""The settings that give ssal each network that is measured."""

import json
from dataclasses import dataclass
from typing import Any

from benchmarks.bench import Bench
from benchmarks.synthetic import SIDE, WIDTH
from ssal_cli.config.resolve import resolve
from ssal_cli.training.config import TrainConfig

VIT, WRN = "ViT-S", "WRN-28-2"
CACHED, LORA = "`fast`, cached features", "`fast`, LoRA"


@dataclass(frozen=True)
class Case:
    preset: str
    tune: str
    width: int = WIDTH
    """Of the cached features, under the tuning modes that start from them."""


CASES = {
    CACHED: Case("fast", "head"),
    LORA: Case("fast", "lora"),
    VIT: Case("usb", "full"),
    WRN: Case("classic", "full"),
    "`usb`": Case("usb", "full"),
    "`classic`": Case("classic", "full"),
    "`accurate`": Case("accurate", "lora", 768),
}


def vit_depth(bench: Bench) -> int:
    return 1 if bench.sizes.quick else 12


def config_of(bench: Bench, name: str, **changes: Any) -> TrainConfig:
    case = CASES[name]
    settings: dict[str, Any] = {"preset": case.preset, "tune": case.tune, "weights": "random"}
    if name == VIT:
        settings |= {"backbone": _vit(bench, patch_size=2, depth=vit_depth(bench)), "image_size": SIDE}
    elif name == WRN:
        settings["backbone"] = "wrn-28-2"
    elif bench.sizes.quick:
        settings |= {"backbone": stand_in(bench, case.width), "image_size": SIDE}
    if bench.sizes.quick:
        settings |= {f"{case.tune}.labeled_batch": 2, f"{case.tune}.unlabeled_ratio": 1}
    return resolve(settings | {"ssl": "fixmatch", "device": bench.device} | changes)


def stand_in(bench: Bench, width: int = WIDTH) -> str:
    """A backbone that costs next to nothing, to fill a cache with features as wide as the real ones."""
    return _vit(bench, patch_size=SIDE, depth=1, embed_dim=width, mlp_ratio=0.125)


def backbone_options(bench: Bench, real: bool) -> tuple[object, ...]:
    """For the command line: the backbone of `fast`, or the stand-in."""
    cheap = () if real and not bench.sizes.quick else ("--backbone", stand_in(bench), "--image-size", SIDE)
    return ("--preset", "fast", "--weights", "random", *cheap)


def _vit(bench: Bench, **arguments: float) -> str:
    """timm builds a variant of its ViT-S from a folder that describes it."""
    folder = bench.scratch / "-".join(["vit", *map(str, arguments.values())])
    folder.mkdir(exist_ok=True)
    description = {
        "architecture": "vit_small_patch16_224",
        "model_args": {"img_size": SIDE, **arguments},
        "pretrained_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3, "input_size": [3, SIDE, SIDE]},
    }
    (folder / "config.json").write_text(json.dumps(description))
    return f"local-dir:{folder}"
