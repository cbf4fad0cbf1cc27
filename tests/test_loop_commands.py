"""The loop as a user drives it."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import MODES, QUICK, ROOT, TINY, python

from ssal_cli import api


def arrays(path):
    with h5py.File(path) as file:
        return {name: item[()] for name, item in file.items() if isinstance(item, h5py.Dataset)}


def events(ssal, kind):
    return [event for event in map(json.loads, ssal.journal().splitlines()) if event["event"] == kind]


@pytest.mark.parametrize("mode", MODES)
def test_six_commands(ssal, photos, mode):
    start = ssal("init", photos, "--per-class", 2)
    assert (start["round"], start["pool"], start["labeled"], start["classes"]) == (
        0,
        60,
        6,
        ["blue", "green", "red"],
    )
    saved = arrays(ssal("train", "--ssl", "fixmatch", "--fa", *MODES[mode])["embeddings"])
    assert saved["ids"].tolist() == list(range(60))
    np.testing.assert_allclose(
        saved["embeddings"] @ saved["head_weight"].T + saved["head_bias"], saved["logits"], atol=1e-3
    )

    batch = ssal("select", "--strategy", "coreset", "--budget", 5)
    with Path(batch["batch"]).open() as file:
        assert [(int(row["id"]), row["label"]) for row in csv.DictReader(file)] == [
            (i, "") for i in batch["ids"]
        ]
    assert ssal("label").items() >= {"added": 5, "changed": 0, "labeled": 11, "pending": 0}.items()
    assert ssal("train", "--ssl", "fixmatch", "--fa", *MODES[mode])["round"] == 1
    result = ssal("evaluate")
    assert [(row["round"], row["labeled"]) for row in result["history"]] == [(0, 6), (1, 11)]
    assert result["scored"] == 49
    assert result["accuracy"] > 0.9 or mode == "full"

    labeled, unlabeled = (arrays(ssal.project / "pools" / f"{name}.h5") for name in ("labeled", "unlabeled"))
    assert sorted([*labeled["ids"], *unlabeled["ids"]]) == list(range(60))
    assert labeled["labels"].tolist() == (labeled["ids"] // 20).tolist()
    record = json.loads((ssal.project / "rounds/001/record.json").read_text())
    assert [event["event"] for event in record] == ["labels", "train", "evaluate"]


@pytest.mark.parametrize("mode", MODES)
def test_a_reloaded_model_gives_the_saved_logits(ssal, photos, mode):
    ssal("init", photos, "--per-class", 2)
    saved = arrays(
        ssal("train", *MODES[mode], "--image-size", 16, "--set", "precision=float32")["embeddings"]
    )
    again = api.Project(ssal.project).model().predict(sorted(photos.glob("*/*.png")), exact=True)
    np.testing.assert_allclose(again.logits, saved["logits"], atol=1e-3)
    np.testing.assert_allclose(again.novelty, saved["novelty"], atol=1e-3)


@pytest.mark.parametrize("mode", ["head", "lora"])
@pytest.mark.parametrize("strategy", ["noise", "consistency"])
def test_strategies_that_run_the_model_again(ssal, photos, mode, strategy):
    ssal("init", photos, "--per-class", 2)
    ssal("train", *MODES[mode])
    batch = ssal("select", "--strategy", strategy, "--budget", 4)
    assert len(set(batch["ids"])) == 4
    assert any("frozen" in note for note in batch["notes"]) == (mode == "head")


def test_full_tuning_learns_digits_from_scratch(ssal):
    ssal("init", "digits", "--per-class", 5)
    ssal("train", "--config", ROOT / "examples/digits.toml", "--steps", 100)
    assert ssal("evaluate")["accuracy"] > 0.7


def test_commands_out_of_order_name_the_right_one(ssal, features):
    assert "ssal init" in ssal.fails("train")
    assert ssal("init", features, "--per-class", 1)["next"] == "ssal train"
    assert "already a project" in ssal.fails("init", features)
    assert "ssal train" in ssal.fails("evaluate")
    assert "ssal train" in ssal.fails("select", "--strategy", "margin", "--budget", 3)
    assert "ssal select" in ssal.fails("label")
    ssal("train", *QUICK)
    ssal("select", "--budget", 3)
    assert ssal("status")["next"] == "ssal label"
    ssal("label")
    assert "older than the labels" in ssal.fails("evaluate")
    assert "older than the labels" in ssal.fails("select", "--strategy", "coreset", "--budget", 3)
    assert "budget" in ssal.fails("select", "--strategy", "random", "--budget", 393)
    assert len(ssal("select", "--strategy", "random", "--budget", 392)["ids"]) == 392


def test_a_cold_start_and_classes_without_a_label(ssal, features):
    ssal("init", features, "--per-class", 0)
    assert "ssal select" in ssal.fails("train")
    ssal("select", "--budget", 3)
    ssal("label")
    assert arrays(ssal("train", *QUICK)["embeddings"])["logits"].shape == (400, 5)
    assert sorted(ssal("evaluate")["per_class_recall"].values())[:2] == [0, 0]
    ssal("select", "--budget", 6)
    ssal("label")
    ssal("train", *QUICK)
    assert ssal("evaluate")["accuracy"] > 0.9


def test_only_an_untouched_batch_is_replaced(ssal, features, tmp_path):
    ssal("init", features)
    ssal("select", "--strategy", "random", "--budget", 4)
    batch = ssal("select", "--strategy", "random", "--budget", 3, "--seed", 5)
    assert ssal("status")["pending"] == 3
    file = Path(batch["batch"])
    edited = file.read_text().replace(",\n", ",cat\n", 1)
    file.write_text(edited)
    assert "edited" in ssal.fails("select", "--budget", 3)
    assert ssal("label", file)["pending"] == 2
    assert "partly labelled" in ssal.fails("select", "--budget", 3)
    ssal("select", "--budget", 5, "--replace")
    assert (ssal("status")["pending"], file.read_text()) == (5, edited)


def test_the_backbone_is_remembered_and_the_method_is_not(ssal, photos):
    ssal("init", photos, "--per-class", 1)
    ssal("train", "--ssl", "fixmatch", "--fa", *MODES["head"])
    ssal("train", "--tune", "head", *QUICK)
    settings = events(ssal, "train")[-1]["settings"]
    assert (settings["backbone"], settings["image_size"], settings["fa"]) == ("wrn-10-1", 8, False)
    assert settings["ssl"] != "fixmatch"
    assert len(list(ssal.project.glob("rounds/*/model-*"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ssl", "fixmach"], "'fixmatch'"),
        (["--ssl", "fixmatch", "--set", "threshold=0.5"], "'method.threshold'"),
        (["--ssl", "fixmatch", "--set", "method.threshold=2"], "less than or equal to 1"),
        (["--set", "head.head_rate=nan"], "finite"),
        (["--set", "steps"], "KEY=VALUE"),
        (["--ssl", "supervised", "--fa"], "weak and strong"),
        (["--ssl", "supervised", "--da"], "--da"),
        (["--tune", "lora"], "only --tune head"),
        (["--device", "cuda:99"], "no device"),
        (["--config", "missing.toml"], "missing.toml"),
    ],
)
def test_bad_settings_are_refused(ssal, features, arguments, message):
    ssal("init", features, "--per-class", 1)
    assert message in ssal.fails("train", *arguments)


def test_weights_are_never_random_unless_asked_for(ssal, photos, tmp_path):
    ssal("init", photos, "--per-class", 1)
    assert "no pretrained weights" in ssal.fails("train", "--backbone", "wrn-10-1", "--tune", "head")
    assert "--weights FILE" in ssal.fails("train", "--backbone", "test_vit", status=1)
    (tmp_path / "junk.pth").write_bytes(b"junk")
    assert "junk.pth" in ssal.fails("train", "--backbone", "test_vit", "--weights", tmp_path / "junk.pth")


def test_a_timm_model_loads_local_weights(ssal, photos, tmp_path):
    import timm
    import torch
    from safetensors.torch import save_file

    from ssal_cli.encoders import EncoderSpec, open_encoder

    model, file = timm.create_model("test_vit"), tmp_path / "vit.safetensors"
    save_file(model.state_dict(), file)
    body = open_encoder(EncoderSpec(name="test_vit", size=32, weights=str(file))).load().body
    assert torch.equal(body.blocks[0].attn.qkv.weight, model.blocks[0].attn.qkv.weight)
    ssal("init", photos, "--per-class", 1)
    options = ("--backbone", "test_vit", "--weights", file, "--image-size", 32, "--set", "head.steps=5")
    assert ssal("train", *options, "--tune", "lora", "--steps", 3)["steps"] == 5 + 3


def test_divergence_stops_loudly_and_saves_no_model(ssal, photos):
    ssal("init", photos, "--per-class", 2)
    assert "finite" in ssal.fails("train", *MODES["full"], "--set", "full.backbone_rate=1e30", status=1)


def test_unused_unlabelled_images_are_warned_of(ssal, features):
    ssal("init", features, "--per-class", 1)
    options = ("--ssl", "fixmatch", "--set", "method.threshold=1", "--set", "network.confidence=0.3")
    assert ssal("train", *QUICK, *options)["unlabeled_used"] == 0
    assert "Almost no unlabelled image" in ssal.stderr


@pytest.mark.parametrize("mode", MODES)
def test_hidden_and_test_labels_steer_nothing(ssal, photos, tmp_path, mode):
    from support import make_photos

    from ssal_cli.project import hidden

    test = make_photos(tmp_path / "test", per_class=4, seed=1)
    outcomes = []
    for scramble in (False, True):
        cli = ssal.at(tmp_path / f"project-{scramble}")
        cli("init", photos, "--per-class", 2, "--test", test)
        for role in ("pool", "test") if scramble else ():
            hidden.hide(cli.project, role, hidden.reveal(cli.project, role)[::-1])
        trained = cli("train", "--ssl", "freematch", "--da", "--fa", *MODES[mode])
        impurity = cli("evaluate")["impurity"]
        picks = [
            cli("select", "--strategy", name, "--budget", 5)["ids"] for name in ("auto", "margin", "coreset")
        ]
        outcomes.append(
            (Path(trained["embeddings"]).with_name("model.safetensors").read_bytes(), picks, impurity)
        )
    assert outcomes[0][:2] == outcomes[1][:2]
    assert outcomes[0][2] != outcomes[1][2]


def test_light_commands_do_not_import_torch(ssal, features, tmp_path):
    ssal("init", features)
    (tmp_path / "labels.csv").write_text("id,label\n3,cat\n")
    for command in (["status"], ["list", "methods"], ["label", tmp_path / "labels.csv"], ["train", "--help"]):
        run = python("-X", "importtime", "-m", "ssal_cli", *command, "--project", ssal.project)
        assert run.returncode == 0, run.stderr
        assert " typer" in run.stderr
        assert " torch" not in run.stderr


def test_the_example_script_chains_rounds(ssal, features):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "SSAL_PROJECT": str(ssal.project), "STRATEGY": "margin"}
    subprocess.run(
        [ROOT / "examples/rounds.sh", features, "2", "4", *TINY[:2], *QUICK], env=environment, check=True
    )
    assert [row["labeled"] for row in ssal("evaluate")["history"]] == [5, 9, 13]
