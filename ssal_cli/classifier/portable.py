"""A classifier as one plain float32 module, from the decoder's squares to its predictions."""

import copy

import torch
from torch import Tensor, nn

from ssal_cli.classifier.classifier import Classifier
from ssal_cli.classifier.network_head import NetworkHead
from ssal_cli.encoders.module import resizing

OUTPUTS = ("probabilities", "confidence", "novelty")


class Resize(nn.Module):
    """From stored bytes to the pixels that the encoder takes, rounded as they were in training."""

    matrix: Tensor

    def __init__(self, side: int, size: int) -> None:
        super().__init__()
        self.side, self.size = side, size
        self.register_buffer("matrix", resizing(side, size))

    def forward(self, images: Tensor) -> Tensor:
        pixels = images.float()
        if self.side != self.size:
            pixels = self.matrix @ pixels @ self.matrix.T
        return pixels.round().clamp(0, 255) if self.side > self.size else pixels


class Decide(nn.Module):
    """From features to `OUTPUTS`."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.head = copy.deepcopy(classifier.head).float().cpu()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        _, logits, novelty = self.head(features)
        probabilities = logits.softmax(1)
        return probabilities, probabilities.amax(1) * (1 - novelty), novelty

    def tensors(self) -> dict[str, Tensor]:
        """A network's head is given as a plain linear layer."""
        if not isinstance(self.head, NetworkHead):
            return self.head.state_dict()
        weight, bias = self.head.network.head.as_linear()
        tensors = self.head.tensors() | {"head.weight": weight, "head.bias": bias}
        del tensors["head.scale"]
        return tensors


class Portable(nn.Module):
    """From N x 3 x side x side bytes, or from ready-made features, to `OUTPUTS`."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        images = classifier.description.images
        self.resize = Resize(images.side, images.encoder.size) if images else None
        self.encoder = classifier.encoder_module() if images else None
        self.decide = Decide(classifier)
        self.eval().requires_grad_(False)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.decide(self.encoder(self.resize(inputs)) if self.encoder and self.resize else inputs)

    def tensors(self) -> dict[str, Tensor]:
        """All weights, with LoRA merged in."""
        tensors = self.decide.tensors()
        if self.encoder and self.resize:
            tensors |= self.encoder.state_dict() | {"resize": self.resize.matrix}
        return {
            name: each.detach().clone(memory_format=torch.contiguous_format) for name, each in tensors.items()
        }
