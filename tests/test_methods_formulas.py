"""Each method's formulas on small cases whose answers do not come from its code."""

import math
from math import exp, log

import numpy as np
import pytest
import torch
from method_support import (
    LABELED,
    S2,
    Fixed,
    S,
    Unit,
    W,
    as_logits,
    build,
    check,
    hand_step,
    output,
    predicting,
    tensor,
)

from ssal_cli.classifier.network import Output
from ssal_cli.data.batch import Task, Use, View
from ssal_cli.methods.ctaugment import CTAugment
from ssal_cli.methods.parts import mixup
from ssal_cli.methods.parts.alignment import Alignment, class_factors
from ssal_cli.methods.parts.propagation import propagate
from ssal_cli.methods.parts.state import write_rows
from ssal_cli.methods.realign import Realign
from ssal_cli.methods.shrinkmatch import shrunk_space

WEAK, STRONG = np.array(W), np.array(S)


def norm(values):
    return values / values.sum(-1, keepdims=True)


def cross_entropy(targets, probabilities):
    return -(targets * np.log(probabilities)).sum(-1)


def run(method, step=None):
    """The losses, and the weight of each unlabelled image."""
    step = step or hand_step()
    return method(step), step.pseudo_labels and step.pseudo_labels[1]


def test_supervised():
    check(build("supervised")(hand_step())["labeled"], -log(0.8))


@pytest.mark.parametrize(
    ("settings", "mask", "loss"),
    [
        ({}, [1, 0, 0], 0.118892),
        ({"temperature": 1}, [1, 0, 0], 0.144837),
        ({"threshold": 0.5}, [1, 1, 0], 0.349941),
        ({"threshold": 0.5, "temperature": 0.5}, [1, 1, 0], 0.406027),
        ({"threshold": 0.55, "pairing": "weak-weak"}, [1, 1, 0], 0.349941),
        ({"threshold": 0.55, "pairing": "strong-weak"}, [1, 0, 0], -log(0.96) / 3),
        ({"threshold": 0.55, "pairing": "strong-strong"}, [0, 1, 1], -log(0.2 * 0.3) / 3),
    ],
)
def test_fixmatch(settings, mask, loss):
    losses, weights = run(build("fixmatch", **settings))
    check(weights, mask)
    check(losses["unlabeled"], loss)


def test_alignment_moves_a_label():
    check(build("fixmatch", da=True).guess(hand_step())[2], [0.100519, 0.123401, 0.371334, 0.404747])


def test_a_windowed_alignment_forgets_older_batches():
    alignment = Alignment(2, window=2)
    aligned = [alignment(tensor([[first, 1 - first]]), 0.999) for first in (0.1, 0.9, 0.6)]
    check(aligned[1], [[0.9, 0.1]])
    check(aligned[2], [[1 / 3, 2 / 3]])  # 0.6 / 0.75 against 0.4 / 0.25


@pytest.mark.parametrize(("strength", "share"), [(1, 0.5), (0.5, 2 / 3), (0, 0.8)])
def test_aligning_a_pool_gives_the_wanted_shares(strength, share):
    probabilities = tensor([[0.9, 0.1], [0.7, 0.3]])
    check(norm(probabilities * class_factors(probabilities, strength))[:, 0].mean(), share)


def test_freematch():
    method = build("freematch", momentum=0.5, fairness=1)
    method.confidence.value.fill_(0.8)
    losses, weights = run(method)
    overall, by_class = method.confidence.value, method.class_probability.value
    check(overall, 0.726667)
    check(by_class, [0.376667, 0.261667, 0.215833, 0.145833])
    check(method.class_share.value, [0.291667, 0.291667, 0.291667, 0.125])
    check(method.thresholds(), [0.726667, 0.504808, 0.416386, 0.281342])
    check(weights, [1, 1, 0])
    check(losses["unlabeled"], 0.349941)
    check(losses["fairness"], -13.226309)


