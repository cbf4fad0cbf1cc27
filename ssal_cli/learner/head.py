"""From a frozen encoder's features to a prediction. An export ships this file, so it imports only torch."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Inner = Callable[[Tensor, Tensor], Tensor]
"""`a @ b.T`. A caller with many rows may pass a quicker one."""

NEIGHBOURS, SHARPNESS = 10, 10.0
"""An image is drawn towards so many anchors, each with a weight of about exp(SHARPNESS x cosine)."""
MOST_USUAL_COSINE = 0.45
"""Bursts of nearly equal images must not make every other image strange."""
CAUTION, MOST_GAP = 1.2, 0.4
"""How fast the logits shrink as an image lies further from the anchors than they do from each other."""
STEEPNESS = 0.7
TINY = 1e-12


class Placed(NamedTuple):
    """Images in relation to the pool."""

    embeddings: Tensor
    """Of unit length."""
    strange: Tensor
    """From 0 to 1, how unlike the whole pool each is."""
    support: Tensor
    """At most 1, a factor on each one's logits."""

    def only(self, rows: Tensor | slice) -> "Placed":
        return Placed(self.embeddings[rows], self.strange[rows], self.support[rows])


class HeadOutput(NamedTuple):
    embeddings: Tensor
    logits: Tensor
    """Their softmax is the chance of each class, if the image is of one of them."""
    novelty: Tensor
    """The chance that the image is of no labelled class."""


class TensorModule(nn.Module):
    """Its constructor's keywords are its buffers, so its `state_dict` alone rebuilds it."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            # A copy, since safetensors refuses tensors that share memory.
            self.register_buffer(name, tensor.clone(memory_format=torch.contiguous_format))

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], prefix: str = "") -> Self:
        """The module whose `state_dict` is the part of `tensors` with names that start with `prefix`."""
        own = {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
        return cls(**own)


class Embedder(TensorModule):
    """Whitens an image's features, and draws them towards those of its nearest anchors in the pool."""

    centre: Tensor
    whitening: Tensor
    anchors: Tensor
    smoothed: Tensor
    """What each anchor draws towards."""
    usual_length: Tensor
    """Of whitened features."""
    usual_cosine: Tensor
    """Between an anchor and the nearest other one."""

    def forward(self, features: Tensor, inner: Inner = F.linear) -> Placed:
        whitened = inner(F.normalize(features) - self.centre, self.whitening)
        lengths = whitened.norm(dim=1).clamp(min=TINY)
        points = whitened / lengths[:, None]
        cosines, nearest = inner(points, self.anchors).topk(min(NEIGHBOURS + 1, self.anchors.shape[0]))
        # The last neighbour counts for nothing, so the result does not jump when another takes its place.
        closeness = (SHARPNESS * (cosines - 1)).exp()
        weights = closeness - closeness[:, -1:]
        pull = F.normalize((weights[:, None] @ self.smoothed[nearest])[:, 0])
        far = (lengths / self.usual_length).log()
        alone = 1 - cosines[:, 0] / self.usual_cosine.clamp(max=MOST_USUAL_COSINE)
        strange = torch.sigmoid(12 * (far + alone) - 6)
        support = (-CAUTION * (self.usual_cosine - cosines[:, 0]).clamp(0, MOST_GAP)).exp()
        return Placed(F.normalize(points + (1 - strange[:, None]) * pull), strange, support)


def kernel(cosines: Tensor) -> Tensor:
    """So wide that it is nearly linear while labels are few, and still able to fit any number of them."""
    return (STEEPNESS * cosines).exp() * (math.exp(-STEEPNESS) / STEEPNESS)


class Novelty(TensorModule):
    """The chance that an image is of no labelled class."""

    centre: Tensor
    prototypes: Tensor
    """Labelled images. Like those that are `reached`, they are centred and of unit length."""
    reached: Tensor
    """Unlabelled images that a short chain of neighbours joins to a label."""
    threshold: Tensor
    """The cosine to the nearest of all those at which an image is as likely novel as not."""
    doubt: Tensor
    """The most that comes from being far from the labels themselves."""

    def forward(self, embeddings: Tensor) -> Tensor:
        points = F.normalize(F.normalize(embeddings) - self.centre)
        return self.given(points, F.linear(points, self.prototypes).amax(1))

    def given(
        self, points: Tensor, nearest: Tensor, strange: Tensor | float = 0.0, inner: Inner = F.linear
    ) -> Tensor:
        """`nearest` is the cosine to the nearest prototype. Close to one, it is no matter to be `strange`."""
        joined = torch.sigmoid(40 * (inner(points, self.reached).amax(1).maximum(nearest) - self.threshold))
        far = torch.sigmoid(15 * (0.5 - nearest))
        return 1 - joined * (1 - strange * far) * (1 - self.doubt * far)


class Scorer(TensorModule):
    """Logits that are linear in an image's embedding and in its kernel to the prototypes."""

    weight: Tensor
    kernel_weight: Tensor
    bias: Tensor
    grab_bag: Tensor
    """1 for the class "none of these", if there is one, and 0 for the others."""

    def forward(
        self, embeddings: Tensor, similarities: Tensor, novelty: Tensor, inner: Inner = F.linear
    ) -> Tensor:
        logits = inner(embeddings, self.weight) + inner(similarities, self.kernel_weight) + self.bias
        # What is like no label belongs in the grab bag, also if it is like nothing that was put there.
        lead = logits.amax(1) - logits @ self.grab_bag
        return logits + self.grab_bag * (2 * novelty * lead)[:, None]


class QuickHead(nn.Module):
    """The closed-form learner's model. Its size does not grow with the pool."""

    def __init__(self, embedder: Embedder, scorer: Scorer, novelty: Novelty) -> None:
        super().__init__()
        self.embedder, self.scorer, self.novelty = embedder, scorer, novelty

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        """The head whose `state_dict` this is."""
        return cls(
            Embedder.from_tensors(tensors, "embedder."),
            Scorer.from_tensors(tensors, "scorer."),
            Novelty.from_tensors(tensors, "novelty."),
        )

    def forward(self, features: Tensor) -> HeadOutput:
        return self.classify(self.embedder(features))

    def classify(self, placed: Placed, inner: Inner = F.linear) -> HeadOutput:
        embeddings, strange, support = placed
        cosines = inner(embeddings, self.novelty.prototypes)
        novelty = self.novelty.given(embeddings, cosines.amax(1), strange, inner)
        logits = self.scorer(embeddings, kernel(cosines), novelty, inner)
        return HeadOutput(embeddings, support[:, None] * logits, novelty)
