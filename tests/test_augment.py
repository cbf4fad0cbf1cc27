"""The batched operations against Pillow's, and the draws behind each view."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from ssal_cli.data.augment import DRAWS, Augment, AugmentConfig
from ssal_cli.data.operations import GEOMETRY, PIXEL_OPERATIONS, cutout, warp
from ssal_cli.training.sampler import Sampler, in_proportion

PIXELS = np.random.default_rng(0).integers(20, 220, (32, 32, 3), np.uint8)
IMAGE, BATCH = Image.fromarray(PIXELS), torch.from_numpy(PIXELS).permute(2, 0, 1)[None]


def affine(*matrix):
    return IMAGE.transform(IMAGE.size, Image.Transform.AFFINE, matrix)


def difference(ours, theirs):
    return np.abs(ours[0].permute(1, 2, 0).numpy() - np.asarray(theirs))


@pytest.mark.parametrize(
    ("name", "amount", "expected"),
    [
        ("autocontrast", 1, ImageOps.autocontrast(IMAGE)),
        ("equalize", 1, ImageOps.equalize(IMAGE)),
        ("invert", 1, ImageOps.invert(IMAGE)),
        ("blur", 1, IMAGE.filter(ImageFilter.BLUR)),
        ("smooth", 1, IMAGE.filter(ImageFilter.SMOOTH)),
        ("brightness", 0.3, ImageEnhance.Brightness(IMAGE).enhance(0.3)),
        ("color", 0.3, ImageEnhance.Color(IMAGE).enhance(0.3)),
        ("contrast", 1.7, ImageEnhance.Contrast(IMAGE).enhance(1.7)),
        ("sharpness", 0.3, ImageEnhance.Sharpness(IMAGE).enhance(0.3)),
        ("posterize", 4.7, ImageOps.posterize(IMAGE, 4)),
        ("solarize", 100, ImageOps.solarize(IMAGE, 100)),
    ],
)
def test_pixel_operations_match_pillow(name, amount, expected):
    assert (
        difference(PIXEL_OPERATIONS[name](BATCH.float(), torch.tensor([float(amount)])), expected).max() < 1.5
    )


@pytest.mark.parametrize(
    ("name", "amount", "expected"),
    [
        ("rotate", 25, IMAGE.rotate(25)),
        ("shear_x", 0.23, affine(1, 0.23, 0, 0, 1, 0)),
        ("shear_y", -0.23, affine(1, 0, 0, -0.23, 1, 0)),
        ("translate_x", 0.25, affine(1, 0, 8, 0, 1, 0)),
        ("translate_y", -0.125, affine(1, 0, 0, 0, 1, -4)),
        ("rescale", 0.25, affine(0.5, 0, 8, 0, 0.5, 8)),
    ],
)
def test_geometry_matches_pillow(name, amount, expected):
    amounts = torch.tensor([[float(amount) * (name == axis) for axis in GEOMETRY]])
    assert (difference(warp(BATCH.float(), amounts), expected) > 0).mean() < 0.01


def test_cutout_is_clipped_at_the_border():
    covered = cutout(torch.zeros(1, 3, 32, 32), torch.tensor([0.5]), torch.tensor([[0.0, 0.5]]))[0, 0] > 0
    assert (covered.sum(), covered[:8, 8:24].all()) == (8 * 16, True)


def test_a_weak_view_is_a_reflected_crop():
    draws = np.array([[0, 0.99, 0.0], [0.5, 0.5, 0.9]])
    views = Augment(AugmentConfig()).weak(BATCH.expand(2, -1, -1, -1), draws)
    padded = np.pad(PIXELS, ((4, 4), (4, 4), (0, 0)), "reflect")
    assert difference(views.float(), padded[:32, 8:][:, ::-1]).max() == 0
    assert torch.equal(views[1], BATCH[0])


@given(st.integers(0, 1000), st.sampled_from(["randaugment", "ctaugment"]))
def test_each_image_follows_its_own_draw(seed, policy):
    augment, draws = Augment(AugmentConfig(policy=policy)), np.random.default_rng(seed).random((6, DRAWS))
    views = augment.strong(BATCH.expand(6, -1, -1, -1), draws)
    assert len(views.flatten(1).unique(dim=0)) == 6
    assert 0 <= views.min() <= views.max() <= 255
    torch.testing.assert_close(views[4:5], augment.strong(BATCH, draws[4:5]), atol=0.01, rtol=0)


@given(st.integers(1, 30), st.integers(1, 20), st.integers(0, 5))
def test_an_epoch_visits_each_item_once(count, batch, seed):
    sampler = Sampler(np.arange(count), batch, (seed,))
    items, epochs = map(np.concatenate, zip(*(sampler.draw(step) for step in range(2 * count)), strict=True))
    assert sorted(items[epochs == 1]) == list(range(count))
    assert Sampler(np.arange(count), batch, (seed,)).draw(1)[0].tolist() == items[batch : 2 * batch].tolist()


def test_rows_are_drawn_in_proportion():
    assert in_proportion(np.ones(5)).tolist() == [0, 1, 2, 3, 4]
    assert in_proportion(np.array([0, 3, 0, 1.0])).tolist() == [1, 1, 1, 3]


@pytest.mark.parametrize("mode", ["head", "lora", "full"])
def test_each_labelled_image_gets_ten_real_strong_views(ssal, photos, monkeypatch, mode):
    from support import MODES

    from ssal_cli.methods.realign import Realign

    prepare, queues = Realign.prepare, []
    monkeypatch.setattr(
        Realign,
        "prepare",
        lambda self, model: (prepare(self, model), queues.append(self.strong_queue.clone())),
    )
    ssal("init", photos, "--per-class", 1)
    # Without dropout, only real augmentation can tell two views apart.
    ssal("train", "--ssl", "fixmatch", "--fa", *MODES[mode], "--set", "features.strong_dropout=0")
    assert len(queues) == 1 + (mode == "lora")
    assert all(len(views.unique(dim=0)) == 10 for queue in queues for views in queue)