@pytest.mark.parametrize(
    ("settings", "loss", "removed"),
    [
        ({}, 0.027031, 2),
        ({"by_certain_share": False}, 0.081093, 2),
        ({"by_certain_share": False, "threshold": 0.75}, 0.159183, 1.5),
        ({"by_confidence": False}, log(1.5) / 9, 2),
        ({"head": "main"}, 0.6 * log(1.2) / 9, 2),
    ],
)
def test_shrinkmatch(settings, loss, removed):
    method, step = build("shrinkmatch", da=False, **settings), hand_step()
    if method.auxiliary:
        method.auxiliary = Fixed(S2)
    losses = method(step)
    check(losses["shrunk"], loss)
    check(losses["unlabeled"], 0.144837)
    check(step.log["removed_classes"], removed)


def test_the_shrunk_space_is_the_one_a_search_finds():
    ranked = -np.sort(-np.random.default_rng(0).dirichlet([0.5] * 7, 200))
    for row, kept in zip(ranked, shrunk_space(torch.tensor(ranked), 0.9), strict=True):
        first = next((j for j in range(2, 7) if row[0] / (row[0] + row[j:].sum()) >= 0.9), 7)
        assert kept.nonzero()[:, 0].tolist() == [0, *range(first, 7)]


def test_debiaspl():
    method, probe = (build("debiaspl", momentum=0.9, threshold=0.65) for _ in range(2))
    for each in (method, probe):
        each.predicted.value.copy_(tensor([0.55, 0.15, 0.20, 0.10]))
    check(probe.guess(hand_step()).amax(1), [0.927628, 0.691534, 0.419609])
    losses, weights = run(method)
    check(weights, [1, 1, 0])
    check(method.predicted.value, [0.545333, 0.162333, 0.198167, 0.094167])
    check(losses["unlabeled"], 0.348803)


def test_dst():
    method = build("dst")
    method.pseudo, method.worst = Fixed(S), Fixed([[0.6, 0.2, 0.1, 0.1], *S2])
    losses = method(hand_step())
    check(losses["unlabeled"], 0.118892)
    check(losses["worst_case"], 1.632510)


def test_dst_reverses_the_gradient_of_the_features():
    method, weak = build("dst"), output(W, tensor(S2).log().requires_grad_())
    method.worst = torch.nn.Identity()
    method(hand_step({View.WEAK: weak}, progress=0.2))["worst_case"].backward()
    # By its own logit, -log(1 - v) has the slope v, and the mean is over three images.
    check(weak.features.grad.diagonal(), -0.1 * math.tanh(1) * tensor([0.5, 0.2, 0.6]) / 3)


def test_conmatch():
    losses, _ = run(build("conmatch"))
    check([losses[term] for term in ("mutual", "unlabeled", "unlabeled2")], [1.319515, 0.118892, 0.231049])


@pytest.mark.parametrize(("progress", "ramp"), [(0, 0), (0.1, 0.25), (0.9, 1)])
def test_pseudolabel(progress, ramp):
    check(build("pseudolabel")(hand_step(progress=progress))["unlabeled"], -ramp * log(0.96) / 3)


def test_uda_masks_before_it_sharpens():
    """Sharpened, the second image would pass 0.8 too."""
    losses, weights = run(build("uda"))
    check(weights, [1, 0, 0])
    check(losses["unlabeled"], cross_entropy(norm(WEAK[0] ** 2.5), STRONG[0]) / 3)


@pytest.mark.parametrize(
    ("schedule", "kept"), [("exp", [0.3]), ("linear", [0.3, 0.6]), ("log", [0.3, 0.6, 0.9])]
)
def test_uda_anneals_by_the_true_class(schedule, kept):
    """Halfway, the ceilings are 0.31, 0.625 and 0.94."""
    labeled = output([[true, 0.98 - true, 0.01, 0.01] for true in (0.3, 0.6, 0.9, 0.95)])
    step = hand_step({View.LABELED: labeled}, progress=0.5, targets=(0,) * 4)
    check(build("uda", annealing=schedule)(step)["labeled"], -sum(map(log, kept)) / 4)


