"""`evaluate`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ssal_cli.cli.goal import progress_lines
from ssal_cli.cli.options import DEFAULT_PROJECT, Device, Json, ProjectFolder
from ssal_cli.cli.output import show, table
from ssal_cli.common.errors import UsageError

if TYPE_CHECKING:
    from ssal_cli.commands.evaluate import Evaluated
    from ssal_cli.project.metrics import ClassScores, Estimate, Share

SCORES = {
    "balanced_accuracy": "Balanced accuracy",
    "top5_accuracy": "Top-5 accuracy",
    "calibration_error": "Calibration error",
    "mask_rate": "Unlabelled images used",
    "impurity": "Wrong among those",
    "pseudo_error": "Pseudo error",
    "margin_error": "Margin error",
}
WEAKEST_SHOWN = 10


def evaluate(
    audit: Annotated[
        int | None, Option(metavar="N", help="Without a test set: draw N random images to score on.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="With --audit: give up a batch that is waiting.")
    ] = False,
    wanted: Annotated[
        list[float] | None,
        Option(
            metavar="ACCURACY", help="Find the confidence from which this holds, such as 0.97. Repeatable."
        ),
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

        drawn = draw_audit(opened, audit, replace, device or "auto")
        show(
            drawn, as_json, f"Drew {audit:,} images whose labels will score and never train: {drawn['batch']}"
        )
        return
    if replace:
        raise UsageError("--replace goes with --audit N.")

    from ssal_cli.commands.evaluate import evaluate

    show_scores(evaluate(opened, device or "auto", wanted or ()), as_json)


def show_scores(result: "Evaluated", as_json: bool) -> None:
    standing = [f"{result['answers']:,} answers so far.", *progress_lines(result)]
    if "true_pool_accuracy" in result:
        standing.append(f"By the hidden labels, {result['true_pool_accuracy']:.2%} of the pool is right.")
    if "accuracy" not in result:
        show(result, as_json, *standing, "For scores by class, draw an audit: `ssal evaluate --audit 100`.")
        return
    history = [
        (row["round"], f"{row['labeled']:,}", row["ssl"] + " --fa" * row["fa"], f"{row['accuracy']:.2%}")
        for row in result["history"]
    ]
    show(
        result,
        as_json,
        "Round {round}, {labeled:,} labels, on {scored:,} images of the {scored_on}".format(**result),
        *table(_scores(result)),
        "",
        *_classes(result["per_class"]),
        *_new_images(result),
        "",
        *table([("Round", "Labels", "Method", "Accuracy"), *history]),
        "",
        *standing,
    )


def _scores(result: "Evaluated") -> Iterator[tuple[str, str]]:
    yield (
        "Accuracy",
        "{:.2%} (95% interval: {:.1%} to {:.1%})".format(result["accuracy"], *result["interval"]),
    )
    for gain in result["gains"]:
        low, high = gain["interval"]
        change = f"{100 * gain['estimate']:+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})"
        yield f"Since {gain['labeled']:,} labels", change + ", which may be noise" * (low <= 0 <= high)
    for key, title in SCORES.items():
        if (value := result.get(key)) is not None:
            yield title, f"{value:.2%}"
    if "baseline" in result:
        probe = "{accuracy:.2%}, balanced {balanced_accuracy:.2%} (a linear probe)"
        yield "With the labels alone", probe.format(**result["baseline"])
    if result["unanswered"]:
        yield "Not counted", f"{result['unanswered']:,} audit images without a label"
    if result["unaudited"]:
        yield "Not covered", f"{result['unaudited']:,} images that came after the last audit"
    yield "Backbone", result["backbone"] or "none: ready-made features"
    yield "Class names", "were used as knowledge" if result["names"] else "were not used"


def _classes(per_class: dict[str, "ClassScores"]) -> Iterator[str]:
    from ssal_cli.reporting.metrics import weakest_first

    counted = any("count" in scores for scores in per_class.values())
    rows = [("Class", "Precision", "Recall", "In the pool" if counted else "")]
    for name in weakest_first(per_class)[:WEAKEST_SHOWN]:
        scores = per_class[name]
        rows.append(
            (name, _share(scores["precision"]), _share(scores["recall"]), _count(scores.get("count")))
        )
    yield from table(rows)
    if len(per_class) > WEAKEST_SHOWN:
        yield f"These are the weakest of {len(per_class):,}. `ssal report` and --json have all."


def _new_images(result: "Evaluated") -> Iterator[str]:
    if not (new := result.get("new_images")):
        return
    yield ""
    if new["accuracy"] is None:
        yield "New images: unknown, since every scored image is a near-duplicate of a training image."
        return
    yield f"New images from the same places: {_share(new['accuracy'])}"
    if new["like_training"] or new["bursts"] < new["accuracy"]["images"]:
        yield (
            f"  without {new['like_training']:,} near-duplicates of training images, and with each burst "
            f"as one, which leaves {new['bursts']:,}"
        )
    for each in result["thresholds"]:
        if each["confidence"] is not None:
            verdict = f"from a confidence of {each['confidence']}, which {each['share']:.0%} reach"
        else:
            verdict = (
                "too few images were scored to show it" if each["too_few"] else "not shown at any confidence"
            )
        yield f"  {100 * each['accuracy']:g}% right: {verdict}"


def _share(share: "Share | None") -> str:
    if share is None:
        return "none scored"
    return "{:.0%} ({:.0%} to {:.0%}) of {:,}".format(share["estimate"], *share["interval"], share["images"])


def _count(count: "Estimate | None") -> str:
    return "{:,.0f} ({:,.0f} to {:,.0f})".format(count["estimate"], *count["interval"]) if count else ""
