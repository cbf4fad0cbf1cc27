"""The closed-form learner, on clusters whose truth is known."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ssal_cli.learner import Hints, Learner, QuickHead, embedding, fit_novelty, learner
from ssal_cli.learner.head import kernel
from ssal_cli.learner.ridge import JITTER, Ridge
from ssal_cli.strategies.auto import Auto
from ssal_cli.strategies.base import Head, Pool, choose

WIDTH = 64
CENTRES = np.random.default_rng(0).normal(size=(40, WIDTH))
NO_LABELS = torch.zeros(0, dtype=torch.int64)


def draw(sizes, noise=1.0, seed=1):
    """Features and their classes, with `sizes[k]` of class k."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    points = 1 + CENTRES[truth] + noise * np.random.default_rng(seed).normal(size=(len(truth), WIDTH))
    return torch.from_numpy(points).float(), torch.from_numpy(truth)


def firsts(truth, classes, count):
    return torch.cat([(truth == each).nonzero()[:count, 0] for each in range(classes)])


def fit(features, truth, classes, count, **more):
    rows = firsts(truth, classes, count)
    return Learner(features.clone()).fit(rows, truth[rows], classes, **more)


def accuracy(logits, truth):
    return float((logits.argmax(1) == truth).float().mean())


def confidence(output):
    return output.logits.softmax(1).amax(1) * (1 - output.novelty)


def test_the_pool_teaches_what_two_labels_a_class_cannot():
    (features, truth), (new, new_truth) = draw([100] * 8, noise=2), draw([50] * 8, noise=2, seed=2)
    rows = firsts(truth, 8, 2)
    nearest_mean = -torch.cdist(new, features[rows].view(8, 2, -1).mean(1))
    learnt = accuracy(fit(features, truth, 8, 2).head(new).logits, new_truth)
    assert learnt > accuracy(nearest_mean, new_truth) + 0.15


@pytest.mark.parametrize("noise", [1, 3, 5])
def test_confidence_is_near_the_share_that_is_right(noise):
    (features, truth), (new, new_truth) = draw([150] * 8, noise), draw([100] * 8, noise, seed=2)
    output = fit(features, truth, 8, 50).head(new)
    assert float(confidence(output).mean()) == pytest.approx(accuracy(output.logits, new_truth), abs=0.1)


def test_a_rebuilt_head_gives_the_pool_its_outputs_and_does_not_grow_with_it(monkeypatch):
    monkeypatch.setattr(embedding, "ANCHORS", 128)
    sizes = []
    for count in (200, 800):
        features, truth = draw([count] * 3)
        fitted = fit(features, truth, 3, 4)
        output = QuickHead.from_tensors(fitted.head.state_dict())(features)
        torch.testing.assert_close(output.logits, fitted.logits, atol=1e-3, rtol=0)
        torch.testing.assert_close(output.novelty, fitted.novelty, atol=1e-3, rtol=0)
        assert accuracy(fitted.embeddings @ fitted.weight.T + fitted.bias, truth) > 0.99
        sizes.append(sum(each.numel() for each in fitted.head.state_dict().values()))
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.parametrize("in_pool", [0, 15, 200])
def test_foreign_images_get_less_confidence_than_any_known_one(in_pool):
    (features, truth), (new, new_truth) = draw([100] * 4 + [in_pool]), draw([30] * 5, seed=2)
    new[new_truth == 4] -= 0 if in_pool else 2
    sure = confidence(fit(features, truth, 4, 5).head(new))
    assert sure[new_truth == 4].median() < 0.2 and sure[new_truth == 4].max() < sure[new_truth < 4].min()


def test_any_models_embeddings_get_a_novelty():
    features, truth = draw([100] * 5)
    rows = firsts(truth, 4, 5)
    _, novelty = fit_novelty(features, rows, truth[rows])
    assert novelty[truth < 4].mean() < 0.1 and novelty[truth == 4].mean() > 0.8


def test_none_of_these_takes_in_kinds_that_nobody_put_there():
    features, truth = draw([100] * 3 + [40] * 4)
    assert accuracy(fit(features, truth, 4, 3, none_of_these=3).logits, truth.clamp(max=3)) > 0.95


def test_a_class_that_fills_the_pool_keeps_its_images_and_leaves_the_rare_one_its_own():
    features, truth = draw([500, 10], noise=1.5)
    logits = fit(features, truth, 2, 5).logits
    assert accuracy(logits[:500], truth[:500]) > 0.95 and accuracy(logits[505:], truth[505:]) > 0.5


