"""Classify images with the model in this folder: python classify.py IMAGE_OR_FOLDER...

With model.onnx it needs numpy, pillow and onnxruntime. With model.safetensors alone it needs numpy, pillow,
safetensors and timm.
"""

import argparse
import csv
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from decode import SUFFIXES, Decoding, UnreadableImage, open_image, to_square
from prediction import Prediction

HERE = Path(__file__).parent
Classifier = Callable[[np.ndarray], Prediction]
"""It takes N x 3 x side x side bytes."""


def from_onnx(config: dict[str, Any]) -> Classifier:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(HERE / "model.onnx", providers=["CPUExecutionProvider"])
    return lambda images: Prediction(
        config["classes"], *session.run(["logits", "novelty"], {"images": images})
    )


def from_safetensors(config: dict[str, Any]) -> Classifier:
    if not config.get("timm_name"):
        sys.exit(f"timm cannot build {config['backbone']}. Export the model with --format onnx.")
    import timm
    import torch
    from head import Novelty, QuickHead
    from safetensors.torch import load_file
    from torch.nn import functional as F

    weights = load_file(HERE / "model.safetensors")

    def under(prefix: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(prefix): each for name, each in weights.items() if name.startswith(prefix)}

    def linear(name: str, inputs: torch.Tensor) -> torch.Tensor:
        return F.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])

    body = timm.create_model(config["timm_name"], num_classes=0, **config["backbone_options"]).eval()
    body.load_state_dict(under("body."))
    quick = QuickHead.from_tensors(under("quick.")) if config["head"] == "quick" else None
    novelty_of = Novelty.from_tensors(weights, "novelty.") if under("novelty.") else None

    def network(features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if config["adapter"]:
            features, gain = F.normalize(features - weights["centre"]), features.shape[1] ** 0.5
            features += linear("adapter.project", F.gelu(linear("adapter.expand", features * gain))) / gain
        features = F.normalize(features) if config["cosine_head"] else features
        return linear("head", features), novelty_of(features) if novelty_of else torch.zeros(len(features))

    @torch.no_grad()
    def classify(images: np.ndarray) -> Prediction:
        pixels = weights["resize"] @ torch.tensor(images).float() @ weights["resize"].T
        if config["side"] > config["image_size"]:
            pixels = pixels.round().clamp(0, 255)
        features = body((pixels - weights["mean"]) / weights["deviation"])
        logits, novelty = quick(features)[1:3] if quick else network(features)
        return Prediction(config["classes"], logits.numpy(), novelty.numpy())

    return classify


def images_in(paths: list[Path]) -> list[Path]:
    found = []
    for path in paths:
        inside = (
            file for file in path.rglob("[!.]*") if file.suffix.lower() in SUFFIXES and not file.is_dir()
        )
        found += sorted(inside) if path.is_dir() else [path]
    return found


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if re.match(r"'*[=+\-@\t\r]", cell) else cell


def main() -> int:
    parser = argparse.ArgumentParser(description="Classify images, and print a CSV table.")
    parser.add_argument("paths", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    files = images_in(parser.parse_args().paths)
    if not files:
        parser.error("there are no images there")
    config = json.loads((HERE / "config.json").read_bytes())
    classify = (from_onnx if (HERE / "model.onnx").exists() else from_safetensors)(config)
    decoding, table = Decoding(config["side"], config["white"]), csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["path", "label", "confidence", "runner_up", "novelty"])
    skipped = 0
    for file in files:
        try:
            said = classify(to_square(open_image(file.read_bytes()), decoding)[None])
        except (OSError, UnreadableImage) as reason:
            print(f"Skipped {file}: {reason}", file=sys.stderr)
            skipped += 1
            continue
        path, label, runner_up = map(as_text, (str(file), said.labels[0], said.runners_up[0]))
        table.writerow([path, label, f"{said.confidence[0]:.4f}", runner_up, f"{said.novelty[0]:.4f}"])
    return 1 if skipped else 0


if __name__ == "__main__":
    sys.exit(main())
