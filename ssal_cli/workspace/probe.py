"""The trained model, for the strategies and the scores that run it again."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.classifier.classifier import Classifier
from ssal_cli.classifier.network_head import NetworkHead
from ssal_cli.compute.devices import exact_float32
from ssal_cli.data.augment import Augment, AugmentConfig
from ssal_cli.data.batch import View
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.state import Model
from ssal_cli.strategies.base import Head
from ssal_cli.training.feeds import FeatureConfig, FeatureFeed, Feed, ImageFeed
from ssal_cli.training.predict import Predictor
from ssal_cli.workspace.encoded import Encoded

FEATURE_SAMPLE = 25_000
IMAGE_SAMPLE = {"cpu": 500, "cuda": 10_000}
"""Each is run through the network some thirty times, in float32."""
DROPOUT = 0.3


def predictor_of(model: Model, classifier: Classifier, catalog: Catalog, device: torch.device) -> Predictor:
    """A network from the training loop, in float32, with views like those that it was trained on."""
    assert isinstance(classifier.head, NetworkHead)
    settings, network = model.training.settings, classifier.head.network
    encoded = Encoded.for_model(catalog, classifier, device)
    encoded.augment = AugmentConfig.model_validate(settings["augment"])
    feed: Feed
    if classifier.description.tuned and encoded.images:
        network.encoder = classifier.encoder_module(merged=False)
        feed = ImageFeed(encoded.images, network.encoder.size, Augment(encoded.augment), device)
    else:
        views = FeatureConfig.model_validate(settings["features"])
        feed = FeatureFeed(encoded.features, views, device, network.centre)
    return Predictor(network.to(device), feed, torch.float32, seed=model.training.seed)


class NetworkProbe:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._on_images = predictor.network.encoder is not None
        self.size = IMAGE_SAMPLE[predictor.feed.device.type] if self._on_images else FEATURE_SAMPLE
        self.variant = (
            None
            if self._on_images
            else "The backbone is frozen: noise goes into the adapter and head, and views are cached ones."
        )

    def weights(self) -> list[Tensor]:
        named = self._predictor.network.named_parameters()
        return [weight for name, weight in named if weight.requires_grad and not name.endswith("bias")]

    def logits(self, rows: np.ndarray) -> Tensor:
        return self._predictor.plain(rows).logits

    def augmented_logits(self, rows: np.ndarray, view: int) -> Tensor:
        if self._on_images:
            return self._predictor.augmented(rows, View.WEAK, view).logits
        return self._predictor.augmented(rows, View.STRONG if view % 2 else View.WEAK2, view).logits


class LinearProbe:
    """Stands in for the closed-form learner, which has no trained layers and no augmented views."""

    size = FEATURE_SAMPLE
    variant = "The model is closed-form: noise goes into its linear approximation, and views are dropout."

    def __init__(self, embeddings: Tensor, head: Head) -> None:
        self._embeddings, self._head = embeddings, head

    def weights(self) -> list[Tensor]:
        return [self._head.weight]

    @exact_float32()  # TF32 rounds by about as much as the `noise` strategy perturbs.
    def logits(self, rows: np.ndarray) -> Tensor:
        return F.linear(self._embeddings[rows], *self._head)

    def augmented_logits(self, rows: np.ndarray, view: int) -> Tensor:
        points = self._embeddings[rows]
        kept = np.random.default_rng(view).random(points.shape, np.float32) >= DROPOUT
        return F.linear(points * torch.from_numpy(kept).to(points.device) / (1 - DROPOUT), *self._head)
