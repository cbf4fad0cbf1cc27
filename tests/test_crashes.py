"""Kills, full disks, second processes and damaged files."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import MODES, QUICK, ROOT, python

from ssal_cli.cache import ArrayCache, cache_folder
from ssal_cli.project.journal import Journal, encode
from ssal_cli.project.store import Project


def summary(folder):
    if not (folder / "journal.jsonl").exists():
        return None
    state = Project(folder).state
    return state.labels, state.pending, state.round, state.model_is_current


@pytest.mark.parametrize(
    ("fault", "stage"), [("kill", 0), ("kill", 1), ("kill", 2), ("kill", 3), ("full", 1), ("full", 3)]
)
def test_a_failure_at_any_write_leaves_the_old_state_or_the_new(ssal, features, tmp_path, fault, stage):
    commands = [
        ("init", features, "--per-class", 2),
        ("train", *QUICK, "--device", "cpu"),
        ("select", "--strategy", "margin", "--budget", 4, "--device", "cpu"),
        ("label",),
    ]
    for command in commands[:stage]:
        ssal(*command)
    before = summary(ssal.project)
    run = python(
        ROOT / "tests/killer.py",
        fault,
        ssal.project,
        tmp_path / "out",
        *commands[stage],
        CUDA_VISIBLE_DEVICES="",
    )
    assert "Traceback" not in run.stderr
    assert ("No space left" in run.stderr) == (fault == "full")
    *failed, finished = sorted((tmp_path / "out").iterdir(), key=lambda path: int(path.name))
    after = summary(finished)
    assert len(failed) > 3
    assert after != before
    for folder in failed:
        assert summary(folder) in (before, after)
        if summary(folder) == before:
            ssal.at(folder)(*commands[stage])
        assert summary(folder) == after
        ssal.at(folder)(*(commands[stage + 1] if stage < 3 else commands[1]))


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


@pytest.mark.parametrize(("mode", "step"), [("head", 5), ("lora", 4), ("lora", 9), ("full", 7)])
def test_a_resumed_run_equals_an_uninterrupted_one(ssal, photos, monkeypatch, mode, step):
    from ssal_cli.training.loop import Loop

    def model_of(result):
        return Path(result["embeddings"]).with_name("model.safetensors").read_bytes()

    ssal("init", photos, "--per-class", 2)
    command = ("train", "--ssl", "freematch", "--da", "--fa", *MODES[mode], "--device", "cpu")
    whole = model_of(ssal(*command))
    advance, steps = Loop.advance, []

    def stopping(loop):
        advance(loop)
        steps.append(loop.step)
        if len(steps) == step:
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(Loop, "advance", stopping)
    assert "same command" in ssal.fails(*command, status=128 + signal.SIGTERM)
    checkpoint = (ssal.project / "checkpoint.pt").read_bytes()
    resumed = ssal(*command)
    assert (resumed["resumed_at"], len(steps)) == (step, resumed["steps"])
    assert model_of(resumed) == whole
    (ssal.project / "checkpoint.pt").write_bytes(checkpoint)
    assert ssal(*command, "--seed", 1)["resumed_at"] is None


def test_a_second_writer_is_refused_and_a_reader_is_not(ssal, features):
    ssal("init", features, "--per-class", 1)
    with Project(ssal.project).writing():
        assert "Another ssal command" in ssal.fails("select", "--budget", 2, status=1)
        assert ssal("status")["labeled"] == 5


def test_damaged_and_newer_projects_name_the_cause(ssal, features):
    ssal("init", features, "--per-class", 1)
    embeddings = Path(ssal("train", *QUICK)["embeddings"])
    embeddings.write_bytes(embeddings.read_bytes()[:5000])
    assert "ssal train" in ssal.fails("select", "--budget", 2, status=1)
    journal, intact = ssal.project / "journal.jsonl", ssal.journal()
    journal.write_bytes(intact.replace(b'"labeled": 5', b'"labeled": 6'))
    assert "Line 2" in ssal.fails("status", status=1)
    journal.write_bytes(encode({"event": "init", "format": 99}))
    assert "newer ssal" in ssal.fails("status", status=1)


def test_a_damaged_or_deleted_cache_heals(ssal, photos):
    def trained():
        return Path(ssal("train", *MODES["head"], "--set", "precision=float32")["embeddings"])

    def embeddings():
        from ssal_cli.project.hdf5 import read_array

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
    from ssal_cli.models.backbones import Backbone

    ssal("init", photos, "--per-class", 1)
    ssal("train", *MODES["head"])
    other = ssal.at(tmp_path / "other")
    other("init", photos, "--per-class", 2, "--seed", 3, "--pool-size", 40)
    monkeypatch.delattr(Backbone, "load")
    assert other("train", *MODES["head"])["labeled"] == 6
