"""Whose id is it? A column called `id` may hold ssal's ids, the names of files, or another tool's numbers."""

import math
from collections.abc import Collection, Sequence

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.answer import Answer
from ssal_cli.labels.paths import Paths, tidy, whole_number
from ssal_cli.sources.columns import EXTENSION

BY_CHANCE = 0.01
"""Numbers that all lie in a batch come from it, if other numbers would do so no more often than this."""
WAY_OUT = "Rename the column to 'ssal_id' for ssal's ids, or to 'file' for the names of files."

Batches = Sequence[Collection[int]]


def are_ids(answers: Sequence[Answer], paths: Paths, batches: Batches | None) -> bool:
    """Whether keys that stand alone are ssal's ids, and not names. Raises UsageError if they may be either.

    `batches` are the ids that ssal has handed out. None says that the project is only being made.
    """
    keys = [answer.key for answer in answers]
    numbers = [number for key in keys if (number := whole_number(key)) is not None]
    if not any(map(EXTENSION.search, paths.of.values())):
        return bool(numbers)  # Rows of an array have no names.
    # ssal never pads an id with zeros.
    if len(numbers) < len(keys) or any(key[0] == "0" and key[1:2].isdecimal() for key in keys):
        return False
    named = [paths.loosely(tidy(key)) for key in keys]
    all_named = all(len(images) == 1 for images in named)
    if any(named) and (batches is None or not paths.of.keys() >= set(numbers)):
        return False
    chance = chance_of_batch(numbers, batches, len(paths.of))
    if chance is not None and (chance <= BY_CHANCE or not all_named):
        return True

    numbered = [paths.numbered(number) for number in numbers]
    rivals = named if any(named) else numbered if all(numbered) else []
    for answer, number, images in zip(answers, numbers, rivals, strict=False):
        if number in paths.of and (others := [image for image in images if image != number]):
            raise UsageError(
                f"{answer.place}: {answer.key} may be ssal's id of {paths.of[number]!r}, "
                f"or stand for the file {paths.of[others[0]]!r}. {WAY_OUT}"
            )
    if batches is None and not rivals:
        raise UsageError(
            f"{answers[0].place}: no file is named {keys[0]}, and ssal has given out no ids yet. "
            "Add a 'path' column, or rename this one to 'ssal_id' if the numbers are ssal's."
        )
    return True


def chance_of_batch(numbers: Collection[int], batches: Batches | None, pool: int) -> float | None:
    """How likely as many random ids would all lie in a batch, as these do. None if these do not."""
    wanted = set(numbers)
    groups = [set(batch) for batch in batches or ()]
    sizes = [len(group) for group in [*groups, set().union(*groups)] if wanted <= group]
    if not sizes:
        return None
    size = min(sizes)
    return math.prod((size - drawn) / (max(pool, size) - drawn) for drawn in range(len(wanted)))
