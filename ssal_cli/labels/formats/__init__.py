"""Reading label files, as people and other tools write them."""

from collections.abc import Iterable
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.labels.answer import Answer
from ssal_cli.labels.formats import camtrap, cvat, folders, json_files, text_files

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def read_answers(path: Path) -> list[Answer]:
    """What people have answered in a file or in class folders. Raises UsageError if that is nothing."""
    found, advice = _read(path)
    everything = list(found)
    answers = [answer for answer in everything if not answer.suggested]
    suggested = len(everything) - len(answers)
    if suggested and not answers:
        raise UsageError(f"{path} holds only a machine's suggestions, and no answers. {advice}")
    if not answers:
        raise UsageError(f"{path} holds no labels. {advice}")
    if suggested:
        warn(f"{suggested:,} labels in {path} are a machine's suggestions, and are left out.")
    return answers


def _read(path: Path) -> tuple[Iterable[Answer], str]:
    """The answers, and what to do if there are none."""
    suffix = path.suffix.lower()
    if observations := camtrap.observations_of(path):
        return text_files.read(observations), camtrap.ADVICE
    if path.is_dir():
        return folders.read(path), "Put each image in a folder named after its class."
    if suffix in WORKBOOKS:
        raise UsageError(f"{path} is a workbook. Save it as 'CSV UTF-8'.")
    if suffix in (".xml", ".zip"):
        return cvat.read(path), cvat.ADVICE
    if suffix == ".json":
        return json_files.read(path), "From Label Studio, export as JSON after submitting each choice."
    if suffix in (".jsonl", ".ndjson"):
        return json_files.read_lines(path), "Give each line a 'label'."
    return text_files.read(path), "Fill in its label column."
