"""Charts as SVG text, either for a page, whose text colour they take, or as files of their own."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

INK, GREY = "#1f2328", "#8b929b"
COLORS = (
    *("#2f7de1", "#e8710a", "#1fa06b", "#d6409f", "#8e6be8"),
    *("#c9a000", "#17a9bd", "#e5484d", "#a5714b", "#7fae1b"),
)
"""Of middle lightness, so that each shows on white and on near black."""
MARKERS = "osD^vPX"
PANELS_ACROSS = 3
LETTERS_PER_INCH = 12
NARROW = 3.6
"""Inches. A chart of this width fits a phone with its text at full size."""
LOGARITHMIC_FROM = 12
"""The ratio of the largest x to the smallest."""
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ssal",
    "text.parse_math": False,
    "font.size": 10.5,
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.facecolor": "none",
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": GREY,
    "grid.alpha": 0.25,
    "ytick.left": False,
    "xtick.color": GREY,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.w_pad": 0.12,
    "figure.constrained_layout.h_pad": 0.1,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}


@dataclass
class Curve:
    name: str
    points: Sequence[tuple[float, float, float, float]]
    """x, y, and the band's lower and upper end. The last three are fractions of 1."""
    reference: bool = False
    """Drawn in grey dashes."""


def line_chart(
    panels: Mapping[str, Sequence[Curve]],
    y_label: str = "Accuracy",
    x_label: str = "Labels",
    narrow: bool = False,
    from_zero: bool = False,
) -> str:
    """Panels by title, on one scale. Curves of one name look alike in all."""
    curves = [curve for panel in panels.values() for curve in panel]
    names = list(dict.fromkeys(curve.name for curve in curves if not curve.reference))
    across = 1 if narrow else 2 if len(panels) == 4 else min(PANELS_ACROSS, len(panels))
    down = -(-len(panels) // across)
    width = NARROW if narrow else 8.5 if across == 1 else 11
    legend_across = max(1, int(width * LETTERS_PER_INCH / (max(len(curve.name) for curve in curves) + 8)))
    height = (3.4 if across == 1 and not narrow else 2.6 * down) + 0.25 * (len(names) // legend_across + 1)
    with _figure(width, height) as figure:
        handles = {}
        for place, (title, panel) in enumerate(panels.items()):
            first = figure.axes[0] if place else None
            axes = figure.add_subplot(
                down, across, place + 1, sharey=first, title=fill(title, int(9 * width / across))
            )
            axes.set(xlabel=x_label, ylabel=y_label * (place % across == 0))
            for curve in panel:
                handles[curve.name] = _draw(axes, curve, None if curve.reference else names.index(curve.name))
            _scale(
                axes,
                sorted({point[0] for curve in curves for point in curve.points}),
                int(1.3 * width / across),
            )
        for axes in figure.axes:
            low, high = axes.get_ylim()
            bottom, top = (0, max(1.1 * high, 0.01)) if from_zero else (max(low, -0.01), high)
            axes.set_ylim(bottom, min(top, 1.02))
        if len(handles) > 1:
            figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=legend_across)
        return _svg(figure)


def training_chart(name: str, points: Sequence[tuple[int, float]]) -> str:
    """One series of steps and values."""
    with _figure(NARROW, 2.4) as figure:
        axes = figure.add_subplot(title=name.replace("loss/", "loss: ").replace("_", " "), xlabel="Step")
        axes.plot(*zip(*points, strict=True), color=COLORS[0], linewidth=1.2)
        axes.grid(axis="y")
        return _svg(figure)


def map_chart(panels: Mapping[str, tuple[np.ndarray, Sequence[str], np.ndarray]]) -> str:
    """Each panel has positions, their colours and their marks: 0 a dot, 1 a diamond, 2 a ring."""
    looks: list[dict[str, Any]] = [
        {"s": 15, "alpha": 0.75, "linewidths": 0},
        {"s": 17, "marker": "D", "edgecolors": INK, "linewidths": 0.6},
        {"s": 58, "edgecolors": INK, "linewidths": 1.7},
    ]
    with _figure(6 * len(panels), 5.4) as figure:
        for place, (title, (positions, colors, marks)) in enumerate(panels.items()):
            axes = figure.add_subplot(1, len(panels), place + 1, title=title)
            x, y = positions.T
            axes.set_axis_off()
            axes.margins(0.03)
            for mark, look in enumerate(looks):
                if (chosen := marks == mark).any():
                    axes.scatter(x[chosen], y[chosen], c=np.array(colors)[chosen].tolist(), **look)
        return _svg(figure)


def for_page(svg: str) -> str:
    """Without the ids that nothing refers to, since the charts of one page would repeat them."""
    return re.sub(r'<g id="[^"]*"', "<g", svg).replace(INK, "currentColor")


def for_file(svg: str) -> bytes:
    """On white, since an image cannot know the colour of the page that shows it."""
    return svg.replace(">", '><rect width="100%" height="100%" rx="8" fill="#fff"/>', 1).encode()


def _draw(axes: Axes, curve: Curve, number: int | None) -> Any:
    x, y, low, high = zip(*curve.points, strict=True)
    color = GREY if number is None else COLORS[number % len(COLORS)]
    if len(x) == 1:
        axes.vlines(x, low, high, color=color, alpha=0.3, linewidth=7)
    else:
        axes.fill_between(x, low, high, color=color, alpha=0.14, linewidth=0)
    style, marker = ("--", "o") if number is None else ("-", MARKERS[number % len(MARKERS)])
    return axes.plot(x, y, color=color, linestyle=style, marker=marker, markersize=5, linewidth=2)[0]


def _scale(axes: Axes, xs: list[float], most_ticks: int) -> None:
    logarithmic = xs[0] > 0 and xs[-1] / xs[0] >= LOGARITHMIC_FROM
    if logarithmic:
        axes.set_xscale("log")
        axes.minorticks_off()
    # Ticks at the measured values, less those that would crowd.
    places, kept = np.log(xs) if logarithmic else np.array(xs), [0]
    for index in range(1, len(xs)):
        if places[index] - places[kept[-1]] >= (places[-1] - places[0]) / most_ticks:
            kept.append(index)
    axes.set_xticks([xs[index] for index in kept], [f"{xs[index]:,}" for index in kept])
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 3):g}%")
    axes.grid(axis="y")


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    """In one style, whatever the user's own matplotlib settings."""
    with matplotlib.style.context(["default", STYLE]):
        yield Figure((width, height), facecolor="none")


def _svg(figure: Figure) -> str:
    file = io.StringIO()
    figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = re.sub(r"'DejaVu Sans'[^;\"]*", "system-ui, Helvetica, Arial, sans-serif", file.getvalue())
    return svg[svg.index("<svg") :]
