"""Does re-alignment help by training better, or by selecting better? Each batch is trained on both ways."""

import json
import shutil
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from common import Scores, Study, family
from filelock import FileLock, Timeout

from ssal_cli import api
from ssal_cli.commands.compare import Protocol, start_run
from ssal_cli.common.files import write_file
from ssal_cli.reporting.runs import PROTOCOL, Arm, read_run, run_file


def cross(folder: Path, arm: Arm, seed: int, result: Path) -> None:
    """Train on the labels that a run ended with, with re-alignment the other way."""
    protocol, work = json.loads((folder / PROTOCOL).read_text()), result.with_suffix("")
    if not (work / "journal.jsonl").exists():
        start_run(work, Protocol(**{each.name: protocol[each.name] for each in fields(Protocol)}), seed)
    journal = read_run(run_file(folder, arm, seed))["journal"]
    project = api.Project(work)
    project.label(
        {image: name for each in journal if each["event"] == "labels" for image, name in each["labels"]}
    )
    given = protocol["encoder"] | protocol["overrides"]
    settings = {key: value for key, value in given.items() if not key.startswith("strategy.")}
    scores = project.run(rounds=0, budget=1, **settings, ssl=arm.ssl, fa=not arm.fa)
    write_file(result, json.dumps(scores).encode())
    shutil.rmtree(work)


def crossed(folder: Path, selector: Arm, own: Scores) -> Scores:
    """Shards take whichever run is free, so the one that ends last finds all done."""
    scores: Scores = {}
    (folder / "crossed").mkdir(exist_ok=True)
    for strategy in study.strategies:
        arm = selector._replace(strategy=strategy)
        for seed in own.get(strategy, {}):
            result = folder / "crossed" / run_file(folder, arm, seed).name
            with suppress(Timeout), FileLock(result.with_suffix(".lock"), timeout=0):
                if not result.exists():
                    cross(folder, arm, seed, result)
                scores.setdefault(strategy, {})[seed] = read_run(result)["accuracy"]
    return scores


study = Study(__doc__)
for per_class in study.starts:
    folder = study.compare(per_class)
    for ssl in study.methods:
        scores = study.scores(folder)
        neither, both = (scores.get(family(ssl, fa), {}) for fa in (False, True))
        # Random picks do not depend on the model.
        training = crossed(folder, family(ssl, False), neither) | {"random": both.get("random", {})}
        selection = crossed(folder, family(ssl, True), both) | {"random": neither.get("random", {})}
        rows = {"selection only": selection, "final training only": training, "both": both}
        study.print_table(
            f"Re-alignment in {ssl}", [("neither", neither, {}), *((*row, neither) for row in rows.items())]
        )
