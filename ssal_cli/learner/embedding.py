"""What the learner takes from the pool alone: a metric, and anchors that stand for its neighbour graph."""

import numpy as np
import torch
from torch import Tensor

from ssal_cli.common.progress import track
from ssal_cli.compute.devices import inner
from ssal_cli.geometry import graph
from ssal_cli.geometry.distances import best_match, blocks, unit
from ssal_cli.geometry.kmeans import Groups
from ssal_cli.geometry.spread import sample_rows
from ssal_cli.learner.head import NEIGHBOURS, TINY, Embedder, Placed

ANCHORS, CLUSTERED, CLUSTER_STEPS = 4096, 50_000, 2
"""A larger pool's anchors are the centres of clusters among at most `CLUSTERED` of its images."""
WHITENING, FLOOR = 0.75, 1.0
"""Directions are divided by this power of how much neighbours differ along them, plus a floor."""
STEPS, SHARE, GRAPH_NEIGHBOURS = 5, 0.8, 7
"""Of the smoothing among the anchors."""
USUAL = 0.9
"""The share of the images that are no longer than the usual length."""


def prepare(features: Tensor, remember: graph.Remember) -> tuple[Embedder, Placed]:
    """The pool's embedder, and what it gives for the pool. The embeddings take the place of `features`."""
    rows = torch.arange(len(features), device=features.device)
    rows = sample_rows(rows, min(len(rows), CLUSTERED), np.random.default_rng(0))
    sample = unit(features[rows[:ANCHORS]])
    centre = sample.mean(0)
    whitening = remember("whitening", lambda: _whitening(unit(sample - centre)))

    def whiten(chosen: Tensor) -> Tensor:
        return inner(unit(features[chosen]).sub_(centre), whitening)

    if len(rows) > ANCHORS:
        anchors = remember(f"anchors-{ANCHORS}", lambda: _cluster_centres(unit(whiten(rows))))
    else:
        anchors = unit(whiten(rows))
    neighbours, cosines = graph.nearest_neighbours(anchors, GRAPH_NEIGHBOURS)
    # Cluster centres are closer to each other than to the pool's images, and those closer than new ones.
    to_anchors = best_match(unit(whiten(rows[-512:])), anchors)[0].quantile(0.25)
    embedder = Embedder(
        centre=centre,
        whitening=whitening,
        anchors=anchors,
        smoothed=graph.smooth(
            anchors, neighbours, torch.arange(len(anchors), device=rows.device), STEPS, SHARE
        ),
        usual_length=remember("usual-length", lambda: _usual_length(sample - centre)),
        usual_cosine=cosines[:, :1].median().nan_to_num().minimum(to_anchors).clamp(min=0.1),
    )
    strange, support = features.new_empty(2, len(features))
    with track("Placing images", len(features)) as advance:
        for block in blocks(features, len(anchors), at_least=512):
            features[block], strange[block], support[block] = embedder(features[block], inner)
            advance(block.stop - block.start)
    return embedder, Placed(features, strange, support)


def _whitening(points: Tensor) -> Tensor:
    """Neighbours are mostly of one class, so the directions in which they differ say little about it."""
    scatter = points.new_zeros(points.shape[1], points.shape[1])
    for others in graph.nearest_neighbours(points, NEIGHBOURS)[0].T[::3]:
        differences = (points - points[others]).T
        scatter += inner(differences, differences)
    spreads, axes = torch.linalg.eigh(scatter.cpu())
    floor = FLOOR + len(scatter) / len(points)
    scales = (spreads / spreads.mean().clamp(min=TINY) / floor + 1) ** -WHITENING
    return (axes * scales).T.contiguous().to(points.device)


def _usual_length(centred: Tensor) -> Tensor:
    """Of images that the whitening was not fitted to, since it shortens those that it was."""
    whitened = centred[len(centred) // 2 :] @ _whitening(unit(centred[: len(centred) // 2 + 1])).T
    return whitened.norm(dim=1).quantile(USUAL).clamp(min=TINY)


def _cluster_centres(points: Tensor) -> Tensor:
    """A few steps of k-means from the first points. So many small clusters need no careful start."""
    centres = points[:ANCHORS]
    for _ in range(CLUSTER_STEPS):
        centres = unit(Groups(best_match(points, centres)[1], ANCHORS).sums(points))
    return centres
