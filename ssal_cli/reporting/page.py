"""The report: what its templates are given. They escape all but the charts."""

import colorsys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ssal_cli import __version__
from ssal_cli.common.progress import track
from ssal_cli.project.metrics import Metrics
from ssal_cli.project.state import State
from ssal_cli.reporting.charts import COLORS, GREY, Curve, for_page, line_chart, map_chart, training_chart
from ssal_cli.reporting.comparison import Row, arm_of, caption, cells_of, leader, points, summarize
from ssal_cli.reporting.curves import FEW_ARMS, accuracy_chart, curve_of, rows_by_arm
from ssal_cli.reporting.exhibits import Gallery, Mark, Sample, kept, lay_out
from ssal_cli.reporting.metrics import COMMONEST_CONFUSIONS, DIAGNOSTICS, MATRIX_CLASSES
from ssal_cli.reporting.runs import Arm, Runs, run_file

MAPS, MAP_POINTS, FEWEST_POINTS = 6, 1500, 5
"""t-SNE takes seconds for each map of that size."""


@dataclass
class Map:
    sample: Sample
    svg: Markup
    legend: dict[str, str]
    """Empty if there are more classes than colours that can be told apart."""
    counts: dict[str, int]


def project_page(
    state: State,
    status: Mapping[str, Any],
    galleries: list[Gallery],
    sample: Sample | None,
    curves: Mapping[str, list[tuple[int, float]]],
    gaps: list[str],
) -> str:
    rounds = [_round(state, number) for number in state.models]
    accuracy = [(row["labeled"], row["accuracy"], *row["interval"]) for row in rounds if "accuracy" in row]
    measured = {
        title: [(row["labeled"], *[row[key]] * 3) for row in rounds if row.get(key) is not None]
        for key, title in DIAGNOSTICS.items()
    }
    return _render(
        "project.html",
        title=Path(status["project"]).name,
        status=status,
        gaps=gaps,
        rounds=rounds,
        accuracy_chart=_inline(line_chart({"": [Curve("", accuracy)]})) if accuracy else None,
        diagnostics_chart=_diagnostics_chart({key: [Curve("", each)] for key, each in measured.items()}),
        has_images=state.has_images,
        training_chart=_inline(training_chart(curves)) if curves else None,
        classes=_classes_of_project(state),
        galleries=galleries,
        map=_map(sample) if sample else None,
    )


def comparison_page(folder: Path, protocol: dict[str, Any], runs: Runs) -> str:
    rows = summarize(runs)
    arms = rows_by_arm(rows)
    last = [own[-1] for own in arms.values()]
    ranked = sorted(arms, key=lambda arm: -arms[arm][-1]["accuracy"])
    seeds = sorted({seed for _, seed in runs})
    best_seed = next(seed for seed in seeds if (ranked[0], seed) in runs)
    curves = {title: [curve_of(*arm, key) for arm in arms.items()] for key, title in DIAGNOSTICS.items()}
    return _render(
        "comparison.html",
        title=folder.absolute().name,
        protocol=protocol,
        seeds=seeds,
        runs=len(runs),
        missing=[
            run_file(folder, arm, seed).stem for arm in arms for seed in seeds if (arm, seed) not in runs
        ],
        final_table=cells_of(last),
        earlier_table=cells_of([row for row in rows if row not in last]),
        last=last,
        caption=caption(rows),
        clear_lead=leader(runs) is not None,
        best=arms[ranked[0]][-1],
        best_seed=best_seed,
        accuracy_chart=_inline(accuracy_chart(rows)),
        diagnostics_chart=_diagnostics_chart(curves) if len(arms) <= FEW_ARMS else None,
        classes=_classes_of_run(runs[ranked[0], best_seed]["journal"]),
        exhibits=_exhibits(folder, ranked, seeds),
    )


def _round(state: State, number: int) -> Row:
    """The mask rate needs no hidden label, so every project has it."""
    model = state.models[number]
    return (
        model.training.model_dump() | {"mask_rate": model.training.unlabeled_used} | dict(model.metrics or {})
    )


