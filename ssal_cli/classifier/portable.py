"""A trained network as one plain float32 module, from the decoder's squares to probabilities."""

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from ssal_cli.classifier.network import Network
from ssal_cli.encoders.module import resizing


class Portable(nn.Module):
    """Takes N x 3 x side x side bytes, or ready-made features where the network has no encoder."""

    resize: Tensor

    def __init__(self, network: Network, side: int) -> None:
        super().__init__()
        for layer in list(network.modules()):
            if parametrize.is_parametrized(layer):
                parametrize.remove_parametrizations(layer, "weight")
        self.network, self.side = network.float().cpu(), side
        self.size = size = network.encoder.size if network.encoder else side
        self.register_buffer("resize", resizing(side, size))
        self.eval().requires_grad_(False)

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.network.encoder:
            return self.network(self.network.standardize(inputs)).logits.softmax(1)
        pixels = inputs.float()
        if self.side != self.size:
            pixels = self.resize @ pixels @ self.resize.T
        if self.side > self.size:
            pixels = pixels.round().clamp(0, 255)
        return self.network(pixels).logits.softmax(1)

    def tensors(self) -> dict[str, Tensor]:
        """All weights, with LoRA merged in and the head as a plain linear layer."""
        weight, bias = self.network.head.as_linear()
        state = {name.removeprefix("encoder."): value for name, value in self.network.state_dict().items()}
        state |= {"head.weight": weight, "head.bias": bias, "resize": self.resize}
        del state["head.scale"]
        return {
            name: value.detach().clone(memory_format=torch.contiguous_format) for name, value in state.items()
        }
