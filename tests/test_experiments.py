"""`run` and `compare`."""

import json

import pytest
from support import QUICK, make_features

from ssal_cli.commands import run
from ssal_cli.common.errors import SsalError
from ssal_cli.project import store
from ssal_cli.reporting.comparison import summarize
from ssal_cli.reporting.runs import BASELINE, Arm, read_runs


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
        return {"history": [row]}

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
