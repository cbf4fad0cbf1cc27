"""`run` and `compare`."""

import json

import pytest
from support import QUICK, TINY, make_features, make_photos

from ssal_cli.commands import compare, run
from ssal_cli.common.errors import SsalError
from ssal_cli.config import presets, resolve
from ssal_cli.project import store
from ssal_cli.reporting.comparison import leader, summarize
from ssal_cli.reporting.runs import BASELINE, Arm, read_runs

JOURNAL = [
    {"event": "init", "side": None, "parts": [{"role": "pool", "source": "a.npz", "split": "pool"}]},
    {"event": "train", "settings": {"backbone": "unused", "image_size": 1}},
    {"event": "evaluate", "metrics": {"scored_on": "test set", "scored": 1000}},
]
PLUG_INS = """
from ssal_cli.methods.fixmatch import FixMatch
from ssal_cli.strategies.margin import Margin

class My_Method(FixMatch): ...
class My_Strategy(Margin): ...
"""


def test_run_continues_where_the_project_stands(ssal, features):
    ssal("init", features, "--per-class", 0)
    options = ("--budget", 6, "--set", "strategy.smooth=false", *QUICK)
    assert ssal("run", "--rounds", 1, *options)["labeled"] == 6
    ssal("select", "--budget", 6)
    assert [row["labeled"] for row in ssal("run", "--rounds", 3, *options)["history"]] == [6, 12, 18]
    finished = ssal.journal()
    ssal("run", "--rounds", 3, *options)
    assert ssal.journal() == finished
    assert ssal("run", "--rounds", 3, *options, "--ssl", "supervised")["ssl"] == "supervised"
    assert "too few" in ssal.fails("run", "--rounds", 99, *options)
    assert "'smooth'" in ssal.fails("run", "--rounds", 4, "--budget", 6, "--set", "strategy.smoth=1")


def test_no_other_writer_gets_in_between_the_steps_of_a_run(ssal, features, monkeypatch):
    ask_oracle, refusals = run.ask_oracle, []

    def after_a_rival(project):
        with pytest.raises(SsalError, match="Another ssal command") as refusal:
            ask_oracle(store.Project(project.folder))
        refusals.append(refusal)
        ask_oracle(project)

    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0)
    monkeypatch.setattr(run, "ask_oracle", after_a_rival)
    ssal("init", features, "--per-class", 1)
    assert ssal("run", "--rounds", 2, "--budget", 3, *QUICK)["labeled"] == 11
    assert len(refusals) == 2
    assert "fox" in ssal("classes", "add", "fox")["classes"]


def test_compare_shares_its_start_resumes_and_flags_missing_runs(ssal, tmp_path):
    source, out = make_features(tmp_path / "hard.npz", noise=1.5), tmp_path / "out"
    command = ("compare", source, "--ssl", "fixmatch", "--fa", "--strategy", "margin", "--seeds", "0,1")
    command += ("--budget", 5, "--out", out, *QUICK)
    assert "fixmatch+fa_margin_seed1" in ssal(*command, "--shard", "0/2")["missing"]
    result = ssal(*command)
    assert "fixmatch_margin_seed0" not in ssal.stderr
    assert result["missing"] == []
    arms = {(row["ssl"], row["fa"], row["strategy"]) for row in result["rows"] if row["labeled"] == 10}
    assert arms == {BASELINE[:3]} | {
        ("fixmatch", fa, name) for fa in (False, True) for name in ("margin", "random")
    }

    def journal(name):
        return json.loads((out / "runs" / f"{name}.json").read_text())["journal"]

    assert journal("fixmatch_margin_seed0")[:2] == journal("fixmatch_random_seed0")[:2]
    starts = [journal(name)[0]["labels"] for name in ("fixmatch_margin_seed0", "supervised_random_seed0")]
    assert starts[0] == starts[1] != journal("fixmatch_margin_seed1")[0]["labels"]
    assert all("fixmatch" in (out / f"results.{suffix}").read_text() for suffix in ("csv", "md", "tex"))
    assert "budget = 5" in ssal.fails(*command, "--budget", 6)
    protocol = json.loads((out / "protocol.json").read_text())
    (out / "protocol.json").write_text(json.dumps(protocol | {"version": "0.0.1"}))
    assert "version = 0.0.1" in ssal.fails(*command)
    (out / "protocol.json").write_text("{")
    assert "protocol.json is damaged" in ssal.fails(*command, status=1)


def test_a_setting_varies_where_it_acts(ssal, features, tmp_path):
    command = (
        "compare",
        features,
        "--ssl",
        "fixmatch",
        "--seeds",
        0,
        "--rounds",
        0,
        "--out",
        tmp_path,
        *QUICK,
    )
    for mistake, message in {
        "realign.queue=2": "--fa",
        "seed=1": "--seeds",
        "steps": "KEY=",
        "stepz=1": "stepz",
    }.items():
        assert message in ssal.fails(*command, "--vary", mistake)
    ssal(*command, "--fa", "--vary", "realign.agreed_only=false", "--vary", "steps=3")
    runs = {arm.method: run["journal"][1] for (arm, _), run in read_runs(tmp_path).items()}
    assert {method: event["steps"] for method, event in runs.items()} == {
        **dict.fromkeys(
            ["supervised", "fixmatch", "fixmatch +FA", "fixmatch +FA realign.agreed_only=false"], 12
        ),
        **dict.fromkeys(["fixmatch steps=3", "fixmatch +FA steps=3"], 3),
    }
    assert not runs["fixmatch +FA realign.agreed_only=false"]["settings"]["realign"]["agreed_only"]
    assert r"agreed\_only" in (tmp_path / "results.tex").read_text()


