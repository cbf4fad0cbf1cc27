"""Precision, and that other devices do what the CPU does."""

import numpy as np
import pytest
import torch
from method_support import accepts, tiny_trainer
from support import MODES
from test_methods_contract import PAIRED
from test_strategies import make_pool, pick

from ssal_cli.compute.devices import pick_precision
from ssal_cli.config.resolve import resolve
from ssal_cli.data.augment import DRAWS, Augment, AugmentConfig
from ssal_cli.data.batch import Task
from ssal_cli.methods import METHODS
from ssal_cli.project.store import Project
from ssal_cli.strategies import STRATEGIES
from ssal_cli.training.trainer import Trainer
from ssal_cli.workspace.encoded import Encoded

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(
    ("supported", "capability", "instructions", "expected"),
    [
        (True, "AVX512", True, torch.bfloat16),
        (True, "AVX512", False, torch.float32),
        (False, "AVX2", False, torch.float32),
        (True, "SVE256", False, torch.bfloat16),
    ],
)
def test_a_cpu_uses_bfloat16_only_with_instructions_for_it(
    monkeypatch, supported, capability, instructions, expected
):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: supported, raising=False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: instructions)
    assert pick_precision(torch.device("cpu")) == expected


def test_older_gpus_use_float16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: including_emulation)
    assert pick_precision(torch.device("cuda")) == torch.float16


def last_loop(ssal, photos, mode, device, **changes):
    ssal("init", photos, "--per-class", 2)
    settings = {"preset": "fast", "backbone": "wrn-10-1", "weights": "random", "image_size": 8, "tune": mode}
    settings |= {
        "ssl": "freematch",
        "fa": True,
        "method.da": True,
        f"{mode}.labeled_batch": 8,
        "device": "cpu",
    }
    project, config = Project(ssal.project), resolve(settings | changes)
    inputs = Encoded.for_settings(project.pool, project.state, config)
    task = Task(3, 60, torch.tensor([0, 20, 40]), torch.arange(3))
    trainer = Trainer(config, task, inputs.features, inputs.images, torch.device(device))
    return trainer.build_loop(len(trainer.phases) - 1, torch.ones(60))


@pytest.mark.parametrize("mode", MODES)
def test_a_step_needs_no_value_from_the_device(ssal, photos, mode):
    loop = last_loop(ssal, photos, mode, "meta")
    loop.advance()
    assert all(weight.grad.is_meta for weight in loop.objective.parameters() if weight.requires_grad)


@cuda
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("graph", [False, True])
def test_cuda_agrees_with_the_cpu_and_never_waits(ssal, photos, tmp_path, mode, graph):
    torch.backends.cudnn.allow_tf32 = False
    losses = []
    for device in ("cpu", "cuda:0"):
        loop = last_loop(
            ssal.at(tmp_path / device), photos, mode, device, precision="float32", cuda_graph=graph
        )
        for step in range(8):
            torch.cuda.set_sync_debug_mode("error" if step > 4 else "default")
            loop.advance()
        torch.cuda.set_sync_debug_mode("default")
        losses.append(torch.stack([*loop.objective.log.values()]).cpu())
    torch.testing.assert_close(*losses, atol=0.03, rtol=0.03)


@cuda
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_cuda_runs_the_loop_in_half_precision(ssal, photos, mode, precision):
    ssal("init", photos, "--per-class", 3)
    ssal("train", "--fa", *MODES[mode], "--steps", 100, "--device", "cuda", "--set", f"precision={precision}")
    assert ssal("evaluate", "--device", "cpu")["accuracy"] > 0.9


@cuda
@pytest.mark.parametrize("policy", ["randaugment", "ctaugment"])
def test_cuda_augments_as_the_cpu_does(policy):
    rng = np.random.default_rng(0)
    images, draws = (
        torch.from_numpy(rng.integers(0, 256, (128, 3, 32, 32), np.uint8)),
        rng.random((128, DRAWS)),
    )
    augment = Augment(AugmentConfig(policy=policy))
    difference = augment.strong(images.cuda(), draws).cpu() - augment.strong(images, draws)
    assert (difference.abs() > 2).float().mean() < 0.01


@pytest.fixture
def same_arithmetic(monkeypatch):
    """Each device has its own random stream, so what methods draw is drawn on the CPU."""

    def on_the_cpu(draw):
        def drawn(first, *others, device=None, **options):
            if torch.is_tensor(first):
                first, device = first.cpu(), first.device
            return draw(first, *others, **options).to(device)

        return drawn

    for name in ("rand", "randn_like", "_sample_dirichlet"):
        monkeypatch.setattr(torch, name, on_the_cpu(getattr(torch, name)))
    monkeypatch.setattr(torch.nn.functional, "dropout", on_the_cpu(torch.nn.functional.dropout))
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def whole_run(name, tune, device):
    """The last losses and the pool's probabilities."""
    # Adam magnifies rounding in gradients near zero, and image operations round to whole levels.
    settings = {"precision": "float32", f"{tune}.optimizer": "sgd", "augment.operations": 0}
    settings |= {"fa": name in PAIRED}
    if accepts(name, "threshold"):  # Low, so that unlabelled images count in so short a run.
        settings["method.threshold"] = 0.26
    trained = tiny_trainer(name, tune, settings, device=device).run()
    return trained.log, trained.predictor.pool().logits.softmax(1).cpu()


@cuda
@pytest.mark.parametrize("tune", ["head", "full"])
@pytest.mark.parametrize("name", METHODS)
def test_cuda_trains_every_method_as_the_cpu_does(same_arithmetic, name, tune):
    expected, actual = (whole_run(name, tune, device) for device in ("cpu", "cuda"))
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-2)


def scored_picks(name, device):
    picks = pick(name, make_pool(400, labelled=30, device=device), 8)
    return dict(zip(picks.rows.tolist(), picks.scores.tolist(), strict=True))


@cuda
@pytest.mark.parametrize("name", STRATEGIES)
def test_cuda_selects_with_every_strategy_as_the_cpu_does(name):
    expected, actual = (scored_picks(name, device) for device in ("cpu", "cuda"))
    common = expected.keys() & actual.keys()
    assert len(common) >= len(expected) - 1  # Rounding may settle a tie the other way.
    assert {row: actual[row] for row in common} == pytest.approx(
        {row: expected[row] for row in common}, rel=1e-2, abs=1e-4
    )
