"""Each preset's own recipe takes a few steps, on a backbone that needs no download."""

import io
import runpy
import sys
from contextlib import redirect_stdout
from types import SimpleNamespace

import numpy as np
import pytest
from support import ROOT, make_features

from ssal_cli.cli.app import main
from ssal_cli.config.presets import PRESETS
from ssal_cli.training.loop import Loop

VIT = ("--backbone", "test_vit", "--weights", "random", "--image-size", 16)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_trains_and_a_feature_pass_leaves_it_in_training_mode(ssal, photos, monkeypatch, preset):
    advance, modes = Loop.advance, []

    def watched(loop):
        modes.append(loop.objective.network.training)
        advance(loop)

    monkeypatch.setattr(Loop, "advance", watched)
    ssal("init", photos, "--per-class", 1)
    small = ("--backbone", "wrn-10-1", "--image-size", 8) if preset == "classic" else VIT
    # Re-alignment fills its queues with a pass in evaluation mode, just before the first step.
    ssal("train", "--preset", preset, *small, "--fa", "--steps", 2, "--set", "head.steps=2")
    assert modes and all(modes)


def in_this_process(command, **_):
    with redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit) as exit:
        main(command[3:])
    return SimpleNamespace(returncode=exit.value.code, stdout=out.getvalue())


def test_the_realignment_protocol_chooses_on_validation_images_and_then_pairs(tmp_path, monkeypatch, capsys):
    source = make_features(tmp_path / "hard.npz", count=60, noise=1.5)
    np.savez(tmp_path / "training.npz", **{name: np.load(source)[name] for name in ("embeddings", "labels")})
    arguments = [source, "--validation", tmp_path / "training.npz", "--out", tmp_path, "--seeds", 0]
    arguments += ["--pool-size", 40, "--strategy", "coreset", "--steps", 2, "--set", "head.labeled_batch=4"]
    monkeypatch.syspath_prepend(ROOT / "examples/paper")
    monkeypatch.setattr("common.subprocess", SimpleNamespace(run=in_this_process, PIPE=None))
    monkeypatch.setattr(sys, "argv", ["realignment.py", *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples/paper/realignment.py"))
    lines = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines() if line[:1] == "|"]
    rows = {name: cells for name, *cells in lines}
    tried = {name: float(cells[0]) for name, cells in rows.items() if name.startswith("realign.")}
    (final,) = [name.removeprefix("freematch + ") for name in rows if name.startswith("freematch + ")]
    assert len(tried) == 12 and tried[final] == max(tried.values())
    assert len(list(tmp_path.glob("realignment/hard-1-per-class/runs/freematch+fa_*.json"))) == 2
