"""A step whose activations do not fit in memory, with the same batch, losses and gradients.

Methods compute their losses on the whole batch's outputs, so gradients cannot simply be summed over parts.
Instead the network keeps only the outputs of each part, and runs that part again in the backward pass.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ssal_cli.classifier.network import Output
from ssal_cli.compute.devices import upload

Run = Callable[[Tensor], Output]

USABLE = 0.7
"""Share of the free memory. The rest is for the batch, the backward pass's own tensors and fragmentation."""
KEPT_WHOLE = 0.75
"""Share of the limit that undivided passes may take, so that the parts of a later pass are never tiny."""


class MicroBatches:
    """Runs the passes of a step so that at most `limit` images have their activations in memory."""

    def __init__(self) -> None:
        self.limit: int | None = None
        self.begin_step()

    def begin_step(self) -> None:
        self._kept = self._passed = 0

    def halve(self) -> bool:
        """After a step has run out of memory. False if no pass can be divided any further."""
        held = min(self._passed, self.limit or self._passed)
        if held > 1:
            self.limit = held // 2
        return held > 1

    def within_limit(self, run: Run) -> Run:
        return lambda inputs: self._pass(run, inputs) if inputs.ndim == 4 else run(inputs)

    def _pass(self, run: Run, images: Tensor) -> Output:
        self._passed += len(images)
        if self.limit is None:
            return run(images)
        if not torch.is_grad_enabled():
            return _in_parts(run, images, self.limit)
        if self._kept + len(images) <= KEPT_WHOLE * self.limit:
            self._kept += len(images)
            return run(images)
        return _in_parts(
            lambda part: checkpoint(run, part, use_reentrant=False), images, self.limit - self._kept
        )


def _in_parts(run: Run, images: Tensor, size: int) -> Output:
    """Dealt out like cards, so that batch norm sees some of every view in each part."""
    count = -(-len(images) // size)
    if count == 1:
        return run(images)
    outputs = [run(images[first::count]) for first in range(count)]
    dealt = np.concatenate([np.arange(first, len(images), count) for first in range(count)])
    places = upload(np.argsort(dealt), images.device)
    features = torch.cat([output.features for output in outputs])
    logits = torch.cat([output.logits for output in outputs])
    return Output(features.index_select(0, places), logits.index_select(0, places))


def images_that_fit(network: nn.Module, run: Run, image: Tensor, free: int) -> int:
    """How many images like this one have room for their activations in `free` bytes. Two passes count it."""
    weights = {weight.untyped_storage() for weight in network.parameters()}

    def saved_bytes(count: int) -> int:
        saved: set[torch.UntypedStorage] = set()
        with torch.autograd.graph.saved_tensors_hooks(lambda each: saved.add(each.untyped_storage()), _never):
            run(image.repeat(count, 1, 1, 1))
        return sum(storage.nbytes() for storage in saved - weights)

    two, three = saved_bytes(2), saved_bytes(3)
    per_image = max(1, three - two)
    # A gradient and the optimiser's two moments for each weight that learns.
    learning = 3 * sum(weight.nbytes for weight in network.parameters() if weight.requires_grad)
    room = USABLE * free - learning - (two - 2 * per_image)
    return max(1, int(room // per_image))


def _never(_: None) -> Tensor:
    raise AssertionError("A pass that is only counted has no backward pass.")
