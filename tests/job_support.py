"""Real processes that meet over loopback, as torchrun would start them."""

import multiprocessing
import os
import socket
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import torch

from ssal_cli.cli.app import main

# Importing torch takes seconds, so all ranks are forked from one process that has done it.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["pytest", "torch._dynamo", "ssal_cli.cli.app", "ssal_cli.commands.train"])
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "MASTER_ADDR": "127.0.0.1"}
DEADLINE_SECONDS = 120


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def job(work, *arguments, count=2, machines=None):
    """Each rank's status, output and result of `work(*arguments)`. Nothing ends a rank but itself.

    `machines` gives each rank a machine of its own, with these variables.
    """
    common = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | LOOPBACK | {"MASTER_PORT": str(free_port())}
    with tempfile.TemporaryDirectory() as folder:
        stems, processes = [Path(folder, str(rank)) for rank in range(count)], []
        for rank, stem in enumerate(stems):
            place = {"RANK": str(rank), "WORLD_SIZE": str(count), "LOCAL_RANK": str(0 if machines else rank)}
            environment = common | (place if count > 1 else {}) | (machines[rank] if machines else {})
            processes.append(CONTEXT.Process(target=_rank, args=(stem, environment, work, arguments)))
            processes[-1].start()
        deadline = time.monotonic() + DEADLINE_SECONDS
        try:
            for process in processes:
                process.join(max(0, deadline - time.monotonic()))
            assert not any(process.is_alive() for process in processes), "The job hangs."
        finally:
            for process in processes:
                process.kill()
        return [_ended(stem, process.exitcode) for stem, process in zip(stems, processes, strict=True)]


def command(project, *arguments):
    try:
        main([*map(str, arguments), "--project", str(project), "--json"])
    except SystemExit as exit:
        if exit.code:
            raise


def results(ended):
    assert [each.status for each in ended] == [0] * len(ended), "\n".join(each.err for each in ended)
    return [each.result for each in ended]


def _rank(stem, environment, work, arguments):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, suffix in ((1, ".out"), (2, ".err")):
        os.dup2(os.open(stem.with_suffix(suffix), os.O_WRONLY | os.O_CREAT), descriptor)
    torch.set_num_threads(1)
    torch.save(work(*arguments), stem)


def _ended(stem, status):
    out, err = (stem.with_suffix(suffix).read_text() for suffix in (".out", ".err"))
    result = torch.load(stem, weights_only=False) if stem.exists() else None
    return SimpleNamespace(status=status, out=out, err=err, result=result)
