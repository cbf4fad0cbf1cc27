"""Precision, and that other devices do what the CPU does."""

import re
import signal
import threading

import numpy as np
import pytest
import torch
from method_support import accepts
from support import MODES, ROOT
from test_methods_contract import PAIRED
from test_strategies import make_pool, pick

from ssal_cli.common.errors import Interrupted, UsageError
from ssal_cli.compute import devices, self_check
from ssal_cli.compute.devices import (
    CPU,
    MPS,
    autocast,
    exact_float32,
    pick_device,
    pick_embedding_device,
    pick_precision,
)
from ssal_cli.config.resolve import resolve
from ssal_cli.data.augment import DRAWS, Augment, AugmentConfig
from ssal_cli.data.batch import Task
from ssal_cli.methods import METHODS
from ssal_cli.project.store import Project
from ssal_cli.strategies import STRATEGIES
from ssal_cli.strategies.base import Head
from ssal_cli.testing.methods import POOL, tiny_trainer
from ssal_cli.training.checkpoint import Checkpoint
from ssal_cli.training.trainer import Trainer
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.probe import LinearProbe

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


@pytest.fixture
def accelerator(monkeypatch):
    """Makes torch see a GPU of some kind, whose self-check is the CPU's with one change to its features."""

    def install(kind, change):
        job = self_check._job

        def changed(device, dtype):
            results = job(CPU, dtype)
            return results if device == CPU else results | {"features": change(results["features"], dtype)}

        monkeypatch.setattr(self_check, "_job", changed)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: kind == "cuda")
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(kind == "cuda"))
        monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)

    devices._works.cache_clear()
    yield install
    devices._works.cache_clear()


def no_kernels(features, dtype):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice.")


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("cuda", no_kernels, "CPU: CUDA error: no kernel image is available for execution on the device. "),
        ("cuda", lambda features, dtype: features / (dtype == torch.float32), "in float16, its features"),
        ("mps", lambda features, dtype: 1.01 * features, "in float32, its features differ"),
    ],
    ids=["no kernels", "half precision", "apple"],
)
def test_a_gpu_that_fails_its_self_check_is_named_once_and_left_alone(
    accelerator, capsys, kind, change, cause
):
    accelerator(kind, change)
    assert {pick(name) for pick in (pick_device, pick_embedding_device) for name in ("auto", kind)} == {CPU}
    assert " ".join(capsys.readouterr().err.split()).count(cause) == 1


def test_a_gpu_that_passes_is_used_and_apple_s_only_for_embedding(accelerator, capsys):
    accelerator("cuda", lambda features, dtype: features)
    assert pick_device() == pick_embedding_device() == torch.device("cuda", 0)
    with pytest.raises(UsageError, match="no Apple GPU"):
        pick_device("mps")
    accelerator("mps", lambda features, dtype: features)
    assert [pick_device(), pick_embedding_device(), pick_embedding_device("cpu")] == [CPU, MPS, CPU]
    assert not capsys.readouterr().err


@pytest.mark.parametrize("precision", [torch.float16, torch.bfloat16])
def test_rounding_is_far_from_failing_the_self_check(monkeypatch, precision):
    monkeypatch.setitem(self_check.TOLERANCE, precision, self_check.TOLERANCE[precision] / 5)
    state = torch.get_rng_state()
    with torch.inference_mode():
        assert self_check.fault_of(CPU, precision) is None
    assert torch.get_rng_state().equal(state)


@cuda
@pytest.mark.parametrize("precision", [torch.float16, torch.bfloat16])
def test_cuda_passes_its_self_check(precision):
    assert self_check.fault_of(torch.device("cuda", 0), precision) is None


@pytest.fixture
def tf32():
    """A host program has switched it on. Gives the present setting."""
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    yield lambda: matmul.fp32_precision
    matmul.fp32_precision = before


@pytest.fixture
def no_tf32():
    with exact_float32():
        yield


def test_tf32_stays_off_until_the_last_thread_has_left(tf32):
    entered, may_leave = threading.Event(), threading.Event()

    def other():
        with exact_float32():
            entered.set()
            may_leave.wait()

    thread = threading.Thread(target=other)
    with exact_float32():
        thread.start()
        entered.wait()
    between = tf32()
    may_leave.set()
    thread.join()
    assert (between, tf32()) == ("ieee", "tf32")


def test_the_logits_that_weight_noise_moves_are_free_of_tf32(tf32, monkeypatch):
    predictor, linear, seen = (
        tiny_trainer("supervised", steps=1).run().predictor,
        torch.nn.functional.linear,
        set(),
    )
    monkeypatch.setattr(torch.nn.functional, "linear", lambda *given: seen.add(tf32()) or linear(*given))
    predictor.plain(np.arange(3))
    LinearProbe(torch.eye(3), Head(torch.eye(3), torch.zeros(3))).logits(np.arange(3))
    assert seen == {"ieee"}


def test_augmentation_is_the_same_inside_mixed_precision():
    rng, augment = np.random.default_rng(0), Augment(AugmentConfig())
    images, draws = torch.from_numpy(rng.integers(0, 256, (16, 3, 64, 64), np.uint8)), rng.random((16, DRAWS))
    with autocast(CPU, torch.bfloat16):
        inside = augment.strong(images, draws)
    assert inside.equal(augment.strong(images, draws))


def test_sgd_starts_from_no_momentum_when_the_scaler_skips_the_first_step(monkeypatch):
    monkeypatch.setattr(torch, "empty_like", lambda like, **_: torch.full_like(like, 1e30))
    trainer = tiny_trainer("supervised", overrides={"precision": "float16", "head.optimizer": "sgd"})
    loop = trainer.build_loop(0, torch.ones(POOL))
    weight = loop.objective.network.head.weight
    start, overflow = weight.detach().clone(), weight.register_hook(lambda gradient: gradient * torch.inf)
    loop.advance()
    assert weight.equal(start)
    overflow.remove()
    for _ in range(3):
        loop.advance()
    assert 0 < (weight - start).abs().max() < 0.1


@pytest.mark.parametrize("precisions", [("bfloat16", "float16"), ("float16", "float32")])
def test_a_run_resumes_in_another_precision(tmp_path, precisions):
    first, second = (tiny_trainer("fixmatch", overrides={"precision": each}) for each in precisions)
    stopping = Checkpoint(tmp_path / "checkpoint", "run")
    stopping._signal = signal.SIGTERM
    with pytest.raises(Interrupted):
        first.run(stopping)
    trained = second.run(Checkpoint(tmp_path / "checkpoint", "run"))
    assert trained.resumed_at == 1 and trained.predictor.pool().logits.isfinite().all()


def test_torch_s_private_names_are_used_in_one_module():
    private = re.compile(r"\b(torch|nn)(\.\w+)*\.(_[a-zA-Z]|ops\.)|from torch[\w.]*(\._| import .*\b_)")
    users = [path.name for path in (ROOT / "ssal_cli").rglob("*.py") if private.search(path.read_text())]
    assert users == ["private.py"]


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
def test_cuda_agrees_with_the_cpu_and_never_waits(no_tf32, ssal, photos, tmp_path, mode, graph):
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
def same_arithmetic(monkeypatch, no_tf32):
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
