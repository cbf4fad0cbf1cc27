"""What every method must do, on cached features and on images."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from method_support import accepts, last_loop

from ssal_cli.common.errors import UsageError
from ssal_cli.config.presets import METHOD_VALUES_OF, PRESETS
from ssal_cli.config.resolve import resolve
from ssal_cli.data.batch import Task, View
from ssal_cli.features.store import ReadyFeatures
from ssal_cli.methods import METHODS, load_method
from ssal_cli.testing import check_method
from ssal_cli.testing.methods import POOL, Clusters, run_in_pieces, tiny_trainer
from ssal_cli.training.feeds import FeatureConfig, FeatureFeed, ImageFeed
from ssal_cli.training.trainer import Trainer

every_method = pytest.mark.parametrize("name", METHODS)
both_inputs = pytest.mark.parametrize("tune", ["head", "full"])
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

# For each loss term: the modules that it trains besides the body, and the views through which it does.
LABELED = {"labeled": ("head", "LABELED")}
STRONG = LABELED | {"unlabeled": ("head", "STRONG")}
SECOND_WEAK = LABELED | {"unlabeled": ("head", "WEAK2")}
GRADIENTS = {
    "supervised": LABELED,
    **dict.fromkeys(["fixmatch", "debiaspl", "uda", "flexmatch", "softmatch", "adamatch"], STRONG),
    **dict.fromkeys(["curriculum", "noisystudent", "labelprop"], STRONG),
    **dict.fromkeys(["pimodel", "temporal-ensembling", "meanteacher"], SECOND_WEAK),
    **dict.fromkeys(["auto", "freematch"], STRONG | {"fairness": ("head", "STRONG")}),
    "shrinkmatch": STRONG | {"shrunk": ("auxiliary", "STRONG")},
    "dst": LABELED | {"unlabeled": ("pseudo", "STRONG"), "worst_case": ("worst", "LABELED WEAK")},
    "conmatch": STRONG | {"unlabeled2": ("head", "STRONG2"), "mutual": ("head", "STRONG STRONG2")},
    "pseudolabel": LABELED | {"unlabeled": ("head", "WEAK")},
    "ups": STRONG | {"negative": ("head", "STRONG")},
    "vat": LABELED | dict.fromkeys(["unlabeled", "entropy"], ("head", "WEAK")),
    "mixmatch": dict.fromkeys(["labeled", "unlabeled"], ("head", "LABELED WEAK WEAK2")),
    "remixmatch": dict.fromkeys(["labeled", "unlabeled"], ("head", "LABELED WEAK STRONG STRONG2"))
    | {"unmixed": ("head", "STRONG"), "rotation": ("rotation", "STRONG")},
    "comatch": STRONG | {"graph": ("project", "STRONG STRONG2")},
    "simmatch": STRONG | {"instance": ("project", "STRONG")},
}
REALIGNMENT = {"similarity": ("", "WEAK"), "contrastive": ("", "WEAK STRONG")}
PAIRED = {"fixmatch", "freematch", "shrinkmatch", "debiaspl", "dst", "conmatch", "uda", "remixmatch"}
PAIRED |= {"auto", "flexmatch", "softmatch", "adamatch", "comatch", "simmatch"}
"""Those that train on a weak and a strong view."""


def with_plug_ins(name, tune):
    return {"fa": name in PAIRED} | ({} if tune == "head" else {"augment.policy": "ctaugment"})


def fill_pseudo_labels(method):
    """What a self-training method would have from the generation before."""
    for buffer, value in {"trust": 1, "soft_labels": 0.25, "ensemble": 0.1}.items():
        if hasattr(method, buffer):
            getattr(method, buffer).fill_(value)
    if hasattr(method, "negatives"):
        method.negatives[:, 1] = True


def part_of(parameter_name):
    owner, first, second, *_ = parameter_name.split(".")
    return second if owner == "method_modules" else first if first == "head" else "body"


def reached(loss, sources):
    gradients = torch.autograd.grad(loss, [*sources.values()], retain_graph=True, allow_unused=True)
    return {key for key, each in zip(sources, gradients, strict=True) if each is not None and each.any()}


@both_inputs
@every_method
def test_each_loss_trains_what_it_should_and_nothing_else(name, tune):
    settings = {"fa": name in PAIRED, f"{tune}.labeled_batch": 16, "network.confidence": 0.4}
    if accepts(name, "threshold"):
        settings["method.threshold"] = 0
    trainer = tiny_trainer(name, tune, settings)
    loop = last_loop(trainer)
    objective, method = loop.objective, loop.objective.methods[0]
    for each in objective.methods:
        each.prepare(trainer._predictor(objective.network, loop.feed))
    fill_pseudo_labels(method)
    batch = loop.batch()
    if name == "shrinkmatch":  # It needs both certain and uncertain images.
        with torch.no_grad():
            objective.network.head.weight.mul_(30)
            guess = objective.network(torch.cat([*batch.inputs.values()])).probabilities[16:48]
        threshold = float((method.alignment(guess, torch.full((4,), 0.25))).amax(1).median())
        method.config = method.config.model_copy(update={"threshold": threshold})
    inputs = {view.name: values.requires_grad_() for view, values in batch.inputs.items()}
    weights = dict(objective.named_parameters())

    losses = objective(batch, torch.tensor(0.5), 4, objective.network)

    expected = GRADIENTS[name] | (REALIGNMENT if name in PAIRED else {})
    if tune == "head":
        expected.pop("rotation", None)
    assert losses.keys() == expected.keys()
    for term, (parts, views) in expected.items():
        assert {part_of(key) for key in reached(losses[term], weights)} == {"body", *parts.split()}, term
        if tune == "head":  # On images, batch norm links all the views of a pass.
            assert reached(losses[term], inputs) == set(views.split()), term


@every_method
def test_the_contract_that_plug_ins_have(name):
    check_method(name)


@both_inputs
@pytest.mark.parametrize("labels", [{"classes": 2}, {"labeled": (0, 1, 4)}], ids=["two", "unseen"])
@pytest.mark.parametrize("form", ["cosine", "dimensions"])
def test_realignment_stays_finite_with_two_classes_or_a_class_with_no_label(form, tune, labels):
    trained = tiny_trainer("freematch", tune, {"fa": True, "realign.form": form}, steps=2, **labels).run()
    assert trained.predictor.pool().logits.isfinite().all()
    assert torch.tensor([*trained.log.values()]).isfinite().all()


@both_inputs
@pytest.mark.parametrize("name", [name for name in METHODS if name != "supervised"])
def test_a_batch_with_nothing_to_accept_stays_finite(name, tune, monkeypatch):
    loop = last_loop(tiny_trainer(name, tune))
    method = loop.objective.methods[0]
    if hasattr(method, "weigh"):
        weigh = method.weigh
        monkeypatch.setattr(method, "weigh", lambda guess, step: 0 * weigh(guess, step))
    else:  # No mask, or one that is still empty: make every guess a tie.
        loop.objective.network.head.weight.data.zero_()
    loop.advance()
    assert all(value.isfinite() for value in loop.objective.log.values())
    assert all(value.isfinite().all() for value in loop.objective.state_dict().values())
    if hasattr(method, "weigh") or hasattr(method, "trust"):
        assert loop.objective.log["unlabeled"] == 0


@pytest.mark.parametrize("tune", ["lora", "full"])
@pytest.mark.parametrize("name", ["auto", "remixmatch", "meanteacher", "noisystudent"])
def test_resuming_is_exact_with_plug_ins_teachers_and_generations(name, tune, tmp_path):
    """LoRA follows a stage on features, so this stops in all three modes, and between stages."""

    def make_trainer():
        settings = {"auto": {"network.refit_confidence": 0.8}, "remixmatch": with_plug_ins(name, tune)}
        return tiny_trainer(name, tune, settings.get(name))

    whole = make_trainer().run()
    pieces, stops = run_in_pieces(make_trainer, tmp_path / "checkpoint")
    assert stops >= len(make_trainer().phases)
    assert torch.equal(pieces.predictor.pool().logits, whole.predictor.pool().logits)
    np.testing.assert_equal(vars(pieces.pseudo_labels), vars(whole.pseudo_labels))
    np.testing.assert_equal(vars(pieces.curves), vars(whole.curves))


@every_method
def test_lora_trains_the_backbone(name):
    trainer = tiny_trainer(name, "lora", {"fa": name in PAIRED}, steps=2)
    trained = trainer.run()
    updates = [weight for key, weight in trained.predictor.network.named_parameters() if key.endswith(".up")]
    assert updates and all(weight.any() and weight.isfinite().all() for weight in updates)
    assert trained.steps == 2 * len(trainer.phases)


@pytest.mark.parametrize("tune", ["lora", "full"])
def test_the_quick_pass_over_the_pool_is_the_tuned_network_s(tune):
    settings = {"precision": "auto", f"{tune}.backbone_rate": 0.05, f"{tune}.ema": 0}
    predictor = tiny_trainer("fixmatch", tune, settings).run().predictor
    quick, plain = predictor.pool(), predictor.plain(np.arange(POOL))
    assert torch.cosine_similarity(quick.features, plain.features).min() > 0.99
    assert predictor.network.training


def test_the_refit_puts_a_new_head_on_the_same_backbone_in_one_pass_over_the_pool(monkeypatch):
    plain, passed = ImageFeed.plain, []
    monkeypatch.setattr(
        ImageFeed, "plain", lambda feed, rows, text: (passed.extend(rows), plain(feed, rows, text))[1]
    )

    def predictor(confidence):
        settings = {"augment.policy": "ctaugment", "network.refit_confidence": confidence}
        return tiny_trainer("auto", "lora", settings).run().predictor

    refit = predictor(0.9)
    output = refit.pool()
    assert passed == list(range(POOL))
    assert not torch.equal(predictor(0.5).network.head.weight, refit.network.head.weight)

    kept = predictor(None)
    assert not torch.allclose(kept.network.centre, refit.network.centre, atol=0.1)
    confidences = [each.probabilities.amax(1).mean() for each in (output, kept.pool())]
    torch.testing.assert_close(*confidences, atol=0.005, rtol=0)
    torch.testing.assert_close(refit.network.encoder.state_dict(), kept.network.encoder.state_dict())
    kept.network = refit.network
    torch.testing.assert_close(kept.pool().logits, output.logits, atol=1e-3, rtol=0)


@both_inputs
@pytest.mark.parametrize("form", ["cosine", "dimensions"])
def test_a_step_with_plug_ins_needs_no_value_from_the_device(form, tune):
    """Tensors on `meta` have no values, so reading one or mixing in a host tensor fails."""
    settings = with_plug_ins("freematch", tune) | {"realign.form": form, f"{tune}.micro_batch": 5}
    loop = last_loop(tiny_trainer("freematch", tune, settings, device="meta"))
    loop.backward(loop.batch())
    assert loop.objective.network.head.weight.grad.is_meta
    assert all(value.is_meta and value.ndim == 0 for value in loop.objective.log.values())


@needs_cuda
@both_inputs
@every_method
def test_cuda_steps_never_wait_and_a_graph_replays_them(name, tune):
    results = []
    for graph in (False, True):
        settings = with_plug_ins(name, tune) | {"cuda_graph": graph, "precision": "float32"}
        trainer = tiny_trainer(name, tune, settings, device="cuda", steps=8)
        loop = last_loop(trainer)
        for method in loop.objective.methods:
            method.prepare(trainer._predictor(loop.objective.network, loop.feed))
        fill_pseudo_labels(loop.objective.methods[0])
        for _ in range(5):
            loop.advance()
        torch.cuda.set_sync_debug_mode("error")
        try:
            for _ in range(3):
                loop.advance()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        loop.check()
        results.append({key: value.clone() for key, value in loop.objective.log.items()})
    assert results[0].keys() == results[1].keys()
    if tune == "head":  # Convolutions add in no fixed order, and a threshold magnifies that.
        torch.testing.assert_close(*results, atol=1e-3, rtol=1e-2)


@needs_cuda
@pytest.mark.parametrize("tune", ["lora", "full"])
@every_method
def test_cuda_runs_whole_in_mixed_precision(name, tune):
    trained = tiny_trainer(name, tune, with_plug_ins(name, tune), device="cuda", steps=6).run()
    logits = trained.predictor.pool().logits
    assert logits.is_cuda and logits.isfinite().all()


@every_method
def test_realignment_needs_a_weak_and_a_strong_view(name):
    if name in PAIRED:
        assert len(last_loop(tiny_trainer(name, overrides={"fa": True})).objective.methods) == 2
    else:
        with pytest.raises(UsageError, match=f"weak and strong views.*{name} does not"):
            tiny_trainer(name, overrides={"fa": True})


@every_method
def test_presets_resolve_and_apply(name):
    method = load_method(name)
    assert set(method.presets) <= set(PRESETS)
    for preset in PRESETS:
        config = resolve({"ssl": name, "preset": preset, "device": "cpu"})
        for key, value in method.presets.get(METHOD_VALUES_OF.get(preset, preset), {}).items():
            table, setting = key.split(".")
            assert getattr(getattr(config, table), setting) == value


@every_method
def test_settings_are_described_and_checked(name):
    assert all(field.description for field in load_method(name).Config.model_fields.values())
    if name != "supervised":
        with pytest.raises(UsageError, match=r"Did you mean 'method\.weight'"):
            resolve({"ssl": name, "method.wieght": 1})
        with pytest.raises(UsageError, match=r"method\.weight cannot be -1"):
            resolve({"ssl": name, "method.weight": -1})


@every_method
def test_a_view_made_by_dropout_is_declared_a_variant(name):
    method = last_loop(tiny_trainer(name)).objective.methods[0]
    assert bool(method.feature_variant) == (
        name in ("vat", "labelprop") or bool({View.WEAK2, View.STRONG2} & {*method.views})
    )


def test_only_the_limit_of_images_get_a_strong_view():
    pool, asked = Clusters(4, 200), []
    pool.strong = lambda rows, view: asked.extend(rows) or -pool.plain()[rows]
    feed = FeatureFeed(pool, FeatureConfig(strong_limit=50, strong_dropout=0), torch.device("cpu"))
    strong = feed.view(View.STRONG, np.arange(200), np.zeros(200, int), np.random.default_rng(0))
    changed = (strong - feed.pool).norm(dim=1) > 0.01
    assert changed.nonzero()[:, 0].tolist() == asked == list(range(0, 200, 4))


@pytest.mark.parametrize("name", ["auto", "fixmatch"])
def test_a_large_class_keeps_its_share_of_the_pseudo_labels(name):
    pool = Clusters(2, 2000, noise=1.5)
    kept = np.flatnonzero((pool.truth == 0) | (np.arange(2000) < 200))
    features, rows = pool.plain()[kept].numpy(), torch.arange(20)
    task, settings = Task(2, len(kept), rows, rows % 2), {"ssl": name, "preset": "fast", "steps": 100}

    def share(**more):
        trainer = Trainer(
            resolve(settings | more), task, ReadyFeatures(features.copy), None, torch.device("cpu")
        )
        return (trainer.run().pseudo_labels.labels == 0).mean()

    assert share() > share(**{"method.da_adaptive": False}) + 0.15


def test_a_supervised_generation_encodes_no_unlabelled_view():
    trainer = tiny_trainer("noisystudent")
    assert set(trainer.build_loop(0, torch.ones(POOL)).objective.views) == {View.LABELED}
    assert set(trainer.build_loop(1, torch.ones(POOL)).objective.views) == {View.LABELED, View.STRONG}


def test_ctaugment_is_refused_on_cached_features():
    with pytest.raises(UsageError, match="--tune head reads cached features"):
        tiny_trainer("fixmatch", overrides={"augment.policy": "ctaugment"})


def test_ctaugment_learns_from_the_probe_and_steers_the_strong_view():
    loop = last_loop(tiny_trainer("fixmatch", "full", {"augment.policy": "ctaugment"}))
    scores, before = loop.objective.methods[1].scores, loop.batch()
    loop.backward(before)
    assert 0 < (scores < 1).sum() <= before.probe[..., 0].numel()
    scores[:, 1:] = 0
    after = loop.batch()
    assert not torch.equal(after.inputs[View.STRONG], before.inputs[View.STRONG])
    assert torch.equal(after.inputs[View.PROBE], before.inputs[View.PROBE])


def test_realignment_at_zero_weight_leaves_the_method_as_it_was():
    off = {"fa": True, "realign.similarity": 0, "realign.contrastive": 0}
    plain, beside = (tiny_trainer("freematch", "full", each).run().predictor.pool() for each in ({}, off))
    torch.testing.assert_close(beside.logits, plain.logits)


GUIDE = Path(__file__).parents[1] / "docs" / "methods.md"


def test_the_guide_lists_every_method():
    assert set(METHODS) <= set(re.findall(r"^\| `([a-z-]+)` \|", GUIDE.read_text(), re.MULTILINE))