def _diagnostics_chart(curves: dict[str, list[Curve]]) -> Markup | None:
    """Only where there is a course to see."""
    panels = {title: [curve for curve in each if len(curve.points) > 1] for title, each in curves.items()}
    panels = {title: each for title, each in panels.items() if each}
    return _inline(line_chart(panels, "", across=4, same_scale=False)) if len(panels) > 1 else None


def _classes_of_project(state: State) -> dict[str, Any]:
    """Of the newest model."""
    model, predicted = state.model, Counter[str]()
    if model:
        for name, count in zip(state.names_of(model), model.training.predicted, strict=True):
            predicted[name] += count
    labels = Counter(state.named(state.labels).values())
    return _classes(state.classes.names, labels, predicted, (model.metrics if model else None) or {})


def _classes_of_run(journal: list[dict[str, Any]]) -> dict[str, Any]:
    """A comparison's run is a simulation, in which labels are only ever added and no class is renamed."""
    last = {event["event"]: event for event in journal}
    labels = Counter(name for event in journal for _, name in event.get("labels", ()))
    predicted = Counter(dict(zip(last["train"]["classes"], last["train"]["predicted"], strict=True)))
    return _classes(last["init"]["classes"], labels, predicted, last["evaluate"]["metrics"])


def _classes(
    known: list[str], labels: Counter[str], predicted: Counter[str], metrics: Metrics
) -> dict[str, Any]:
    """Weakest first."""
    recall = metrics.get("per_class_recall", {})
    names = list(dict.fromkeys([*known, *recall]))
    rows = [
        {"name": name, "labels": labels[name], "recall": recall.get(name)}
        | {"share": predicted[name] / predicted.total() if predicted else None}
        for name in sorted(names, key=lambda name: (recall.get(name, 2), labels[name]))
    ]
    scored = metrics.get("per_class_scored", {})
    pairs = {(true, guess): count for true, guess, count in metrics.get("confusions", [])}
    right = {(name, name): round(recall[name] * count) for name, count in scored.items()}
    return {
        "rows": rows,
        "scored": scored,
        "has_recall": bool(recall),
        "matrix": (names, pairs | right) if scored and len(names) <= MATRIX_CLASSES else None,
        "confusions": [*pairs.items()][:COMMONEST_CONFUSIONS],
    }


def _exhibits(folder: Path, ranked: list[Arm], seeds: list[int]) -> list[dict[str, Any]]:
    """The most accurate run of each strategy, among those that kept their pictures."""
    chosen: dict[str, tuple[Arm, int]] = {}
    for arm in ranked:
        for seed in seeds:
            if len(chosen) < MAPS and run_file(folder, arm, seed, "h5").exists():
                chosen.setdefault(arm.strategy, (arm, seed))
    exhibits = []
    with track("Drawing maps", len(chosen)) as advance:
        for arm, seed in chosen.values():
            galleries, sample = kept(run_file(folder, arm, seed, "h5"))
            exhibits.append({"arm": arm, "seed": seed, "galleries": galleries, "map": _map(sample)})
            advance()
    return exhibits


def _map(sample: Sample) -> Map | None:
    labels, marks = sample.labels[:MAP_POINTS], sample.marks[:MAP_POINTS]
    if len(labels) < FEWEST_POINTS:
        return None
    names = sorted(set(sample.labels) - {""})
    few = len(names) <= len(COLORS)
    colors = dict(zip(names, COLORS if few else map(_hue, range(len(names))), strict=False))
    panel = lay_out(sample.embeddings[:MAP_POINTS]), [colors.get(label, GREY) for label in labels], marks
    counts = {mark.name.lower(): int((marks == mark).sum()) for mark in Mark}
    return Map(sample, _inline(map_chart({"": panel})), colors if few else {}, counts)


def _hue(number: int) -> str:
    """Steps of the golden angle keep neighbours in the list apart."""
    rgb = colorsys.hls_to_rgb(number * 0.381966 % 1, 0.42 + 0.1 * (number % 3), 0.65)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex()


def _inline(svg: str) -> Markup:
    return Markup(for_page(svg))


def _render(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("ssal_cli.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"points": points, "thousands": "{:,}".format, "arm": arm_of}
    environment.globals |= {"version": __version__, "DIAGNOSTICS": DIAGNOSTICS}
    return environment.get_template(template).render(context)
