"""A run's curves as TensorBoard's event files."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ssal_cli.common.errors import UsageError


def require_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise UsageError("--tensorboard needs a package that comes with the extra ssal[tensorboard].")


def write_for_tensorboard(folder: Path, steps: np.ndarray, curves: Mapping[str, np.ndarray]) -> None:
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder)) as writer:
        for name, values in curves.items():
            measured = np.isfinite(values)
            for step, value in zip(steps[measured].tolist(), values[measured].tolist(), strict=True):
                writer.add_scalar(name, value, step)
