"""The Python API, and the paper's scripts, which build on it."""

import json
import re
import runpy
import subprocess
import sys

import pytest
from photo_support import FROZEN
from support import COLORS, QUICK, ROOT, make_features, make_photos, python

from ssal_cli import api
from ssal_cli.cli.app import main


def test_the_documented_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1], {})
    assert "With 20 labels" in capsys.readouterr().out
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
