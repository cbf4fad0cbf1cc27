"""`ssal train` as a job of several processes: writing, stopping, resuming and failing."""

import json
import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from job_support import LOOPBACK, command, free_port, job, results
from support import MODES, QUICK, TINY, python

from ssal_cli.common.errors import UsageError
from ssal_cli.common.launch import launch
from ssal_cli.compute import devices
from ssal_cli.compute.devices import pick_device
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.project.hdf5 import read_array
from ssal_cli.project.store import Project
from ssal_cli.training.loop import Loop


def at_step(rank, step, action, *arguments):
    """Runs a command in which that rank does something after that many steps."""
    advance, steps = Loop.advance, []

    def counting(loop):
        advance(loop)
        steps.append(loop.step)
        if (launch().rank, len(steps)) == (rank, step):
            action()

    Loop.advance = counting
    command(*arguments)


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def run_out_of_memory():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


def hit_a_bug():
    raise KeyError("unheard of")


def model_of(result):
    return Path(result["embeddings"]).with_name("model.safetensors").read_bytes()


PLUG_IN = """
from ssal_cli.extend import WeakStrong


class Trusting(WeakStrong):
    def weigh(self, guess, step):
        return guess.amax(1)
"""


def test_torchrun_trains_one_model_of_a_plug_in_and_prints_one_object(ssal, features, tmp_path, monkeypatch):
    (tmp_path / "own_method.py").write_text(PLUG_IN)
    monkeypatch.chdir(tmp_path)
    ssal("init", features, "--per-class", 2)
    train = ("train", "--ssl", "own_method:Trusting", *QUICK, "--device", "cpu", "--set", "precision=float32")
    alone = read_array(Path(ssal(*train)["embeddings"]), "logits")
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-port", free_port())
    run = python(*launcher, "-m", "ssal_cli", *train, "--project", ssal.project, "--json", **LOOPBACK)
    assert run.returncode == 0, run.stderr
    assert (
        run.stderr.count("Training own_method:Trusting on 10 labels (ready-made features, head; 2 processes")
        == 1
    )
    assert ssal.journal().count(b'"event": "train"') == 2
    together = read_array(Path(json.loads(run.stdout)["embeddings"]), "logits")
    np.testing.assert_allclose(together, alone, atol=0.02)


def test_the_closed_form_learner_gives_one_process_s_model(ssal, photos):
    ssal("init", photos, "--per-class", 2)
    train = ("train", *TINY, "--tune", "head", "--device", "cpu", "--set", "precision=float32")
    lead, other = job(command, ssal.project, *train)
    assert (lead.status, other.status, other.out, json.loads(lead.out)["steps"]) == (0, 0, "", 0)
    together = read_array(Path(json.loads(lead.out)["embeddings"]), "logits")
    np.testing.assert_allclose(together, read_array(Path(ssal(*train)["embeddings"]), "logits"), atol=1e-4)


def test_a_signal_to_one_rank_stops_all_at_one_step_and_the_job_resumes_exactly(ssal, photos):
    ssal("init", photos, "--per-class", 2)
    train = (ssal.project, "train", "--fa", *MODES["lora"], "--steps", 4, "--set", "lora.unlabeled_ratio=1")
    whole = model_of(json.loads(job(command, *train)[0].out))

    stopped = job(at_step, 1, 8, terminate, *train)
    assert [rank.status for rank in stopped] == [128 + signal.SIGTERM] * 2
    assert json.loads(stopped[0].out)["error"].startswith("Training was stopped and saved")
    assert [path.name for path in ssal.project.glob("*checkpoint*")] == ["checkpoint.pt"]

    lead, other = job(command, *train)
    assert (json.loads(lead.out)["resumed_at"], other.status, other.out, other.err) == (8, 0, "", "")
    assert model_of(json.loads(lead.out)) == whole


def test_one_process_continues_what_two_began(ssal, features):
    ssal("init", features, "--per-class", 2)
    train = ("train", *QUICK, "--device", "cpu")
    job(at_step, 0, 5, terminate, ssal.project, *train)
    assert ssal(*train)["resumed_at"] == 5


@pytest.mark.parametrize("dead", [0, 1])
def test_a_dead_rank_ends_the_job_with_an_error(ssal, features, dead):
    ssal("init", features, "--per-class", 2)
    before = ssal.journal()
    ended = job(at_step, dead, 3, die, ssal.project, "train", *QUICK)
    assert (ended[dead].status, ended[1 - dead].status) == (-signal.SIGKILL, 1)
    assert "Another process of this job has died" in ended[1 - dead].err
    assert "Traceback" not in ended[1 - dead].err
    assert ssal.journal() == before


