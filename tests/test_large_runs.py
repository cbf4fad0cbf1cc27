"""Pools and batches that do not fit on the device."""

import threading

import pytest
import torch
from method_support import last_loop
from support import MODES, QUICK

from ssal_cli.common.errors import SsalError
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.testing.methods import Clusters, tiny_trainer
from ssal_cli.training import feeds
from ssal_cli.training.objective import Objective

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def leave_no_room(monkeypatch):
    monkeypatch.setattr(feeds, "HOST_BYTES", 0)
    monkeypatch.setattr(feeds, "RESIDENT_SHARE", 0)


@pytest.mark.parametrize("device", DEVICES)
def test_a_pool_that_is_read_ahead_gives_the_batches_of_a_resident_one(monkeypatch, device):
    def batches():
        settings, seen = {"fa": True, "augment.policy": "ctaugment"}, []
        loop = last_loop(tiny_trainer("fixmatch", "full", settings, device=device))
        loop._gradients = lambda batch: seen.append(batch.inputs) or loop.backward(batch)
        for _ in range(4):
            loop.advance()
        return seen

    resident = batches()
    leave_no_room(monkeypatch)
    torch.testing.assert_close(batches(), resident, atol=0, rtol=0)


def test_the_next_batch_is_read_during_the_step_and_only_once(monkeypatch):
    leave_no_room(monkeypatch)
    pixels, reads, in_step, read = Clusters.pixels, [], threading.Event(), threading.Semaphore(0)

    def slow_pixels(pool, rows):
        reads.append(len(rows))
        if len(reads) > 3:  # The first step's three views, which nothing could read ahead.
            assert in_step.wait(30), "The step waited for this read."
            read.release()
        return pixels(pool, rows)

    def step(batch):
        if loop.step < 2:
            in_step.set()
            assert read.acquire(timeout=30) and read.acquire(timeout=30), "Nothing was read meanwhile."
            in_step.clear()
        loop.backward(batch)

    monkeypatch.setattr(Clusters, "pixels", slow_pixels)
    loop = last_loop(tiny_trainer("fixmatch", "full", steps=3))
    loop._gradients = step
    for _ in range(3):
        loop.advance()
    assert sorted(reads[3:]) == [4, 4, 8, 8]


def test_an_error_in_reading_ahead_stops_the_step_that_needs_it(monkeypatch):
    leave_no_room(monkeypatch)
    pixels, reads = Clusters.pixels, []

    def failing(pool, rows):
        reads.append(rows)
        if len(reads) > 3:
            raise SsalError("The image is gone.")
        return pixels(pool, rows)

    monkeypatch.setattr(Clusters, "pixels", failing)
    loop = last_loop(tiny_trainer("fixmatch", "full"))
    loop.advance()
    with pytest.raises(SsalError, match="is gone"):
        loop.advance()


def allocate_too_much(*_):
    torch.empty(2**60, dtype=torch.uint8)


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize(
    "fail",
    [
        allocate_too_much,
        raising(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")),
        raising(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")),
    ],
)
def test_out_of_memory_in_a_step_names_the_settings_of_its_stage(ssal, photos, monkeypatch, fail):
    ssal("init", photos, "--per-class", 1, "--pool-size", 12)
    monkeypatch.setattr(Objective, "forward", fail)
    message = ssal.fails("train", *MODES["full"], status=1)
    assert "full.labeled_batch (now 4) or full.unlabeled_ratio (now 2)" in message
    assert "--image-size (now 8)" in message


def test_out_of_memory_in_embedding_names_the_image_size(ssal, photos, monkeypatch):
    ssal("init", photos, "--per-class", 1, "--pool-size", 12)
    monkeypatch.setattr(EncoderModule, "forward", allocate_too_much)
    assert "Lower --image-size" in ssal.fails("train", *MODES["head"], status=1)


def test_another_runtime_error_is_not_taken_for_lack_of_memory(ssal, features, monkeypatch):
    ssal("init", features, "--per-class", 1)
    monkeypatch.setattr(Objective, "forward", raising(RuntimeError("shapes differ")))
    with pytest.raises(RuntimeError, match="shapes differ"):
        ssal("train", *QUICK)
