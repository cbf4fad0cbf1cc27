"""Seeded losses and picks, which a change that means to keep behaviour must reproduce.

After a deliberate change to one method or strategy: PYTHONPATH=tests python tests/test_recorded_runs.py NAME
"""

import json
import sys

import pytest
from method_support import tiny_trainer
from support import ROOT
from test_methods_contract import PAIRED
from test_strategies import make_pool, pick

from ssal_cli.methods import METHODS
from ssal_cli.strategies import STRATEGIES
from ssal_cli.training.loop import Loop
from ssal_cli.workspace.probe import LinearProbe

FILE = ROOT / "tests/stored/recorded-runs.json"
RECORDED = json.loads(FILE.read_text())
MODES = ("head", "lora", "full")


def losses(name, tune):
    """Each term's value at each step."""
    curves, advance = {}, Loop.advance

    def recording(loop):
        advance(loop)
        for term, value in loop.objective.log.items():
            curves.setdefault(term, []).append(round(float(value), 5))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Loop, "advance", recording)
        tiny_trainer(name, tune, {"fa": name in PAIRED and tune == "lora"}, steps=3).run()
    return curves


def recorded_views(probe, rows, view):
    return probe.logits(rows) + probe._embeddings[rows, view, None] * probe._head.bias


def picks(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LinearProbe, "augmented_logits", recorded_views)
        return [pick(name, make_pool(600, labelled), 6).rows.tolist() for labelled in (12, 30)]


@pytest.mark.parametrize("tune", MODES)
@pytest.mark.parametrize("name", METHODS)
def test_a_method_gives_its_recorded_losses(name, tune):
    curves = losses(name, tune)
    for term, recorded in RECORDED["methods"][name][tune].items():
        assert curves[term] == pytest.approx(recorded, rel=5e-3, abs=1e-3), term


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_strategy_gives_its_recorded_picks(name):
    assert picks(name) == RECORDED["strategies"][name]


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if name in METHODS:
            RECORDED["methods"][name] = {tune: losses(name, tune) for tune in MODES}
        if name in STRATEGIES:
            RECORDED["strategies"][name] = picks(name)
    kinds = [
        f'"{kind}": {{\n' + ",\n".join(f'"{name}": {json.dumps(run)}' for name, run in runs.items()) + "\n}"
        for kind, runs in RECORDED.items()
    ]
    FILE.write_text("{" + ",\n".join(kinds) + "}\n")
