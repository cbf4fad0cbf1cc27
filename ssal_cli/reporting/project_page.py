"""The report on a project: plain answers first, and the detail below."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from markupsafe import Markup

from ssal_cli.project.state import Model, State
from ssal_cli.reporting.charts import Curve, line_chart, training_chart
from ssal_cli.reporting.comparison import Row
from ssal_cli.reporting.exhibits import Gallery, MapSample, Pick
from ssal_cli.reporting.findings import Facts, findings
from ssal_cli.reporting.metrics import DIAGNOSTICS, predicted_counts
from ssal_cli.reporting.page import Classes, classes_of, diagnostics_charts, inline, map_of, render
from ssal_cli.reporting.thresholds import thresholds


@dataclass
class Exhibits:
    galleries: list[Gallery]
    mistakes: list[tuple[Pick, str]]
    """With the class that the model gave."""
    sample: MapSample | None = None
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)


def project_page(state: State, facts: Facts, shown: Exhibits, gaps: list[str]) -> str:
    rounds, new = [_round(model) for model in state.models.values()], facts.metrics.get("new_images")
    measured = {
        title: [Curve("", [(row["labeled"], *[row[key]] * 3) for row in rounds if row.get(key) is not None])]
        for key, title in DIAGNOSTICS.items()
    }
    return render(
        "project.html",
        title=Path(facts.status["project"]).name,
        facts=facts,
        findings=list(findings(facts)),
        gaps=gaps,
        rounds=rounds,
        accuracy_charts=_accuracy_charts(rounds),
        classes=_classes(state, facts),
        thresholds=thresholds(new["cuts"]) if new and new["cuts"] else [],
        diagnostics_charts=diagnostics_charts(measured),
        training_charts=[
            inline(training_chart(name, points)) for name, points in shown.curves.items() if points
        ],
        shown=shown,
        map=map_of(shown.sample) if shown.sample else None,
    )


def _round(model: Model) -> Row:
    """The mask rate needs no hidden label, so every project has it."""
    return (
        model.training.model_dump() | {"mask_rate": model.training.unlabeled_used} | dict(model.metrics or {})
    )


def _accuracy_charts(rounds: list[Row]) -> list[Markup]:
    """For wide and for narrow screens. One round makes no chart."""
    points = [(row["labeled"], row["accuracy"], *row["interval"]) for row in rounds if "accuracy" in row]
    if len(points) < 2:
        return []
    panels = {"": [Curve("", points)]}
    return [
        inline(line_chart(panels, "Right answers", "Labels learnt from", narrow)) for narrow in (False, True)
    ]


def _classes(state: State, facts: Facts) -> Classes:
    predicted = predicted_counts(state, state.model) if state.model else Counter[str]()
    return classes_of(
        state.classes.names, Counter(state.named(state.labels).values()), predicted, facts.metrics
    )
