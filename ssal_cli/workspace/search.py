"""Scoring every image of a pool by how well it matches some examples or a text. Higher is better."""

from collections.abc import Callable

import torch
from torch import Tensor

from ssal_cli.learner import Learner
from ssal_cli.project.state import State
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.names import (
    LEAST_SHOWN,
    image_vectors,
    prompt,
    text_image_encoder,
    text_vectors,
)

ROUNDS, LEAST_A_ROUND, MOST_A_ROUND = 3, 40, 200
"""How often, after the first look at the pool, the text-image encoder sees the likeliest matches."""
SEEN_WEIGHT = 0.7
"""The part of a score that comes from the image itself, where the encoder has seen it."""


def like(encoded: Encoded, rows: Tensor | list[int], features: Tensor | None = None) -> Tensor:
    """The mean cosine to the pool's `rows` and to other images, which come as their frozen `features`."""
    learner = encoded.learner
    examples = learner.embeddings[rows]
    if features is not None:
        examples = torch.cat([examples, learner.embed(features)])
    return learner.embeddings @ examples.mean(0)


def by_text(state: State, encoded: Encoded, text: str, count: int = LEAST_A_ROUND) -> Tensor:
    """The cosine to the text, of which the best `count` should be right. It may take a minute."""
    encoder = text_image_encoder()
    wanted = text_vectors(encoder, [prompt(text)])[0]
    return follow(encoded.learner, lambda rows: image_vectors(encoder, state, encoded, rows) @ wanted, count)


def follow(learner: Learner, measure: Callable[[Tensor], Tensor], count: int) -> Tensor:
    """Estimate a costly `measure` of all rows. It is taken where the estimate is highest, in rounds."""
    rows = learner.rows_to_name(LEAST_SHOWN)
    values = measure(rows).to(rows.device)
    for _ in range(ROUNDS):
        size = min(max(count, LEAST_A_ROUND), MOST_A_ROUND, len(learner.embeddings) - len(rows))
        if not size:
            break
        likeliest = learner.spread(rows, values).index_fill_(0, rows, -torch.inf).topk(size).indices
        rows, values = torch.cat([rows, likeliest]), torch.cat([values, measure(likeliest).to(rows.device)])
    scores = learner.spread(rows, values)
    return scores.index_copy_(0, rows, scores[rows].lerp(values, SEEN_WEIGHT))
