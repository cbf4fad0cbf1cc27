"""Optimiser, learning-rate schedule and weight average."""

import copy
import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ssal_cli.classifier.network import Network
from ssal_cli.training.config import Stage
from ssal_cli.training.objective import Objective


def build_optimizer(objective: Objective, stage: Stage) -> torch.optim.Optimizer:
    network = objective.network
    rates = dict.fromkeys(
        [*network.head.parameters(), *objective.method_modules.parameters()], stage.head_rate
    )
    if network.adapter:
        rates |= dict.fromkeys(network.adapter.parameters(), stage.adapter_rate)
    if network.encoder:
        for weights, share in _layers(network.encoder.body, stage.layer_decay):
            rates |= dict.fromkeys(weights, share * stage.backbone_rate)
    grouped: dict[tuple[float, float], list[Tensor]] = {}
    for weight, rate in rates.items():
        if weight.requires_grad:
            decay = stage.weight_decay if weight.ndim > 1 else 0
            grouped.setdefault((rate, decay), []).append(weight)
    groups = [
        {"params": each, "peak": rate, "weight_decay": decay} for (rate, decay), each in grouped.items()
    ]
    options: dict[str, Any] = {"fused": not network.centre.is_meta}
    if stage.optimizer == "adamw":
        return torch.optim.AdamW(groups, **options)
    optimizer = torch.optim.SGD(groups, momentum=0.9, nesterov=True, **options)
    # Fused SGD leaves its momentum uninitialised if the loss scaler skips the first step.
    for learning in chain(*grouped.values()):
        optimizer.state[learning]["momentum_buffer"] = torch.zeros_like(learning)
    return optimizer


def _layers(body: nn.Module, decay: float) -> list[tuple[Iterable[nn.Parameter], float]]:
    if decay == 1:
        return [(body.parameters(), 1)]
    from timm.optim import param_groups_layer_decay

    return [
        (group["params"], group["lr_scale"]) for group in param_groups_layer_decay(body, layer_decay=decay)
    ]


def rate_factor(step: int, stage: Stage) -> float:
    """A linear warm-up, then FixMatch's cosine, which ends at a fifth of the peak."""
    warmup = stage.warmup * stage.steps
    if step < warmup:
        return min(1, (step + 1) / warmup)
    return math.cos(7 * math.pi / 16 * (step - warmup) / (stage.steps - warmup))


def statistics(network: Network) -> list[Tensor]:
    """Batch norm's running means and variances."""
    return [buffer for name, buffer in network.named_buffers() if "running_" in name]


class WeightAverage:
    """A copy of the network that follows its weights as a moving average. Frozen weights are shared."""

    def __init__(self, network: Network, momentum: float) -> None:
        frozen = {id(weight): weight for weight in network.parameters() if not weight.requires_grad}
        self.network = copy.deepcopy(network, frozen).eval()
        self._average = get_ema_multi_avg_fn(momentum)
        self._live, self._averaged = self._moving(network), self._moving(self.network)

    def update(self) -> None:
        self._average(self._averaged, self._live, None)

    @staticmethod
    def _moving(network: Network) -> list[Tensor]:
        return [*(weight for weight in network.parameters() if weight.requires_grad), *statistics(network)]