@pytest.mark.parametrize(("warmup", "status"), [(True, [0.5, 0.25, 0.75, 0]), (False, [2 / 3, 1 / 3, 1, 0])])
def test_flexmatch(warmup, status):
    method = build("flexmatch", warmup=warmup)
    method.reached[:6] = torch.tensor([0, 0, 1, 2, 2, 2])
    check(method.status(), status)
    check(method.thresholds(), [0.316667, 0.135714, 0.57, 0] if warmup else [0.475, 0.19, 0.95, 0])
    losses, weights = run(method)
    check(weights, [1, 1, 0])
    check(losses["unlabeled"], 0.349941)
    assert method.reached[7:10].tolist() == [0, 4, 4]
    check(method.status(), [1, 1 / 3, 1, 0])


def test_flexmatch_keeps_a_sure_label_when_the_image_recurs_unsure():
    method = build("flexmatch")
    method(hand_step(rows=(7, 7, 7)))
    assert method.reached[7] == 0


def test_softmatch():
    method = build("softmatch", da=False, momentum=0.5)
    method.mean.update(tensor(0.7), 0.5)
    method.variance.update(tensor(0.04), 0.5)
    losses, weights = run(method)
    check([method.mean.value, method.variance.value], [0.676667, 0.060267])
    check(weights, [1, 0.822786, 0.078851])
    check(losses["unlabeled"], 0.340641)


@pytest.mark.parametrize(("aligned", "label"), [(False, 2), (True, 3)])
def test_softmatch_labels_are_unaligned_unless_asked(aligned, label):
    step = hand_step()
    build("softmatch", aligned_labels=aligned)(step)
    assert step.pseudo_labels[0][2] == label


def test_adamatch():
    aligned = norm(WEAK * (np.array(LABELED) + 1e-6) / (WEAK.mean(0) + 1e-6))
    check(build("adamatch").guess(hand_step()), aligned)
    # The aligned confidences are 0.99, 0.59 and 0.61, against 0.75 * 0.8.
    losses, weights = run(build("adamatch", threshold=0.75))
    check(weights, [1, 0, 1])
    check(losses["unlabeled"], -log(0.7 * 0.4) / 3)


def test_comatch():
    method = build("comatch", classes=2, da=False, projection=2, memory=4, threshold=0.85)
    method.project = Unit()
    method.keys.push(tensor([[1, 0], [0, 1]]))
    method.guesses.push(tensor([[1, 0], [0, 1]]))
    weak = np.array([[0.9, 0.1], [0.95, 0.05], [0.3, 0.7]])
    first, second = np.array([[1, 0], [0.6, 0.8], [0, 1]]), np.array([[0.8, 0.6], [1, 0], [0, 1]])
    views = {
        View.LABELED: output([[0.5, 0.5]], [[0, 2]]),
        View.WEAK: output(weak, [[1, 0], [1, 0], [0, 1]]),
        View.STRONG: output([[0.6, 0.4]] * 3, first),
        View.STRONG2: output([[0.5, 0.5]] * 3, second),
    }
    losses, weights = run(method, hand_step(views, targets=(1,)))

    near = 1 / (1 + exp(-5))
    smoothed = 0.9 * weak + 0.1 * np.array([[near, 1 - near], [near, 1 - near], [1 - near, near]])
    check(weights, [1, 1, 0])
    check(losses["unlabeled"], cross_entropy(smoothed[:2], [0.6, 0.4]).sum() / 3)
    link = smoothed[0] @ smoothed[1]  # 0.87; the third image agrees with neither.
    graph = norm(np.array([[1, link, 0], [link, 1, 0], [0, 0, 1]]))
    check(losses["graph"], cross_entropy(graph, norm(np.exp(first @ second.T / 0.2))).mean())
    check(method.guesses.rows, [weak[2].tolist(), [0, 1], *weak[:2].tolist()])


@pytest.mark.parametrize("name", ["comatch", "simmatch"])
def test_smoothing_waits_for_the_warm_up(name):
    method = build(name, da=False)
    method(hand_step(progress=0))
    check(method(hand_step(progress=0.004))["unlabeled"], 0.144837)


