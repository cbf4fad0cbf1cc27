"""The part of a trained network that follows its encoder."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from ssal_cli.classifier.network import Network, NetworkConfig
from ssal_cli.learner import HeadOutput, Novelty

NOVELTY = "novelty."


class NetworkHead(nn.Module):
    """From an encoder's features to a prediction, like the closed-form learner's `QuickHead`."""

    def __init__(self, network: Network, novelty: Novelty | None) -> None:
        """It shares the network's layers. Without `novelty`, no image counts as novel."""
        super().__init__()
        self.network, self.novelty = network, novelty

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        """The layers' kinds and sizes follow from the tensors."""
        classes, width = tensors["head.weight"].shape
        adapter = tensors.get("adapter.expand.weight")
        config = NetworkConfig(
            head="linear" if "head.bias" in tensors else "cosine",
            adapter_width=1 if adapter is None else len(adapter),
        )
        with torch.device("meta"):
            network = Network(width, classes, config, adapted=adapter is not None)
        network.load_state_dict({name: tensors[name] for name in network.state_dict()}, assign=True)
        has_novelty = any(name.startswith(NOVELTY) for name in tensors)
        return cls(network, Novelty.from_tensors(tensors, NOVELTY) if has_novelty else None).eval()

    def tensors(self) -> dict[str, Tensor]:
        state = {name.removeprefix("network."): value for name, value in self.state_dict().items()}
        return {name: value for name, value in state.items() if not name.startswith("encoder.")}

    def forward(self, features: Tensor) -> HeadOutput:
        output = self.network(self.network.standardize(features) if self.network.adapter else features)
        novelty = self.novelty(output.features) if self.novelty else torch.zeros_like(output.logits[:, 0])
        return HeadOutput(output.features, output.logits, novelty)
