"""From format 1, which releases up to 0.3.0 wrote, to today's. No other module knows format 1.

New files are only added beside the old ones, and then the journal is replaced in one step. A kill thus
leaves a whole project of one format or the other.
"""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ssal_cli.common.files import write_file
from ssal_cli.project.journal import Journal, Line, encode
from ssal_cli.project.model_files import DESCRIPTION, WEIGHTS

FIT_BELOW = 224


def migrate(journal: Journal) -> None:
    """The caller holds the project's lock."""
    lines = journal.read_new()
    journal.require_whole()
    if lines[0]["format"] != 1:  # Another process was first.
        return
    folder, created = journal.path.parent, lines[0]
    classes = list(created["classes"])
    converted = [_known_by_bytes(created) | {"format": 2}]
    for number, line in enumerate(lines[1:], 1):
        if line["event"] == "labels":
            classes += [name for name in line["classes"] if name not in classes]
        elif line["event"] == "images":
            line = _known_by_bytes(line)
        elif line["event"] == "rename":
            line = _rename_or_merge(line, classes)
        elif line["event"] == "train":
            _describe_model(folder / line["folder"], line, created)
            line = line | {"snapshot": number, "settings": _settings(line["settings"])}
        converted.append(line)
    content = b"".join(map(encode, converted))
    write_file(journal.path, content)
    write_file(journal.backup, content)


def _known_by_bytes(line: Line) -> Line:
    """Format 1 has digests of files, and none of pixels. Decoding every image is left for later."""
    return line | {"parts": [part | {"by_pixels": False} for part in line.get("parts") or []]}


def _rename_or_merge(line: Line, classes: list[str]) -> Line:
    """Format 1 had one event for both. `classes` is brought up to date."""
    if line["new"] in classes:
        merged = list(dict.fromkeys(line["old"]))
        classes[:] = [name for name in classes if name not in merged]
        return {"event": "merge", "classes": merged, "into": line["new"], "time": line["time"]}
    (old,) = line["old"]
    classes[classes.index(old)] = line["new"]
    return line | {"old": old}


def _settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Settings that are newer than a model get the value that repeats its training."""
    return {"fit_positions": False, "closed_form": False} | stored


def _describe_model(folder: Path, trained: Line, created: Line) -> None:
    if not folder.is_dir():  # A later model of the same round has replaced it.
        return
    settings = _settings(trained["settings"])
    name, size, weights = settings["backbone"], settings["image_size"], settings["weights"]
    fitted = settings["fit_positions"] and "dinov2" in name and weights != "random" and size < FIT_BELOW
    images = None
    if created["side"] is not None:
        from_file = weights not in ("pretrained", "random") and trained.get("backbone_key")
        images = {
            "encoder": {"name": name, "size": size, "weights": weights, "fitted": fitted},
            "weights_id": trained["backbone_key"].rpartition("-")[2] if from_file else None,
            "tuning": settings["tune"],
            "lora_rank": settings["network"]["lora_rank"],
            "side": min(created["side"], max(224, size)),
            "white": created["white"],
        }
    try:
        with safe_open(folder / WEIGHTS, "numpy") as weights_file:
            width = weights_file.get_slice("head.weight").get_shape()[1]
    except (OSError, SafetensorError):  # The damage is reported when the model is needed.
        width = 0
    description = {
        "version": 1,
        "classes": trained["classes"],
        "head": "network",
        "width": width,
        "images": images,
    }
    write_file(folder / DESCRIPTION, json.dumps(description).encode())
