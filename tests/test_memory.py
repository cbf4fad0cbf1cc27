"""Steps and passes that are sized from the free memory, and divided when it runs out."""

import weakref
from functools import partial

import numpy as np
import pytest
import torch
from method_support import last_loop
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ssal_cli.classifier.network import Network
from ssal_cli.common.errors import SsalError
from ssal_cli.compute.frozen import frozen
from ssal_cli.compute.memory import Halving
from ssal_cli.config.resolve import resolve
from ssal_cli.data import passes
from ssal_cli.data.batch import Minibatch, Task
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.lora import add_lora
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.methods import load_method
from ssal_cli.methods.realign import Realign
from ssal_cli.testing.methods import POOL, SIDE, WIDTH, tiny_trainer
from ssal_cli.training import loop as loop_module
from ssal_cli.training.objective import Objective

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
FULL = "CUDA out of memory. Tried to allocate 2.00 GiB."


class Cramped(nn.Sequential):
    """A body without batch norm, which runs out of memory on more than `room` images at once."""

    def __init__(self, room=POOL, dropout=0):
        super().__init__(nn.Flatten(), nn.Linear(3 * SIDE**2, WIDTH), nn.Dropout(dropout), nn.Tanh())
        self.room, self.sizes = room, []

    def forward(self, images):
        if len(images) > self.room:
            raise torch.OutOfMemoryError(FULL)
        self.sizes.append(len(images))
        return super().forward(images)


@pytest.fixture
def train(monkeypatch):
    """Gives the trained network's logits for the pool, and its body."""

    def run(name, settings, room=POOL, device="cpu"):
        def load(*_):
            torch.manual_seed(0)
            module = EncoderModule(Cramped(), SIDE, (0.5,) * 3, (0.25,) * 3)
            module.body.room = room
            return module

        monkeypatch.setattr(Encoder, "load", load)
        settings = {"full.optimizer": "sgd", "full.ema": 0} | settings
        predictor = tiny_trainer(name, "full", settings, device=device).run().predictor
        body = predictor.network.encoder.body
        body.step_sizes = list(body.sizes)
        return predictor.pool().logits, body

    return run


