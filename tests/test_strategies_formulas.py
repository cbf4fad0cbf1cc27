"""Each strategy against its definition, written densely in float64, and against scikit-activeml."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from test_strategies import CUDA, make_pool, pick

from ssal_cli.geometry import distances, spread
from ssal_cli.geometry.distances import unit
from ssal_cli.geometry.kmeans import kmeans
from ssal_cli.strategies import alphamix, badge, load_strategy, probcover, uherding


@pytest.fixture(params=["cpu", CUDA])
def device(request):
    return request.param


@pytest.fixture(params=["small tiles", "one tile"])
def pool(request, device, monkeypatch):
    if request.param == "small tiles":
        monkeypatch.setitem(distances.TILE, device, 5000)
        monkeypatch.setattr(spread, "SHORTLIST", 8)
    return make_pool(400, labelled=18, device=device)


def configured(name, **options):
    kind = load_strategy(name)
    return kind(kind.Config(**options))


def squared(a, b):
    return torch.cdist(a.double(), b.double()).square()


def k_centre(points, gaps, budget):
    places = []
    for _ in range(budget):
        places.append(int(gaps.argmax()))
        gaps = gaps.minimum(squared(points, points[places[-1:]])[:, 0])
    return places


def herd(pool, budget, width=1.0, weights=1.0):
    points = unit(pool.embeddings.double())
    kernel = (-squared(points, points[pool.candidates]) / width**2).exp()
    rows = pool.labelled.tolist()
    for _ in range(budget):
        gains = ((kernel - (kernel[rows].amax(0) if rows else 0)).clamp(min=0) * weights).sum(1)
        rows.append(int(gains.masked_fill(~pool.eligible, -1).argmax()))
    return rows[-budget:]


def margins(pool, temperature=1.0):
    top = (pool.logits[pool.candidates].double() / temperature).softmax(1).topk(2).values
    return 1 - top[:, 0] + top[:, 1]


@pytest.mark.parametrize("name", ["margin", "entropy", "least-confidence"])
def test_uncertainty_scores(name, pool):
    p = pool.logits[pool.candidates].double().softmax(1)
    scores = {"margin": margins(pool), "entropy": -(p * p.log()).sum(1), "least-confidence": 1 - p.amax(1)}
    best, picks = scores[name].topk(20), pick(name, pool, 20)
    assert picks.rows.tolist() == pool.candidates[best.indices].tolist()
    assert torch.allclose(picks.scores, best.values.cpu())


@pytest.mark.parametrize("name", ["margin", "entropy", "least-confidence"])
def test_saturated_probabilities_keep_their_order(name):
    pool = make_pool(5, labelled=2, classes=2)
    pool.logits = torch.tensor([[0.0, 0], [0, 0], [300, 0], [0, 100], [200, 0]])
    assert pick(name, pool, 3).rows.tolist() == [3, 4, 2]


@pytest.mark.parametrize("normalize", [False, True])
def test_coreset(normalize, pool):
    points = unit(pool.embeddings) if normalize else pool.embeddings
    gaps = squared(points[pool.candidates], points[pool.labelled]).amin(1)
    picks = pick("coreset", pool, 40, normalize=normalize)
    assert picks.rows.tolist() == pool.candidates[k_centre(points[pool.candidates], gaps, 40)].tolist()
    assert picks.scores[0] == pytest.approx(float(gaps.max().sqrt()), rel=1e-5)


def test_badge_uses_the_gradients_of_the_head(pool):
    p = pool.logits.double().softmax(1)
    residuals = torch.nn.functional.one_hot(p.argmax(1)) - p
    dense = (residuals[:, :, None] * pool.embeddings[:, None]).flatten(1)
    space, (rows, scores) = badge.gradients(pool), pick("badge", pool, 30)
    assert torch.allclose(space.distances(space).double(), squared(dense, dense), atol=1e-3)
    assert rows[0] == dense.norm(dim=1).masked_fill(~pool.eligible, 0).argmax().item()
    gaps = [float(squared(dense[rows[n : n + 1]], dense[rows[:n]]).min().sqrt()) for n in range(1, 30)]
    assert scores[1:].tolist() == pytest.approx(gaps, rel=1e-3)


@pytest.mark.parametrize("cap", [0.2, 0.6])
def test_alphamix_finds_the_predictions_that_mixing_changes(cap, pool):
    weight, bias = (each.double() for each in pool.head)
    z, predicted = pool.embeddings.double().requires_grad_(), pool.logits.argmax(1)
    (gradient,) = torch.autograd.grad(torch.nn.functional.cross_entropy(z @ weight.T + bias, predicted), z)
    changed = torch.zeros_like(pool.eligible)
    for label in range(6):
        towards = z[pool.labels == label].mean(0) - z
        alpha = cap / 16**0.5 * towards.norm(dim=1, keepdim=True) * unit(gradient) / towards
        changed |= ((z + alpha * towards) @ weight.T + bias).argmax(1) != predicted
    assert 10 < changed[pool.candidates].sum() < 330
    assert torch.equal(alphamix.least_caps(pool, pool.candidates) < cap, changed[pool.candidates])
    assert changed[pick("alphamix", pool, 10, cap_step=cap).rows].all()


@pytest.mark.parametrize("labelled", [0, 18])
def test_activeft_follows_autograd_and_adam(labelled, pool):
    points, fixed = unit(pool.embeddings[18:]), unit(pool.embeddings[:labelled])
    centres = points[:8].double().requires_grad_()
    adam = torch.optim.Adam([centres], 1e-3)
    for _ in range(15):
        everyone = torch.cat([unit(centres), fixed])
        cosines, owners = (points.double() @ everyone.T).max(1)
        pull, crowding = (cosines / 0.07).exp(), (everyone @ everyone.detach().T / 0.07).exp().sum(1)
        adam.zero_grad()
        (-(pull / (pull + 0.5 * crowding[owners])).log().mean()).backward()
        adam.step()
    fitted = configured("activeft", steps=15, balance=0.5).fit(points[:8], points, fixed)
    assert torch.allclose(fitted.double(), centres, atol=1e-4)


def test_noise_is_k_centre_on_the_movements(pool):
    probe, outputs, offsets, original = pool.probe(), [], [], pool.head.weight.clone()
    run = probe.logits

    def recorded(rows):
        outputs.append(run(rows).double().softmax(1))
        offsets.append(float((pool.head.weight - original).norm() / original.norm()))
        return run(rows)

    probe.logits = recorded
    picks = pick("noise", pool, 15, draws=5)
    moved = torch.cat([each - outputs[0] for each in outputs[1:]], 1) / outputs[0].norm(dim=1, keepdim=True)
    assert offsets == pytest.approx([0] + [1e-3] * 5, rel=1e-3)
    assert picks.rows.tolist() == pool.candidates[k_centre(moved, moved.square().sum(1), 15)].tolist()


def test_noise_restores_the_weights_when_interrupted():
    pool = make_pool()
    original, answers = pool.head.weight.clone(), [pool.logits[pool.candidates]]
    pool.probe().logits = lambda rows: answers.pop()
    with pytest.raises(IndexError):
        pick("noise", pool, 3)
    assert torch.equal(pool.head.weight, original)


def test_consistency_is_the_variance_over_views(pool):
    rows = pool.candidates.cpu().numpy()
    views = torch.stack([pool.probe().augmented_logits(rows, view).double().softmax(1) for view in range(7)])
    best, picks = views.var(0, correction=0).sum(1).topk(10), pick("consistency", pool, 10, views=7)
    assert picks.rows.tolist() == pool.candidates[best.indices].tolist()
    assert torch.allclose(picks.scores, best.values.cpu())


def test_dropquery_counts_changes_under_dropout(device):
    pool = make_pool(device=device)
    rows, (weight, bias) = pool.candidates, pool.head
    kept = torch.tensor(
        np.random.default_rng(0).random((3, len(rows), 16), np.float32) >= 0.75, device=device
    )
    logits = (4 * pool.embeddings[rows] * kept).double() @ weight.double().T + bias
    counts = (logits.argmax(2) != pool.logits[rows].argmax(1)).sum(0)
    assert torch.equal(configured("dropquery").changes(pool, rows, np.random.default_rng(0)), counts)
    for surplus, needed in ((1, 2), (25, 1)):
        assert set(pick("dropquery", pool, 8, surplus=surplus).rows.tolist()) <= set(
            rows[counts >= needed].tolist()
        )
        assert f"{(counts >= needed).sum()} of 96 predictions in at least {needed} of 3" in pool.notes[0]


def test_kmeans_takes_the_member_nearest_each_centre(pool):
    points = unit(pool.embeddings[pool.candidates])
    centres, clusters = kmeans(points, 9, np.random.default_rng(0))
    foreign = clusters[:, None] != torch.arange(9).to(clusters)
    nearest = squared(points, centres).masked_fill(foreign, 9).argmin(0)
    picks = pick("kmeans", pool, 9)
    assert set(picks.rows.tolist()) == set(pool.candidates[nearest].tolist())
    assert picks.scores.tolist() == sorted(clusters.bincount().tolist(), reverse=True)


def test_typiclust_goes_round_the_clusters(pool):
    rows = torch.cat([pool.candidates, pool.labelled])
    points = unit(pool.embeddings)
    _, clusters = kmeans(points[rows], 5, np.random.default_rng(0))
    members = [rows[clusters == cluster] for cluster in range(5)]
    members.sort(key=lambda each: (int((pool.labels[each] >= 0).sum()), -len(each)))
    expected = []
    for visit in range(12):
        left = [row for row in members[visit % 5].tolist() if pool.eligible[row] and row not in expected]
        nearest = squared(points[left], points[left]).sort().values[:, 1 : 1 + min(20, len(left) // 2)]
        expected.append(left[nearest.mean(1).argmin()])
    assert pick("typiclust", pool, 12, most_clusters=5).rows.tolist() == expected


def test_probcover_counts_uncovered_neighbours(pool):
    points = unit(pool.embeddings)
    covers, rows = squared(points, points[pool.candidates]) < 0.9**2, pool.labelled.tolist()
    for _ in range(12):
        rows.append(int(((covers & ~covers[rows].any(0)).sum(1) * pool.eligible).argmax()))
    assert pick("probcover", pool, 12, radius=0.9).rows.tolist() == rows[-12:]
    assert pool.notes == []
    pick("probcover", pool, 3, radius=1.9)
    assert "radius was cut to 0.95" in pool.notes[0]


def test_probcover_radius_keeps_the_share_of_balls_pure(pool):
    points, clusters = unit(pool.embeddings), pool.logits.argmax(1)
    foreign = squared(points, points).masked_fill(clusters[:, None] == clusters, 9).amin(1).sqrt()
    assert probcover.pure_radius(points, clusters, 0.95) == pytest.approx(
        float(foreign.sort()[0][20]), abs=1e-5
    )


def test_maxherding(pool):
    cold = make_pool(400, labelled=0, device=pool.labels.device)
    assert pick("maxherding", pool, 15).rows.tolist() == herd(pool, 15)
    assert pick("maxherding", cold, 15).rows.tolist() == herd(cold, 15)
    assert pick("uherding", cold, 15).rows.tolist() == herd(cold, 15)


def test_uherding_weights_by_margin_and_adapts_its_width(pool):
    width = float(torch.pdist(unit(pool.embeddings[pool.labelled].double())).min())
    assert pick("uherding", pool, 15, temperature=2).rows.tolist() == herd(pool, 15, width, margins(pool, 2))


def test_uherding_with_a_narrow_kernel_is_margin():
    pool = make_pool()
    narrow = pick("uherding", pool, 5, temperature=1, adapt_width=False, width=0.1)
    assert narrow.rows.tolist() == pick("margin", pool, 5).rows.tolist()


def test_calibration_cools_an_overconfident_head(device):
    pools = (make_pool(700, labelled=600, scale=scale, device=device) for scale in (4, 12))
    mild, sharp = (uherding.calibrate(pool, np.random.default_rng(0)) for pool in pools)
    assert mild > 1
    assert sharp / mild == pytest.approx(3, rel=0.15)


def test_auto_moves_from_coverage_to_uncertainty():
    options = {
        "coverage_until": 2,
        "transition": 8,
        "late_width": 1,
        "width": 1,
        "features": "model",
        "rarity": 0,
    }
    early, late = make_pool(300, labelled=12), make_pool(300, labelled=78)
    assert pick("auto", early, 8, **options).rows.tolist() == herd(early, 8)
    assert pick("auto", late, 8, **options).rows.tolist() == herd(late, 8, 0.5, margins(late) ** 4)
    assert configured("auto", **options).stage(make_pool(labelled=36)) == 0.5
    assert configured("auto", **options).stage(make_pool(labelled=60, seen=3)) == 0.5


def test_frozen_features_are_used_when_asked_for():
    pool, other = make_pool(), make_pool(seed=1)
    mixed = replace(pool, frozen=other.frozen)
    assert pick("maxherding", mixed, 8).rows.tolist() == herd(pool, 8)
    assert pick("maxherding", mixed, 8, features="frozen").rows.tolist() == herd(other, 8)


@pytest.mark.parametrize(
    ("name", "options"), [("coreset", {}), ("maxherding", {}), ("probcover", {"radius": 0.9})]
)
def test_two_rounds_pick_what_one_of_twice_the_size_does(name, options):
    pool = make_pool(400)
    both, first = pick(name, pool, 12, **options).rows, pick(name, pool, 6, **options).rows
    pool.labels[first], pool.eligible[first] = 0, False
    assert first.tolist() + pick(name, pool, 6, **options).rows.tolist() == both.tolist()


@pytest.mark.parametrize("name", ["coreset", "margin", "maxherding"])
def test_scikit_activeml_picks_the_same(name):
    pytest.importorskip("skactiveml")
    from benchmarks.selection_speed import peer_selection, synthetic_pool

    pool = synthetic_pool(600, 30, torch.device("cpu"))
    assert pick(name, pool, 20).rows.tolist() == peer_selection(name, pool, 20)().tolist()
