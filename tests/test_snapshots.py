"""Long work runs on a snapshot, so answers can be saved meanwhile. And a round's record repeats the round."""

from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from support import COLORS, MODES, QUICK, TINY, python

from ssal_cli import api
from ssal_cli.common.progress import Progress, listening


def save_elsewhere(project, folder, rows):
    (folder / "meanwhile.csv").write_text(
        "path,label\n" + "".join(f"{path},{label}\n" for path, label in rows)
    )
    done = python("-m", "ssal_cli", "label", folder / "meanwhile.csv", "--project", project)
    assert done.returncode == 0, done.stderr


def test_labels_are_saved_while_another_process_embeds_and_trains(ssal, photos, tmp_path):
    project = api.init(photos, ssal.project)
    project.label({f"{name}/000.png": name for name in COLORS})
    waiting = {"Embedding": ("red/001.png", "red"), "Training": ("blue/001.png", "new")}

    def answer_meanwhile(event):
        if isinstance(event, Progress) and (answer := waiting.pop(event.description.split()[0], None)):
            save_elsewhere(ssal.project, tmp_path, [answer])

    with listening(answer_meanwhile):
        trained = ssal("train", *MODES["head"])
    assert not waiting and trained["labeled"] == 3
    status = ssal("status")
    assert (status["labeled"], status["model"]) == (5, "older than the labels")
    assert ssal("predict", "--out", tmp_path / "all.csv")["given"] == 5
    assert ssal("train", *MODES["head"])["labeled"] == 5


def test_a_pick_that_was_answered_meanwhile_is_not_asked_again(ssal, photos, tmp_path):
    api.init(photos, ssal.project)
    waiting = [[(f"red/{number:03}.png", "red") for number in range(20)]]

    def answer_meanwhile(event):
        if isinstance(event, Progress) and waiting:
            save_elsewhere(ssal.project, tmp_path, waiting.pop())

    with listening(answer_meanwhile):
        picked = ssal("select", "--budget", 50, *TINY[:2], "--backbone", "resnet10t", *TINY[4:])
    assert not waiting and 30 <= len(picked["ids"]) <= 40
    assert ssal("status")["pending"] == len(picked["ids"])


def test_one_training_at_a_time(features, tmp_path):
    project, refusals = api.init(features, tmp_path / "project", per_class=1), []

    def train_too(event):
        if isinstance(event, Progress) and not refusals:
            with ThreadPoolExecutor(1) as other:
                refusals.append(other.submit(project.train).exception())

    with listening(train_too):
        project.train(steps=3)
    assert isinstance(refusals[0], api.SsalError)
    assert project.status()["model"] == "current"


@pytest.mark.parametrize("training", [(), ("--ssl", "fixmatch", "--fa", "--seed", 7, *QUICK)])
def test_a_record_repeats_its_round(ssal, features, tmp_path, training):
    def outputs(trained):
        with h5py.File(trained["embeddings"]) as file:
            return file["logits"][:]

    again = ssal.at(tmp_path / "again")
    for each in (ssal, again):
        each("init", features, "--per-class", 1)
    logits = outputs(ssal("train", *training))
    picks = ssal("select", "--strategy", "badge", "--budget", 5, "--seed", 3)["ids"]
    record = ssal.project / "rounds/000/record.json"
    np.testing.assert_array_equal(outputs(again("train", "--config", record)), logits)
    assert again("select", "--budget", 5, "--config", record)["ids"] == picks
