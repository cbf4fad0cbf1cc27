"""A trained model as an object."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ssal_cli.api.calls import public
from ssal_cli.classifier.classifier import Classifier
from ssal_cli.classifier.portable import Portable
from ssal_cli.classifier.prediction import Prediction
from ssal_cli.common.errors import UsageError
from ssal_cli.compute.devices import pick_embedding_device
from ssal_cli.sources.features import checked_features
from ssal_cli.sources.memory import as_array, squares

BATCH = 32


class Model:
    """It needs neither its project nor the method that trained it."""

    def __init__(self, classifier: Classifier, device: str) -> None:
        self._classifier, self._device = classifier, pick_embedding_device(device)

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(self._classifier.classes))

    @public
    def predict(self, images: Any, *, exact: bool = False) -> Prediction:
        """From images in any form that `init` takes, or from features if the project has no images.

        With `exact` all is computed in float32, as in an exported model, which takes longer.
        """
        return self._classifier.classify(self._features(images, exact))

    @public
    def module(self) -> nn.Module:
        """A float32 copy in torch, with the inputs and outputs of an exported model."""
        return Portable(self._classifier)

    def _features(self, images: Any, exact: bool) -> Iterator[Tensor]:
        described = self._classifier.description
        if described.images is None:
            features = checked_features(as_array(images), "The features")
            if features.shape[1] != described.width:
                raise UsageError(f"The model takes {described.width} features, not {features.shape[1]}.")
            yield torch.tensor(features)
            return
        with self._classifier.embedding(self._device, exact) as embed:
            for pixels in squares(images, described.images.decoding, BATCH):
                yield embed(torch.from_numpy(pixels).to(self._device))
