"""A classifier, with its classes and preprocessing, in forms that need no ssal."""

import inspect
import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor

from ssal_cli import __version__
from ssal_cli.classifier.classifier import Classifier
from ssal_cli.classifier.network_head import NetworkHead
from ssal_cli.classifier.tracing import NotTraceable
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.encoders.pixels import resizing

PREPROCESSING = (
    "Apply the EXIF orientation, convert to 8-bit sRGB (`white` is 255 in deeper images), and squeeze to "
    "side x side with Pillow's bicubic filter. Pass uint8, N x 3 x side x side. The model does the rest."
)
LARGEST_ONNX = 2**31


class Export:
    """The contents of the files. Both kinds of model file carry the config in their metadata."""

    def __init__(self, classifier: Classifier, round_number: int, metadata: Mapping[str, str] = {}) -> None:
        self._classifier, self._round, self._more_metadata = classifier, round_number, metadata

    @property
    def has_tensors(self) -> bool:
        """Whether `safetensors` works. It does not for an encoder that is only a graph."""
        return self._classifier.description.images is None or self._classifier.has_module

    @cached_property
    def config(self) -> dict[str, Any]:
        description, head = self._classifier.description, self._classifier.head
        config = {"ssal_version": __version__, "round": self._round, "classes": description.classes}
        config["head"] = description.head
        if isinstance(head, NetworkHead):
            network = head.network
            config |= {"adapter": network.adapter is not None, "cosine_head": network.head.bias is None}
        images, module = description.images, self._module
        if images is None:
            return config | {"input": "embeddings", "width": description.width}
        config |= {
            "input": "images",
            "preprocessing": PREPROCESSING,
            "side": images.side,
            "white": images.white,
        }
        config |= {"backbone": images.encoder.name, "image_size": images.encoder.size}
        if module is None:
            return config
        takes_size = "img_size" in inspect.signature(type(module.body)).parameters
        return config | {
            "timm_name": self._classifier.encoder.timm_name,
            "backbone_options": {"img_size": images.encoder.size} if takes_size else {},
            "mean": (module.mean.flatten() / 255).tolist(),
            "std": (module.deviation.flatten() / 255).tolist(),
        }

    def safetensors(self) -> bytes:
        """All weights, with LoRA merged in."""
        tensors, images = self._head_tensors(), self._classifier.description.images
        if images and self._module is None:
            raise UsageError(f"{images.encoder.name} is here only as an ONNX graph. Use --format onnx.")
        if images and self._module:
            tensors |= self._module.state_dict()
            tensors["resize"] = torch.from_numpy(resizing(images.side, images.encoder.size))
        apart = {
            name: each.detach().cpu().clone(memory_format=torch.contiguous_format)
            for name, each in tensors.items()
        }
        return save(apart, self._metadata)

    def onnx(self) -> bytes:
        try:
            joined = self._classifier.graphs().joined()
        except NotTraceable as error:
            raise SsalError(f"{error} Use --format safetensors.") from None
        if sum(array.nbytes for array in joined.weights.values()) >= LARGEST_ONNX:
            raise SsalError("An ONNX file cannot hold more than 2 GB. Use --format safetensors.")
        model = joined.whole()
        for key, value in self._metadata.items():
            model.metadata_props.add(key=key, value=value)
        return model.SerializeToString()

    @cached_property
    def _module(self) -> EncoderModule | None:
        classifier = self._classifier
        return (
            classifier.encoder_module() if classifier.description.images and classifier.has_module else None
        )

    def _head_tensors(self) -> dict[str, Tensor]:
        """A network's last layer is given as a plain linear one."""
        head = self._classifier.head
        if not isinstance(head, NetworkHead):
            return head.state_dict(prefix="quick.")
        weight, bias = head.network.head.as_linear()
        tensors = head.tensors() | {"head.weight": weight, "head.bias": bias}
        del tensors["head.scale"]
        return tensors

    @property
    def _metadata(self) -> dict[str, str]:
        return {
            "config": json.dumps(self.config),
            "classes": json.dumps(self._classifier.classes),
            **self._more_metadata,
        }
