"""Writing files under the documented rules of Windows and macOS, which are imitated here."""

import errno
import fcntl
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from ssal_cli.common import files


@pytest.fixture
def synced(monkeypatch):
    calls = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append(fcntl.fcntl(descriptor, fcntl.F_GETFL)))
    return calls


def test_windows_syncs_a_file_that_is_open_for_writing_and_opens_no_folder(tmp_path, monkeypatch, synced):
    opened, real_open = [], os.open
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "open", lambda path, flags: opened.append(Path(path)) or real_open(path, flags))
    files.write_file(tmp_path / "new/file", b"labels")
    assert (tmp_path / "new/file").read_bytes() == b"labels"
    assert [path.suffix for path in opened] == [".partial"]
    assert [flags & os.O_ACCMODE for flags in synced] == [os.O_RDWR]


@pytest.mark.parametrize("failure", [None, errno.ENOTSUP, errno.EIO])
def test_macos_flushes_the_drive_where_it_can_and_hides_no_failure(tmp_path, monkeypatch, failure):
    calls = []

    def control(descriptor, request):
        calls.append(request)
        if failure:
            raise OSError(failure, os.strerror(failure))

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("plain"))
    if failure == errno.EIO:
        with pytest.raises(OSError, match="Input/output"):
            files.write_file(tmp_path / "file", b"labels")
    else:
        files.write_file(tmp_path / "file", b"labels")
        assert calls == (["full", "plain"] if failure else ["full"]) * 2  # The file, and its folder.


def test_two_threads_write_one_file_without_sharing_a_temporary_one(tmp_path):
    path = tmp_path / "file"
    with files.written_aside(path) as aside:
        aside.write_bytes(b"last")
        other = threading.Thread(target=files.write_file, args=(path, b"first"))
        other.start()
        other.join()
    assert path.read_bytes() == b"last"
