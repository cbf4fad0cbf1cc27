"""What the report's pages share. Their templates escape all but the charts."""

import colorsys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ssal_cli import __version__
from ssal_cli.project.metrics import ClassScores, Metrics
from ssal_cli.reporting.charts import COLORS, GREY, Curve, for_page, line_chart, map_chart
from ssal_cli.reporting.comparison import arm_of, points
from ssal_cli.reporting.exhibits import MapSample, Mark, lay_out
from ssal_cli.reporting.findings import FEW_IMAGES, is_plain
from ssal_cli.reporting.interval import Sample
from ssal_cli.reporting.metrics import DIAGNOSTICS, MATRIX_CLASSES, weakest_first

MAP_POINTS, FEWEST_POINTS = 800, 5
"""t-SNE takes about a second for each map of that size."""


@dataclass
class Map:
    sample: MapSample
    svg: Markup
    legend: dict[str, str]
    """Empty if there are more classes than colours that can be told apart."""
    counts: dict[str, int]


class ClassRow(NamedTuple):
    name: str
    labels: int
    predicted: int | None
    """How many pool images the model gives to it."""
    scores: ClassScores | None


class Classes(NamedTuple):
    rows: list[ClassRow]
    """Weakest first, or without scores those with the fewest labels."""
    scored: dict[str, int]
    confusions: list[tuple[str, str, int]]
    matrix: dict[tuple[str, str], int] | None
    """By true and predicted class, where there are few enough."""


def classes_of(known: list[str], labels: Counter[str], predicted: Counter[str], metrics: Metrics) -> Classes:
    scored, confusions = metrics.get("per_class_scored", {}), metrics.get("confusions", [])
    per_class = metrics.get("per_class") or {  # An earlier release stored the recall alone.
        name: ClassScores(
            precision=None,
            recall=Sample.uniform(count).share(
                np.arange(count) < round(count * metrics["per_class_recall"][name])
            ),
        )
        for name, count in scored.items()
    }
    names = list(dict.fromkeys([*weakest_first(per_class), *sorted(known, key=labels.__getitem__)]))
    rows = [
        ClassRow(name, labels[name], predicted[name] if predicted else None, per_class.get(name))
        for name in names
    ]
    right = {(name, name): each["recall"]["right"] for name, each in per_class.items() if each["recall"]}
    matrix = right | {(truth, guess): count for truth, guess, count in confusions}
    return Classes(rows, scored, confusions, matrix if scored and len(names) <= MATRIX_CLASSES else None)


def diagnostics_charts(curves: Mapping[str, list[Curve]]) -> list[Markup]:
    """One for each title that has a course to see."""
    panels = {title: [curve for curve in each if len(curve.points) > 1] for title, each in curves.items()}
    return [
        inline(line_chart({title: each}, "", narrow=True, from_zero=True))
        for title, each in panels.items()
        if each
    ]


def map_of(sample: MapSample) -> Map | None:
    labels, marks = sample.labels[:MAP_POINTS], sample.marks[:MAP_POINTS]
    if len(labels) < FEWEST_POINTS:
        return None
    names = sorted(set(sample.labels) - {""})
    few = len(names) <= len(COLORS)
    colors = dict(zip(names, COLORS if few else map(_hue, range(len(names))), strict=False))
    panel = lay_out(sample.embeddings[:MAP_POINTS]), [colors.get(label, GREY) for label in labels], marks
    counts = {mark.name.lower(): int((marks == mark).sum()) for mark in Mark}
    return Map(sample, inline(map_chart({"": panel})), colors if few else {}, counts)


def _hue(number: int) -> str:
    """Steps of the golden angle keep neighbours in the list apart."""
    rgb = colorsys.hls_to_rgb(number * 0.381966 % 1, 0.42 + 0.1 * (number % 3), 0.65)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex()


def inline(svg: str) -> Markup:
    return Markup(for_page(svg))


def render(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("ssal_cli.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "points": points,
        "thousands": "{:,.0f}".format,
        "arm": arm_of,
        "percent": "{:.0%}".format,
    }
    environment.tests["plain"] = is_plain
    environment.globals |= {"version": __version__, "DIAGNOSTICS": DIAGNOSTICS, "FEW_IMAGES": FEW_IMAGES}
    return environment.get_template(template).render(context)
