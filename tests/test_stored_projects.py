"""Projects that earlier releases stored must open whole. Never regenerate one: add another."""

import csv
import json
import shutil

import pytest
from faults import at_each_write, read_only
from photo_support import encoded, predictions
from PIL import Image
from support import ROOT

from ssal_cli.ingest.progressive import finish
from ssal_cli.labels.answer import sent_name
from ssal_cli.project.journal import encode
from ssal_cli.project.store import Project


def test_format_1_opens_and_goes_on(ssal):
    shutil.copytree(ROOT / "tests/stored/format-1", ssal.project)
    expected = {"round": 1, "pool": 80, "test": 360, "labeled": 15, "pending": 3, "model": "current"}
    assert ssal("status").items() >= expected.items()
    assert [row["labeled"] for row in ssal("evaluate")["history"]] == [10, 15]
    assert len(ssal("select", "--strategy", "noise", "--budget", 4)["ids"]) == 4
    assert ssal("label")["labeled"] == 19
    assert ssal("train", "--tune", "head", "--steps", 5)["round"] == 2


STORED = ROOT / "tests/stored/format-1-photos"


@pytest.fixture
def photo_project(ssal, tmp_path):
    """Release 0.3.0 made it from /photos: an audit, a renamed class, a LoRA model, and one image gone."""
    shutil.copytree(STORED / "project", ssal.project)
    photos = shutil.copytree(STORED / "photos", tmp_path / "photos")
    for journal in ssal.project.glob("journal*.jsonl"):
        text = journal.read_text().replace('"/photos"', json.dumps(str(photos)))
        journal.write_bytes(b"".join(encode(json.loads(line)) for line in text.splitlines()))
    return photos


def require_as_stored(ssal):
    expected = json.loads((STORED / "status.json").read_text())
    del expected["project"], expected["source"]
    assert ssal("status").items() >= expected.items()


def require_same_predictions(ssal, tmp_path):
    for name, source in (("pool.csv", ()), ("new.csv", (STORED / "new",))):
        with (STORED / name).open(newline="") as file:
            expected = {row["path"]: row for row in csv.DictReader(file)}
        rows = predictions(ssal, tmp_path, *source)
        assert list(rows) == list(expected)
        for path, old in expected.items():
            assert float(rows[path]["confidence"]) == pytest.approx(float(old.pop("confidence")), abs=0.01)
            assert rows[path].items() >= old.items()


def test_format_1_photos_open_whole_even_read_only(ssal, photo_project, tmp_path):
    journal = ssal.journal()
    with read_only(ssal.project):
        require_as_stored(ssal)
        require_same_predictions(ssal, tmp_path)
    assert ssal.journal() == journal
    require_same_predictions(ssal, tmp_path)
    require_as_stored(ssal)
    assert ssal("evaluate").items() >= {"scored": 6, "accuracy": 1}.items()


def test_format_1_photos_come_to_be_known_by_their_pixels(ssal, photo_project, tmp_path):
    pool = Project(ssal.project).pool
    sent = sent_name(13, int(pool.digests[pool.row_of(13)]))  # As a batch went to CVAT before the upgrade.
    (tmp_path / "export.csv").write_text(f"path,label\n{sent},green\n")
    assert ssal("label", tmp_path / "export.csv")["labeled"] == 9
    file = photo_project / "red/000.png"
    file.write_bytes(encoded(Image.open(file), compress_level=0))
    assert ssal("add", photo_project).items() >= {"added": 0, "set_aside": 0, "labeled": 9}.items()
    Image.new("I;16", (12, 12), 4000).save(photo_project / "deep.png")
    ssal("add", photo_project)
    assert Project(ssal.project).state.white == 4095


def test_a_kill_at_any_write_of_the_migration_does_no_harm(ssal, photo_project, tmp_path):
    killed = []

    def kill(number):
        killed.append(shutil.copytree(ssal.project, tmp_path / f"killed-{number}"))

    def contents(folder):
        project = Project(folder)
        finish(project)
        state, pool = project.state, project.pool
        models = [project.files_of(model).description() for model in state.models.values()]
        labels = state.named(state.labels), state.named(state.audit_labels)
        return labels, state.pending, list(state.gone), pool.paths, pool.pixel_digests.tolist(), models

    with at_each_write(kill):
        whole = contents(ssal.project)
    assert len(killed) > 10
    for folder in killed:
        assert contents(folder) == whole
        require_as_stored(ssal.at(folder))
