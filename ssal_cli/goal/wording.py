"""A goal's standing in plain words, for the terminal, the page and the report."""

from collections.abc import Mapping
from math import floor
from typing import Any


def describe_goal(accuracy: Mapping[str, Any]) -> list[str]:
    """Sentences for a `pool_accuracy`."""
    goal, left = f"{100 * accuracy['goal']:g}%", accuracy["answers_left"]
    lower = floor(round(accuracy["lower"] * 1000, 6)) / 1000  # A bound is never rounded up.
    shares = f"About {accuracy['estimate']:.1%} of the pool is right, and at least {lower:.1%} (95% sure)."
    if accuracy["reached"]:
        return [f"The goal of {goal} is reached.", shares]
    if left is None:
        return [f"The goal is {goal}.", accuracy["warning"] or "An estimate comes with the first model."]
    sentences = [f"The goal is {goal}, and about {float(f'{left:.2g}'):,.0f} answers are left.", shares]
    if accuracy["stage"] == "teaching":
        sentences.append("Until the random checks begin, that bound counts given labels alone.")
    return [*sentences, accuracy["warning"]] if accuracy["warning"] else sentences


def describe_signal(signal: Mapping[str, Any]) -> list[str]:
    """Sentences for a `signal`. There are none before the second model."""
    if signal["changed"] is None or signal["changed_by"] <= 0:
        return []
    since = signal["since_new_class"]
    return [
        f"The last {signal['changed_by']:,} labels changed {signal['changed']:.1%} of the predictions.",
        "They brought a new class, so there may be more."
        if since < signal["changed_by"]
        else f"The last {since:,} brought no new class.",
    ]
