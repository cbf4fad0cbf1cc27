"""Which images each step sees. It depends on the seed and the step alone, so a run resumes exactly."""

import numpy as np


class Sampler:
    """Walks through its items in a new order each epoch."""

    def __init__(self, items: np.ndarray, batch: int, seed: tuple[int, ...]) -> None:
        self.items, self.batch, self.seed = items, batch, seed
        self._epoch, self._order = -1, items

    def draw(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The step's items, and the epoch that each belongs to."""
        epochs, places = np.divmod(step * self.batch + np.arange(self.batch), len(self.items))
        drawn = np.empty(self.batch, np.int64)
        for epoch in range(epochs[0], epochs[-1] + 1):
            if epoch != self._epoch:
                self._epoch, self._order = (
                    epoch,
                    np.random.default_rng([*self.seed, epoch]).permutation(self.items),
                )
            drawn[epochs == epoch] = self._order[places[epochs == epoch]]
        return drawn, epochs


def in_proportion(weights: np.ndarray) -> np.ndarray:
    """As many rows as there are weights, each about as often as its weight says. All zero counts as equal."""
    total = np.cumsum(weights if weights.any() else np.ones(len(weights)), dtype=np.float64)
    return np.searchsorted(total, (np.arange(len(weights)) + 0.5) * total[-1] / len(weights))
