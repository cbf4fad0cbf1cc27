"""The Python API, and the paper's scripts, which build on it."""

import json
import os
import random
import re
import runpy
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from photo_support import FROZEN
from PIL import Image
from support import COLORS, QUICK, ROOT, make_features, make_photos, python

from ssal_cli import api
from ssal_cli.cli.app import main


def test_the_documented_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)), {})
    printed = capsys.readouterr().out
    assert "With 20 labels" in printed and "['0', '1', " in printed
    assert (tmp_path / "report.html").exists() and (tmp_path / "results/results.csv").exists()


def test_calls_and_commands_take_turns(ssal, photos, tmp_path):
    with pytest.raises(api.UsageError, match="per_class"):
        api.init(photos, ssal.project, per_class=-1)
    project = api.init(photos, ssal.project, classes=list(COLORS))
    with pytest.raises(api.UsageError, match="label file"):
        project.label()
    (tmp_path / "some.csv").write_text(
        "path,label\n" + "".join(f"{name}/000.png,{name}\n" for name in COLORS)
    )
    assert project.label(str(tmp_path / "some.csv"))["added"] == 3
    assert project.add(make_photos(tmp_path / "more", 1, seed=1))["pool"] == 63
    ssal("train", *FROZEN, *QUICK)
    assert project.status() == ssal("status")
    assert project.select(4, "margin")["ids"] == ssal("select", "--budget", 4, "--strategy", "margin")["ids"]
    assert project.predict(tmp_path / "all.csv")["images"] == 63
    project.export(tmp_path / "model.safetensors")
    assert (tmp_path / "model.safetensors").exists()


def test_images_in_memory_go_from_a_data_set_to_probabilities(photos, tmp_path):
    from torchvision.datasets import ImageFolder

    data = ImageFolder(photos)
    project = api.init(data, tmp_path / "project", per_class=2)
    project.train(preset="fast", backbone="wrn-10-1", weights="random", image_size=8, tune="head")
    model, saved = project.model(), project.embeddings()
    assert model.classes == saved.classes == list(COLORS) and saved.ids.tolist() == list(range(60))
    pixels = np.stack([np.asarray(image) for image, _ in data])
    prediction = model.predict(pixels, exact=True)
    assert prediction.labels == [name for name in COLORS for _ in range(20)]
    assert prediction.logits.argmax(1).tolist() == saved.logits.argmax(1).tolist()
    channels_first = torch.from_numpy(pixels).permute(0, 3, 1, 2)
    np.testing.assert_allclose(model.module()(channels_first)[0], prediction.probabilities, atol=1e-3)
    one = project.probabilities(Image.open(photos / "red/000.png"))
    assert one.shape == (1, 3) and one.argmax() == 2


WRONG_CALLS = {
    "budget": lambda project: project.select("many"),
    "budget cannot be 0": lambda project: project.select(0),
    "a name or a class": lambda project: project.train(ssl=3),
    "Did you mean 'image_size'": lambda project: project.train(imagesize=8),
    "seed": lambda project: project.train(seed=2**40),
    "argument file": lambda project: project.label([1, 2]),
    "new_classes": lambda project: project.label({0: "a"}, new_classes="a"),
    "must be text": lambda project: project.label({0: 1.5}),
    "9999": lambda project: project.label({9999: "0"}),
    "argument out": lambda project: project.predict(),
    "needs a budget": lambda project: project.run(1),
    "takes 16 features, not 3": lambda project: project.probabilities(np.ones((2, 3))),
    "argument folder": lambda project: api.Project(None),
    "are paths": lambda project: api.init("digits", project.folder / "new", labels={0: "a"}),
}


def test_a_wrong_argument_is_a_usage_error_and_changes_nothing(ssal, features):
    project = api.init(features, ssal.project, per_class=1)
    project.train()
    before = ssal.journal()
    for message, call in WRONG_CALLS.items():
        with pytest.raises(api.UsageError, match=message):
            call(project)
    assert ssal.journal() == before


def test_the_host_process_is_left_as_it_was(features, tmp_path):
    def host():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        switches = torch.get_num_threads(), torch.is_grad_enabled(), torch.backends.cudnn.allow_tf32
        return generators, switches, Image.MAX_IMAGE_PIXELS, signal.getsignal(signal.SIGINT), dict(os.environ)

    with torch.no_grad():
        before = host()
        api.init(features, tmp_path / "project", per_class=1).run(1, 5, "noise", ssl="fixmatch", steps=3)
        assert host() == before


def test_light_calls_do_not_import_torch(features, tmp_path):
    code = "import sys; from ssal_cli import api; api.init(*sys.argv[1:]).status()"
    code += "; print('torch' in sys.modules)"
    assert python("-c", code, features, tmp_path / "project").stdout == "False\n"


@pytest.fixture
def paper(tmp_path, monkeypatch, capsys):
    """Runs a script, with its `ssal compare` in this process too, and returns its table's rows by name."""
    source = make_features(tmp_path / "hard.npz", count=60, noise=1.5)
    monkeypatch.syspath_prepend(ROOT / "examples/paper")

    def ssal(command, **options):
        with pytest.raises(SystemExit) as exit:
            main(command[3:])
        return subprocess.CompletedProcess(command, exit.value.code, capsys.readouterr().out)

    def script(name, *options):
        options += ("--out", tmp_path, "--seeds", 0, "--per-class", 1, "--strategy", "coreset", *QUICK)
        monkeypatch.setattr(sys, "argv", [name, *map(str, (source, *options))])
        monkeypatch.setattr("common.subprocess", type("Here", (), {"run": ssal, "PIPE": None}))
        runpy.run_path(str(ROOT / f"examples/paper/{name}.py"))
        lines = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines() if line[:1] == "|"]
        return {name: cells for name, *cells in lines[2:]}

    return script


def test_the_papers_scripts_share_their_runs(paper, tmp_path):
    folder = tmp_path / "hard-1-per-class"
    first = paper("table1", "--ssl", "freematch")
    assert paper("table2")["freematch + L_s + L_c"] == first["freematch +FA"]
    assert paper("figure2")["freematch, T = 10"] == first["freematch +FA"]
    assert list(paper("figure3")) == ["freematch with L_s", "freematch without L_s"]
    assert (folder / "figure2.svg").exists() and (folder / "figure3.svg").exists()
    crossed = paper("training_or_selection")
    assert (crossed["neither"], crossed["both"]) == (first["freematch"], first["freematch +FA"])
    run = json.loads((folder / "crossed/freematch+fa_coreset_seed0.json").read_text())
    assert (run["fa"], run["labeled"]) == (False, 10)
    assert crossed["selection only"][1] == f"{100 * run['accuracy']:.1f}"
