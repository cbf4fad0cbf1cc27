"""Every command, method and strategy keeps its tensors on the right side of a GPU, pretend or real."""

import pytest
import torch
import torch._dynamo  # An optimiser imports it, and it must not meet the pretend GPU while it loads.
import typer
from pretend_gpu import GPU, WrongSide, pretend_gpu
from support import MODES, TINY, make_photos
from test_methods_contract import PAIRED

from ssal_cli.cli.app import app
from ssal_cli.encoders.spec import EncoderSpec
from ssal_cli.encoders.wide_resnet import WideResNetEncoder
from ssal_cli.methods import METHODS
from ssal_cli.strategies import STRATEGIES
from ssal_cli.testing.methods import tiny_trainer
from ssal_cli.workspace import names

only_pretend = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")
only_real = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SHORT = ("--steps", 2, "--set", "lora.labeled_batch=4", "--set", "lora.unlabeled_ratio=2")
MODELS = {
    "closed form": (*TINY, "--tune", "head"),
    "head": (*MODES["head"], *SHORT, "--fa"),
    "lora": (*MODES["lora"], *SHORT),
    "full": (*MODES["full"], *SHORT, "--set", "full.micro_batch=4"),
}


@pytest.fixture
def pretending():
    with pretend_gpu() as rules:
        yield rules


@pytest.fixture(params=["pretend", pytest.param("cuda", marks=only_real)])
def gpu(request):
    """A function whose number grows with the work that the GPU does."""
    if request.param == "cuda":
        return lambda: torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    if torch.cuda.is_available():
        pytest.skip("there is a real GPU")
    rules = request.getfixturevalue("pretending")
    return lambda: rules.operations


@only_pretend
@pytest.mark.parametrize(
    "mistake",
    [
        lambda host, device: host + device,
        lambda host, device: torch.cat([host, device[:1]]),
        lambda host, device: device.square().numpy(),
        lambda host, device: host[device.argsort()],
        lambda host, device: device.__setitem__([0, 1], host),
        lambda host, device: torch.zeros(()).add_(device.sum()),
        lambda host, device: torch.nn.Linear(2, 2).to(GPU)(host),
        lambda host, device: torch.rand(2, device=GPU, generator=torch.Generator()),
    ],
)
def test_the_pretend_gpu_refuses_what_a_real_one_does(pretending, mistake):
    host = torch.ones(2)
    device = host.to(GPU)
    assert (device.device, host.device.type, (device[[1]] * host.sum()).cpu().numpy()) == (GPU, "cpu", [2])
    with pytest.raises(WrongSide):
        mistake(host, device)


@pytest.mark.parametrize("name", METHODS)
def test_a_method_trains_on_features_and_then_on_images(gpu, name):
    settings = {
        "fa": name in PAIRED,
        "augment.policy": "ctaugment" if name == "remixmatch" else "randaugment",
    }
    logits = tiny_trainer(name, "lora", settings, device="cuda", steps=1).run().predictor.pool().logits
    assert logits.is_cuda and logits.isfinite().all()


@only_pretend
def test_an_older_card_trains_with_loss_scaling():
    with pretend_gpu(bfloat16=False):
        trainer = tiny_trainer("fixmatch", "head", {"head.optimizer": "sgd"}, device="cuda")
        assert trainer.precision == torch.float16
        assert trainer.run().predictor.pool().logits.isfinite().all()


class Reading(WideResNetEncoder):
    """Stands in for the text-image encoder, with a random vector for each text."""

    reads_text, text_scale = True, 10.0

    def embed_text(self, texts):
        return torch.eye(len(texts), self.width)


class OnGpu:
    """Runs commands, and notes which there were."""

    def __init__(self, ssal, gpu):
        self._ssal, self._gpu, self.commands = ssal, gpu, set()

    def __call__(self, command, *arguments, computes=True):
        before = self._gpu()
        result = self._ssal(command, *arguments)
        assert self._gpu() > before or not computes, f"{command} left the GPU idle"
        self.commands.add(command)
        return result


@pytest.mark.parametrize("model", ["closed form", "head"])
def test_every_strategy_selects(gpu, ssal, features, model):
    run = OnGpu(ssal, gpu)
    ssal("init", features, "--per-class", 2, "--pool-size", 60)
    run("train", *([] if model == "closed form" else ["--steps", 2]))
    for name in STRATEGIES:
        assert len(run("select", "--strategy", name, "--budget", 4, "--replace")["ids"]) == 4


@pytest.mark.parametrize("model", MODELS)
def test_a_model_serves_the_commands_that_follow_it(gpu, ssal, tmp_path, model):
    run, pool = OnGpu(ssal, gpu), make_photos(tmp_path / "pool", per_class=8)
    unseen = make_photos(tmp_path / "unseen", per_class=2, seed=1)
    ssal("init", pool, "--per-class", 3, "--test", unseen)
    run("train", *MODELS[model])
    assert torch.cuda.get_device_name() in ssal.stderr
    run("evaluate")
    run("predict", make_photos(tmp_path / "foreign", per_class=1, seed=2), "--out", tmp_path / "foreign.csv")
    run("select", "--budget", 2)
    run("select", "--budget", 2, "--replace", "--strategy", "consistency")
    run("select", "--budget", 2, "--replace", "--strategy", "noise", "--set", "draws=2")
    run("report", "--out", tmp_path / "report.html", computes=False)


def test_every_command_runs(gpu, ssal, photos, features, tmp_path, monkeypatch):
    reading = Reading(EncoderSpec(name="wrn-10-1", size=8, weights="random"))
    monkeypatch.setattr(names, "open_encoder", lambda spec: reading)
    names.text_image_encoder.cache_clear()
    run, model = OnGpu(ssal, gpu), MODELS["closed form"]
    try:
        run("init", photos, "--labels", photos, "--pool-size", 30, computes=False)
        run("add", make_photos(tmp_path / "more", per_class=4, seed=1), computes=False)
        run("train", *model, "--names")
        run("find", "something red", *TINY, "--set", "tune=head")
        run("find", "--like", 0, *TINY, "--set", "tune=head")
    finally:
        names.text_image_encoder.cache_clear()
    run("review", computes=False)
    run("select", "--budget", 3, "--class", "red", "--no-names", "--replace")
    run("send", "cvat", computes=False)
    run("predict", "--out", tmp_path / "pool.csv", computes=False)
    run("export", "--out", tmp_path / "model", computes=False)
    run("export", "--format", "folders", "--predicted", "--out", tmp_path / "sorted", computes=False)
    run("evaluate", "--audit", 4, "--replace", computes=False)
    run("report", "--out", tmp_path / "report.html", computes=False)

    simulation = OnGpu(ssal.at(tmp_path / "simulation"), gpu)
    simulation("init", features, "--per-class", 0, "--pool-size", 100, computes=False)
    simulation("select", "--budget", 10)
    simulation("label", computes=False)
    simulation("run", "--rounds", 2, "--budget", 5)
    simulation("goal", 0.8, computes=False)
    simulation("run", "--budget", 20)
    simulation("status", computes=False)
    simulation(
        "compare", features, "--seeds", 0, "--budget", 5, "--pool-size", 60, "--out", tmp_path / "grid"
    )

    without_tensors = {"classes", "clean", "fetch", "list"}
    assert run.commands | simulation.commands | without_tensors == set(typer.main.get_command(app).commands)
