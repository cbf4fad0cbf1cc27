"""The examples of docs/extending.md, as a package that ssal knows nothing of."""

import importlib
import re
import shutil
import sys
import tomllib

import pytest
import torch
from support import QUICK, ROOT, python

from ssal_cli import api
from ssal_cli.extend import Picks, Strategy, Thresholded
from ssal_cli.testing import BrokenContract, check_encoder, check_method, check_strategy

GUIDE = (ROOT / "docs/extending.md").read_text()


def examples(language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL))


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The folder that pip would leave."""
    folder = tmp_path / "site"
    (info := folder / "my_ideas-1.0.dist-info").mkdir(parents=True)
    (folder / "my_ideas.py").write_text(examples("python"))
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-ideas\nVersion: 1.0\n")
    groups = tomllib.loads(examples("toml"))["project"]["entry-points"]
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n{name} = {to}\n" for group, names in groups.items() for name, to in names.items()
        )
    )
    monkeypatch.syspath_prepend(folder)
    yield folder
    sys.modules.pop("my_ideas", None)


def test_the_examples_keep_their_contracts(package):
    importlib.import_module("my_ideas").test_contracts()


def test_entry_points_are_listed_and_take_settings(package, ssal, features):
    assert "marginmatch" in ssal("list", "methods")["names"]
    assert "clustered-margin" in ssal("list", "strategies")["names"]
    ssal("init", features, "--per-class", 1)
    used = [
        ssal("train", "--ssl", "marginmatch", "--fa", *QUICK, "--set", f"method.margin={lead}")[
            "unlabeled_used"
        ]
        for lead in (0, 1)
    ]
    assert used == [1, 0]
    picked = ssal("select", "--strategy", "my_ideas:ClusteredMargin", "--budget", 4, "--set", "surplus=1")
    assert set(picked["ids"]) == set(ssal("select", "--strategy", "margin", "--budget", 4)["ids"])


@pytest.mark.parametrize("tune", ["head", "full"])
def test_a_model_outlives_its_plug_ins(package, ssal, photos, tmp_path, tune):
    ssal("init", photos, "--per-class", 2)
    plug_ins = ("--ssl", "marginmatch", "--backbone", "tiny-net", "--strategy", "clustered-margin")
    small = ("--image-size", 8, "--tune", tune, "--set", "full.labeled_batch=4", *QUICK)
    ssal("run", "--rounds", 1, "--budget", 3, *plug_ins, *small)
    ssal("predict", photos, "--out", tmp_path / "before.csv")
    shutil.rmtree(package)
    after = python(
        *("-m", "ssal_cli", "predict", photos, "--out", tmp_path / "after.csv", "--project", ssal.project),
        SSAL_CACHE_DIR=str(tmp_path / "empty"),
    )
    assert after.returncode == 0, after.stderr
    labels = [
        re.findall(r"\.png,(\w+)", (tmp_path / f"{name}.csv").read_text()) for name in ("before", "after")
    ]
    assert labels[0] == labels[1] and len(labels[0]) == 60


def test_classes_from_a_notebook_need_no_module(features, tmp_path):
    class Refusing(Thresholded):
        def weigh(self, guess, step):
            return torch.zeros_like(guess[:, 0])

    class Last(Strategy):
        def select(self, pool, budget, rng):
            return Picks.highest(pool.candidates, pool.candidates.float(), budget)

    project = api.init(features, tmp_path / "project", per_class=1)
    assert project.train(ssl=Refusing, steps=3)["unlabeled_used"] == 0
    assert project.select(2, Last)["ids"] == [399, 398]
    with pytest.raises(api.UsageError, match="is no strategy"):
        project.select(2, Refusing)


def test_a_missing_plug_in_is_named(ssal, features):
    ssal("init", features, "--per-class", 1)
    assert "Cannot load the method 'nowhere:Idea'" in ssal.fails("train", "--ssl", "nowhere:Idea")


class Branching(Thresholded):
    def weigh(self, guess, step):
        return guess[:, 0] if guess.max() > 0.5 else guess[:, 1]


class Forgetful(Thresholded):
    calls = 0

    def weigh(self, guess, step):
        self.calls += 1
        return guess[:, 0] / self.calls


class Unseeded(Strategy):
    def select(self, pool, budget, rng):
        return Picks.highest(pool.candidates, torch.rand(len(pool.candidates)), budget)


class Meddling(Strategy):
    def select(self, pool, budget, rng):
        return Picks.highest(pool.candidates, pool.embeddings.mul_(2)[pool.candidates, 0], budget)


class Careless(Strategy):
    def select(self, pool, budget, rng):
        return Picks(torch.arange(budget), torch.zeros(budget))


class BatchCentred(torch.nn.Conv2d):
    def __init__(self):
        super().__init__(3, 4, 8)

    def forward(self, images):
        features = super().forward(images).flatten(1)
        return features - features.mean(0)


@pytest.mark.parametrize(
    ("check", "broken", "rule"),
    [
        (check_method, Branching, "reads no tensor's value"),
        (check_method, Forgetful, "resumes exactly"),
        (check_strategy, Unseeded, "randomness"),
        (check_strategy, Meddling, "changes nothing"),
        (check_strategy, Careless, "distinct eligible rows"),
        (lambda kind: check_encoder(kind, 8), BatchCentred, "its batch"),
    ],
)
def test_a_broken_plug_in_is_told_which_rule(check, broken, rule):
    with pytest.raises(BrokenContract, match=rule):
        check(broken)
