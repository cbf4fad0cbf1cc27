"""Projects that earlier releases stored must open whole. Never regenerate one: add another."""

import shutil

from support import ROOT


def test_format_1_opens_and_goes_on(ssal):
    shutil.copytree(ROOT / "tests/stored/format-1", ssal.project)
    expected = {"round": 1, "pool": 80, "test": 360, "labeled": 15, "pending": 3, "model": "current"}
    assert ssal("status").items() >= expected.items()
    assert [row["labeled"] for row in ssal("evaluate")["history"]] == [10, 15]
    assert len(ssal("select", "--strategy", "noise", "--budget", 4)["ids"]) == 4
    assert ssal("label")["labeled"] == 19
    assert ssal("train", "--tune", "head", "--steps", 5)["round"] == 2
