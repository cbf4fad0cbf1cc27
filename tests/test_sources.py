"""Each kind of source that `init` reads."""

import hashlib
import io
import json
import os
import pickle
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from support import MODES, python

from ssal_cli.common.cache import cache_folder
from ssal_cli.project import hidden
from ssal_cli.project.store import Project
from ssal_cli.sources.locate import open_source

NAMES = ["T - shirt / top", "coat"]


def shard(count, start=0, labeled=True):
    def png(value):
        file = io.BytesIO()
        Image.new("L", (8, 8), value).save(file, "PNG")
        return {"bytes": file.getvalue(), "path": None}

    features = {
        "img": {"_type": "Image"},
        "coarse_label": {"_type": "ClassLabel", "names": ["all"]},
        "fine_label": {"_type": "ClassLabel", "names": NAMES},
    }
    values = range(start, start + count)
    columns = {
        "img": [png(n) for n in values],
        "coarse_label": [0] * count,
        "fine_label": [n % 2 if labeled else -1 for n in values],
    }
    file = io.BytesIO()
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, file, row_group_size=3)
    return file.getvalue()


SHARDS = {
    "data/train-00000-of-00002.parquet": shard(7),
    "data/train-00001-of-00002.parquet": shard(5, 7),
    "data/valid-00000-of-00001-ab12.parquet": shard(4, 100),
    "data/extra-00000-of-00001.parquet": b"never wanted",
    "data/test-00000-of-00001.parquet": shard(2, 200, labeled=False),
    "data/test_corrupted-00000-of-00001.parquet": b"never wanted",
    "data/train_noisy-00000-of-00001.parquet": b"never wanted",
}


@pytest.fixture
def hub():
    """Answers the calls that the hub's client makes for the data set owner/things."""
    commit, fetched = "a" * 40, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlparse(self.path).path
            name = path.partition("/resolve/")[2].partition("/")[2]
            if "/owner/gated" in path:
                return self.answer(403, b"{}", {"X-Error-Code": "GatedRepo"})
            if "/owner/things" not in path:
                return self.answer(404, b"{}", {"X-Error-Code": "RepoNotFound"})
            if name:
                fetched.append(name)
                tag = hashlib.sha256(SHARDS[name]).hexdigest()
                return self.answer(200, SHARDS[name], {"ETag": f'"{tag}"', "X-Repo-Commit": commit})
            tree = [
                {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
                for name, content in SHARDS.items()
            ]
            info = {"id": "owner/things", "sha": commit, "siblings": [{"rfilename": name} for name in SHARDS]}
            self.answer(200, json.dumps(tree if "/tree/" in path else info).encode(), {})

        do_HEAD = do_GET

        def answer(self, status, body, headers):
            self.send_response(status)
            for key, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(key, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}, fetched
        server.shutdown()


def test_a_hub_data_set_is_downloaded_once(hub, tmp_path):
    environment, fetched = hub

    def init(source, project, **changes):
        return python(
            "-m",
            "ssal_cli",
            "init",
            source,
            "--project",
            tmp_path / project,
            "--json",
            **environment | changes,
        )

    run = init("hf:owner/things", "online")
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout).items() >= {"pool": 12, "test": 4, "labeled": 2, "classes": NAMES}.items()
    assert set(fetched) == {name for name in SHARDS if SHARDS[name] != b"never wanted"}
    assert json.loads(init("hf:owner/things", "offline", HF_HUB_OFFLINE="1").stdout)["pool"] == 12
    missing = init("hf:owner/nothing", "missing")
    assert (missing.returncode, "owner/nothing" in missing.stderr) == (2, True)
    assert (
        f"access at {environment['HF_ENDPOINT']}/datasets/owner/gated" in init("hf:owner/gated", "no").stderr
    )


def test_a_local_copy_is_used_first_and_read_again_when_the_cache_is_gone(ssal, tmp_path, monkeypatch):
    for name, content in SHARDS.items():
        path = tmp_path / "data/cifar100" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    monkeypatch.setenv("SSAL_DATA_DIR", str(tmp_path / "data"))
    assert ssal("init", "cifar100", "--per-class", 2, "--pool-size", 10)["pool"] == 10
    project = Project(ssal.project)
    for row, image in enumerate(project.pool.ids):
        assert Image.open(io.BytesIO(project.pool.read(row))).getpixel((0, 0)) == image
    assert all(
        label == NAMES[image % 2] for image, label in project.state.named(project.state.labels).items()
    )
    shutil.rmtree(cache_folder())
    assert ssal("train", *MODES["head"])["labeled"] == 4


