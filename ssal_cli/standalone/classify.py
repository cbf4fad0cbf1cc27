"""Classify images with the model in this folder: python classify.py IMAGE...

With model.onnx it needs numpy, pillow and onnxruntime. With model.safetensors alone it needs numpy, pillow,
safetensors and timm.
"""

import csv
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from decode import Decoding, UnreadableImage, open_image, to_square

HERE = Path(__file__).parent
Classifier = Callable[[np.ndarray], np.ndarray]
"""From N x 3 x side x side bytes to a probability for each class."""


def from_onnx() -> Classifier:
    import onnxruntime

    session = onnxruntime.InferenceSession(HERE / "model.onnx", providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {"images": images})[0]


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


def main(files: list[str]) -> None:
    config = json.loads((HERE / "config.json").read_text())
    classify = from_onnx() if (HERE / "model.onnx").exists() else from_safetensors(config)
    decoding, table = Decoding(config["side"], config["white"]), csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["path", "label", "confidence"])
    for file in files:
        try:
            belief = classify(to_square(open_image(Path(file).read_bytes()), decoding)[None])[0]
            table.writerow([file, config["classes"][belief.argmax()], f"{belief.max():.4f}"])
        except (OSError, UnreadableImage) as reason:
            print(f"Skipped {file}: {reason}", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
