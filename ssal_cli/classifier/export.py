"""A classifier, with its classes and preprocessing, in forms that need no ssal."""

import inspect
import json
from functools import cached_property
from typing import Any

import torch
from safetensors.torch import save

from ssal_cli import __version__
from ssal_cli.classifier.classifier import Classifier
from ssal_cli.classifier.network_head import NetworkHead
from ssal_cli.classifier.portable import OUTPUTS, Portable
from ssal_cli.classifier.tracing import traced

PREPROCESSING = (
    "Apply the EXIF orientation, convert to 8-bit sRGB (`white` is 255 in deeper images), and squeeze to "
    "side x side with Pillow's bicubic filter. Pass uint8, N x 3 x side x side. The model does the rest."
)


class Export:
    """The contents of the files. Both kinds of model file carry the config in their metadata."""

    def __init__(self, classifier: Classifier, round_number: int) -> None:
        self._classifier, self._round = classifier, round_number

    @cached_property
    def config(self) -> dict[str, Any]:
        description, head = self._classifier.description, self._classifier.head
        config = {"ssal_version": __version__, "round": self._round, "classes": description.classes}
        config["head"] = description.head
        if isinstance(head, NetworkHead):
            config |= {
                "adapter": head.network.adapter is not None,
                "cosine_head": head.network.head.bias is None,
            }
        if description.images is None:
            return config | {"input": "embeddings", "width": description.width}
        images, module = description.images, self._portable.encoder
        assert module is not None
        takes_size = "img_size" in inspect.signature(type(module.body)).parameters
        return config | {
            "input": "images",
            "preprocessing": PREPROCESSING,
            "side": images.side,
            "white": images.white,
            "backbone": images.encoder.name,
            "backbone_options": {"img_size": images.encoder.size} if takes_size else {},
            "image_size": images.encoder.size,
            "mean": (module.mean.flatten() / 255).tolist(),
            "std": (module.deviation.flatten() / 255).tolist(),
        }

    def safetensors(self) -> bytes:
        return save(self._portable.tensors(), self._metadata)

    def onnx(self) -> bytes:
        description = self._classifier.description
        if images := description.images:
            name, example = "images", torch.zeros(2, 3, images.side, images.side, dtype=torch.uint8)
        else:
            name, example = "embeddings", torch.zeros(2, description.width)
        model = traced(self._portable, example, name, OUTPUTS)
        for key, value in self._metadata.items():
            model.metadata_props.add(key=key, value=value)
        return model.SerializeToString()

    @cached_property
    def _portable(self) -> Portable:
        return Portable(self._classifier)

    @property
    def _metadata(self) -> dict[str, str]:
        return {"config": json.dumps(self.config), "classes": json.dumps(self._classifier.classes)}
