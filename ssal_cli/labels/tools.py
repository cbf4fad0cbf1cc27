"""The files and set-up lines that Label Studio and CVAT need for a batch."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ssal_cli.labels.formats.cvat import CHECKED

Suggestions = Mapping[int, tuple[str, float]]
IMAGES = "images"


def label_studio(names: Mapping[int, str], classes: Sequence[str], hints: Suggestions) -> dict[str, bytes]:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    choices = SubElement(view, "Choices", name="label", toName="image", choice="single", required="true")
    for name in classes:
        # Label Studio reads $ in a value as a variable. It exports the alias, which it leaves alone.
        spelling = {"value": name.replace("$", "\N{FULLWIDTH DOLLAR SIGN}"), "alias": name}
        SubElement(choices, "Choice", spelling if "$" in name else {"value": name})
    tasks = []
    for image, name in names.items():
        task: dict[str, object] = {
            "data": {"image": f"/data/local-files/?d={IMAGES}/{name}", "ssal_id": str(image)}
        }
        if image in hints:
            label, score = hints[image]
            result = {
                "type": "choices",
                "from_name": "label",
                "to_name": "image",
                "value": {"choices": [label]},
            }
            task["predictions"] = [{"model_version": "ssal", "score": score, "result": [result]}]
        tasks.append(task)
    return {"config.xml": _xml(view), "tasks.json": json.dumps(tasks, indent=1).encode()}


def label_studio_steps(out: Path) -> list[str]:
    return [
        "1. Start Label Studio:",
        "   LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true "
        f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={shlex.quote(str(out))} "
        "label-studio start --internal-host 127.0.0.1",
        f"2. Create a project. Under Labeling Setup > Custom template, paste {out / 'config.xml'}",
        f"3. Under Settings > Cloud Storage, add Local Files at {out / IMAGES} and do not sync.",
        f"4. Import {out / 'tasks.json'}",
        "5. Label, export as JSON, and run `ssal label FILE`.",
    ]


def cvat(names: Mapping[int, str], classes: Sequence[str], hints: Suggestions) -> dict[str, bytes]:
    box = {
        "name": CHECKED,
        "input_type": "checkbox",
        "mutable": False,
        "values": ["false"],
        "default_value": "false",
    }
    labels = [{"name": name, "type": "tag", "attributes": [box] if hints else []} for name in classes]
    files = {"labels.json": json.dumps(labels).encode()}
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    for frame, (image, name) in enumerate(sorted(names.items())):
        element = SubElement(root, "image", id=str(frame), name=name)
        if image in hints:
            SubElement(element, "tag", label=hints[image][0], source="auto")
    return files | ({"suggestions.xml": _xml(root)} if hints else {})


def cvat_steps(out: Path) -> list[str]:
    tag = "3. Give each image one tag."
    if (out / "suggestions.xml").exists():
        tag += (
            f" To start from the model's guesses, upload {out / 'suggestions.xml'} as CVAT 1.1, "
            f"and tick '{CHECKED}' on each tag that you keep or change."
        )
    return [
        f"1. Create a task. Under Labels > Raw, paste {out / 'labels.json'}",
        f"2. Upload the files in {out / IMAGES}",
        tag,
        "4. Export as 'CVAT for images 1.1', and run `ssal label FILE`.",
    ]


def _xml(root: Element) -> bytes:
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8") + b"\n"
