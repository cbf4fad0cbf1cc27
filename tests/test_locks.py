"""The lock between writers, also where the file system has none."""

import errno
import os
import socket

import pytest

from ssal_cli.common import locks
from ssal_cli.common.locks import Busy, Lock


@pytest.fixture
def no_flock(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1)


@pytest.mark.parametrize("leased", [False, True])
def test_a_live_holder_keeps_others_out_and_may_nest(tmp_path, request, leased):
    if leased:
        request.getfixturevalue("no_flock")
    first, second = Lock(tmp_path / "lock"), Lock(tmp_path / "lock")
    with first.held():
        with first.held(0):
            pass
        with pytest.raises(Busy, match="Another ssal command"), second.held(0):
            pass
    with second.held(0):
        pass


def test_a_holder_that_was_killed_on_another_host_is_outlasted(tmp_path, no_flock):
    lease = tmp_path / ".lock.lease"
    with Lock(tmp_path / "lock").held():
        left_behind = lease.read_text()
    assert socket.gethostname() in left_behind
    lease.write_text(left_behind.replace(socket.gethostname(), "another-host"))
    with Lock(tmp_path / "lock").held(0):
        assert "another-host" not in lease.read_text()
