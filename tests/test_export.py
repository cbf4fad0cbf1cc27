"""`predict`, and models that work without ssal."""

import csv
import json
import runpy
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from photo_support import predictions, start
from support import MODES, QUICK, make_photos, python

from ssal_cli import api
from ssal_cli.workspace import predictions as ways

BARRING = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
sys.argv.pop(0)
if sys.argv[0] == "ssal_cli":
    runpy.run_module("ssal_cli", run_name="__main__")
else:
    sys.path.insert(0, sys.argv[0].rpartition("/")[0])
    runpy.run_path(sys.argv[0], run_name="__main__")
"""
VIT = ("--preset", "fast", "--backbone", "test_vit", "--weights", "random", "--image-size", 32)


@pytest.fixture
def classify(monkeypatch, capsys):
    """Runs an export's script in this process, and gives its exit status, rows and errors."""

    def run(folder, *arguments):
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setattr(sys, "argv", ["classify.py", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            runpy.run_path(str(folder / "classify.py"), run_name="__main__")
        out, errors = capsys.readouterr()
        return exit.value.code, list(csv.DictReader(out.splitlines())), errors

    yield run
    for name in ("decode", "prediction", "head"):
        sys.modules.pop(name, None)


def assert_same_answers(theirs, ours):
    for their, our in zip(theirs, ours.values(), strict=True):
        assert (their["label"], their["runner_up"]) == (our["label"], our["runner_up"])
        for column in ("confidence", "novelty"):
            assert float(their[column]) == pytest.approx(float(our[column]), abs=2e-3)


def new_photos(tmp_path):
    return make_photos(tmp_path / "new", 4, side=23, seed=7)


def test_onnx_gives_predicts_answers_without_ssal_or_torch(ssal, photos, tmp_path):
    start(ssal, photos, train=True)
    rows = predictions(ssal, tmp_path, new := new_photos(tmp_path))
    assert {(row["id"], row["source"]) for row in rows.values()} == {("", "predicted")}
    assert all(path.startswith(row["label"]) for path, row in rows.items())
    assert ssal("export", "--out", tmp_path / "model")["classes"] == ["blue", "green", "red"]
    done = python("-c", BARRING, "ssal_cli torch", tmp_path / "model/classify.py", new)
    assert done.returncode == 0, done.stderr
    assert_same_answers(csv.DictReader(done.stdout.splitlines()), rows)


@pytest.mark.parametrize(
    "training",
    [(), (*QUICK, "--tune", "lora", "--set", "head.steps=4", "--set", "lora.backbone_rate=0.01")],
    ids=["quick head", "network after LoRA"],
)
def test_both_formats_give_predicts_answers(ssal, photos, tmp_path, classify, training):
    ssal("init", photos, "--per-class", 3)
    ssal("train", *VIT, *training)
    rows = predictions(ssal, tmp_path, new := new_photos(tmp_path))
    for kind in ("onnx", "safetensors"):
        ssal("export", "--format", kind, "--out", tmp_path / "model")
        assert [file.suffix for file in (tmp_path / "model").glob("model.*")] == [f".{kind}"]
        assert_same_answers(classify(tmp_path / "model", new)[1], rows)


def test_a_models_own_graphs_predict_without_torch_as_torch_would(photos, tmp_path, ssal, monkeypatch):
    torch.manual_seed(0)
    project = api.init(photos, ssal.project, per_class=2)
    project.train(backbone=torch.nn.Conv2d(3, 8, 3), image_size=8)
    command = ("predict", new := new_photos(tmp_path), "--out", tmp_path / "a.csv", "--project", ssal.project)
    done = python("-c", BARRING, "torch", "ssal_cli", *command)
    assert done.returncode == 0, done.stderr
    monkeypatch.setattr(ways, "MOST_EXACT", 0)
    with (tmp_path / "a.csv").open() as file:
        assert_same_answers(csv.DictReader(file), predictions(ssal, tmp_path, new))


@pytest.mark.parametrize("tune", ["head", "full"])
def test_a_module_from_a_notebook_is_exported_once_it_is_gone(
    photos, tmp_path, ssal, classify, monkeypatch, tune
):
    torch.manual_seed(0)
    project = api.init(photos, ssal.project, per_class=2)
    settings = {"steps": 2, "full.labeled_batch": 2} if tune == "full" else {}
    project.train(backbone=torch.nn.Conv2d(3, 8, 3), image_size=8, tune=tune, **settings)
    monkeypatch.setattr(ways, "MOST_EXACT", 0)
    rows = predictions(ssal, tmp_path, new := new_photos(tmp_path))
    monkeypatch.setattr("ssal_cli.encoders.own_code._in_memory", {})
    monkeypatch.setenv("SSAL_CACHE_DIR", str(tmp_path / "empty"))
    assert_same_answers(predictions(ssal, tmp_path, new).values(), rows)
    assert "model.safetensors" not in ssal("export", "--out", tmp_path / "model")["files"]
    assert_same_answers(classify(tmp_path / "model", new)[1], rows)
    assert "--format onnx" in ssal.fails("export", "--out", tmp_path / "model.safetensors")
    assert "another Python process" in ssal.fails("train")


def test_a_model_that_onnx_cannot_hold_is_kept_and_says_so(photos, tmp_path, ssal):
    class Branching(torch.nn.Conv2d):
        def forward(self, images):
            return torch.stack([super(Branching, self).forward(image) for image in images])

    torch.manual_seed(0)
    api.init(photos, ssal.project, per_class=2).train(backbone=Branching(3, 8, 3), image_size=8)
    assert len(predictions(ssal, tmp_path)) == 60
    assert "--format safetensors" in ssal.fails("export", "--out", tmp_path / "model", status=1)


def test_the_script_takes_folders_and_reports_what_it_skips(ssal, photos, tmp_path, classify):
    start(ssal, photos, train=True)
    ssal("export", "--format", "onnx", "--out", model := tmp_path / "model")
    assert classify(model, "--help")[0] == 0
    assert classify(model, model)[0] == 2
    (photos / "red/broken.png").write_bytes(b"no")
    status, rows, errors = classify(model, photos / "red", tmp_path / "missing.png")
    assert (status, len(rows)) == (1, 20) and "broken.png" in errors and "missing.png" in errors


def test_an_export_is_replaced_only_while_nobody_has_changed_it(ssal, photos, tmp_path):
    start(ssal, photos, train=True)
    folder, single = tmp_path / "model", tmp_path / "one.onnx"
    for out in (folder, single) * 2:
        ssal("export", "--out", out)
    for file in folder.iterdir():
        before = file.read_bytes()
        file.write_bytes(edited := before.replace(b"blue", b"cyan") + b" ")
        assert file.name in ssal.fails("export", "--out", folder)
        assert file.read_bytes() == edited
        file.write_bytes(before)
    model = onnx.load(single)
    model.doc_string = "mine"
    onnx.save(model, single)
    assert "neither empty" in ssal.fails("export", "--out", single)
    table = tmp_path / "a.csv"
    for _ in range(2):
        ssal("predict", "--out", table)
    table.write_text(table.read_text().replace(",red,", ",blue,", 1))
    assert "someone's work" in ssal.fails("predict", "--out", table)


def test_a_given_label_stands_beside_the_models_own(ssal, photos, tmp_path):
    start(ssal, photos, train=True)
    (tmp_path / "late.csv").write_text("path,label\nred/010.png,blue\n")
    ssal("label", tmp_path / "late.csv")
    row = predictions(ssal, tmp_path)["red/010.png"]
    assert (row["label"], row["source"], row["model_label"]) == ("blue", "given", "red")


def test_predict_keeps_given_labels_and_knows_the_pools_own_files(ssal, photos, tmp_path):
    start(ssal, photos)
    assert "ssal train" in ssal.fails("predict", "--out", tmp_path / "a.csv")
    ssal("train", *MODES["full"])
    rows = predictions(ssal, tmp_path)
    assert list(rows["red/000.png"].values())[:5] == ["40", "red/000.png", "red", "1.0", "given"]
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
    assert "someone's work" in ssal.fails("predict", "--out", tmp_path / "known.csv")
    assert "neither empty" in ssal.fails("export", "--out", photos)
    assert "not an empty folder" in ssal.fails("export", "--format", "folders", "--out", photos)
    assert "inside the source" in ssal.fails("export", "--format", "folders", "--out", photos / "sorted")
    assert (tmp_path / "known.csv").read_bytes() == known


def test_a_model_of_ready_made_features_is_one_onnx_file(ssal, features, tmp_path):
    ssal("init", features, "--per-class", 2)
    ssal("train", *QUICK)
    ssal("export", "--out", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", providers=["CPUExecutionProvider"])
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    beliefs = session.run(None, {"embeddings": np.load(features)["embeddings"]})[0]
    rows = [row for row in predictions(ssal, tmp_path).values() if row["source"] == "predicted"]
    assert [classes[beliefs[int(row["id"])].argmax()] for row in rows] == [row["label"] for row in rows]