@pytest.mark.parametrize(
    ("action", "message"), [(run_out_of_memory, "head.labeled_batch (now 8)"), (hit_a_bug, "unheard of")]
)
def test_the_lead_reports_an_error_of_another_rank(ssal, features, action, message):
    ssal("init", features, "--per-class", 2)
    lead, other = job(at_step, 1, 3, action, ssal.project, "train", *QUICK)
    error = json.loads(lead.out)["error"]
    assert (lead.status, other.status, other.out) == (1, 1, "")
    assert error.startswith("Rank 1 on ") and message in error


def busy_or_refused(*arguments):
    if launch().rank:
        Project.__init__ = lambda *_: time.sleep(3600)
    command(*arguments)


def test_a_refusal_on_the_lead_ends_a_rank_that_is_busy_on_another_machine(ssal, features):
    ssal("init", features, "--per-class", 2)
    with Project(ssal.project).training():
        ended = job(busy_or_refused, ssal.project, "train", *QUICK, machines=[{}, {}])
    assert all(rank.status == 1 and "Another ssal command" in rank.err for rank in ended)


def with_own_seed(*arguments):
    command(*arguments, "--seed", launch().rank)


@pytest.mark.parametrize(
    ("work", "arguments", "message"),
    [
        (command, ("select", "--budget", 2), "Only `ssal train` runs under torchrun"),
        (command, ("train", *QUICK, "--set", "cuda_graph=true"), "cannot be a CUDA graph"),
        (with_own_seed, ("train", *QUICK), "differ in their settings"),
    ],
)
def test_what_a_job_cannot_do_is_refused(ssal, features, work, arguments, message):
    ssal("init", features, "--per-class", 2)
    before = ssal.journal()
    lead, other = job(work, ssal.project, *arguments)
    assert (lead.status, other.status, other.out, other.err) == (2, 2, "", "")
    assert message in json.loads(lead.out)["error"]
    assert ssal.journal() == before


def images_embedded(*arguments):
    forward, sizes = EncoderModule.forward, []
    EncoderModule.forward = lambda encoder, images: sizes.append(len(images)) or forward(encoder, images)
    command(*arguments)
    return sum(size for size in sizes if size > 1)  # Single images measure the width.


@pytest.mark.parametrize("caches", [("one", "one"), ("first", "second")])
def test_embedding_is_divided_and_every_cache_gets_all_of_it(ssal, photos, tmp_path, monkeypatch, caches):
    ssal("init", photos, "--per-class", 2, "--pool-size", 41)
    train = ("train", *MODES["head"], "--device", "cpu", "--set", "precision=float32")

    def embeddings():
        return read_array(Path(ssal(*train)["embeddings"]), "embeddings")

    alone = embeddings()
    machines = [{"SSAL_CACHE_DIR": str(tmp_path / name)} for name in caches]
    counts = results(job(images_embedded, ssal.project, *train, machines=machines))
    # A plain and a strong view of 21 each. The one that both are dealt may be in a shared cache by then.
    assert all(40 <= count <= 42 for count in counts)
    monkeypatch.delattr(Encoder, "load")
    for name in set(caches):
        monkeypatch.setenv("SSAL_CACHE_DIR", str(tmp_path / name))
        np.testing.assert_allclose(embeddings(), alone, atol=0.02)


def network_sockets(*arguments):
    """Those that are open in the middle of training."""
    found = []

    def look():
        for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
            with suppress(OSError):
                opened = socket.socket(fileno=descriptor)
                found.extend([descriptor] * (opened.family in (socket.AF_INET, socket.AF_INET6)))
                opened.detach()

    at_step(0, 2, look, *arguments)
    return found


def test_only_a_job_opens_a_port(ssal, features):
    ssal("init", features, "--per-class", 2)
    train = (network_sockets, ssal.project, "train", *QUICK)
    scheduler = [{"RANK": "0", "WORLD_SIZE": "2"}]  # Without LOCAL_RANK, this is not torchrun.
    assert results(job(*train, count=1, machines=scheduler)) == [[]]
    assert results(job(*train))[0]


def test_the_local_rank_chooses_the_gpu(monkeypatch):
    chosen = []
    monkeypatch.setattr(devices, "_works", lambda device: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    for name, value in {"RANK": "3", "WORLD_SIZE": "4", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    assert (pick_device("cuda"), chosen) == (torch.device("cuda", 1), [torch.device("cuda", 1)])
    with pytest.raises(UsageError, match="CUDA_VISIBLE_DEVICES"):
        pick_device("cuda:0")
    monkeypatch.setenv("LOCAL_RANK", "2")
    with pytest.raises(UsageError, match="--nproc-per-node"):
        pick_device("cuda")
