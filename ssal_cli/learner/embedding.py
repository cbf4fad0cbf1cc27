"""Features drawn towards their neighbours, in a way that also serves images outside the pool."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.geometry import graph
from ssal_cli.geometry.distances import blocks, unit
from ssal_cli.learner.tensors import TensorModule

ANCHORS, NEIGHBOURS = 4096, 10


class Embedder(TensorModule):
    """Mixes an image's centred features with the smoothed ones of its nearest anchors."""

    centre: Tensor
    anchors: Tensor
    smoothed: Tensor

    def forward(self, features: Tensor) -> Tensor:
        points = F.normalize(F.normalize(features) - self.centre)
        cosines, nearest = (points @ self.anchors.T).topk(min(NEIGHBOURS, len(self.anchors)))
        weights = (10 * cosines).softmax(1)
        return F.normalize(0.5 * points + (weights[:, :, None] * self.smoothed[nearest]).sum(1))


def prepare(features: Tensor, remember: graph.Remember) -> tuple[Embedder, Tensor]:
    """The pool's embedder, and the pool's embeddings, which take the place of `features`."""
    count = min(ANCHORS, len(features))
    sample = unit(features[torch.arange(count, device=features.device) * len(features) // count])
    centre = sample.mean(0)
    anchors = unit(sample - centre)
    neighbours = graph.nearest_neighbours(anchors, NEIGHBOURS)[0]
    smoothed = graph.smooth(anchors, neighbours, torch.arange(count, device=features.device), 3, 0.7)
    embedder = Embedder(centre=centre, anchors=anchors, smoothed=smoothed)
    for block in blocks(features, count):
        features[block] = embedder(features[block])
    return embedder, features