@pytest.mark.parametrize("name", ["freematch", "vat", "remixmatch", "meanteacher"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
def test_micro_batches_train_the_same_model(train, name, device):
    train = partial(train, device=device)
    settings = {"fa": name == "freematch", "full.backbone_rate": 0.05, "precision": "float32"}
    whole, _ = train(name, settings)
    divided, body = train(name, settings | {"full.micro_batch": 5})
    torch.testing.assert_close(divided, whole, atol=1e-3, rtol=1e-3)
    assert name == "freematch" or max(body.step_sizes) <= 5  # Re-alignment begins with a pass of its own.
    assert not torch.allclose(train(name, settings | {"full.backbone_rate": 0})[0], whole, atol=0.01)


def test_a_repeated_pass_drops_the_same_units():
    loop = last_loop(tiny_trainer("supervised", "full", {"full.micro_batch": 2}))
    body = loop.objective.network.encoder.body = Cramped(dropout=0.5)
    dropped = []
    body[2].register_forward_hook(lambda layer, inputs, outputs: dropped.append(outputs == 0))
    loop.advance()
    first, second, second_again, first_again = dropped
    assert first.equal(first_again) and second.equal(second_again) and not first.equal(second)


def test_a_run_that_runs_out_of_memory_halves_its_passes_and_ends_the_same(train, capsys):
    settings = {"fa": True, "full.backbone_rate": 0.05}
    whole, _ = train("freematch", settings)
    cramped, _ = train("freematch", settings, room=3)
    torch.testing.assert_close(cramped, whole, atol=1e-3, rtol=1e-3)
    assert "Going on with the same batch" in capsys.readouterr().err


def test_the_resident_pool_is_given_up_before_a_step_is_divided(monkeypatch):
    loop = last_loop(tiny_trainer("fixmatch", "full"))

    def backward(batch):
        if loop.feed._resident is not None:
            raise torch.OutOfMemoryError(FULL)
        loop.backward(batch)

    loop._gradients = backward
    loop.advance()
    assert (loop.step, loop.objective.micro_batches.limit) == (1, None)


def test_an_image_that_never_fits_ends_the_run_with_advice(train):
    with pytest.raises(SsalError, match=r"Lower --image-size \(now 8\)"):
        train("fixmatch", {}, room=0)


def test_a_step_is_sized_from_the_free_memory(monkeypatch):
    def limit(free):
        monkeypatch.setattr(loop_module, "free_bytes", lambda device: free)
        return last_loop(tiny_trainer("fixmatch", "full")).objective.micro_batches.limit

    assert limit(None) is None
    assert 1 == limit(0) < limit(4 << 20) < limit(8 << 20) / 2


def test_a_pass_is_sized_from_the_free_memory(monkeypatch):
    def size(free):
        monkeypatch.setattr(passes, "free_bytes", lambda device: free)
        return passes.pass_size(224, torch.device("cuda"))

    assert [size(0), size(80 << 30)] == [1, 512]
    assert size(2 << 30) == size(4 << 30) // 2


def test_halving_remembers_what_fitted_and_passes_other_errors_on():
    body = Cramped(room=3)
    halving, images = Halving(body), torch.randn(10, 3, SIDE, SIDE)
    torch.testing.assert_close(halving(images), nn.Sequential(*body)(images))
    body.room = 10
    halving(images)
    assert body.sizes == [2] * 10
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        halving(images[:, :1])


class Peak(TorchDispatchMode):
    """The most bytes that tensors made inside it held at once."""

    def __init__(self):
        super().__init__()
        self.now = self.most = 0
        self._seen = weakref.WeakSet()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            if torch.is_tensor(tensor) and (storage := tensor.untyped_storage()) not in self._seen:
                self._seen.add(storage)
                self._change(storage.nbytes())
                weakref.finalize(storage, self._change, -storage.nbytes())
        return result

    def _change(self, size):
        self.now += size
        self.most = max(self.most, self.now)


def counted_peaks(free):
    """Bytes of a step of `accurate --fa` and of a pass, with the weights, on tensors that have no values."""
    import timm

    config = resolve({"preset": "accurate", "fa": True, "device": "cpu"})
    size, labeled = config.image_size, config.lora.labeled_batch
    unlabeled = labeled * config.lora.unlabeled_ratio
    with torch.device("meta"):
        body = timm.create_model(config.backbone, img_size=size, num_classes=0)
    with FakeTensorMode(allow_non_fake_inputs=True), Peak() as peak:
        body.load_state_dict(
            {key: torch.empty(each.shape) for key, each in body.state_dict().items()}, assign=True
        )
        body.to = lambda **_: body  # Fake weights cannot be swapped for ones in another layout.
        network = Network(body.num_features, 100, config.network, adapted=True)
        network.encoder = EncoderModule(body, size, (0.5,) * 3, (0.25,) * 3)
        add_lora(body, config.network.lora_rank)
        task = Task(100, 50_000, torch.arange(400), torch.arange(400) % 100)
        methods = [load_method(config.ssl)(config.method, task, network.width)]
        objective = Objective(
            network, [*methods, Realign(config.realign, task, network.width)], torch.bfloat16
        )
        objective.train().fit_into(free - peak.now, torch.zeros(3, size, size))
        inputs = {
            view: torch.zeros(labeled if view.labeled else unlabeled, 3, size, size)
            for view in objective.views
        }
        batch = Minibatch(inputs, *[torch.arange(labeled)] * 3, torch.arange(unlabeled))
        sum(objective(batch, torch.zeros(()), 2000, None).values()).backward()
        step, peak.most = peak.most, 0
        with pytest.MonkeyPatch.context() as patch, torch.no_grad():
            patch.setattr(passes, "free_bytes", lambda device: free - peak.now)
            network.eval()(torch.zeros(passes.pass_size(size, torch.device("cuda")), 3, size, size))
        return step, peak.most


def test_accurate_with_realignment_fits_a_card_of_6_gb():
    free = 5 * 10**9  # CUDA itself and a desktop take the rest.
    step, embedding = counted_peaks(free)
    assert free / 2 < step < 0.9 * free and embedding < 0.6 * free


@cuda
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_cuda_trains_accurate_with_realignment_in_5_gb(precision):
    """The allocator is capped while the card still reports all its memory, so steps really run out."""
    settings = {"preset": "accurate", "backbone": "vit_base_patch14_dinov2", "image_size": 224, "fa": True}
    settings |= {"lora.labeled_batch": 16, "lora.unlabeled_ratio": 4, "precision": precision}
    trainer = tiny_trainer("freematch", "lora", settings, device="cuda", steps=3)
    trainer._features._points = np.tile(trainer._features._points, 768 // WIDTH)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(min(1.0, 5e9 / torch.cuda.mem_get_info()[1]))
    try:
        predictor = trainer.run().predictor
        assert predictor.pool().logits.isfinite().all()
        with frozen(predictor.network.encoder.eval()) as embed:
            assert embed(torch.zeros(1024, 3, 224, 224, device="cuda")).isfinite().all()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
