"""Searching by example and by text."""

import shutil

import numpy as np
import pytest
import support
import torch
from support import COLORS

from ssal_cli.learner import Learner
from ssal_cli.workspace.search import follow

TINY = (*support.TINY, "--set", "tune=head")


def folders(paths):
    return {path.partition("/")[0] for path in paths}


@pytest.fixture
def project(ssal, photos):
    ssal("init", photos)
    return ssal


def test_an_example_finds_its_kind_however_it_is_named(project, photos, tmp_path):
    before, kind = project.journal(), min(COLORS)
    found = project("find", "--like", 0, "--count", 8, *TINY)
    assert folders(found["paths"]) == {kind} and len(set(found["ids"]) - {0}) == 8
    assert found["scores"] == sorted(found["scores"], reverse=True)
    for name in (f"{kind}/000.png", photos / kind / "000.png"):
        assert project("find", "--like", name, "--count", 8, *TINY) == found
    copy = shutil.copy(photos / kind / "000.png", tmp_path / "elsewhere.png")
    assert project("find", "--like", copy, "--count", 9, *TINY)["ids"] == [0, *found["ids"]]
    assert len(project("find", "--like", 0, 1, "--like", 2, "--count", 999, *TINY)["ids"]) == 57
    assert project.journal() == before


def test_a_bad_search_names_its_cause(project, tmp_path):
    (tmp_path / "notes.png").write_text("no image")
    for arguments, cause in [
        ((), "either a text"),
        (("--like", 60), "id 60"),
        (("--like", "000.png"), "may be"),
        (("--like", "nowhere.png"), "neither an image file"),
        (("--like", tmp_path / "notes.png"), "Cannot use"),
        (("--like", 0, "--count", 0), "count"),
    ]:
        assert cause in project.fails("find", *arguments, *TINY)


def test_ready_made_features_are_searched_by_id_alone(ssal, features):
    ssal("init", features)
    assert {image % 5 for image in ssal("find", "--like", 3)["ids"]} == {3}
    assert "only --like ID" in ssal.fails("find", "a cat")


def test_a_costly_measure_finds_a_rare_kind_without_seeing_the_pool():
    rng = np.random.default_rng(0)
    kinds = np.arange(3000) % 100
    features = rng.normal(size=(100, 32))[kinds] + 0.5 * rng.normal(size=(3000, 32))
    truth, seen = torch.from_numpy((kinds == 7) + 0.1 * rng.normal(size=3000)).float(), []

    def measure(rows):
        seen.extend(rows.tolist())
        return truth[rows]

    scores = follow(Learner(torch.from_numpy(features).float()), measure, 30)
    assert set(kinds[scores.topk(30).indices]) == {7}
    assert len(seen) == len(set(seen)) < 500