def test_simmatch():
    method = build("simmatch", classes=2, targets=(0, 1, 1), da=False, projection=2, threshold=0.7)
    bank = np.array([[1, 0], [0, 1], [0.6, 0.8]])
    method.project = Unit()
    method.bank.copy_(tensor(bank))
    views = {
        View.LABELED: output([[0.5, 0.5]], [[0, 1]]),
        View.WEAK: output([[0.8, 0.2]], [[0.8, 0.6]]),
        View.STRONG: output([[0.6, 0.4]], [[1, 0]]),
    }
    losses = method(hand_step(views, rows=(7,)))

    nearness = norm(np.exp([8, 6, 9.6]))
    target = 0.9 * np.array([0.8, 0.2]) + 0.1 * np.array([nearness[0], nearness[1:].sum()])
    check(losses["unlabeled"], cross_entropy(target, [0.6, 0.4]))
    check(losses["instance"], cross_entropy(norm(nearness * [0.8, 0.2, 0.2]), norm(np.exp([10, 0, 6]))))
    check(method.bank[0], np.array([0.7, 0.3]) / math.hypot(0.7, 0.3))


@pytest.mark.parametrize(("summed", "factor"), [(False, 1), (True, 4)])
def test_pimodel(summed, factor):
    loss = build("pimodel", summed=summed)(hand_step(progress=0.2))["unlabeled"]
    check(loss, factor * 10 * 0.5 * ((STRONG - WEAK) ** 2).mean())


def test_meanteacher_compares_the_student_with_the_teacher():
    step = hand_step(inputs={View.WEAK: tensor(S2).log()}, network=as_logits)
    check(build("meanteacher")(step)["unlabeled"], 50 * ((STRONG - S2) ** 2).mean())


def test_temporal_ensembling():
    method = build("temporal-ensembling", ramp=0.8)
    losses = [method(hand_step({View.WEAK2: output(view)}, 0.4))["unlabeled"] for view in (W, S, S2)]
    weight = 30 * 0.1 * exp(-5 * 0.5**2)
    corrected = (0.6 * 0.4 * WEAK + 0.4 * STRONG) / (1 - 0.6**2)
    check(losses, [0, weight * ((STRONG - WEAK) ** 2).mean(), weight * ((S2 - corrected) ** 2).mean()])


def test_vat_finds_the_one_direction_that_matters():
    def network(inputs):
        """Only the first entry moves the logits."""
        return as_logits(torch.stack([inputs.flatten(1)[:, 0], torch.zeros(len(inputs))], 1))

    torch.manual_seed(0)
    views = dict.fromkeys([View.LABELED, View.WEAK], output([[0.5, 0.5]]))
    step = hand_step(views, progress=0.2, inputs={View.WEAK: torch.zeros(1, 3)}, network=network)
    losses, moved = build("vat", classes=2)(step), 1 / (1 + exp(-0.5))
    check(losses["unlabeled"], 0.5 * (0.5 * log(0.5 / moved) + 0.5 * log(0.5 / (1 - moved))))
    check(losses["entropy"], 0.06 * log(2))
    # Twice the published side, in pixels whose deviation is 64.
    perturbation = build("vat").perturbation(torch.zeros(1, 3, 64, 64), step)
    check([perturbation[0, 0, 0, 0].abs(), perturbation.norm()], [768, 768], 1e-3)


@pytest.fixture
def mixed_with_next(monkeypatch):
    monkeypatch.setattr(
        mixup, "draw_mix", lambda count, *_: (torch.arange(count).roll(-1), torch.full((count,), 0.75))
    )

    def expected(inputs, targets):
        inputs, targets = (0.75 * rows + 0.25 * np.roll(rows, -1, 0) for rows in (np.log(inputs), targets))
        return norm(np.exp(inputs)), targets

    return expected


def step_with_inputs():
    views = {View.LABELED: LABELED, View.WEAK: W, View.WEAK2: S, View.STRONG: S, View.STRONG2: S2}
    return hand_step(inputs={view: tensor(rows).log() for view, rows in views.items()}, network=as_logits)


