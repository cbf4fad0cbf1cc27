"""The panel's rows: a pool, a source of labels, and the arms that run on them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.panel import arms, pools
from benchmarks.panel.data import PLANS, DataSet, Images
from benchmarks.panel.pools import Case
from benchmarks.panel.scores import Figures, figures, labels_until_all_seen

PER_CLASS = (2, 5, 20)
VARIANTS = ("plain", "skewed", "foreign")
RARE_BATCH = 10

Results = dict[str, Figures]
"""By the number of labels."""
Arm = Callable[[int], Results]
"""From a seed."""
Row = tuple[str, dict[str, Arm]]


@dataclass(frozen=True)
class Panel:
    data: Path
    out: Path
    release: Path | None

    def rows(self) -> Iterator[Row]:
        yield self._target("cifar100", "fast", (100, 200))
        yield self._target("cifar100", "auto", (0, 100, 200), names=True)
        for name, totals in (("grocery", (100, 200)), ("trashnet", (20,)), ("plankton", (200, 400, 600))):
            yield self._target(name, "fast", totals)
            yield self._target(name, "auto", totals)
            yield self._target(name, "auto", (0, *totals), names=True)
        yield from (self._paper(preset) for preset in ("fast", "auto"))
        yield from map(self._rare, PLANS)
        for name in PLANS:
            for variant in VARIANTS:
                yield from self._cells(name, variant)

    def _target(self, name: str, preset: str, totals: Sequence[int], names: bool = False) -> Row:
        case = partial(_case, self, name, preset, "plain")
        scored = {str(total): total for total in totals}
        if not names:
            return f"target {name} {preset}", self._picking(
                case, lambda _: (totals, scored), preset == "fast"
            )

        def named(seed: int) -> Results:
            hints = _data_set(self, name, preset).hints(case(seed).learner)
            return _scored(case(seed), scored, arms.on_picks(case(seed), totals, "auto", seed, hints))

        return f"target {name} {preset} names", {"default": named}

    def _cells(self, name: str, variant: str) -> Iterator[Row]:
        case = partial(_case, self, name, "fast", variant)

        def schedule(case: Case) -> tuple[list[int], dict[str, int]]:
            most = len(case.pool.truth) // 2
            totals = sorted({min(count * case.classes, most) for count in (1, 10, *PER_CLASS)})
            return totals, {f"{count} a class": min(count * case.classes, most) for count in PER_CLASS}

        yield f"picks {name} {variant}", self._picking(case, schedule, True)
        for count in PER_CLASS:
            yield f"examples {name} {variant} {count} a class", self._given(case, count, True)

    def _paper(self, preset: str) -> Row:
        def case(seed: int) -> Case:
            trash = _data_set(self, "trashnet", preset)
            images = Images(*map(torch.cat, zip(trash.pool, trash.test, strict=True)))
            return pools.two_classes(images, trash.classes.index("paper"), trash.classes.index("metal"), seed)

        return f"paper and metal {preset}", self._given(case, 5, False)

    def _rare(self, name: str) -> Row:
        def hunt(strategy: str, seed: int) -> Results:
            data = _data_set(self, name, "fast")
            case = pools.skewed(data.pool, data.test, seed, rare_classes=5, rare_share=0.01)
            size = len(case.pool.truth)
            totals = [size] if strategy == "random" else [*range(RARE_BATCH, size, RARE_BATCH), size]
            counts = (
                labels_until_all_seen(case, each.rows) for each in arms.on_picks(case, totals, strategy, seed)
            )
            return {"": {"labels until all seen": next(filter(None, counts))}}

        return f"rare {name}", {"default": partial(hunt, "auto"), "random": partial(hunt, "random")}

    def _picking(
        self,
        case: Callable[[int], Case],
        schedule: Callable[[Case], tuple[Sequence[int], dict[str, int]]],
        with_release: bool,
    ) -> dict[str, Arm]:
        """`schedule` gives the total after each round, and by name the totals that are scored."""

        @cache
        def picked(strategy: str, seed: int) -> list[arms.Outcome]:
            return list(arms.on_picks(case(seed), schedule(case(seed))[0], strategy, seed))

        def learnt(strategy: str, seed: int) -> Results:
            return _scored(case(seed), schedule(case(seed))[1], picked(strategy, seed))

        def supervised(seed: int) -> Results:
            scored, rows = schedule(case(seed))[1], picked("auto", seed)[-1].rows
            outcomes = (arms.supervised(case(seed), rows[:total], seed) for total in scored.values())
            return _scored(case(seed), scored, outcomes)

        def release(seed: int) -> Results:
            """Its rounds are slow, so it gives one figure: the target's last, or the cell's first."""
            totals, scored = schedule(case(seed))
            name, last = list(scored.items())[-1 if len(scored) == len(totals) else 0]
            return {name: self._released(case(seed), [each for each in totals if each <= last], seed)}

        found: dict[str, Arm] = {
            "default": partial(learnt, "auto"),
            "supervised": supervised,
            "random": partial(learnt, "random"),
        }
        return found | ({"release": release} if self.release and with_release else {})

    def _given(self, case_of: Callable[[int], Case], count: int, with_release: bool) -> dict[str, Arm]:
        def run(arm: str, seed: int) -> Results:
            case = case_of(seed)
            rows = case.examples(count, seed)
            if arm == "release":
                return {"": self._released(case, rows, seed)}
            outcome = arms.on_labels(case, rows) if arm == "default" else arms.supervised(case, rows, seed)
            return {"": figures(case, outcome)}

        names = ["default", "supervised"] + ["release"] * bool(self.release and with_release)
        return {arm: partial(run, arm) for arm in names}

    def _released(self, case: Case, given: Tensor | Sequence[int], seed: int) -> Figures:
        assert self.release
        accuracy, balanced = arms.released(self.release, case, given, seed)
        return {"accuracy": 100 * accuracy, "balanced": 100 * balanced}


def _scored(case: Case, scored: dict[str, int], outcomes: Iterable[arms.Outcome]) -> Results:
    by_total = {len(outcome.rows): outcome for outcome in outcomes}
    return {name: figures(case, by_total[total]) for name, total in scored.items()}


@cache
def _data_set(panel: Panel, name: str, preset: str) -> DataSet:
    return DataSet(name, preset, panel.data, panel.out)


def _case(panel: Panel, name: str, preset: str, variant: str, seed: int) -> Case:
    return _built(panel, name, preset, variant, 0 if variant == "plain" else seed)


@lru_cache(maxsize=4)
def _built(panel: Panel, name: str, preset: str, variant: str, seed: int) -> Case:
    data = _data_set(panel, name, preset)
    if variant == "skewed":
        return pools.skewed(data.pool, data.test, seed, rare_classes=5, rare_share=0.02)
    case = pools.plain(data.pool, data.test)
    if variant == "foreign":
        other = _data_set(panel, PLANS[name].foreign, preset)
        return pools.with_foreign(case, pools.plain(other.pool, other.test), seed)
    return case
