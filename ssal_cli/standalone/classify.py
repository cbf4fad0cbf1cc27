"""Classify images with the model in this folder: python classify.py IMAGE_OR_FOLDER...

With model.onnx it needs numpy, pillow and onnxruntime. With model.safetensors alone it needs numpy, pillow,
safetensors and timm.
"""

import argparse
import csv
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from decode import SUFFIXES, Decoding, UnreadableImage, open_image, to_square

HERE = Path(__file__).parent
Classifier = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From N x 3 x side x side bytes to the probability of each class, and the chance that it is none of them."""


def from_onnx() -> Classifier:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(HERE / "model.onnx", providers=["CPUExecutionProvider"])
    return lambda images: session.run(["probabilities", "novelty"], {"images": images})


def from_safetensors(config: dict[str, Any]) -> Classifier:
    import timm
    import torch
    from safetensors.torch import load_file
    from torch.nn import functional as F

    weights = load_file(HERE / "model.safetensors")
    body = timm.create_model(config["backbone"], num_classes=0, **config["backbone_options"]).eval()
    body.load_state_dict({name[5:]: value for name, value in weights.items() if name.startswith("body.")})

    def linear(name: str, inputs: torch.Tensor) -> torch.Tensor:
        return F.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])

    @torch.no_grad()
    def classify(images: np.ndarray) -> np.ndarray:
        pixels = weights["resize"] @ torch.tensor(images).float() @ weights["resize"].T
        if config["side"] > config["image_size"]:
            pixels = pixels.round().clamp(0, 255)
        features = body((pixels - weights["mean"]) / weights["deviation"])
        if config["adapter"]:
            features, gain = F.normalize(features - weights["centre"]), features.shape[1] ** 0.5
            features += linear("adapter.project", F.gelu(linear("adapter.expand", features * gain))) / gain
        return linear("head", F.normalize(features) if config["cosine_head"] else features).softmax(1).numpy()

    return classify


def images_in(paths: list[Path]) -> list[Path]:
    found = []
    for path in paths:
        inside = (file for file in path.rglob("[!.]*") if file.suffix.lower() in SUFFIXES)
        found += sorted(inside) if path.is_dir() else [path]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description="Classify images, and print a CSV table.")
    parser.add_argument("paths", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    files = images_in(parser.parse_args().paths)
    if not files:
        parser.error("there are no images there")
    config = json.loads((HERE / "config.json").read_bytes())
    classify = from_onnx() if (HERE / "model.onnx").exists() else from_safetensors(config)
    decoding, table = Decoding(config["side"], config["white"]), csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["path", "label", "confidence", "runner_up", "novelty"])
    skipped = 0
    for file in files:
        try:
            (probabilities,), (novelty,) = classify(to_square(open_image(file.read_bytes()), decoding)[None])
        except (OSError, UnreadableImage) as reason:
            print(f"Skipped {file}: {reason}", file=sys.stderr)
            skipped += 1
            continue
        best, second = (config["classes"][column] for column in np.argsort(-probabilities, kind="stable")[:2])
        confidence = probabilities.max() * (1 - novelty)
        table.writerow(
            [as_text(str(file)), as_text(best), f"{confidence:.4f}", as_text(second), f"{novelty:.4f}"]
        )
    return 1 if skipped else 0


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


if __name__ == "__main__":
    sys.exit(main())