def test_mixmatch(mixed_with_next):
    guess = norm(((WEAK + STRONG) / 2) ** 2)
    predicted, targets = mixed_with_next(np.vstack([LABELED, W, S]), np.vstack([[1, 0, 0, 0], guess, guess]))
    losses = build("mixmatch")(step_with_inputs())
    check(losses["labeled"], cross_entropy(targets[0], predicted[0]))
    check(losses["unlabeled"], 150 * ((predicted - targets)[1:] ** 2).mean())


def test_remixmatch(mixed_with_next):
    guess = norm((WEAK / (WEAK.mean(0) + 1e-6)) ** 2)
    predicted, targets = mixed_with_next(
        np.vstack([LABELED, S, S2, W]), np.vstack([[1, 0, 0, 0], *[guess] * 3])
    )
    losses, mixed = build("remixmatch")(step_with_inputs()), cross_entropy(targets, predicted)
    check([losses["labeled"], losses["unlabeled"]], [mixed[0], 1.5 * mixed[1:].mean()])
    check(losses["unmixed"], 0.5 * cross_entropy(guess, STRONG).mean())


def test_remixmatch_names_the_turn_that_it_made():
    """A bright corner goes anticlockwise from the top left, and the head reads off where it is."""
    method, images = build("remixmatch"), tensor([[[[1, 0], [0, 0]]]] * 6)
    method.rotation = torch.nn.Identity()
    step = hand_step(network=lambda turned: as_logits(turned.flatten(1)[:, [0, 2, 3, 1]]))
    check(method._rotation_loss(images, step), log(math.e + 3) - 1)


def test_mixup_draws_the_larger_share_for_each_row():
    torch.manual_seed(0)
    partners, shares = mixup.draw_mix(4000, 1.0, torch.device("cpu"))
    assert sorted(partners.tolist()) == list(range(4000))
    check(shares.quantile(tensor([0, 0.5, 1])), [0.5, 0.75, 1], 0.02)


def two_class_pool(*first):
    return predicting(output([[each, 1 - each] for each in first]))


def test_curriculum_takes_a_growing_share_and_lets_images_leave():
    method = build("curriculum", classes=2, pool=6)
    pool = two_class_pool(0.99, 0.6, 0.1, 0.8, 0.45, 0.7)
    check(method.relabel(pool, 2), [0, 0, 1, 1, 0, 0])
    method.begin(2)
    views = {View.LABELED: output([[0.5, 0.5]]), View.STRONG: output([[0.7, 0.3]] * 2)}
    check(method(hand_step(views, rows=(2, 3)))["unlabeled"], -log(0.3 * 0.7) / 2)
    check(method.relabel(two_class_pool(0.99, 0.9, 0.5, 0.5, 0.2, 0.7), 3), [0, 1, 0, 0, 1, 1])
    check(method.relabel(pool, 5), [0, 1, 1, 1, 1, 1])


@pytest.mark.parametrize(("temperature", "loss"), [(1, -0.9 * log(0.7) - 0.1 * log(0.3)), (None, -log(0.7))])
def test_noisystudent_filters_and_balances(temperature, loss):
    method = build("noisystudent", classes=2, pool=5, threshold=0.6, temperature=temperature)
    check(method.relabel(two_class_pool(0.99, 0.9, 0.8, 0.55, 0.3), 1), [0, 0.5, 0.5, 0, 1])
    check(method.pool_losses(tensor([[0.7, 0.3]]).log(), torch.tensor([1]))["unlabeled"], loss)


def test_alignment_evens_out_pseudo_labels_between_generations():
    method = build("curriculum", classes=2, pool=4, da=True)
    method.relabel(two_class_pool(0.9, 0.8, 0.7, 0.6), 5)
    assert method.labels.tolist() == [0, 0, 1, 1]


