"""Each preset's own recipe takes a few steps, on a backbone that needs no download."""

import pytest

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
