"""A run's losses and statistics by step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

POINTS_PER_STAGE = 1000
"""A longer stage keeps the means of equal stretches of steps."""


@dataclass(frozen=True)
class Curves:
    """Every array has one entry for each point."""

    steps: np.ndarray
    """The last step of each point, counted from 1 through all stages."""
    stages: np.ndarray
    """The stage of each point, counted from 0."""
    values: dict[str, np.ndarray]
    """`loss/TERM` for each weighted loss, then `mask_rate`, `threshold` and whatever else the method logs.

    They are float32, and NaN in a stage that has no such value.
    """

    @classmethod
    def joined(cls, parts: Sequence["Curves"]) -> "Curves":
        """One after the other, with steps and stages counted on."""
        steps, stages, last_step, next_stage = [], [], 0, 0
        for part in parts:
            steps.append(part.steps + last_step)
            stages.append(part.stages + next_stage)
            last_step, next_stage = steps[-1][-1], stages[-1][-1] + 1
        names = dict.fromkeys(name for part in parts for name in part.values)
        values = {name: np.concatenate([part._or_nan(name) for part in parts]) for name in names}
        return cls(np.concatenate(steps), np.concatenate(stages), values)

    def _or_nan(self, name: str) -> np.ndarray:
        return self.values.get(name, np.full(len(self.steps), np.nan, np.float32))


class Recorder:
    """Collects one stage's numbers. They stay on the device until `flush`, so that no step waits for it."""

    def __init__(self, steps: int) -> None:
        self._steps, self._stride = steps, -(-steps // POINTS_PER_STAGE)
        self._points = -(-steps // self._stride)
        self._pending: list[tuple[int, list[str], Tensor]] = []
        self._totals: dict[str, np.ndarray] = {}
        """For each name, every point's sum and count."""

    def add(self, step: int, numbers: Mapping[str, Tensor]) -> None:
        """`step` counts from 0."""
        self._pending.append((step, list(numbers), torch.stack(list(numbers.values()))))

    def flush(self) -> None:
        for step, names, numbers in self._pending:
            for name, number in zip(names, numbers.tolist(), strict=True):
                if name not in self._totals:
                    self._totals[name] = np.zeros((self._points, 2))
                self._totals[name][step // self._stride] += number, 1
        self._pending.clear()

    def curves(self) -> Curves:
        self.flush()
        steps = np.minimum(np.arange(1, self._points + 1) * self._stride, self._steps)
        with np.errstate(invalid="ignore"):
            means = {name: np.divide(*totals.T).astype(np.float32) for name, totals in self._totals.items()}
        return Curves(steps, np.zeros_like(steps), means)

    def state_dict(self) -> dict[str, Any]:
        self.flush()
        return {name: torch.from_numpy(totals) for name, totals in self._totals.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._totals = {name: totals.numpy().copy() for name, totals in state.items()}