def ups_after(generation, **settings):
    """Two passes over six images, of which the first is labelled."""
    passes = [
        [[0.9, 0.09, 0.01], [0.9, 0.09, 0.01]],
        [[0.82, 0.17, 0.01], [0.78, 0.21, 0.01]],  # Confident; deviation 0.028.
        [[0.9, 0.09, 0.01], [0.89, 0.1, 0.01]],  # Confident and steadier.
        [[0.9, 0.0999, 0.0001], [0.7, 0.2999, 0.0001]],  # Unsteady, but steadily not class 2.
        [[0.5, 0.49, 0.01], [0.5, 0.49, 0.01]],  # Softened, its 0.01 becomes 0.066.
        [[0.6, 0.399999, 0.000001], [0.6, 0.399, 0.001]],  # Class 2 is unlikely but unsteady.
    ]
    method = build("ups", classes=3, pool=6, passes=2, **settings)
    pool = predicting(
        Output(torch.ones(6, 3), torch.ones(6, 3)), lambda _: tensor(passes).log().transpose(0, 1)
    )
    return method, method.relabel(pool, generation)


def test_ups_selects_positive_and_negative_labels():
    method, draws = ups_after(1)
    check(method.trust, [0, 1, 1, 0, 0, 0])
    assert method.negatives.nonzero().tolist() == [[3, 2]]
    check(draws, [0, 1, 1, 1, 0, 0])
    method.negatives[4, 1:] = True
    losses = method.pool_losses(tensor([[0.5, 0.3, 0.2]] * 4).log(), torch.tensor([1, 3, 4, 5]))
    check(losses["unlabeled"], -log(0.5))
    check(losses["negative"], -(log(0.8) + log(0.7 * 0.8) / 2) / 2)


@pytest.mark.parametrize(("generation", "kept"), [(9, [0, 0, 1, 0, 0, 0]), (10, [0, 1, 1, 0, 0, 0])])
def test_ups_keeps_the_steadiest_of_a_class_in_early_rounds(generation, kept):
    check(ups_after(generation, least_per_class=1)[0].trust, kept)


def solved_densely(neighbours, affinities, seeds, reach):
    graph = np.zeros((len(seeds), len(seeds)))
    np.put_along_axis(graph, neighbours, affinities, 1)
    graph = graph + graph.T
    return np.linalg.solve(
        np.eye(len(seeds)) - reach * graph / np.sqrt(np.outer(graph.sum(1), graph.sum(1))), seeds
    )


def test_propagation_matches_a_dense_solution():
    rng = np.random.default_rng(0)
    neighbours = (np.arange(12)[:, None] + [1, 5]) % 12
    affinities, seeds = rng.random((12, 2)), np.eye(12, 3) * [1, 1, 0]
    spread = propagate(torch.tensor(neighbours), tensor(affinities), tensor(seeds), 0.9, 20)
    check(spread, solved_densely(neighbours, affinities, seeds, 0.9), 1e-4)


def test_labelprop_weighs_by_entropy_and_skips_what_no_label_reaches():
    angles = np.radians([0, 70, 10, 25, 45, 200, 205])
    features = np.stack([np.cos(angles), np.sin(angles)], 1)
    method = build("labelprop", classes=2, pool=7, targets=(0, 1), neighbours=1, reach=0.5)
    method.relabel(predicting(Output(tensor(features), torch.zeros(7, 2))), 1)
    neighbours = np.array([[2], [4], [0], [2], [3]])
    affinities = np.cos(angles[:5, None] - angles[neighbours]) ** 3
    guess = norm(solved_densely(neighbours, affinities, np.eye(5, 2), 0.5))
    certainty = 1 - cross_entropy(guess, guess) / log(2)
    assert method.labels[2:5].tolist() == [0, 0, 1]
    check(method.trust, [0, 0, *(certainty / certainty.max())[2:], 0, 0], 1e-4)


def realigned(**settings):
    task = Task(2, 10, torch.arange(2), torch.tensor([0, 1]))
    config = {"queue": 2, "centre": False, "similarity": 1, "contrastive": 1, "agreed_only": False, "ramp": 0}
    method = Realign(Realign.Config(**config | settings), task, 2)
    method.strong_queue.copy_(tensor([[[1, 0], [0.6, 0.8]], [[-0.6, 0.8], [0, 1]]]))
    method.weak_queue.copy_(tensor([[0.8, 0.6], [-0.6, 0.8]]))
    features = {
        View.WEAK: [[1, 0], [0.6, 0.8]],
        View.STRONG: [[0.8, 0.6], [0, 1]],
        View.LABELED: [[0, -2]],
        View.LABELED_STRONG: [[-3, 0]],
    }
    step = hand_step({view: as_logits(tensor(rows)) for view, rows in features.items()}, progress=0.25)
    step.batch.visits += 3
    step.pseudo_labels = torch.tensor([0, 0]), torch.ones(2)
    return method, method(step)