def test_differences_are_paired_by_seed():
    def result(accuracy):
        row = {"round": 1, "labeled": 9, "accuracy": accuracy, "train_seconds": 1, "select_seconds": 1}
        return {"history": [row], "journal": JOURNAL}

    arm = Arm("supervised", False, "margin")
    results = {(BASELINE, seed): result(value) for seed, value in enumerate([0.2, 0.5, 0.8, 0.1])}
    results |= {(arm, seed): result(value) for seed, value in enumerate([0.21, 0.52, 0.83])}
    results |= {(arm._replace(fa=True, variant="realign.queue=1"), 2): result(0.9)}
    _, row, realigned = summarize(results)
    assert (row["over_no_fa"], realigned["over_no_fa"]) == (None, pytest.approx(0.07))
    assert (row["seeds"], row["accuracy"], row["deviation"]) == pytest.approx((3, 0.52, 0.31))
    assert (row["over_random"], row["over_random_interval"]) == pytest.approx(
        (0.02, 4.302653 * 0.01 / 3**0.5)
    )


def test_the_best_is_named_only_beyond_the_noise():
    def runs(*leads):
        arm = Arm("supervised", False, "margin")
        finals = {
            (each, seed): 0.5 + lead * (each == arm)
            for seed, lead in enumerate(leads)
            for each in (BASELINE, arm)
        }
        return {key: {"history": [{"accuracy": value}], "journal": JOURNAL} for key, value in finals.items()}

    assert leader(runs(0.05, 0.06, 0.055)).strategy == "margin"
    assert [leader(runs(*leads)) for leads in ([0.3], [0.003, 0.049], [0.001] * 3)] == [None] * 3


def test_all_runs_are_scored_on_the_same_images_that_none_could_pick(ssal, photos, tmp_path, monkeypatch):
    splits = []

    def result(project, scores, original=compare._result):
        splits.append((set(project.pool.paths), tuple(project.test_set.paths)))
        return original(project, scores)

    monkeypatch.setattr(compare, "_result", result)
    command = ("compare", photos, "--strategy", "margin", "--seeds", "0,1", "--budget", 4, *TINY)
    command += ("--ssl", "supervised", *QUICK)
    caption = ssal(*command, "--out", tmp_path / "cut")["caption"]
    assert len(splits) == 4 and len({test for _, test in splits}) == 1
    assert all(len(pool) == 48 and pool.isdisjoint(test) for pool, test in splits)
    for words in ("held-out share of the source (12 images)", "wrn-10-1 at 8 px", "names were not used"):
        assert words in caption
    assert all(caption in (tmp_path / "cut" / f"results.{suffix}").read_text() for suffix in ("md", "tex"))

    command += ("--out", tmp_path / "own", "--rounds", 0)
    (tmp_path / "empty").mkdir()
    ssal.fails(*command, "--test", tmp_path / "empty")
    assert not (tmp_path / "own").exists()
    assert (
        "test set (9 images)"
        in ssal(*command, "--test", make_photos(tmp_path / "test", 3, seed=1))["caption"]
    )
    assert "holds runs with test" in ssal.fails(*command)


def test_the_auto_preset_chooses_one_encoder_for_all_runs(ssal, photos, tmp_path, monkeypatch):
    choose, sizes = resolve._chosen_encoder, iter(range(8, 200, 4))

    def fickle(given, context):
        if "backbone" in given:
            return choose(given, context)
        return {"backbone": "test_resnet", "image_size": next(sizes)}

    monkeypatch.setattr(resolve, "_chosen_encoder", fickle)
    monkeypatch.setitem(presets.PRESETS["auto"], "weights", "random")
    ssal("compare", photos, "--ssl", "supervised", "--rounds", 0, "--seeds", "0,1", "--out", tmp_path, *QUICK)
    assert len({run["journal"][1]["settings"]["image_size"] for run in read_runs(tmp_path).values()}) == 1


def test_plug_ins_are_compared_under_their_own_names(ssal, features, tmp_path, monkeypatch):
    (tmp_path / "my_parts.py").write_text(PLUG_INS)
    monkeypatch.chdir(tmp_path)
    arm = Arm("my_parts:My_Method", False, "my_parts:My_Strategy")
    options = ("--ssl", arm.ssl, "--strategy", arm.strategy, "--seeds", 0, "--budget", 5, *QUICK)
    assert "ready-made features" in ssal("compare", features, *options, "--out", "out")["caption"]
    assert set(read_runs(tmp_path / "out")) == {(each, 0) for each in (BASELINE, arm.with_random, arm)}
    assert not any(":" in path.name for path in (tmp_path / "out").rglob("*"))
    assert "no images" in ssal.fails("compare", features, "--names", "--out", "named")
    assert not (tmp_path / "named").exists()
