"""The tiled and lazy algorithms against dense float64 ones."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ssal_cli.compute.devices import inner
from ssal_cli.geometry import distances, graph, spread
from ssal_cli.geometry.cover import ball, gaussian, greedy_cover
from ssal_cli.geometry.distances import Space, claim, tiles, unit
from ssal_cli.geometry.kmeans import Groups, kmeans

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def blobs(count, width=12, centres=10, noise=0.4, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(centres, width))[np.arange(count) % centres]
    return unit(torch.tensor(points + noise * rng.normal(size=points.shape), dtype=torch.float32))


def squared(a, b):
    return (a.double()[:, None] - b.double()).square().sum(2)


@pytest.fixture(params=[900, 1 << 20], ids=["small tiles", "one tile"])
def any_tile(request, monkeypatch):
    monkeypatch.setitem(distances.TILE, "cpu", request.param)


@pytest.mark.parametrize("rows", [0, 1, 5, 700])
def test_inner_products_are_true_float32(rows):
    a, b = blobs(700, 128)[:rows], blobs(128, 300, seed=1).T
    bias = b[:, 0]
    assert torch.allclose(inner(a, b, bias).double(), a.double() @ b.double().T + bias, atol=2e-6)


@quick
@given(st.integers(0, 90), st.integers(0, 90), st.integers(1, 500))
def test_tiles_cover_each_pair_once(rows, columns, size):
    visits = torch.zeros(rows, columns)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(distances.TILE, "cpu", size)
        for tile in tiles(torch.empty(rows), torch.empty(columns)):
            assert visits[tile].numel() <= size
            visits[tile] += 1
    assert (visits == 1).all()


def test_factored_distances_are_those_of_the_outer_products(any_tile):
    a, b = blobs(100, 5), 3 * blobs(100, 7, seed=1)
    outer, space = (a[:, :, None] * b[:, None]).flatten(1), Space.of(a, b)
    dense = squared(outer, outer[:40]).float()
    assert torch.allclose(space.distances(space[:40]), dense, atol=1e-4)
    assert torch.allclose(space.nearest(space[:40]), dense.amin(1), atol=1e-4)
    assert space.nearest(space[:0]).isinf().all()


@quick
@given(st.integers(0, 99), st.integers(2, 60), st.sampled_from([1, 3, 1024]))
def test_farthest_first_is_exact_and_gives_ties_to_the_lowest_row(seed, size, shortlist):
    points = torch.tensor(np.random.default_rng(seed).integers(0, 4, (size, 2)), dtype=torch.float32)
    dense = squared(points, points).float().fill_diagonal_(-1)
    gaps, expected = dense[0], []
    for _ in range(size - 1):
        expected.append(int(gaps.argmax()))
        gaps = gaps.minimum(dense[expected[-1]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spread, "SHORTLIST", shortlist)
        rows, _ = spread.farthest_first(Space((points,), points.square().sum(1)), dense[0], size - 1)
    assert rows.tolist() == expected


@pytest.mark.parametrize("proposals", [2, 16])
def test_rejection_sampling_has_the_distribution_of_kmeans_plus_plus(proposals, monkeypatch):
    monkeypatch.setattr(spread, "PROPOSALS", proposals)
    points = torch.tensor([[0.0], [2], [3], [-2], [4]])
    dense, space, rng = squared(points, points), Space.of(points), np.random.default_rng(0)
    second = dense.minimum(dense[0])
    expected = (dense[0] / dense[0].sum())[:, None] * second / second.sum(1, keepdim=True)
    gaps, seen = torch.tensor([-1.0, 4, 9, 4, 16]), torch.zeros(5, 5)
    for _ in range(1500):
        seen[tuple(spread.sample_far(space, gaps, 2, rng)[0])] += 1 / 1500
    assert (seen - expected).abs().max() < 0.03


def test_kmeans_finds_separate_clusters(any_tile):
    points = blobs(400, noise=0.05)
    centres, clusters = kmeans(points, 10, np.random.default_rng(0))
    assert len(clusters[:10].unique()) == 10
    assert clusters.tolist() == clusters[:10].tolist() * 40
    assert torch.allclose(centres[clusters[0]], points[::10].mean(0), atol=1e-6)


def test_groups_may_be_empty():
    groups, values = Groups(torch.tensor([2, 0, 2]), 4), torch.tensor([[1.0], [2], [5]])
    assert [each.tolist() for each in groups.members()] == [[1], [], [0, 2], []]
    assert groups.means(values)[:, 0].tolist() == [2, 0, 3, 0]
    assert groups.sums(values, torch.tensor([2.0, 3, 1]))[:, 0].tolist() == [6, 0, 7, 0]


def test_centres_claim_distinct_points():
    points = torch.tensor([[1.0], [4], [3], [2]])
    assert claim(torch.ones(3, 1), points, torch.tensor([2])).tolist() == [1, 3, 0]


@pytest.mark.parametrize(("size", "k"), [(1, 3), (4, 9), (300, 15), (1100, 3)])
def test_neighbours_are_exact(size, k, any_tile):
    points = blobs(size)
    indices, similarities = graph.nearest_neighbours(3 * points, k)
    dense = (points.double() @ points.double().T).fill_diagonal_(-2)
    expected = dense.topk(min(k, size - 1)).values
    assert torch.allclose(dense.gather(1, indices), expected, atol=1e-6)
    assert torch.allclose(similarities.double(), expected, atol=1e-6)


def test_searching_cells_finds_most_neighbours():
    points = blobs(3000, centres=30)
    exact, _ = graph.nearest_neighbours(points, 10)
    found, similarities = graph.nearest_neighbours(points * torch.arange(1, 3001)[:, None], 10, 100)
    assert (found[:, :, None] == exact[:, None]).any(2).float().mean() > 0.95
    assert torch.allclose(similarities, (points[found] * points[:, None]).sum(2), atol=1e-6)


@pytest.mark.parametrize("points", [torch.ones(200, 1), blobs(200)], ids=["identical", "varied"])
@pytest.mark.parametrize("k", [5, 150])
def test_cells_give_k_distinct_others_however_they_fall(points, k):
    indices, similarities = graph.nearest_neighbours(points, k, exact_up_to=10)
    assert all(len(set(each) - {row}) == k for row, each in enumerate(indices.tolist()))
    assert similarities.isfinite().all()


def test_smoothing_is_diffusion_over_the_symmetric_graph():
    points = blobs(150, width=40)
    neighbours, rows = graph.nearest_neighbours(points, 4)[0], torch.tensor([7, 3, 149])
    edges = torch.zeros(150, 150).scatter_(1, neighbours, 1)
    walk, expected = (edges + edges.T) / (edges + edges.T).sum(1, keepdim=True), points
    for _ in range(3):
        expected = 0.2 * points + 0.8 * walk @ expected
    assert torch.allclose(graph.smooth(5 * points, neighbours.int(), rows, 3, 0.8), expected[rows], atol=1e-6)


@pytest.mark.parametrize("centres", [0, 40])
@pytest.mark.parametrize("shape", ["gaussian", "ball"])
def test_every_pick_of_the_cover_has_the_largest_gain(shape, centres, any_tile):
    points, start = blobs(240).split([240 - centres, centres])
    weights = torch.linspace(-0.5, 1, len(points)).clamp(min=0)
    kernel, dense = {
        "gaussian": (gaussian(0.7), lambda others: (-squared(others, points) / 0.49).exp()),
        "ball": (ball(0.4), lambda others: (squared(others, points) < 0.16).double()),
    }[shape]
    picks, scores = greedy_cover(points, start, kernel, 15, weights)
    covered, matrix = torch.cat([dense(start), torch.zeros(1, len(points))]).amax(0), dense(points)
    assert len(picks.unique()) == 15
    for pick, score in zip(picks, scores, strict=True):
        gains = (matrix - covered).clamp(min=0) @ weights.double()
        assert [float(gains[pick]), float(score)] == pytest.approx([float(gains.max())] * 2, abs=1e-4)
        covered = covered.maximum(matrix[pick])
