"""Class names and texts through the commands, with a text-image encoder that knows colours."""

import csv

import pytest
import support
import torch
from support import COLORS
from torch.nn import functional as F

from ssal_cli.config.affordable import BEST_FIRST, BUDGETS, QUICKEST, affordable
from ssal_cli.encoders import EncoderSpec
from ssal_cli.encoders.wide_resnet import WideResNetEncoder
from ssal_cli.workspace import names

TINY = (*support.TINY, "--set", "tune=head")


class Colours(WideResNetEncoder):
    """A text's vector is that of a square in the colour that it names."""

    reads_text, text_scale = True, 300.0

    def embed_text(self, texts):
        colours = [next(COLORS[name] for name in COLORS if name in text) for text in texts]
        with self.embedding() as embed:
            return F.normalize(embed(torch.tensor(colours).float()[:, :, None, None].expand(-1, -1, 8, 8)))


@pytest.fixture
def project(ssal, photos, monkeypatch):
    monkeypatch.setattr(
        names, "open_encoder", lambda _: Colours(EncoderSpec(name="wrn-10-2", size=8, weights="random"))
    )
    names.text_image_encoder.cache_clear()
    ssal("init", photos, "--classes", ",".join(COLORS))
    yield ssal
    names.text_image_encoder.cache_clear()


def test_names_alone_label_the_pool(project, tmp_path):
    trained = project("train", "--names", *TINY)
    assert (trained["names"], trained["labeled"]) == (True, 0)
    project("predict", "--out", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["label"] == row["path"].partition("/")[0] for row in csv.DictReader(file)] == [True] * 60


def test_a_text_finds_its_images(project):
    found = project("find", "something", "red", "--count", 15, *TINY)
    assert [path.partition("/")[0] for path in found["paths"]] == ["red"] * 15


@pytest.mark.parametrize("kind", BUDGETS)
def test_a_larger_pool_never_gets_a_slower_encoder_or_breaks_the_budget(kind):
    sizes = [2**power for power in range(25)]
    choices = [affordable(size, 500, kind) for size in sizes]
    assert [each.cost for each in choices] == sorted((each.cost for each in choices), reverse=True)
    assert choices[0] in BEST_FIRST[:2] and choices[-1] == QUICKEST
    assert all(
        each == QUICKEST or size * each.cost <= BUDGETS[kind]
        for size, each in zip(sizes, choices, strict=True)
    )
