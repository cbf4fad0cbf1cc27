"""A network's outputs for many images."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parametrize

from ssal_cli.classifier.network import Network, Output
from ssal_cli.compute import ranks
from ssal_cli.compute.devices import autocast, exact_float32
from ssal_cli.compute.memory import Halving
from ssal_cli.data.batch import View
from ssal_cli.data.passes import pass_size
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.runner import Embed, Runner
from ssal_cli.geometry.graph import (
    EXACT_UP_TO,
    Remember,
    compute_afresh,
    nearest_neighbours,
    remembered_neighbours,
)
from ssal_cli.training.feeds import FEATURE_BLOCK, FeatureFeed, Feed, ImageFeed


class Predictor:
    """Runs a network over a feed, in evaluation mode and without gradient. Ranks divide the rows."""

    def __init__(
        self,
        network: Network,
        feed: Feed,
        precision: torch.dtype,
        labeled_rows: np.ndarray | None = None,
        seed: int = 0,
        remember: Remember = compute_afresh,
        origin: Encoder | None = None,
    ) -> None:
        """`origin` is the encoder that the network's was loaded from. With it, `pool` may run in int8."""
        self.network, self.feed, self.seed, self._origin = network, feed, seed, origin
        self._labeled_rows, self._remember = labeled_rows, remember
        # The adapter alone is cheap enough to be exact.
        self._precision = precision if isinstance(feed, ImageFeed) else torch.float32

    def pool(self) -> Output:
        network, device, rows = self.network, self.feed.device, np.arange(self.feed.size)
        if self._origin is None or network.encoder is None:
            return self.plain(rows)
        with Runner(self._origin, network.encoder).embedding(device, "auto") as embed:

            @autocast(device, torch.float32)  # The runner has chosen its own precision.
            def features(pixels: Tensor) -> Tensor:
                encoded = embed(pixels).to(device)
                return self._features(network.standardize(encoded) if network.adapter else encoded)

            return self._classified(self._plain(rows, features))

    def labeled(self, view: View, visit: int) -> Output:
        assert self._labeled_rows is not None
        return self.augmented(self._labeled_rows, view, visit)

    def neighbours(self, features: Tensor, k: int) -> Tensor:
        if not isinstance(self.feed, FeatureFeed):
            return nearest_neighbours(features, k)[0]
        frozen = self.feed.pool
        graph = ranks.from_lead(
            lambda: remembered_neighbours(lambda: frozen, k, EXACT_UP_TO, self._remember).cpu()
        )
        return graph.to(frozen.device).long()

    def plain(self, rows: np.ndarray) -> Output:
        return self._classified(self._plain(rows, self._features))

    def encoded_pool(self) -> Tensor:
        """What the backbone makes of each pool image, before the adapter."""
        assert self.network.encoder is not None
        return self._plain(np.arange(self.feed.size), self.network.encoder)

    def augmented(self, rows: np.ndarray, view: View, visit: int) -> Output:
        rng = np.random.default_rng([self.seed, list(View).index(view), visit])
        feed = self.feed
        size = pass_size(feed.image_size, feed.device) if isinstance(feed, ImageFeed) else FEATURE_BLOCK
        # Whole rounds of dealing, so that the parts' shares make up this rank's share of all the rows.
        size *= ranks.count()
        parts = np.split(rows, range(size, len(rows), size))
        views = (
            feed.view(view, part, np.full(len(part), visit), rng, ranks.share(len(part))) for part in parts
        )
        features = self._embed(self._features, views, len(rows[ranks.share(len(rows))]))
        return self._classified(ranks.gather(features, len(rows)))

    def _plain(self, rows: np.ndarray, embed: Embed) -> Tensor:
        own = rows[ranks.share(len(rows))]
        features = self._embed(embed, self.feed.plain(own, "Embedding images"), len(own))
        return ranks.gather(features, len(rows))

    def _features(self, inputs: Tensor) -> Tensor:
        return self.network(inputs).features

    @torch.no_grad()
    @exact_float32()
    def _classified(self, features: Tensor) -> Output:
        return Output(features, self.network.head(features))

    @torch.no_grad()
    @exact_float32()
    def _embed(self, embed: Embed, batches: Iterable[Tensor], count: int) -> Tensor:
        network, device = self.network, self.feed.device
        features = torch.empty(count, network.width, device=device)
        done, was_training = 0, network.training
        embed = Halving(embed)
        network.eval()
        with autocast(device, self._precision, constant_weights=True), parametrize.cached():
            for inputs in batches:
                features[done : done + len(inputs)] = embed(inputs)
                done += len(inputs)
        network.train(was_training)
        return features
