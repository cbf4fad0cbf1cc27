"""The statistics of a goal."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from ssal_cli.goal.bound import Bets, draw, risk_of
from ssal_cli.goal.doubts import LOG_ODDS, anchored, count_levels, error_rates, level_of
from ssal_cli.goal.plan import Outlook, cheapest

AT_THEIR_WORD = 1 / (1 + np.exp(-LOG_ODDS))


def bets_on(wrong, weights, places, stakes, risk=0.05):
    found = wrong[places]
    return Bets(risk, stakes, found / weights[places], found[::-1].cumsum()[::-1])


def test_all_attempts_together_stay_within_five_percent():
    assert 0.0499 < sum(map(risk_of, range(10_000))) <= 0.05


@given(st.lists(st.tuples(st.booleans(), st.floats(1.01, 30)), min_size=3, max_size=5))
def test_the_bets_are_fair_at_the_true_count(images):
    wrong, weights = map(np.array, zip(*images, strict=True))
    mean = 0
    for order in map(list, permutations(range(len(images)), 3)):
        stakes = 1 / (weights.sum() - weights[order].cumsum() + weights[order])
        wealth = bets_on(wrong, weights, order, stakes).log_wealth(wrong.sum() - wrong[order].sum())
        mean += np.prod(weights[order] * stakes) * np.exp(wealth[-1])
    assert mean == pytest.approx(1)


def test_draws_have_the_chances_that_their_stakes_state():
    weights, rng, seen, stated = np.array([1.1, 2, 6]), np.random.default_rng(0), {}, {}
    for _ in range(6000):
        places, stakes = draw(weights, 2, rng)
        seen[*places] = seen.get(tuple(places), 0) + 1 / 6000
        stated[*places] = np.prod(weights[places] * stakes)
    assert seen == pytest.approx(stated, abs=0.015)


@pytest.mark.parametrize("weight_of_errors", [1.1, 3, 10])
def test_the_bound_holds_at_every_look_wherever_the_errors_hide(weight_of_errors):
    rng, wrong = np.random.default_rng(0), np.arange(600) < 40
    weights, failures = np.where(wrong, weight_of_errors, 3.0), 0
    for _ in range(1000):
        places, stakes = draw(weights, 400, rng)
        bets = bets_on(wrong, weights, places, stakes)
        failures += bets.most_wrong(200) < 40 - wrong[places].sum()
    assert failures <= 50


def test_flawless_checks_prove_nearly_as_much_as_one_exact_test():
    wrong, weights = np.zeros(2000, bool), np.full(2000, 1.1)
    bets = bets_on(wrong, weights, *draw(weights, 60, np.random.default_rng(0)))
    exact = max(count for count in range(200) if hypergeom.pmf(0, 2000, count, 60) > 0.05)
    assert exact <= bets.most_wrong(1940) <= 1.2 * exact


def test_answers_correct_an_overconfident_model():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-2, 1.5, 3000)
    real, stated = 1 / (1 + np.exp(-log_odds)), 1 / (1 + np.exp(-2.5 * log_odds))
    rates = error_rates(stated, rng.random(3000) < real, np.zeros(3000))
    assert rates[level_of(stated)].mean() == pytest.approx(real.mean(), abs=0.02)
    assert stated.mean() < real.mean() - 0.06
    assert error_rates(*np.empty((3, 0))) == pytest.approx(AT_THEIR_WORD)


def test_checks_estimate_the_errors_left_and_overrule_the_doubts():
    rng, wrong = np.random.default_rng(0), np.arange(2000) < 200
    weights, misses = np.where(np.arange(2000) < 100, 10.0, 2), []
    for _ in range(300):
        places, stakes = draw(weights, 300, rng)
        estimate, variance = bets_on(wrong, weights, places, stakes).estimate(np.ones(300, bool))
        misses.append(estimate - 200 + wrong[places].sum())
    assert abs(np.mean(misses)) < 5
    counts = count_levels(level_of(np.full(1700, 0.4)))
    assert counts @ anchored(AT_THEIR_WORD, counts, estimate, variance) == pytest.approx(estimate, rel=0.1)


def outlook(doubts, allowed):
    return Outlook(count_levels(level_of(np.array(doubts))), AT_THEIR_WORD, allowed, -np.log(0.05))


def test_the_plan_answers_the_doubtful_and_checks_the_rest():
    plan = cheapest(outlook([0.6] * 200 + [0.002] * 2000, allowed=100))
    assert 120 <= plan.answers <= 220 and 60 <= plan.checks <= 140
    assert cheapest(outlook([0.002] * 2000, allowed=100)).answers == 0


@pytest.mark.parametrize(("allowed", "answers"), [(0, 50), (-3, 50), (49, 1), (80, 0)])
def test_where_checks_cannot_help_the_plan_is_to_answer(allowed, answers):
    plan = cheapest(outlook([0.9] * 50, allowed))
    assert (plan.answers, plan.checks) == (answers, 0)


def test_the_planned_checks_are_about_those_that_it_takes():
    rng = np.random.default_rng(0)
    doubts = 1 / (1 + np.exp(-rng.normal(-4.6, 1, 5000)))
    plan = cheapest(outlook(doubts, allowed=200), patience=10_000)
    weights, taken = plan.weights[level_of(doubts)], []
    for _ in range(100):
        wrong, (places, stakes) = rng.random(5000) < doubts, draw(weights, 1500, rng)
        enough = (
            n
            for n in range(10, 1500, 10)
            if bets_on(wrong, weights, places[:n], stakes[:n]).log_wealth(201).max() >= 3
        )
        taken.append(next(enough))
    assert np.mean(taken) == pytest.approx(plan.checks, rel=0.25)
