"""Kills, Ctrl-C, full disks, read-only folders and second processes, in every command that writes."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from faults import at_each_write, files_limited_to, read_only
from photo_support import answer, start
from support import MODES, QUICK, ROOT, make_features, make_photos, python

from ssal_cli.common.cache import cache_folder
from ssal_cli.common.files import written_aside
from ssal_cli.project import store
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.store import Project

BRIEF = (*QUICK, "--steps", 1, "--ssl", "supervised", "--device", "cpu")
RANDOM = ("--strategy", "random", "--budget", 2)
COMMANDS = {
    "init": ("none", "init", "../features.npz", "--per-class", 2),
    "train": ("simulation", "train", *BRIEF, "--seed", 1),
    "select": ("simulation", "select", "--strategy", "margin", "--budget", 4),
    "oracle": ("simulation", "label"),
    "evaluate": ("simulation", "evaluate"),
    "run": ("simulation", "run", "--rounds", 1, *RANDOM, *BRIEF),
    "label": ("real", "label", "../answers.csv"),
    "audit": ("real", "evaluate", "--audit", 3, "--replace"),
    "add": ("real", "add", "../more"),
    "classes": ("real", "classes", "merge", "red", "blue"),
    "review": ("real", "review"),
    "predict": ("real", "predict", "--out", "out/labels.csv"),
    "export": ("simulation", "export", "--format", "safetensors", "--out", "out/model"),
    "folders": ("real", "export", "--format", "folders", "--out", "out/sorted"),
    "send": ("real", "send", "cvat", "--out", "out/batch"),
    "compare": ("none", "compare", "../features.npz", "--out", "out", "--seeds", 0, "--rounds", 0, *BRIEF),
}
"""By name: the kind of project that it starts from, and its arguments, for a folder beside the inputs."""
READERS = ("predict", "export", "folders", "send")
MOMENTS = 4
"""How many of a command's writes are made to fail, evenly spread. Each of them costs a run or two."""


@pytest.fixture
def scene(ssal, tmp_path, monkeypatch):
    """Sets up tmp_path/start, with a model and a pending batch, and gives a command's arguments."""

    def set_up(name):
        kind, *arguments = COMMANDS[name]
        (tmp_path / "start/out").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / "start")
        ssal.project = Path("project")
        features = make_features(tmp_path / "features.npz", 30, 3)
        if kind == "simulation":
            ssal("init", features, "--per-class", 2)
            ssal("train", *BRIEF)
        elif kind == "real":
            make_photos(tmp_path / "more", 1, seed=1)
            answer(tmp_path, {4: "blue", 10: "fox"})
            start(ssal, make_photos(tmp_path / "photos", 6))
            ssal("train", *MODES["head"], *BRIEF)
        if kind != "none":
            ssal("select", *RANDOM)
        return [str(each).replace("..", str(tmp_path)) for each in arguments]

    return set_up


def outcome():
    """What the user has in the working folder: the project's state, and the names of the results."""
    files = [str(path) for path in Path("out").rglob("*") if path.is_file()]
    results = {name for name in files if "/." not in name and "/work/" not in name}
    if not Path("project/journal.jsonl").exists():
        return None, results
    project = Project(Path("project"))
    state, model = project.state, project.state.model
    trained = model and (state.model_is_current, model.training.seed, bool(model.metrics))
    reviewed = any(event.event == "review" for event in state.rounds[0])
    return (state.labels, state.pending, state.classes.names, project.pool.paths, trained, reviewed), results


