"""UHerding (Bae et al., ICLR 2025).

MaxHerding in which each image counts by its calibrated uncertainty, and the kernel is as narrow as the two
closest labelled images. With no model it is MaxHerding. The paper calibrates by training again on 70% of the
labels; here a head of class means stands in for that model, and the width has a floor.
"""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Positive
from ssal_cli.compute.devices import inner
from ssal_cli.geometry.distances import unit, upper_tiles
from ssal_cli.geometry.kmeans import Groups
from ssal_cli.geometry.spread import sample_rows
from ssal_cli.strategies.base import Pool
from ssal_cli.strategies.maxherding import MaxHerding
from ssal_cli.strategies.uncertainty import MEASURES, uncertainty

TEMPERATURES = [tenths / 10 for tenths in range(10, 200)]
LEAST_HELD_OUT, MOST_HELD_OUT = 10, 2000


class UHerding(MaxHerding):
    """Images that together resemble the uncertain part of the pool most."""

    class Config(MaxHerding.Config):
        measure: Literal["margin", "entropy", "least-confidence"] = Field(
            "margin", description="Of uncertainty."
        )
        temperature: Positive | None = Field(None, description="Divides the logits. By default calibrated.")
        adapt_width: bool = Field(True, description="Use the least distance between two labelled images.")
        least_width: float = Field(0.1, ge=0.01, description="The floor under that adapted width.")

    config: Config

    def emphasis(
        self, pool: Pool, rows: Tensor, labelled: Tensor, rng: np.random.Generator
    ) -> tuple[float, Tensor | None]:
        config, width = self.config, self.config.width
        if not pool.has_model:
            pool.notes.append("With no model yet, this is `maxherding`.")
            return width, None
        if config.adapt_width and (closest := least_distance(labelled)):
            width = max(closest, config.least_width)
            pool.notes.append(
                f"The kernel's width is {width:.3g}; the closest labels are {closest:.3g} apart."
            )
        temperature = config.temperature or calibrate(pool, rng)
        scores = uncertainty(pool, rows, MEASURES[config.measure], temperature)
        if not scores.any():
            pool.notes.append("The model is sure of every image, so all count alike.")
            return width, None
        return width, (scores / scores.max()).float()


def least_distance(points: Tensor) -> float | None:
    """Between two unit vectors that differ by more than rounding, if there are any."""
    cosine = -2.0
    for down, across in upper_tiles(points):
        cosines = inner(points[down], points[across])
        cosines.diagonal(down.start - across.start).fill_(-2)
        cosine = max(cosine, float(cosines.masked_fill_(cosines > 1 - 2e-6, -2).max()))
    return (2 - 2 * cosine) ** 0.5 if cosine > -2 else None


def calibrate(pool: Pool, rng: np.random.Generator) -> float:
    """The temperature with the least expected calibration error on held-out labels."""
    (weight, _), _ = pool.model()
    rows = sample_rows(pool.labelled, len(pool.labelled), rng)
    cut = max(int(0.7 * len(rows)), len(rows) - MOST_HELD_OUT)
    seen, classes = pool.labels[rows[:cut]].unique(return_inverse=True)
    held_out = rows[cut:][torch.isin(pool.labels[rows[cut:]], seen)]
    if len(held_out) < LEAST_HELD_OUT:
        pool.notes.append("There are too few labels to calibrate on, so the temperature is 1.")
        return 1.0
    # Rows as long as the real head's give logits on its scale.
    stand_in = unit(Groups(classes, len(seen)).means(pool.embeddings[rows[:cut]])) * weight.norm(dim=1).mean()
    logits = inner(pool.embeddings[held_out], stand_in)
    right = (seen[logits.argmax(1)] == pool.labels[held_out]).cpu().numpy()
    confidences = torch.stack([(logits / each).softmax(1).amax(1) for each in TEMPERATURES]).cpu().numpy()
    bins = np.minimum(confidences * len(seen), len(seen) - 1).astype(int)
    errors = [np.abs(np.bincount(at, each - right)).sum() for at, each in zip(bins, confidences, strict=True)]
    temperature = TEMPERATURES[int(np.argmin(errors))]
    pool.notes.append(f"The temperature is {temperature:g}, calibrated with a stand-in head of class means.")
    return temperature
