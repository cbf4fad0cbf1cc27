"""`evaluate`."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option

from ssal_cli.cli.options import DEFAULT_PROJECT, Device, Json, ProjectFolder
from ssal_cli.cli.output import show, table

SCORES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "top5_accuracy": "Top-5 accuracy",
    "calibration_error": "Calibration error",
    "mask_rate": "Unlabelled images used",
    "impurity": "Wrong among those",
    "pseudo_error": "Pseudo error",
    "margin_error": "Margin error",
}
WEAKEST_SHOWN = 5


def evaluate(
    audit: Annotated[
        int | None, Option(metavar="N", help="Without a test set: draw N random images to score on.")
    ] = None,
    device: Device = None,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Score the model, and show the history over rounds."""
    from ssal_cli.project.store import Project

    opened = Project(project)
    if audit is not None:
        from ssal_cli.commands.audit import draw_audit

        drawn = draw_audit(opened, audit)
        show(
            drawn, as_json, f"Drew {audit:,} images whose labels will score and never train: {drawn['batch']}"
        )
        return
    opened.current_model()

    from ssal_cli.commands.evaluate import evaluate

    show_scores(evaluate(opened, device or "auto"), as_json)


def show_scores(result: Mapping[str, Any], as_json: bool) -> None:
    scores = [(title, f"{result[key]:.2%}") for key, title in SCORES.items() if result.get(key) is not None]
    scores.insert(1, ("95% interval", "{:.1%} to {:.1%}".format(*result["interval"])))
    if "baseline" in result:
        probe = "{accuracy:.2%}, balanced {balanced_accuracy:.2%} (a linear probe)".format(
            **result["baseline"]
        )
        scores.append(("With the labels alone", probe))
    if result.get("unanswered"):
        scores.append(("Not counted", f"{result['unanswered']:,} audit images without a label"))
    if result["names"]:
        scores.append(("Class names", "were used as knowledge"))
    weakest = sorted(result["per_class_recall"].items(), key=lambda item: item[1])[:WEAKEST_SHOWN]
    scores.append(("Lowest recall", ", ".join(f"{name} {recall:.0%}" for name, recall in weakest)))
    history = [
        (row["round"], f"{row['labeled']:,}", row["ssl"] + " --fa" * row["fa"], f"{row['accuracy']:.2%}")
        for row in result["history"]
    ]
    show(
        result,
        as_json,
        "Round {round}, {labeled:,} labels, on {scored:,} images of the {scored_on}".format(**result),
        *table(scores),
        "",
        *table([("Round", "Labels", "Method", "Accuracy"), *history]),
    )
