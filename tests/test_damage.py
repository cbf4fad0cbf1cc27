"""Damaged files: a project names the file and the way out, and the cache heals."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import MODES, QUICK

from ssal_cli.common.cache import ArrayCache, cache_folder, remembered_array
from ssal_cli.common.errors import SsalError
from ssal_cli.project.hdf5 import read_array, read_texts, write_arrays
from ssal_cli.project.journal import Journal, encode
from ssal_cli.project.store import Project


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.fixture
def used(ssal, features):
    """Its journal's lines are init, train, evaluate, select and labels."""
    ssal("init", features, "--per-class", 1)
    ssal("train", *QUICK, "--steps", 1)
    ssal("evaluate")
    ssal("select", "--strategy", "random", "--budget", 2)
    ssal("label")
    return ssal


@given(st.lists(st.text(), min_size=2, max_size=4), st.data())
def test_a_journal_cut_anywhere_keeps_its_whole_events(tmp_path_factory, texts, data):
    lines = [encode({"text": text}) for text in texts]
    cut = data.draw(st.integers(len(lines[0]), sum(map(len, lines))))
    path = tmp_path_factory.mktemp("journal") / "journal.jsonl"
    path.write_bytes(b"".join(lines)[:cut])
    whole = [
        text
        for text, end in zip(texts, np.cumsum([len(line) for line in lines]), strict=True)
        if end - 1 <= cut
    ]
    journal = Journal(path)
    assert [event["text"] for event in journal.read_new()] == whole
    journal.append({"text": "next"})
    assert [event["text"] for event in journal.read_new()] == ["next"]
    assert [event["text"] for event in Journal(path).read_new()] == [*whole, "next"]


def test_a_damaged_journal_is_refused_and_its_backup_brings_every_label_back(used):
    journal, backup = used.project / "journal.jsonl", used.project / "journal.backup.jsonl"
    intact = used.journal()
    lines = intact.splitlines(keepends=True)
    for content, cause in (
        (flipped(intact, len(lines[0]) + 20), "Line 2"),
        (intact[:-20], "has lost changes"),
        (intact[:-1] + b"x", "has lost changes"),
        (b"".join(lines[:3]), "has lost changes"),
        (b"", "has lost changes"),
        (b"".join([lines[0], *lines[2:]]), "does not follow"),
        (None, "is missing"),
    ):
        journal.unlink() if content is None else journal.write_bytes(content)
        for command in (("status",), ("classes", "add", "fox")):
            message = used.fails(*command, status=1)
            assert cause in message and backup.name in message
    shutil.copy(backup, journal)
    assert used("status")["labeled"] == 7


def test_files_that_follow_from_the_journal_heal(used):
    derived = [*used.project.glob("pools/*"), *used.project.glob("rounds/*/record.json")]
    intact = {path: path.read_bytes() for path in [*derived, used.project / "journal.backup.jsonl"]}
    for path, content in intact.items():
        path.write_bytes(b"\xff\n" + content)
    used("classes", "add", "0")
    assert {path: path.read_bytes() for path in intact} == intact


def test_a_project_from_a_newer_version_is_refused(used):
    journal, intact = used.project / "journal.jsonl", used.journal()
    for content in (encode({"event": "init", "format": 99}), intact + encode({"event": "unheard-of"})):
        journal.write_bytes(content)
        assert "newer ssal" in used.fails("classes", "add", "fox", status=1)
    journal.write_bytes(intact + encode({"event": "images", "parts": [{"unheard-of": 1}]}))
    assert "upgrade ssal" in used.fails("status", status=1)