def test_names_stand_in_for_labels_and_answers_outweigh_wrong_ones():
    features, truth = draw([60] * 6, noise=1.5)
    shown = torch.arange(0, 360, 4)

    def hints(shift):
        return Hints(shown, 5 * torch.eye(6)[(truth[shown] + shift) % 6])

    assert (
        accuracy(Learner(features.clone()).fit(NO_LABELS, NO_LABELS, 6, hints=hints(0)).logits, truth) > 0.95
    )
    alone = accuracy(fit(features, truth, 6, 1).logits, truth)
    assert accuracy(fit(features, truth, 6, 1, hints=hints(1)).logits, truth) > alone - 0.01
    rows = firsts(truth, 2, 3)
    assert accuracy(Learner(features).fit(rows, truth[rows], 6, hints=hints(0)).logits, truth) > 0.95


def test_a_wrong_label_is_doubted():
    features, truth = draw([50] * 4)
    rows = firsts(truth, 4, 10)
    doubts = Learner(features).fit(rows, truth[rows].index_fill(0, torch.tensor(13), 3), 4).doubts
    assert (doubts.rows.tolist(), doubts.preferred.tolist()) == ([rows[13]], [1])


def test_more_labels_than_prototypes_still_teach_every_class(monkeypatch):
    monkeypatch.setattr(learner, "MOST_PROTOTYPES", 60)
    monkeypatch.setattr(learner, "MOST_LABELS", 300)
    features, truth = draw([400] + [10] * 20)
    fitted = fit(features, truth, 21, 400)
    assert len(fitted.head.novelty.prototypes) == 60 and accuracy(fitted.logits, truth) > 0.99


def test_no_labelled_kind_is_novel_for_want_of_a_prototype(monkeypatch):
    monkeypatch.setattr(learner, "MOST_PROTOTYPES", 4)
    monkeypatch.setattr(learner, "LANDMARKS", 8)
    features, kinds = draw([10] * 40, noise=0.5)
    rows = firsts(kinds, 40, 2)
    assert Learner(features).fit(rows, kinds[rows] % 20, 20).novelty.max() < 0.5


def test_leaving_out_equals_fitting_without():
    points = torch.nn.functional.normalize(draw([4] * 3)[0])
    values = torch.randn(12, 2, generator=torch.Generator().manual_seed(0))
    without = kernel(points[:1] @ points.T) @ Ridge(points[1:], points).weights(values[1:]).T
    torch.testing.assert_close(Ridge(points, points).left_out(values)[:1], without, atol=JITTER, rtol=0)


@settings(max_examples=30)
@given(st.integers(1, 14), st.integers(1, 5), st.integers(1, 4), st.sampled_from([0, 1, 3, 99]), st.data())
def test_tiny_and_degenerate_pools_give_finite_outputs(size, width, classes, distinct, data):
    rng = np.random.default_rng(size)
    features = torch.from_numpy(rng.normal(size=(size, width))[np.arange(size) % max(distinct, 1)]).float()
    features *= bool(distinct)
    targets = torch.tensor(data.draw(st.lists(st.integers(0, classes - 1), min_size=1, max_size=size)))
    fitted = Learner(features).fit(torch.arange(len(targets)), targets, classes)
    for output in (fitted, fitted.head(torch.ones(2, width))):
        assert output.logits.isfinite().all() and ((output.novelty >= 0) & (output.novelty <= 1)).all()
    assert fitted.weight.isfinite().all()


def pool_of(features, truth, rows, classes):
    labels = torch.full_like(truth, -1).index_copy_(0, rows, truth[rows])
    pool = Pool(
        embeddings=features, labels=labels, eligible=labels < 0, classes=classes, frozen=lambda: features
    )
    if classes:
        fitted = Learner(features.clone()).fit(rows, truth[rows], classes)
        pool.head, pool.logits, pool.novelty = Head(fitted.weight, fitted.bias), fitted.logits, fitted.novelty
    return pool


def test_auto_meets_every_rare_class_early():
    features, truth = draw([940] + [10] * 6)
    picks = choose(Auto(Auto.Config()), pool_of(features, truth, NO_LABELS, 0), 20, 0).rows
    assert set(truth[picks].tolist()) == set(range(7))


def test_auto_finds_an_unseen_class_and_more_of_a_wanted_one():
    features, truth = draw([900, 30, 30, 10])
    pool = pool_of(features, truth, firsts(truth, 3, 10), 3)
    assert 3 in truth[choose(Auto(Auto.Config()), pool, 3, 0).rows]
    pool.wanted = 2
    assert set(truth[choose(Auto(Auto.Config()), pool, 20, 0).rows].tolist()) == {2}
