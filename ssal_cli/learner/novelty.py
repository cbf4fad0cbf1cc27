"""How far from the labels an image has to be to count as novel."""

import numpy as np
import torch
from torch import Tensor

from ssal_cli.compute.devices import inner
from ssal_cli.geometry.distances import blocks, unit
from ssal_cli.geometry.spread import sample_rows
from ssal_cli.learner.head import Novelty
from ssal_cli.learner.ridge import turns

LANDMARKS, PROTOTYPES = 256, 512
HOPS, HOP = 8, 0.36
"""A few labels leave most of their classes far away, so they reach out over neighbours this close."""
THRESHOLD, LEAST_THRESHOLD, MOST_THRESHOLD = 0.5, 0.1, 0.4
"""As a share of the usual cosine between a known image and its nearest, and the limits of the result."""
DOUBT = 0.03


def novelty_from(prototypes: Tensor, landmarks: Tensor, all_labelled: bool = True) -> Novelty:
    """`landmarks` are a random sample of the pool. While a class has no label, nothing like it is novel."""
    near = inner(landmarks, prototypes).amax(1) > HOP
    edges = inner(landmarks, landmarks) > HOP
    for _ in range(HOPS - 1):
        near |= (edges & near).any(1)
    reached = torch.cat([prototypes[:1], landmarks[near] if all_labelled else landmarks])
    known = torch.cat([prototypes[:PROTOTYPES], reached[1:]])
    usual = inner(known, known).fill_diagonal_(-1).amax(1).median()
    return Novelty(
        centre=torch.zeros_like(prototypes[0]),
        prototypes=prototypes,
        reached=reached,
        threshold=(THRESHOLD * usual).clamp(LEAST_THRESHOLD, MOST_THRESHOLD),
        doubt=usual.new_tensor(DOUBT if all_labelled else 0.0),
    )


def fit_novelty(embeddings: Tensor, rows: Tensor, targets: Tensor) -> tuple[Novelty, Tensor]:
    """For any model's embeddings of a pool, of which `rows` have `targets`. Also gives the pool's novelty."""
    pool = torch.arange(len(embeddings), device=embeddings.device)
    landmarks = unit(embeddings[sample_rows(pool, min(len(pool), LANDMARKS), np.random.default_rng(0))])
    labelled, centre = unit(embeddings[rows[turns(targets)[:PROTOTYPES]]]), landmarks.mean(0)
    novelty = novelty_from(unit(labelled - centre), unit(landmarks - centre))
    novelty.centre = centre
    return novelty, torch.cat([novelty(embeddings[block]) for block in blocks(embeddings, PROTOTYPES)])