@pytest.mark.parametrize("protocol", [2, 5])
def test_cifar_folders(ssal, tmp_path, protocol):
    folder = tmp_path / "root/cifar-100-python"
    folder.mkdir(parents=True)
    pixels = np.random.default_rng(0).integers(0, 256, (6, 3072), np.uint8)
    files = {
        "meta": {"fine_label_names": ["fox", "ant"]},
        "train": {"data": pixels, "fine_labels": [1, 0] * 3},
    }
    for name, content in (files | {"test": {"data": pixels[:2] // 2, "fine_labels": [0, 1]}}).items():
        (folder / name).write_bytes(pickle.dumps(content, protocol))
    assert (
        ssal("init", folder.parent, "--per-class", 1).items()
        >= {"pool": 6, "test": 2, "classes": ["fox", "ant"]}.items()
    )
    assert Project(ssal.project).pool.read(4)[2, 3, 1] == pixels[4, 1024 + 2 * 32 + 3]


def test_a_cifar_pickle_cannot_run_code(ssal, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "cifar").mkdir()
    for name in ("meta", "train", "test"):
        (tmp_path / "cifar" / name).write_bytes(pickle.dumps(Trap()))
    assert "mkdir" in ssal.fails("init", tmp_path / "cifar", "--per-class", 1)
    assert not (tmp_path / "ran").exists()


def test_tiny_imagenet_is_scored_on_its_validation_images(ssal, tmp_path):
    root = tmp_path / "tiny"
    names = [f"train/{wnid}/images/{wnid}_{n}.JPEG" for wnid in ("n01", "n02") for n in range(2)]
    for number, name in enumerate(
        [*names, "val/images/val_0.JPEG", "val/images/val_1.JPEG", "test/images/test_0.JPEG"]
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 30 * number).save(root / name, "JPEG")
    (root / "wnids.txt").write_text("n02\nn01\n")
    (root / "val/val_annotations.txt").write_text(
        "val_0.JPEG\tn02\t0\t0\t9\t9\nval_1.JPEG\tn01\t0\t0\t9\t9\n"
    )
    assert (
        ssal("init", root, "--per-class", 1).items()
        >= {"pool": 4, "test": 2, "classes": ["n01", "n02"]}.items()
    )
    assert hidden.reveal(ssal.project, "test") == ["n02", "n01"]


def test_a_folder_named_train_is_a_split_or_a_class(photos, tmp_path):
    shutil.copytree(photos, tmp_path / "split/train")
    shutil.copytree(photos / "red", tmp_path / "split/val/red")
    source = open_source(str(tmp_path / "split"), labeled=True)
    assert (set(source.pool.labels), source.test.labels) == ({"blue", "green", "red"}, ["red"] * 20)
    (photos / "red").rename(photos / "train")
    assert set(open_source(str(photos), labeled=True).pool.labels) == {"blue", "green", "train"}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": np.ones((3, 2))}, "no array 'embeddings'"),
        ({"embeddings": np.ones(3)}, "N x d"),
        ({"embeddings": np.array([[1, 2], [np.nan, 0]])}, "the first is 1"),
        ({"embeddings": np.ones((3, 2)), "labels": np.zeros(2, int)}, "3 integers"),
        ({"embeddings": np.array([[object()]])}, "plain arrays"),
    ],
)
def test_bad_features_are_refused(ssal, tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    assert message in ssal.fails("init", tmp_path / "bad.npz")
    assert not ssal.project.exists()


def test_init_refuses_what_it_cannot_do(ssal, photos):
    assert "'cifar100'" in ssal.fails("init", "cifar-100")
    assert "has 20 images" in ssal.fails("init", photos, "--per-class", 21)
    assert "no labels" in ssal.fails("init", photos / "red", "--per-class", 1)
    assert "not an empty folder" in ssal.at(photos).fails("init", "digits")
    assert not ssal.project.exists()
