"""The evidence about a goal joined with a model's doubts: what to expect, and what is cheapest."""

from functools import cached_property

import numpy as np

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.goal.bound import risk_of
from ssal_cli.goal.doubts import anchored, count_levels, error_rates, level_of
from ssal_cli.goal.plan import Outlook, Plan, cheapest
from ssal_cli.project.evidence import Evidence, places_in
from ssal_cli.project.store import Project

PATIENCE = 3
"""Answers that checking at once may cost over the best plan, which is no more exact than that."""
RESTART_BELOW = 0.75
"""A new attempt must promise this share of the cost. Its forecast is less sure, and it uses up risk."""


class Situation:
    """A project with a goal, as it stands now. Every array has an entry for each image of the pool.

    `prediction` has a row for each of `ids`, which may be any part of the pool.
    """

    def __init__(self, project: Project, ids: np.ndarray, prediction: Prediction | None) -> None:
        self.state, self.evidence, self.prediction = project.state, Evidence(project), prediction
        self.rows = places_in(ids if prediction else ids[:0], self.evidence.ids)
        self.predicted = self.rows >= 0

    @cached_property
    def classes(self) -> np.ndarray:
        """Today's id for each of the prediction's classes, or 0 if it has gone."""
        classes, former = self.state.classes, self.state.classes.former
        names = self.prediction.classes if self.prediction else []
        today = [name if name in classes else former.get(name) for name in names]
        return np.array([classes.id(name) if name and name in classes else 0 for name in today], np.int64)

    @cached_property
    def own_doubts(self) -> np.ndarray:
        """About the prediction's labels. It is 1 where there is none."""
        confidence = self.prediction.confidence if self.prediction else np.empty(0)
        return 1 - np.append(confidence, 0)[self.rows]

    def own_labels(self, rows: np.ndarray) -> np.ndarray:
        """Class ids, for some of the pool's rows that are predicted."""
        assert self.prediction is not None
        return self.classes[self.prediction.logits[self.rows[rows]].argmax(1)]

    @cached_property
    def doubts(self) -> np.ndarray:
        """About the labels that are delivered. The model may know better by now than the fixed ones."""
        evidence, prediction = self.evidence, self.prediction
        doubts = np.where(evidence.covered, 1 - evidence.fixed_confidence, self.own_doubts)
        if prediction and evidence.attempt:
            columns = places_in(self.classes, evidence.fixed)
            both = evidence.covered & self.predicted & (columns >= 0)
            rows = self.rows[both]
            doubts[both] = 1 - prediction.probabilities[rows, columns[both]] * (1 - prediction.novelty[rows])
        return doubts

    @cached_property
    def levels(self) -> np.ndarray:
        return level_of(self.doubts)

    @cached_property
    def rates(self) -> np.ndarray:
        """The share of wrong labels at each level of doubt."""
        state, today, answers = self.state, self.state.classes.today, self.state.answers
        # An attempt's checks do not age, since the labels that they score stay the same.
        ageless = self.evidence.attempt.checks if self.evidence.attempt else {}
        outcomes = [
            (guess.doubt, label != today(guess.label), 0 if image in ageless else 1 - guess.answers / answers)
            for image, guess in state.goal.guesses.items()
            if (label := state.class_of(image))
        ]
        doubts, wrong, ages = np.array(outcomes, float).reshape(-1, 3).T
        rates = error_rates(doubts, wrong, ages.clip(0))
        answered = np.array([state.class_of(image) is not None for image in ageless], bool)
        if not answered.any():
            return rates
        counts = count_levels(self.levels[self.evidence.covered])
        return anchored(rates, counts, *self.evidence.bets.estimate(answered))

    @cached_property
    def expected_wrong(self) -> float:
        """Images that no model has seen yet are taken to be like the rest."""
        evidence = self.evidence
        judged = evidence.unlabeled & (self.predicted | evidence.covered)
        rate = self.rates[self.levels[judged]].mean() if judged.any() else 1
        return min(float(rate * (evidence.size - (~evidence.unlabeled).sum())), evidence.most_wrong)

    @cached_property
    def drawable(self) -> np.ndarray:
        evidence = self.evidence
        return evidence.open & evidence.covered & (evidence.draws_open_to < 0)

    @cached_property
    def unvouched(self) -> np.ndarray:
        """Open images that count as wrong until they are answered, whatever the checks find."""
        return self.evidence.open & ~self.drawable

    @property
    def unanswered(self) -> int:
        return int(self.evidence.open.sum()) + self.state.waiting

    @property
    def skipped(self) -> int:
        return int((self.evidence.unlabeled & ~self.evidence.open).sum())

    @property
    def next_attempt(self) -> int:
        """A pool that has grown by more than the goal forgives is another pool, with a risk of its own."""
        last, evidence = self.state.goal.last_begun, self.evidence
        return 0 if last is None or evidence.size - last.pool > evidence.allowed else last.number + 1

    @cached_property
    def new_plan(self) -> Plan | None:
        """Teaching, then a new attempt. There is none without a prediction, new or fixed."""
        evidence = self.evidence
        judged = evidence.open & (self.predicted if self.prediction else evidence.covered)
        if not judged.any():
            return None
        doubts = self.own_doubts if self.prediction else self.doubts
        return self._plan_anew(count_levels(level_of(doubts[judged])) / judged.sum())

    @property
    def flawless_plan(self) -> Plan:
        """What a model without a single error would still take."""
        return self._plan_anew(count_levels(level_of(np.zeros(1))))

    def _plan_anew(self, shares: np.ndarray) -> Plan:
        """From the share of the unanswered images at each level."""
        counts = np.diff(np.rint(shares.cumsum() * self.unanswered), prepend=0)
        needed, allowed = -float(np.log(risk_of(self.next_attempt))), self.evidence.allowed - self.skipped
        return cheapest(Outlook(counts, self.rates, allowed, needed, taught=len(self.state.labels)), PATIENCE)

    @cached_property
    def attempt_plan(self) -> Plan | None:
        """Going on with the attempt once its unvouched images are answered, unless a new one is cheaper."""
        evidence = self.evidence
        if evidence.attempt is None:
            return None
        bets, uncovered = evidence.bets, int((evidence.unlabeled & ~evidence.open & ~evidence.covered).sum())
        wealth = bets.log_wealth(evidence.allowed - uncovered + 1)
        # Open checks are lost bets for now, and most will be won.
        asked = np.array([self.state.is_open(image) for image in evidence.attempt.checks], bool)
        needed = bets.threshold - np.diff(wealth)[~asked].sum()
        counts, allowed = count_levels(self.levels[self.drawable]), evidence.allowed - self.skipped
        plan = cheapest(Outlook(counts, self.rates, allowed, needed, float(bets.stakes.sum())), PATIENCE)
        unvouched = int(self.unvouched.sum() - asked.sum()) + self.state.waiting
        if self.new_plan and self.new_plan.cost < RESTART_BELOW * (plan.cost + unvouched):
            return None
        return plan

    @property
    def answers_left(self) -> int | None:
        if self.evidence.reached:
            return 0
        if self.attempt_plan:
            unasked = self.unvouched & ~np.isin(self.evidence.ids, self.state.goal.open_checks(self.state))
            return max(self.attempt_plan.cost + int(unasked.sum()) + self.state.waiting, 1)
        return max(self.new_plan.cost, 1) if self.new_plan else None
