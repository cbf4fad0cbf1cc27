"""That the intervals and thresholds of audits hold, by seeded simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.reporting.bursts import find_bursts
from ssal_cli.reporting.interval import Sample
from ssal_cli.reporting.metrics import class_count, class_scores
from ssal_cli.reporting.sampling import Audit, combined_weights, draw
from ssal_cli.reporting.thresholds import cuts_of, thresholds

TRIALS = 300
LEAST_COVERAGE = 0.93
"""95%, less the noise of that many trials."""


def skewed_pool(rng):
    """Predictions and true classes. Much of each rare class hides among the common one's predictions."""
    guesses = np.repeat(np.arange(4), [1800, 130, 53, 17])
    wrong = rng.random(len(guesses)) < np.array([0.04, 0.2, 0.3, 0.6])[guesses]
    return guesses, np.where(wrong, (guesses + rng.integers(1, 4, len(guesses))) % 4, guesses)


def audited(rng, guesses, sizes, answered=1.0):
    """The answered rows of successive audits, and their sample."""
    audits, known = [], np.zeros(len(guesses), bool)
    for size in sizes:
        free = np.flatnonzero(~known)
        rows, chances = draw(guesses[free], np.zeros(len(free)), size, rng)
        part = slice(round(answered * size))
        audits.append(Audit(free[rows][part], chances[part], np.ones(len(guesses), bool), known.copy()))
        known[free[rows][part]] = True
    return np.flatnonzero(known), Sample(combined_weights(audits, len(guesses))[known])


def holds(result, truth):
    return result is None or result["interval"][0] <= truth <= result["interval"][1]


@given(st.integers(1, 300), st.floats(0, 1), st.floats(0.1, 1000))
def test_equal_weights_give_the_exact_binomial_interval(count, share, weight):
    right = np.arange(count) < share * count
    exact = binomtest(int(right.sum()), count).proportion_ci()
    assert Sample(np.full(count, weight)).share(right)["interval"] == pytest.approx(list(exact), abs=1e-7)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=30), st.floats(0, 1))
def test_a_draw_has_its_size_and_no_image_twice(sizes, share):
    classes, count = np.repeat(np.arange(len(sizes)), sizes), max(1, round(share * sum(sizes)))
    rows, chances = draw(classes, np.zeros(len(classes)), count, np.random.default_rng(0))
    assert len(set(rows)) == count and chances.min() > 0 and chances.max() <= 1


@pytest.mark.parametrize(("sizes", "answered"), [([100], 1), ([100, 100, 30], 1), ([100, 100], 0.4)])
def test_audits_of_a_skewed_pool_are_unbiased_and_their_intervals_hold(sizes, answered):
    rng = np.random.default_rng(0)
    guesses, truth = skewed_pool(rng)
    right, names, covered, estimates = guesses == truth, np.array(list("abcd")), [], []
    for _ in range(TRIALS):
        rows, sample = audited(rng, guesses, sizes, answered)
        prediction = Prediction(names.tolist(), np.eye(4)[guesses[rows]], np.zeros(len(rows)))
        scores = class_scores(prediction, names[truth[rows]].tolist(), sample, drawn_by_these=True)
        accuracy = sample.share(right[rows])
        covered.append([holds(accuracy, right.mean())])
        for number, name in enumerate(names):
            own, given = truth == number, guesses == number
            covered[-1] += [
                holds(scores[name]["precision"], right[given].mean()),
                holds(scores[name]["recall"], right[own].mean()),
                holds(class_count(own[rows], sample), own.sum()),
                holds(class_count(own[rows], sample, given[rows], given.sum()), own.sum()),
            ]
        estimates.append(
            [accuracy["estimate"], np.ptp(accuracy["interval"]), sample.weights[guesses[rows] == 3].sum()]
        )
    assert np.mean(covered, 0).min() >= LEAST_COVERAGE
    accuracy, width, rarest = np.mean(estimates, 0)
    assert accuracy == pytest.approx(right.mean(), abs=0.005) and rarest == pytest.approx(17, rel=0.1)
    assert width < 0.16


def test_the_rarest_predicted_class_is_always_seen():
    rng = np.random.default_rng(0)
    guesses, _ = skewed_pool(rng)
    assert min((guesses[audited(rng, guesses, [100])[0]] == 3).sum() for _ in range(20)) >= 12


def test_the_interval_of_a_change_holds_and_finds_a_real_one():
    rng = np.random.default_rng(0)
    guesses, truth = skewed_pool(rng)
    before, outcomes = (guesses == truth) & (rng.random(len(truth)) < 0.85), []
    traded = np.roll(before, 7)
    for _ in range(TRIALS):
        rows, sample = audited(rng, guesses, [100])
        real = sample.difference((guesses == truth)[rows], before[rows])
        outcomes.append(
            [
                holds(sample.difference(traded[rows], before[rows]), 0),
                holds(real, (guesses == truth).mean() - before.mean()),
                real["interval"][0] > 0,
            ]
        )
    *coverages, found = np.mean(outcomes, 0)
    assert min(coverages) >= LEAST_COVERAGE and found > 0.5


def test_bursts_widen_the_interval_until_it_holds():
    rng, bursts, outcomes = np.random.default_rng(0), np.repeat(np.arange(20), 5), []
    for _ in range(TRIALS):
        right = (rng.random(20) < 0.6)[bursts]
        outcomes.append([holds(Sample(np.ones(100), each).share(right), 0.6) for each in (bursts, None)])
    as_bursts, as_images = np.mean(outcomes, 0)
    assert as_bursts >= LEAST_COVERAGE and as_images < 0.8


def test_near_duplicates_are_found_and_mere_classmates_are_not():
    rng, bursts = np.random.default_rng(0), np.repeat(np.arange(40), 3)
    scenes = rng.normal(size=(2, 64))[np.arange(40) % 2] + 0.4 * rng.normal(size=(40, 64))
    points = scenes[bursts] + 0.08 * rng.normal(size=(120, 64))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    classes, trained = (bursts % 2).astype(str), np.isin(np.arange(120), [0, 3, 6])
    found = find_bursts(points[~trained], classes[~trained], points[trained], classes[trained])
    assert np.unique(found.numbers, return_inverse=True)[1].tolist() == bursts[~trained].tolist()
    assert found.like_training.tolist() == (bursts[~trained] < 3).tolist()


@pytest.mark.parametrize(("power", "least_share"), [(1, 0.5), (4, 0.1)])
def test_a_threshold_keeps_its_accuracy_for_an_overconfident_model_too(power, least_share):
    rng = np.random.default_rng(0)
    confidence = rng.beta(5, 1, 5000).round(4)
    right, guesses = rng.random(5000) < confidence**power, np.digitize(rng.random(5000), [0.8, 0.95])
    failures, shares = [], []
    for _ in range(TRIALS):
        rows, sample = audited(rng, guesses, [300])
        found = thresholds(cuts_of(confidence[rows], right[rows], sample))[0]
        failures.append(bool(found["confidence"] and right[confidence >= found["confidence"]].mean() < 0.8))
        shares.append(found["share"])
    assert np.mean(failures) <= 1 - LEAST_COVERAGE and np.mean(shares) > least_share


def test_95_percent_takes_59_images_without_a_mistake():
    def found(count):
        cuts = cuts_of(np.linspace(0.5, 1, count), np.ones(count, bool), Sample.uniform(count))
        return thresholds(cuts)[2]

    assert found(59) == {"accuracy": 0.95, "confidence": 0.5, "share": 1, "too_few": False}
    assert found(58) == {"accuracy": 0.95, "confidence": None, "share": 0, "too_few": True}
