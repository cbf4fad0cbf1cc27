"""Faults of the machine, brought about inside this process."""

import ctypes
import itertools
import os
import resource
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def at_each_write(happen):
    """Calls `happen(0)`, `happen(1)` and so on, before each step that makes a write last."""
    numbers = itertools.count()

    def preceded(real):
        def call(*given, **named):
            happen(next(numbers))
            return real(*given, **named)

        return call

    with patch("os.fsync", preceded(os.fsync)), patch("os.replace", preceded(os.replace)):
        yield


@contextmanager
def files_limited_to(size):
    """The kernel stops a write midway, as on a full disk, in whichever library it is made."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def read_only(folder):
    modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        with _bound_by_permissions():
            yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


@contextmanager
def _bound_by_permissions():
    """Root writes anywhere, unless it sets Linux's CAP_DAC_OVERRIDE aside."""
    if os.geteuid():
        yield
        return
    libc, header, held = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, held) == 0
    assert libc.capset(header, (ctypes.c_uint32 * 6)(held[0] & ~2, *held[1:])) == 0
    try:
        yield
    finally:
        libc.capset(header, held)
