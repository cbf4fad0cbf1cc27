"""Fetching ahead for machines without a connection, and the Slurm examples against stand-ins for Slurm."""

import hashlib
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from job_support import command, job
from support import QUICK, ROOT, python
from test_sources import hub  # noqa: F401

BACKBONE = ("--backbone", "test_resnet.r160_in1k", "--image-size", 32)


def test_a_fetched_data_set_needs_no_connection(hub, tmp_path):  # noqa: F811
    def ssal(*arguments, **environment):
        return json.loads(python("-m", "ssal_cli", *arguments, "--json", **environment).stdout)

    assert ssal("fetch", "hf:owner/things", **hub[0])["images"] == 16
    assert ssal("init", "hf:owner/things", "--project", tmp_path / "project")["pool"] == 12


def fetch_from_own_hub(*arguments):
    """Against a hub on loopback that has weights for the backbone."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path.endswith("/model.safetensors") else 404)
            self.send_header("ETag", f'"{hashlib.sha256(weights).hexdigest()}"')
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("Content-Length", len(weights))
            self.end_headers()
            self.wfile.write(weights if self.command == "GET" else b"")

        do_HEAD = do_GET

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    os.environ.update(HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}", HF_HUB_OFFLINE="0")
    import timm
    from safetensors.torch import save

    weights = save(timm.create_model(BACKBONE[1]).state_dict())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    command(*arguments)


def test_fetched_weights_need_no_connection(ssal, photos):
    (fetched,) = job(fetch_from_own_hub, ssal.project, "fetch", *BACKBONE, count=1)
    assert json.loads(fetched.out)["backbone"] == BACKBONE[1]
    ssal("init", photos, "--per-class", 1, "--pool-size", 12)
    (trained,) = job(command, ssal.project, "train", *BACKBONE, *QUICK, count=1)
    assert trained.status == 0, trained.err


def test_fetch_says_when_there_is_nothing_to_fetch(ssal):
    assert "Name a data set" in ssal.fails("fetch")
    assert "'cifar100'" in ssal.fails("fetch", "cifar-100")
    assert ssal("fetch", "--preset", "classic")["backbone"] is None


@pytest.fixture
def sbatch(tmp_path):
    """Runs a script as Slurm would, and returns its status and the command that it gave to srun."""
    stand_ins = {
        "scontrol": '[ "$*" = "show hostnames gpu[07-08]" ] && printf "gpu07\\ngpu08\\n"',
        "srun": 'while [[ $1 = --* ]]; do shift; done; printf "%s\\n" "$@"; exit "${STATUS:-0}"',
    }
    for name, text in stand_ins.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
        (tmp_path / name).chmod(0o755)

    def run(script, *arguments, **variables):
        environment = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "SLURM_CPUS_PER_TASK": "4"}
        environment |= {name: str(value) for name, value in variables.items()}
        ran = subprocess.run(
            ["bash", ROOT / "examples/slurm" / script, *arguments],
            env=environment,
            capture_output=True,
            text=True,
        )
        return ran.returncode, ran.stdout.splitlines()

    return run


def test_the_train_script_gives_torchrun_the_job(sbatch):
    from torch.distributed.run import parse_args

    slurm = {"SLURM_JOB_NODELIST": "gpu[07-08]", "SLURM_JOB_NUM_NODES": 2, "SLURM_JOB_ID": 1234567}
    status, (program, *arguments) = sbatch("train.sbatch", "--project", "my project", **slurm)
    given = parse_args(arguments)
    assert (status, program, given.nnodes, given.rdzv_endpoint) == (0, "torchrun", "2", "gpu07:24567")
    assert (given.module, given.training_script) == (True, "ssal_cli")
    assert given.training_script_args == ["train", "--project", "my project"]
    assert sbatch("train.sbatch", STATUS=143, **slurm)[0] == 143


def test_the_array_script_gives_each_task_its_shard(sbatch):
    def task(number, last):
        array = {"ID": number, "MIN": 1, "MAX": last, "COUNT": 3}
        return sbatch("compare.sbatch", "digits", **{f"SLURM_ARRAY_TASK_{key}": array[key] for key in array})

    for number in (1, 2, 3):
        assert task(number, last=3) == (0, ["ssal", "compare", "digits", "--shard", f"{number - 1}/3"])
    assert task(5, last=5) == (2, [])
