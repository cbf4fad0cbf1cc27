"""The contract that every selection strategy keeps, on the CPU and on CUDA where there is one."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ssal_cli.common.errors import UsageError
from ssal_cli.strategies import DEFAULT, STRATEGIES, load_strategy
from ssal_cli.strategies.base import Picks, Strategy, choose
from ssal_cli.testing.strategies import check_strategy, make_pool

ROOT = Path(__file__).parents[1]
QUICK = {"activeft": {"steps": 5}, "noise": {"draws": 3}, "consistency": {"views": 3}}
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))
every_strategy = pytest.mark.parametrize("name", STRATEGIES)
every_device = pytest.mark.parametrize("device", ["cpu", CUDA])


def having(option):
    return [name for name in STRATEGIES if option in load_strategy(name).Config.model_fields]


def pick(name, pool, budget, seed=0, **options):
    kind = load_strategy(name)
    return choose(kind(kind.Config(**QUICK.get(name, {}) | options)), pool, budget, seed)


def assert_contract(picks, pool, budget):
    rows = picks.rows.tolist()
    assert len(rows) == len(set(rows)) == len(picks.scores) == budget
    assert set(rows) <= set(pool.candidates.tolist())
    assert picks.scores.isfinite().all()


@every_device
@every_strategy
def test_contract(name, device):
    check_strategy(name, device, **QUICK.get(name, {}))


@every_strategy
@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_contract_on_arbitrary_small_pools(name, data):
    size = data.draw(st.integers(2, 30))
    labelled = data.draw(st.integers(int(load_strategy(name).needs_model), size - size // 10 - 1))
    step, factor = data.draw(st.sampled_from([1e-3, 5])), data.draw(st.sampled_from([1e-6, 1, 1e4]))
    pool = make_pool(size, labelled, data.draw(st.integers(1, 8)), change=lambda x: x // step * step * factor)
    budget = data.draw(st.integers(1, len(pool.candidates)))
    options = {"smooth": data.draw(st.booleans())} if name in having("smooth") else {}
    assert_contract(pick(name, pool, budget, **options), pool, budget)


@every_strategy
def test_a_second_selection_replaces_the_notes(name):
    pool = make_pool(labelled=30)
    pick(name, pool, 9)
    notes = list(pool.notes)
    pick(name, pool, 9)
    assert pool.notes == notes


@every_device
@every_strategy
def test_cold_start_works_or_names_a_strategy_that_does(name, device):
    pool = replace(make_pool(labelled=0, device=device), classes=0)
    if load_strategy(name).needs_model:
        with pytest.raises(UsageError, match=f"--strategy {DEFAULT}"):
            pick(name, pool, 5)
    else:
        for budget in (1, 5, len(pool.candidates)):
            assert_contract(pick(name, pool, budget), pool, budget)
        labels_only = replace(make_pool(labelled=40, device=device), head=None, logits=None, probe=None)
        assert_contract(pick(name, labels_only, 5), labels_only, 5)


@every_device
@pytest.mark.parametrize("name", having("limit"))
def test_a_sample_is_recorded(name, device):
    pool = make_pool(400, device=device, scale=0.5)
    assert_contract(pick(name, pool, 1, limit=5), pool, 1)
    assert any("random sample of 5 of" in note for note in pool.notes)
    assert_contract(pick(name, pool, 20, limit=5), pool, 20)


@every_device
@pytest.mark.parametrize("name", having("smooth"))
def test_smoothing_computes_its_graph_once(name, device):
    stored, computed = {}, []

    def remember(key, compute):
        if key not in stored:
            stored[key] = compute().cpu()
            computed.append(key)
        return stored[key]

    pool = replace(make_pool(device=device), remember=remember)
    for seed in (0, 1):
        assert_contract(pick(name, pool, 3, seed, smooth=True), pool, 3)
    assert len(computed) == 1
    assert not any("approximate" in note for note in pool.notes)
    pick(name, pool, 3, smooth=True, graph_limit=50)
    assert len(computed) == 2
    assert any("approximate" in note for note in pool.notes)


@pytest.mark.parametrize("name", ["noise", "consistency"])
def test_a_probe_limits_the_sample_and_names_its_variant(name):
    pool = make_pool()
    pool.probe().size, pool.probe().variant = 20, "Head only."
    pick(name, pool, 4)
    assert pool.notes == ["Head only.", "Chose among a random sample of 20 of the 96 candidates."]


@pytest.mark.parametrize("budget", [-1, 0, 97])
def test_a_budget_out_of_range_is_refused(budget):
    with pytest.raises(UsageError, match="from 1 to 96"):
        pick("random", make_pool(), budget)


def test_an_exhausted_pool_is_refused():
    with pytest.raises(UsageError, match="No image is left"):
        pick("random", make_pool(9, labelled=9), 1)


@pytest.mark.parametrize("value", [torch.nan, -torch.inf, 1e30])
@pytest.mark.parametrize("broken", ["embeddings", "logits", "frozen"])
def test_values_that_are_not_finite_are_refused(broken, value):
    pool = make_pool()
    frozen = pool.embeddings.clone()
    pool.frozen = lambda: frozen
    (frozen if broken == "frozen" else getattr(pool, broken))[50, 1] = value
    with pytest.raises(UsageError, match="1 of 120 images are not finite"):
        pick(DEFAULT, pool, 3)


@pytest.mark.parametrize("rows", [[20, 20], [0, 20], [20, 119], [20], [20, -50]])
def test_a_strategy_that_breaks_the_contract_is_caught(rows):
    class Broken(Strategy):
        def select(self, pool, budget, rng):
            return Picks(torch.tensor(rows), torch.zeros(len(rows)))

    with pytest.raises(RuntimeError, match="Broken did not pick 2"):
        choose(Broken(Broken.Config()), make_pool(), 2, 0)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(UsageError, match="Did you mean 'coreset'"):
        load_strategy("core-set")


def test_the_name_table_does_not_import_torch():
    code = "import sys, ssal_cli.strategies; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "False\n"


@every_strategy
def test_the_page_names_every_strategy_and_option(name):
    page = (ROOT / "docs/strategies.md").read_text()
    fields = load_strategy(name).Config.model_fields
    assert [word for word in (name, *fields) if f"`{word}`" not in page] == []
    assert all(field.description for field in fields.values())
