"""What ssal may change in the process that it runs in. Importing this imports neither torch nor NumPy."""

import ctypes
import platform
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """glibc returns a pass's activations to the system, and getting them back is a quarter of a pass.

    This cannot be undone, so it is for the `ssal` program alone, which owns its process.
    """
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, -1)
        for megabytes in (32, 256):  # Older versions accept only the first.
            mallopt(M_MMAP_THRESHOLD, megabytes << 20)


@contextmanager
def left_as_found() -> Iterator[None]:
    """Put back the global random generators, torch's thread count and the current GPU. Also a decorator.

    Inside, torch has its default gradient mode, whatever the caller has switched off.
    """
    import numpy as np

    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        if "torch" in sys.modules:
            _keep_torch(restore)
        else:
            restore.callback(_unseed_torch)
        yield


def _keep_torch(restore: ExitStack) -> None:
    import torch

    restore.callback(torch.set_num_threads, torch.get_num_threads())
    restore.callback(torch.set_rng_state, torch.get_rng_state())
    restore.enter_context(torch.inference_mode(False))
    restore.enter_context(torch.enable_grad())
    if torch.cuda.is_initialized():
        restore.callback(torch.cuda.set_device, torch.cuda.current_device())
        restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
    else:  # Reading a GPU's generator would start CUDA. `torch.manual_seed` gives it the CPU's seed.
        restore.callback(_reset_cuda, torch.initial_seed())


def _reset_cuda(seed: int) -> None:
    import torch

    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)


def _unseed_torch() -> None:
    """A caller that imports torch later expects generators that nobody has seeded."""
    if "torch" in sys.modules:
        sys.modules["torch"].seed()