@pytest.mark.parametrize(
    ("settings", "similarity", "contrastive"),
    [
        ({}, 0.46, 0.2),
        ({"similarity": 0}, 0, 0.2),
        ({"contrastive": 0}, 0.46, 0),
        ({"ramp": 0.5}, 0.23, 0.2),
        ({"agreed_only": True}, 0.1, 0.2),
        # Centred, the weak features are +-(1, -2) / sqrt(5) and the strong ones +-(2, -1) / sqrt(5).
        ({"centre": True}, 1 - 0.9 / math.sqrt(5), 0.2),
    ],
)
def test_realignment(settings, similarity, contrastive):
    _, losses = realigned(**settings)
    check([losses["similarity"], losses["contrastive"]], [similarity, contrastive])


@pytest.mark.parametrize(("off_diagonal", "expected"), [(0, 0.125), (0.0051, 0.1281875), (1, 0.75)])
def test_realignment_by_dimensions(off_diagonal, expected):
    """Whatever the scales and shifts, C = [[1, -0.5], [-1, 0.5]]."""
    a, c = tensor([1, 0, -1]), tensor([1, -1, 0])
    weak, strong = torch.stack([a, 3 - 2 * a], 1), torch.stack([5 * a, -c], 1)
    task = Task(2, 10, torch.arange(2), torch.tensor([0, 1]))
    method = Realign(Realign.Config(form="dimensions", off_diagonal=off_diagonal), task, 2)
    check(method._gap(weak, strong), expected)


def test_the_form_changes_only_the_contrastive_loss():
    # Over two images each dimension is +-1, and both agree between the views: C = [[1, -1], [-1, 1]].
    _, losses = realigned(form="dimensions")
    check([losses["similarity"], losses["contrastive"]], [0.46, 0.0051])


def test_realignment_replaces_the_weak_feature_and_rolls_the_strong_ones():
    method, _ = realigned()
    check(method.weak_queue, [[0, -1], [-0.6, 0.8]])
    check(method.strong_queue[0], [[1, 0], [-1, 0]])
    assert method.views[View.WEAK] is Use.TRAINED


def test_the_last_write_to_a_place_wins():
    bank = torch.zeros(3)
    write_rows(bank, torch.tensor([1, 2, 1]), tensor([5, 6, 7]))
    check(bank, [0, 7, 6])


@pytest.fixture
def ctaugment():
    return CTAugment(
        CTAugment.Config(), Task(4, 10, torch.arange(3), torch.arange(3)), 4, ["rotate", "posterize"]
    )


def test_ctaugment_draws_levels_near_the_best_score(ctaugment):
    draws = tensor([0, 0.25, 0.75, 1])
    for operation in (0, 1):
        check(ctaugment.levels(torch.full((4,), operation), draws), draws, 1e-4)
    ctaugment.scores[0] = 0.3
    ctaugment.scores[0, 2], ctaugment.scores[0, 10] = 0.49, 0.44
    # The chances are 1 and 0.9, and the others' 0.62 is cut off.
    expected = tensor([2, 2.475, 10 + 0.425 / 0.9, 11]) / 17
    check(ctaugment.levels(torch.zeros(4, dtype=torch.int64), draws), expected, 1e-4)


def test_ctaugment_scores_a_level_by_the_true_class(ctaugment):
    step = hand_step(targets=(0, 1, 0), inputs={View.PROBE: tensor(W).log()}, network=as_logits)
    step.batch.probe = tensor([[[0, 0.5]], [[0, 0.5]], [[1, 1.0]]])
    ctaugment(step)
    expected = torch.ones(2, 17)
    expected[0, 8], expected[1, 7] = 0.99**2 + (1 - 0.99**2) * (0.96 + 0.6) / 2, 0.99 + 0.01 * 0.3
    check(ctaugment.scores, expected)
