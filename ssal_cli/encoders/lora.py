"""Low-rank adaptation (Hu et al., 2022)."""

import copy
import re
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

ATTENTION = re.compile(r"attn|^model\..*attention")
"""In a layer's name. The second form is for the models of transformers."""
Module = TypeVar("Module", bound=nn.Module)


class LowRank(nn.Module):
    """Added to the weight, not to the layer's output: some models read `weight` without calling the layer."""

    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        inputs = weight[0].numel()
        self.down = nn.Parameter(torch.empty(rank, inputs).uniform_(-1, 1) * inputs**-0.5)
        self.up = nn.Parameter(torch.zeros(len(weight), rank))

    def forward(self, weight: Tensor) -> Tensor:
        return torch.addmm(weight.flatten(1), self.up, self.down).view(weight.shape)


def add_lora(body: nn.Module, rank: int) -> None:
    """Freeze the body and adapt its attention projections, or all its layers if it has no attention."""
    body.requires_grad_(False)
    layers = {name: layer for name, layer in body.named_modules() if isinstance(layer, nn.Linear | nn.Conv2d)}
    attention = [layer for name, layer in layers.items() if ATTENTION.search(name)]
    for layer in attention or layers.values():
        parametrize.register_parametrization(layer, "weight", LowRank(layer.weight, rank))


def merge_lora(module: Module) -> Module:
    """A copy for inference on the CPU, in float32, with any LoRA layers added into its weights."""
    merged = copy.deepcopy(module).float().cpu().eval().requires_grad_(False)
    for layer in list(merged.modules()):
        if any(
            isinstance(part, LowRank) for part in getattr(layer, "parametrizations", nn.Module()).modules()
        ):
            # `remove_parametrizations` would alter a class that the copy shares with the original.
            weight, layer.__class__ = layer.weight, parametrize.type_before_parametrizations(layer)
            del layer.parametrizations
            layer.weight = nn.Parameter(weight, requires_grad=False)  # type: ignore[arg-type]
    return merged
