"""Encoders give what timm's own models give, and fitted positions what the full size gives."""

import numpy as np
import pytest
import timm
import torch
from encoder_support import encoder_of
from safetensors.torch import save_file
from support import MODES, USERS_HUB
from torch.nn import functional as F

from ssal_cli.compute.frozen import frozen
from ssal_cli.config.presets import DINOV2_BASE, DINOV2_SMALL
from ssal_cli.config.resolve import resolve
from ssal_cli.encoders import position_fit, positions, timm_models
from ssal_cli.encoders.shapes import draw_shapes


def weights_of(name, file, seed=0):
    torch.manual_seed(seed)
    save_file(timm.create_model(name, num_classes=0).state_dict(), file)
    return str(file)


@pytest.mark.parametrize("name", ["test_vit", "test_vit2", "test_vit3", "test_resnet"])
@pytest.mark.parametrize("side", [12, 32, 50])
def test_an_encoder_equals_the_plain_model(name, side):
    encoder = encoder_of(name, 32, "random").load()
    plain = timm.create_model(name, num_classes=0, **({"img_size": 32} if "vit" in name else {})).eval()
    plain.load_state_dict(encoder.body.state_dict())
    pixels = 255 * torch.rand(3, 3, side, side, generator=torch.Generator().manual_seed(0))
    inputs = F.interpolate(
        (pixels - encoder.mean) / encoder.deviation, 32, mode="bicubic", antialias=side > 32
    )
    ours, theirs = encoder(pixels), plain(inputs)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    first = [next(model.parameters()) for model in (encoder.body, plain)]
    torch.testing.assert_close(
        *torch.autograd.grad(ours[:, 0].sum() + theirs[:, 0].sum(), first), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("name", ["test_vit", "test_vit3", "test_convnext"])
def test_a_frozen_encoder_gives_the_same_features_on_several_cores(name):
    encoder, pixels, threads = (
        encoder_of(name, 32, "random").load(),
        255 * torch.rand(11, 3, 32, 32),
        torch.get_num_threads(),
    )
    wanted = encoder(pixels)
    torch.set_num_threads(2)
    with frozen(encoder) as encode:
        features = [encode(pixels), encode(pixels[:1])]
    after = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.testing.assert_close(features, [wanted, wanted[:1]], atol=1e-4, rtol=1e-4)
    assert after == 2


def test_fitted_positions_come_closer_to_the_full_size_and_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(timm_models, "FULL_SIZE", 64)
    for name, value in {"IMAGES": 64, "STEPS": 40, "RATE": 3e-3}.items():
        monkeypatch.setattr(position_fit, name, value)
    file, rng = weights_of("test_vit", tmp_path / "vit.safetensors"), np.random.default_rng(1)
    resampled, fitted = encoder_of("test_vit", 32, file), encoder_of("test_vit", 32, file, fitted=True)
    unseen = torch.stack([draw_shapes(32, rng) for _ in range(64)])
    wanted = encoder_of("test_vit", 64, file).load()(unseen)

    def distance(backbone):
        return (backbone.load()(unseen) - wanted).square().mean().item()

    with torch.no_grad():
        first = distance(fitted)
    assert first < 0.9 * distance(resampled) and fitted.key != resampled.key
    before, after = resampled.load().body.state_dict(), fitted.load().body.state_dict()
    assert [name for name in before if not before[name].equal(after[name])] == ["pos_embed"]
    monkeypatch.delattr(position_fit, "fit_positions")
    assert distance(fitted) == pytest.approx(first)


@pytest.mark.parametrize(
    ("settings", "fitted"),
    [
        ({}, True),
        ({"fit_positions": False}, False),
        ({"image_size": 224}, False),
        ({"weights": "random"}, False),
        ({"backbone": "resnet18"}, False),
    ],
)
def test_only_a_pretrained_dinov2_on_small_images_is_fitted(settings, fitted):
    assert resolve({"preset": "fast"} | settings).encoder.spec.fitted == fitted


def test_replaced_weights_are_not_paired_with_the_old_head(ssal, tmp_path):
    file = weights_of("test_vit", tmp_path / "vit.safetensors")
    ssal("init", "digits", "--pool-size", 60)
    ssal("train", *MODES["head"], "--backbone", "test_vit", "--weights", file, "--image-size", 16)
    weights_of("test_vit", file, seed=1)
    assert "not those that the model was trained with" in ssal.fails("evaluate", status=1)


@pytest.mark.parametrize("name", [DINOV2_SMALL, DINOV2_BASE])
def test_the_shipped_tables_fit_the_published_weights(name, monkeypatch):
    (table,) = positions.SHIPPED.glob(f"{name}-112px-fitted-*.npy")
    assert np.load(table).shape == (1, 1 + 8 * 8, encoder_of(name, 112).width)
    file = next(USERS_HUB.glob(f"models--timm--{name}/snapshots/*/model.safetensors"), None)
    if file is None:
        pytest.skip(f"`ssal fetch --backbone {name}` downloads the weights that the rest needs")
    monkeypatch.delattr(position_fit, "fit_positions")
    rng = np.random.default_rng(1)
    unseen = torch.stack([draw_shapes(112, rng) for _ in range(6)])

    def features(size, fitted=False):
        with encoder_of(name, size, file, fitted).embedding() as embed:
            return embed(unseen)

    wanted = features(224)
    assert (features(112, fitted=True) - wanted).norm() < 0.97 * (features(112) - wanted).norm()
