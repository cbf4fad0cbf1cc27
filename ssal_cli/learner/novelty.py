"""How far from the labels an image has to be to count as novel."""

import numpy as np
import torch
from torch import Tensor

from ssal_cli.compute.devices import inner
from ssal_cli.geometry.distances import best_match, blocks, unit
from ssal_cli.geometry.spread import sample_rows
from ssal_cli.learner.head import Novelty
from ssal_cli.learner.ridge import turns

LANDMARKS, PROTOTYPES = 256, 512
HOPS, HOP_SHARE, LEAST_HOP, MOST_HOP = 8, 0.7, 0.35, 0.42
"""A few labels leave most of their classes far away, so they reach out over neighbours.

A hop to an image needs this share of its cosine to its nearest one, so that tight clusters stay apart.
"""
THRESHOLD, LEAST_THRESHOLD, MOST_THRESHOLD = 0.5, 0.1, 0.4
"""As a share of the usual cosine between a known image and its nearest, and the limits of the result."""
MANY_LABELS, STRICTER = 150, 1.2
"""So many labels need no hops, of which one would bridge to foreign images, and allow a higher threshold."""
COVERED = 0.55
"""A labelled image with no prototype this close stands for itself."""
DOUBT = 0.03
"""Too small to matter to the confidence, but it orders the images that are not novel."""


def novelty_from(
    labelled: Tensor, prototypes: Tensor, landmarks: Tensor, all_labelled: bool = True
) -> Novelty:
    """`prototypes` stand for the `labelled` images, and `landmarks` are a random sample of the pool.

    Unless all classes are labelled, the landmarks may be of the others, and so none of them is novel.
    """
    few = len(labelled) < MANY_LABELS
    if all_labelled:
        landmarks = landmarks[_joined(landmarks, prototypes)] if few else landmarks[:0]
    left_out = labelled[best_match(labelled, prototypes)[0] < COVERED][:PROTOTYPES]
    # The first prototype only keeps this from being empty.
    reached = torch.cat([prototypes[:1], left_out, landmarks])
    known = torch.cat([prototypes[:PROTOTYPES], reached[1:]])
    usual = inner(known, known).fill_diagonal_(-1).amax(1).median()
    return Novelty(
        centre=torch.zeros_like(prototypes[0]),
        prototypes=prototypes,
        reached=reached,
        threshold=(THRESHOLD * usual).clamp(LEAST_THRESHOLD, MOST_THRESHOLD)
        * (STRICTER if all_labelled and not few else 1),
        doubt=usual.new_tensor(DOUBT if all_labelled else 0.0),
    )


def _joined(landmarks: Tensor, prototypes: Tensor) -> Tensor:
    between = inner(landmarks, landmarks).fill_diagonal_(-1)
    least = (HOP_SHARE * between.amax(1)).clamp(LEAST_HOP, MOST_HOP)
    near, edges = inner(landmarks, prototypes).amax(1) > least, between > least[:, None]
    for _ in range(HOPS - 1):
        near |= (edges & near).any(1)
    return near


def fit_novelty(embeddings: Tensor, rows: Tensor, targets: Tensor) -> tuple[Novelty, Tensor]:
    """For any model's embeddings of a pool, of which `rows` have `targets`. Also gives the pool's novelty."""
    pool = torch.arange(len(embeddings), device=embeddings.device)
    landmarks = unit(embeddings[sample_rows(pool, min(len(pool), LANDMARKS), np.random.default_rng(0))])
    centre = landmarks.mean(0)
    labelled = unit(unit(embeddings[rows[turns(targets)]]) - centre)
    prototypes = labelled[: max(PROTOTYPES, len(targets.unique()))]
    novelty = novelty_from(labelled, prototypes, unit(landmarks - centre))
    novelty.centre = centre
    return novelty, torch.cat([novelty(embeddings[block]) for block in blocks(embeddings, PROTOTYPES)])
