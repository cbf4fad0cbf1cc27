"""`predict`, and models that work without ssal."""

import csv
import json

import numpy as np
import pytest
from photo_support import predictions, start
from support import MODES, QUICK, make_photos, python

WITHOUT_SSAL = """
import runpy, sys
sys.modules.update(dict.fromkeys(["ssal_cli", *sys.argv.pop(1).split()]))
folder = sys.argv.pop(1)
sys.path.insert(0, folder)
runpy.run_path(f"{folder}/classify.py", run_name="__main__")
"""


def assert_same_answers(folder, rows, root, barred=""):
    done = python("-c", WITHOUT_SSAL, barred, folder, *(root / path for path in rows))
    theirs = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["label"] for row in theirs] == [row["label"] for row in rows.values()], done.stderr
    confidences = [[float(row["confidence"]) for row in each] for each in (theirs, rows.values())]
    assert np.abs(np.subtract(*confidences)).max() < 0.06


def test_onnx_gives_predicts_answers_without_ssal_or_torch(ssal, photos, tmp_path):
    start(ssal, photos, train=True)
    new = make_photos(tmp_path / "new", 4, side=23, seed=7)
    rows = predictions(ssal, tmp_path, new)
    assert {(row["id"], row["source"]) for row in rows.values()} == {("", "predicted")}
    assert all(path.startswith(row["label"]) for path, row in rows.items())
    assert ssal("export", "--out", tmp_path / "model")["classes"] == ["blue", "green", "red"]
    assert_same_answers(tmp_path / "model", rows, new, barred="torch")


def test_safetensors_has_lora_merged_in_and_loads_in_timm(ssal, photos, tmp_path):
    start(ssal, photos)
    backbone = ("--preset", "fast", "--backbone", "test_vit", "--weights", "random", "--image-size", 32)
    ssal(
        "train",
        *backbone,
        *QUICK,
        "--tune",
        "lora",
        "--set",
        "head.steps=4",
        "--set",
        "lora.backbone_rate=0.01",
    )
    rows = {path: row for path, row in predictions(ssal, tmp_path).items() if row["source"] == "predicted"}
    ssal("export", "--format", "safetensors", "--out", tmp_path / "model")
    assert json.loads((tmp_path / "model/config.json").read_text())["image_size"] == 32
    assert_same_answers(tmp_path / "model", rows, photos)


def test_predict_keeps_given_labels_and_knows_the_pools_own_files(ssal, photos, tmp_path):
    start(ssal, photos)
    assert "ssal train" in ssal.fails("predict", "--out", tmp_path / "a.csv")
    ssal("train", *MODES["full"])
    rows = predictions(ssal, tmp_path)
    assert list(rows["red/000.png"].values()) == ["40", "red/000.png", "red", "1.0", "given"]
    assert [row["source"] for row in rows.values()].count("predicted") == 51
    (photos / "red/broken.png").write_bytes(b"no")
    inner = predictions(ssal, tmp_path, photos / "red")
    assert "broken.png" in ssal.stderr
    assert [(row["id"], row["label"]) for row in inner.values()] == [
        (row["id"], row["label"]) for path, row in rows.items() if path.startswith("red/")
    ]


def test_results_never_replace_the_users_files(ssal, photos, tmp_path):
    start(ssal, photos, train=True)
    known = (tmp_path / "known.csv").read_bytes()
    assert "not written by" in ssal.fails("predict", "--out", tmp_path / "known.csv")
    assert "neither empty" in ssal.fails("export", "--out", photos)
    assert "not an empty folder" in ssal.fails("export", "--format", "folders", "--out", photos)
    assert "inside the source" in ssal.fails("export", "--format", "folders", "--out", photos / "sorted")
    assert (tmp_path / "known.csv").read_bytes() == known


def test_a_model_of_ready_made_features_is_one_onnx_file(ssal, features, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    ssal("init", features, "--per-class", 2)
    ssal("train", *QUICK)
    ssal("export", "--out", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", providers=["CPUExecutionProvider"])
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    beliefs = session.run(None, {"embeddings": np.load(features)["embeddings"]})[0]
    rows = [row for row in predictions(ssal, tmp_path).values() if row["source"] == "predicted"]
    assert [classes[beliefs[int(row["id"])].argmax()] for row in rows] == [row["label"] for row in rows]
