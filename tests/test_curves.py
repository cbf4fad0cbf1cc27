"""What a run keeps of its steps."""

import numpy as np
import pytest

from ssal_cli.testing.methods import tiny_trainer
from ssal_cli.training import curves


def test_curves_cover_every_stage_and_end_at_the_last_step_s_values():
    trained = tiny_trainer("auto", "lora", {"network.refit_confidence": 0.8}).run()
    assert trained.curves.steps.tolist() == list(range(1, trained.steps + 1))
    assert trained.curves.stages.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    values = trained.curves.values
    assert list(values) == ["loss/labeled", "loss/unlabeled", "loss/fairness", "threshold", "mask_rate"]
    assert {name.removeprefix("loss/"): each[-1] for name, each in values.items()} == trained.log
    assert values["mask_rate"][-4:].mean() == pytest.approx(trained.pseudo_labels.used)


def test_a_long_stage_keeps_the_means_of_stretches(monkeypatch):
    every = tiny_trainer("fixmatch", steps=8).run().curves.values["loss/labeled"]
    monkeypatch.setattr(curves, "POINTS_PER_STAGE", 3)
    thinned = tiny_trainer("fixmatch", steps=8).run().curves
    assert thinned.steps.tolist() == [3, 6, 8]
    means = [part.mean() for part in np.split(every, [3, 6])]
    assert thinned.values["loss/labeled"] == pytest.approx(means)


def test_a_term_is_missing_in_the_stages_that_lack_it():
    values = tiny_trainer("noisystudent").run().curves.values["loss/unlabeled"]
    assert np.isnan(values[:4]).all() and np.isfinite(values[4:]).all()
