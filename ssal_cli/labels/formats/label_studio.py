"""Label Studio's full JSON export. Its flat exports are tables."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.answer import Answer
from ssal_cli.sources.columns import (
    EXTENSION,
    column_name,
    label_column,
    path_columns,
    path_in,
    several_label_columns,
)


class Choice(NamedTuple):
    question: str
    """The name of the control that asked for it."""
    answer: Answer


def read(tasks: Sequence[Any], path: Path) -> Iterator[Answer]:
    choices: list[Choice] = []
    for number, task in enumerate(tasks, 1):
        try:
            choices += _choices_of(task, f"task {number}")
        except (AttributeError, LookupError, TypeError):
            raise UsageError(f"{path}, task {number}: not a task as Label Studio exports it.") from None
    questions = {column_name(each.question): each.question for each in choices if each.answer.label}
    asked = {
        column_name(each.question) for each in choices if each.answer.label and not each.answer.suggested
    }
    if len(asked) > 1:
        chosen = label_column({name: questions[name] for name in sorted(asked)}, path)
        if chosen is None:
            raise several_label_columns([questions[name] for name in sorted(asked)], path)
        choices = [each for each in choices if not each.answer.label or column_name(each.question) == chosen]
    return (each.answer for each in choices)


def classes_in(value: Any) -> list[str]:
    """The classes of a result's value. Raises TypeError if it holds anything else."""
    if isinstance(value, dict):
        value = value.get("choices") or [branch[-1] for branch in value.get("taxonomy", [])]
    values = [each for each in (value if isinstance(value, list) else [value]) if each not in (None, "")]
    if any(isinstance(each, dict) for each in values):
        return [name for each in values for name in classes_in(each)]
    if not all(type(each) in (str, int) for each in values):
        raise TypeError("a class must be text")
    return list(map(str, values))


def _choices_of(task: Mapping[str, Any], place: str) -> Iterator[Choice]:
    """Drafts are not answers. Predictions count only to explain a task that nobody has answered."""
    data = task["data"]
    image, path = str(data.get("ssal_id", "")), _image_in(data)
    annotations = task.get("annotations") or task.get("completions") or []
    predictions = [each for each in task.get("predictions") or [] if isinstance(each, dict)]
    for annotation in annotations or predictions:
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            yield Choice("", Answer(place, None, image, path))
            continue
        for result in annotation.get("result") or []:
            for label in classes_in(result.get("value", {})):
                answer = Answer(place, label, image, path, suggested=not annotations)
                yield Choice(str(result.get("from_name", "")), answer)


def _image_in(data: Mapping[str, Any]) -> str:
    """A project may give its image field any name."""
    texts = {column_name(name): value for name, value in data.items() if isinstance(value, str)}
    if columns := path_columns(texts):
        return path_in(texts, columns)
    files = {value for value in texts.values() if EXTENSION.search(value) or "://" in value}
    return files.pop() if len(files) == 1 else ""