def test_a_damaged_or_missing_file_is_named_with_its_remedy(used, tmp_path):
    used("train", *QUICK, "--steps", 1)
    used("select", "--strategy", "random", "--budget", 2)
    model = Project(used.project).state.model.folder
    for name, command, remedy in (
        ("images/pool.h5", ("label",), "from a copy"),
        ("hidden/pool.h5", ("label",), "from a copy"),
        ("images/test.h5", ("evaluate",), "from a copy"),
        ("hidden/test.h5", ("evaluate",), "from a copy"),
        (f"{model}/embeddings.h5", ("select", "--budget", 2), "ssal train"),
        (f"{model}/model.safetensors", ("export", "--out", tmp_path / "model.safetensors"), "ssal train"),
    ):
        path = used.project / name
        intact = path.read_bytes()
        for content in (intact[: len(intact) // 2], None):
            path.unlink() if content is None else path.write_bytes(content)
            message = used.fails(*command, status=1)
            assert str(path) in message and remedy in message
        path.write_bytes(intact)


def test_a_change_that_was_saved_is_not_reported_as_failed(used):
    (used.project / "images/pool.h5").unlink()
    assert "fox" in used("classes", "add", "fox")["classes"]
    assert "pool.h5 is missing" in used.stderr


def test_weights_are_held_to_their_checksum(used, tmp_path):
    used("train", *QUICK, "--steps", 1)
    project = Project(used.project)
    path = project.folder / project.state.model.folder / "model.safetensors"
    path.write_bytes(flipped(path.read_bytes(), path.stat().st_size // 2))
    assert "checksum" in used.fails("export", "--out", tmp_path / "model.safetensors", status=1)


def test_a_damaged_checkpoint_starts_training_afresh(used):
    import torch

    path = used.project / "checkpoint.pt"
    torch.save({"identity": "", "weights": torch.ones(10_000)}, path)
    intact = path.read_bytes()
    for content in (intact[:100], flipped(intact, len(intact) // 2)):
        path.write_bytes(content)
        assert used("train", *QUICK, "--steps", 1)["resumed_at"] is None
        assert "checkpoint.pt is damaged" in used.stderr


def test_no_flipped_bit_in_an_hdf5_file_changes_what_is_read(tmp_path):
    path, ids, names = tmp_path / "file.h5", [5, 6, 9], ["a", "b", "c"]
    write_arrays(path, {"ids": np.array(ids), "names": names})
    intact = path.read_bytes()
    for place in np.flatnonzero(np.frombuffer(intact, np.uint8)):
        path.write_bytes(flipped(intact, place))
        with suppress(SsalError):
            assert (read_array(path, "ids").tolist(), read_texts(path, "names")) == (ids, names)


def test_no_flipped_bit_in_a_cached_graph_changes_what_is_read():
    array = np.arange(6000).reshape(-1, 20)
    remembered_array("graph.npz", lambda: array)
    intact = (cache_folder() / "graph.npz").read_bytes()
    for place in (*range(200), *range(len(intact) - 80, len(intact))):
        (cache_folder() / "graph.npz").write_bytes(flipped(intact, place))
        assert np.array_equal(remembered_array("graph.npz", lambda: array), array)


def test_a_cache_that_was_deleted_and_filled_again_gives_each_key_its_own_value():
    def fetch(cache, keys):
        keys = np.array(keys, np.uint64)
        return cache.fetch(keys, lambda missing: [keys[missing, None]])[:, 0].tolist()

    first, second = ArrayCache("test.bin", (1,), np.int64), ArrayCache("test.bin", (1,), np.int64)
    fetch(first, [1, 2])
    first.keys()
    shutil.rmtree(cache_folder())
    fetch(second, [2, 1])
    assert fetch(first, [1, 2]) == [1, 2]


def test_a_damaged_or_deleted_cache_heals(ssal, photos):
    def trained():
        return Path(ssal("train", *MODES["head"], "--set", "precision=float32")["embeddings"])

    def embeddings():
        return read_array(trained(), "embeddings")

    ssal("init", photos, "--per-class", 1)
    expected = embeddings()
    for path in cache_folder().rglob("*.bin"):
        content = path.read_bytes()
        path.write_bytes(content[:50] + b"\xff" * 40 + content[90:-33])
    np.testing.assert_allclose(embeddings(), expected, atol=0.02)
    shutil.rmtree(cache_folder())
    np.testing.assert_array_equal(embeddings(), expected)


def test_the_cache_keeps_what_an_interrupted_job_had_computed():
    keys, asked = np.arange(10, dtype=np.uint64) * 7, []

    def compute(missing):
        asked.append(missing.tolist())
        yield np.tile(missing[:6, None], 3)
        if len(missing) > 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ArrayCache("test.bin", (3,), np.int64).fetch(keys, compute)
    assert ArrayCache("test.bin", (3,), np.int64).fetch(keys, compute)[:, 0].tolist() == list(range(10))
    assert asked[1] == [6, 7, 8, 9]


def test_projects_share_features(ssal, photos, tmp_path, monkeypatch):
    from ssal_cli.encoders.base import Encoder

    ssal("init", photos, "--per-class", 1)
    ssal("train", *MODES["head"])
    other = ssal.at(tmp_path / "other")
    other("init", photos, "--per-class", 2, "--seed", 3, "--pool-size", 40)
    monkeypatch.delattr(Encoder, "_seeded_build")
    assert other("train", *MODES["head"])["labeled"] == 6
