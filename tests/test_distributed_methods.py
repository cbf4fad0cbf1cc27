"""Every method on several processes: the ranks agree with each other, and with a single process."""

import pytest
import torch
from job_support import job, results
from method_support import accepts
from torch import nn

from ssal_cli.cli.torchrun import together
from ssal_cli.common.launch import launch
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.methods import METHODS
from ssal_cli.testing.methods import SIDE, WIDTH, Clusters, tiny_trainer
from ssal_cli.training import feeds
from ssal_cli.training import loop as loop_module
from ssal_cli.training.loop import Loop


def small_encoder(noisy):
    """With `noisy`, it has the two things that depend on how a batch is dealt out."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        extra = [nn.BatchNorm1d(WIDTH), nn.Dropout(0.3)] if noisy else []
        body = nn.Sequential(nn.Flatten(), nn.Linear(3 * SIDE**2, WIDTH), *extra, nn.Tanh())
    return EncoderModule(body, SIDE, (0.5,) * 3, (0.25,) * 3)


def settings_of(name, tune, labeled, ratio):
    """SGD, because Adam would hide a gradient of the wrong size."""
    settings = {"method.rounds": 1} if accepts(name, "rounds") else {}
    settings |= {"method.threshold": 0.3} if accepts(name, "threshold") else {}
    settings |= {"fa": name in ("freematch", "remixmatch")}
    settings |= {"augment.policy": "ctaugment"} if name == "remixmatch" else {}
    for stage in ("head", tune):
        values = {"labeled_batch": labeled, "unlabeled_ratio": ratio, "optimizer": "sgd", "ema": 0.5}
        values |= dict.fromkeys(("backbone_rate", "adapter_rate", "head_rate"), 0.003)
        settings |= {f"{stage}.{key}": value for key, value in values.items()}
    return settings


def train_each(names, tune, noisy, labeled=3, ratio=3):
    """For each method: its state and last gradients after each stage, and the pool's logits."""
    Encoder.load = lambda *_: small_encoder(noisy)
    run, states = Loop.run, {name: {} for name in names}

    def recording(loop, *arguments):
        run(loop, *arguments)
        weights = loop.objective.named_parameters()
        state = loop.objective.state_dict() | loop.objective.log
        state |= {f"{key}.grad": weight.grad for key, weight in weights if weight.grad is not None}
        stage = len({stage for stage, _ in states[name]})
        states[name] |= {(stage, key): value.clone() for key, value in state.items()}

    Loop.run = recording
    with together(as_json=False):
        for name in names:
            trainer = tiny_trainer(name, tune, settings_of(name, tune, labeled, ratio), steps=2)
            states[name]["logits"] = trainer.run().predictor.pool().logits
    return states


@pytest.fixture(scope="module")
def lora_runs():
    """LoRA follows a stage on features, so it covers both feeds. Batches of 3 + 9 do not divide by 2."""
    arguments = train_each, list(METHODS), "lora", False
    return results(job(*arguments, count=1)) + results(job(*arguments))


@pytest.fixture(scope="module")
def noisy_runs():
    return results(job(train_each, list(METHODS), "full", True))


def assert_same(first, second):
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def assert_same_up_to_rounding(first, second):
    torch.testing.assert_close(first, second, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", METHODS)
def test_two_ranks_agree_with_each_other_and_with_one_process(lora_runs, name):
    alone, first, second = (states[name] for states in lora_runs)
    assert_same(first, second)
    assert_same_up_to_rounding(first, alone)


@pytest.mark.parametrize("name", METHODS)
def test_ranks_agree_under_batch_norm_and_dropout(noisy_runs, name):
    first, second = (states[name] for states in noisy_runs)
    assert first[0, "network.encoder.body.2.running_mean"].any()
    assert_same(first, second)


def test_a_batch_may_be_smaller_than_the_number_of_ranks():
    arguments = train_each, ["vat", "remixmatch", "meanteacher"], "full", False, 2, 1
    (alone,), (first, _, last) = results(job(*arguments, count=1)), results(job(*arguments, count=3))
    assert_same(first, last)
    assert_same_up_to_rounding(first, alone)


def test_ranks_may_divide_their_shares_into_different_micro_batches():
    arguments = ["vat", "freematch"], "full", False
    (alone,), (first, second) = (
        results(job(train_each, *arguments, count=1)),
        results(job(cramped, *arguments)),
    )
    assert_same(first, second)
    assert_same_up_to_rounding(first, alone)


def cramped(*arguments):
    loop_module.free_bytes = lambda device: 0 if launch().rank else 1 << 30
    return train_each(*arguments)


def dropout_masks():
    """What this rank's dropout dropped in each pass."""
    encoder, passes = small_encoder(noisy=True), []
    Encoder.load = lambda *_: encoder
    encoder.body[3].register_forward_hook(lambda layer, inputs, out: passes.append(out == 0))
    with together(as_json=False):
        tiny_trainer("vat", "full", steps=2).run()
    return passes


def test_each_rank_encodes_only_its_share_and_drops_its_own_units():
    first, second = results(job(dropout_masks))
    # Of 4 + 8 images: the joint pass, then VAT's three.
    assert [len(mask) for mask in first] == [len(mask) for mask in second] == [6, 4, 4, 4] * 2
    assert len({mask.numpy().tobytes() for mask in first + second}) == 16


def rows_read():
    pixels, reads = Clusters.pixels, []
    Clusters.pixels = lambda pool, rows: reads.append(len(rows)) or pixels(pool, rows)
    feeds.HOST_BYTES = 0
    with together(as_json=False):
        tiny_trainer("fixmatch", "full", steps=2).run()
    return reads


def test_each_rank_reads_only_its_share_of_a_large_pool_ahead():
    # Three views in the first step. In the second, the weak and the strong one use the same read.
    assert [sorted(reads) for reads in results(job(rows_read))] == [[2, 2, 4, 4, 4]] * 2