def spread(count, offset):
    return sorted({(offset + place * count // MOMENTS) % count for place in range(MOMENTS)})


@pytest.mark.parametrize("name", COMMANDS)
def test_a_stop_at_a_write_leaves_the_old_state_or_the_new(ssal, scene, tmp_path, monkeypatch, name):
    arguments, killed = scene(name), []
    before, in_steps = outcome(), name in ("run", "compare", "export")

    def enter_copy(title):
        monkeypatch.chdir(shutil.copytree(tmp_path / "start", tmp_path / title))

    def recover():
        assert in_steps or outcome() in (before, after)
        if outcome() != after:
            ssal(*arguments)
        assert outcome() == after

    # A kill leaves just what is on the disk at that moment.
    enter_copy("whole")
    with at_each_write(lambda number: killed.append(shutil.copytree(".", tmp_path / f"killed-{number}"))):
        ssal(*arguments)
    after = outcome()
    assert killed and after != before
    for number in spread(len(killed), 0) if in_steps else range(len(killed)):
        monkeypatch.chdir(killed[number])
        recover()

    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    for fault, offset, exit_status, cause in (
        (full, 0, 1, "Free some"),
        (KeyboardInterrupt(), 1, 130, "Ctrl-C"),
    ):
        for moment in spread(len(killed), offset):

            def fail(number, moment=moment, fault=fault):
                if number == moment:
                    raise fault

            enter_copy(f"failed-{exit_status}-{moment}")
            with at_each_write(fail):
                status, out = ssal.run(*arguments, "--json")
            if status or fault is not full:
                assert status == exit_status and cause in json.loads(out)["error"] in ssal.stderr
            else:
                assert "The change is saved" in ssal.stderr and outcome() == after
            assert not list(Path().rglob(".*.partial"))
            recover()


def test_a_killed_writer_frees_the_project_and_its_leavings_are_removed(ssal, scene, tmp_path):
    arguments = scene("label")
    run = python(ROOT / "tests/killer.py", 1, *arguments, "--project", ssal.project)
    assert run.returncode == -signal.SIGKILL and list(ssal.project.rglob("*.partial"))
    assert ssal(*arguments)["added"] == 0
    assert Project(ssal.project).state.label_of(10) == "fox" and not list(ssal.project.rglob("*.partial"))


@pytest.mark.parametrize("size", [0, 1000, 6000, 500_000])
def test_a_write_that_runs_out_of_room_names_its_file_and_leaves_nothing(tmp_path, size):
    import torch

    values = np.arange(300_000)

    def as_checkpoint(path):
        with written_aside(path) as aside, aside.open("wb") as file:
            torch.save({"values": torch.from_numpy(values)}, file)

    for write in (as_checkpoint, lambda path: write_arrays(path, {"names": ["a", "b"], "values": values})):
        with pytest.raises(OSError) as failure, files_limited_to(size):
            write(tmp_path / "file")
        assert (failure.value.errno, failure.value.filename) == (errno.EFBIG, str(tmp_path / "file"))
        assert not list(tmp_path.iterdir())


def test_labels_that_only_half_fit_on_the_disk_leave_no_trace(ssal, scene):
    arguments = scene("oracle")
    with files_limited_to(len(ssal.journal()) + 40):
        assert "journal.jsonl" in ssal.fails(*arguments, status=1)
    assert ssal(*arguments)["added"] == 2


def test_a_full_disk_spares_an_earlier_export(ssal, scene):
    arguments = scene("export")
    ssal(*arguments)
    earlier = {path: path.read_bytes() for path in Path("out/model").iterdir()}
    ssal("train", *BRIEF, "--seed", 1)
    for size in (100, max(map(len, earlier.values())) - 100):  # At the first file, and only at the largest.
        with files_limited_to(size):
            assert "File too large: out/model/" in ssal.fails(*arguments, status=1)
        assert {path: path.read_bytes() for path in Path("out/model").iterdir()} == earlier


def test_a_read_only_or_busy_project_serves_readers_and_refuses_writers(ssal, scene, monkeypatch):
    scene("label")
    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0)
    readers = [("status", "--files"), ("classes",), *(COMMANDS[name][1:] for name in READERS)]
    writers = [
        COMMANDS[name][1:] for name in ("train", "select", "label", "audit", "add", "classes", "review")
    ]
    for barrier, cause in (
        (read_only(ssal.project), f"Permission denied: {ssal.project.absolute()}. Get access"),
        (Project(ssal.project).writing(), "Another ssal command"),
    ):
        shutil.rmtree("out")
        with barrier:
            for arguments in readers:
                ssal(*arguments)
            for arguments in writers:
                assert cause in ssal.fails(*arguments, status=1)


def test_a_read_only_project_is_scored_without_a_record(ssal, scene):
    scene("evaluate")
    with read_only(ssal.project):
        scores = ssal("evaluate")
    assert "will not be recorded" in ssal.stderr and Project(ssal.project).state.model.metrics is None
    assert ssal("evaluate") == scores


def test_a_read_only_output_or_cache_is_named(ssal, scene):
    scene("label")
    with read_only(Path("out")):
        for name in READERS:
            message = ssal.fails(*COMMANDS[name][1:], status=1)
            assert "Permission denied" in message and COMMANDS[name][-1] in message
    with read_only(cache_folder()):
        ssal(*COMMANDS["train"][1:], "--tune", "head")
        assert "SSAL_CACHE_DIR" in ssal.fails(*COMMANDS["add"][1:], status=1)


def test_a_file_system_without_locks_still_keeps_writers_apart(ssal, features, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr("ssal_cli.common.locks.LEASE_SECONDS", 1)
    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0)
    ssal("init", features, "--per-class", 1)
    with Project(ssal.project).writing():
        assert "Another ssal command" in ssal.fails("classes", "add", "fox", status=1)
    assert "fox" in ssal("classes", "add", "fox")["classes"]


def test_a_wrong_call_is_reported_as_json_too(ssal):
    status, out = ssal.run("select", "--json")
    assert status == 2 and "--budget" in json.loads(out)["error"]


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
