"""A classifier as one plain torch module."""

import copy

from torch import Tensor, nn

from ssal_cli.classifier.classifier import Classifier
from ssal_cli.encoders.module import at_size


class Portable(nn.Module):
    """In float32, from an exported model's input to its probabilities, confidence, novelty and logits."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.encoder = classifier.encoder_module() if classifier.description.images else None
        self.head = copy.deepcopy(classifier.head).cpu()
        self.eval().requires_grad_(False)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        output = self.head(self.encoder(at_size(inputs, self.encoder.size)) if self.encoder else inputs)
        probabilities = output.logits.softmax(1)
        return probabilities, probabilities.amax(1) * (1 - output.novelty), output.novelty, output.logits
