"""Each back end gives what its own library gives. The models are tiny and random."""

import json
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import timm
import torch
from encoder_support import encoder_of, noise
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from ssal_cli.common.errors import UsageError
from ssal_cli.config.resolve import resolve
from ssal_cli.encoders import balance, dinov2, runner, siglip
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.choose import backbone_name
from ssal_cli.encoders.hub import HubFile
from ssal_cli.encoders.lora import add_lora
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.encoders.pixels import IMAGENET_DEVIATION, IMAGENET_MEAN, resizing
from ssal_cli.testing import check_encoder

SMALL = "vit_small_patch14_dinov2"
close = partial(assert_close, atol=1e-4, rtol=1e-3)


def normalised(pixels, mean=IMAGENET_MEAN, deviation=IMAGENET_DEVIATION):
    return (pixels / 255 - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(deviation).view(3, 1, 1)


def features(encoder, pixels, **options):
    with encoder.embedding(**{"exact": True} | options) as embed:
        return embed(pixels)


def shaken(model):
    """No weight keeps a first value, such as 0 or 1, that would hide a mistake."""
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(0.1 * torch.randn_like(weight))
    return model.eval().requires_grad_(False)


@pytest.fixture
def tiny_timm(monkeypatch):
    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, depth=2, embed_dim=128, num_heads=2))
    monkeypatch.setattr(dinov2, "RELEASES", [dinov2.Release(SMALL, 128, 2, 0)])
    monkeypatch.setattr(runner, "int8_is_faster", lambda: True)


@given(st.integers(1, 60), st.integers(1, 60), st.booleans())
def test_the_resizing_matrix_is_torchs(side, size, antialias):
    image = torch.rand(1, 1, side, side, generator=torch.Generator().manual_seed(0))
    matrix = torch.from_numpy(resizing(side, size, antialias))
    close(
        matrix @ image @ matrix.T,
        F.interpolate(image, size, mode="bicubic", antialias=antialias or side > size),
    )


def test_the_graph_of_dinov2_is_timms_model_also_after_tuning(tiny_timm, tmp_path):
    save_file(shaken(timm.create_model(SMALL)).state_dict(), file := tmp_path / "dinov2.safetensors")
    encoder, pixels = encoder_of(SMALL, 42, file), noise(5, 42)
    module = encoder.load()
    onnx.checker.check_model(encoder.onnx().whole(), full_check=True)
    close(features(encoder, pixels), before := module(pixels))
    add_lora(module.body, 2)
    after = shaken(module)(pixels)
    with runner.Runner(encoder, module).embedding(None, "float32") as embed:
        close(embed(pixels), after)
    assert module(pixels).equal(after) and not torch.allclose(before, after, atol=0.01)


def test_balancing_changes_the_weights_and_not_the_function(tiny_timm):
    ranges = np.random.default_rng(0).uniform(0.1, 3, (2, 3, 2, 128)).astype(np.float32)
    model, images = shaken(timm.create_model(SMALL, img_size=28)), normalised(noise(2, 28))
    state, before = model.state_dict(), model(images)
    read = balance.balanced(lambda name: state[name].numpy(), ranges)
    changed = {name: torch.tensor(read(name)) for name in state}
    assert sum(not changed[name].equal(state[name]) for name in state) == 2 * 10
    model.load_state_dict(changed)
    close(model(images), before)


def test_int8_is_close_whatever_the_batch_although_a_token_is_huge(tiny_timm, tmp_path):
    model = shaken(timm.create_model(SMALL))
    # A patch position that drives one neuron hard, as DINOv2-B has.
    model.pos_embed[:, 1:200, 0] += 50
    model.blocks[0].mlp.fc1.weight[0], model.blocks[0].mlp.fc1.bias[0] = 300 * torch.eye(128)[0], -2000
    model.blocks[0].mlp.fc2.weight[:, 0] = 0
    save_file(model.state_dict(), file := tmp_path / "dinov2.safetensors")
    encoder, pixels = encoder_of(SMALL, 70, file), noise(6, 70)
    exact, quick = features(encoder, pixels), features(encoder, pixels, exact=False)
    assert not quick.equal(exact) and (quick - exact).norm() < 0.2 * (exact - exact.mean(0)).norm()
    assert features(encoder, pixels[2:3], exact=False).equal(quick[2:3])


def test_siglip_is_open_clips_for_images_and_texts(tiny_timm, tmp_path, monkeypatch):
    open_clip = pytest.importorskip("open_clip")
    from tokenizers import Tokenizer, models, pre_tokenizers

    config = open_clip.get_model_config("ViT-B-16-SigLIP2")
    text = config["text_cfg"] | {"width": 128, "heads": 2, "layers": 2, "vocab_size": 4, "context_length": 3}
    model = shaken(open_clip.CustomTextCLIP(128, config["vision_cfg"], text))
    save_file(model.state_dict(), file := tmp_path / "siglip.safetensors")
    tokenizer = Tokenizer(models.WordLevel({"<pad>": 0, "?": 1, "grün": 2, "tee": 3}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    monkeypatch.setattr(siglip, "TOKENIZER", SimpleNamespace(fetch=lambda: tmp_path / "tokenizer.json"))

    encoder, pixels = encoder_of(siglip.NAME, 224, file), noise(2, 224)
    close(features(encoder, pixels), wanted := model.encode_image(pixels / 127.5 - 1))
    close(encoder.load()(pixels), wanted)
    texts = model.encode_text(torch.tensor([[2, 3, 0], [3, 0, 0], [3, 1, 3]]), normalize=True)
    ours = encoder.embed_text(["Gru\u0308n_Tee!", "tee", "tee and tee and tee"])
    assert (ours @ texts.T).argmax(1).tolist() == [0, 1, 2] and (ours * texts).sum(1).min() > 0.998
    assert encoder.text_scale == pytest.approx(model.logit_scale.exp().item())


def test_an_open_clip_folder(tmp_path):
    open_clip = pytest.importorskip("open_clip")
    vision, text = (
        {"image_size": 16, "patch_size": 8, "width": 64, "layers": 1},
        {"layers": 1, "vocab_size": 4},
    )
    config = {"embed_dim": 8, "vision_cfg": vision, "text_cfg": text | {"width": 8}, "quick_gelu": True}
    model = shaken(open_clip.CLIP(**config))
    save_file(model.state_dict(), tmp_path / "open_clip_model.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    encoder, pixels = resolve({"backbone": str(tmp_path), "preset": "fast"}).encoder, noise(2, 16)
    inputs = normalised(pixels, open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
    close(features(encoder, pixels), model.encode_image(inputs))


@pytest.mark.parametrize("kind", ["Dinov2Model", "ViTForImageClassification", "CLIPModel"])
def test_a_transformers_folder(kind, tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    vision, build = sizes | {"image_size": 16, "patch_size": 8}, getattr(transformers, kind)
    settings = {"vision_config": vision, "text_config": sizes} if kind == "CLIPModel" else vision
    model = shaken(build(build.config_class(**settings)))
    model.save_pretrained(tmp_path, max_shard_size="2KB" if kind == "Dinov2Model" else "1GB")
    preprocessing = {"size": {"height": 16, "width": 16}, "image_mean": [0.5] * 3, "image_std": [0.2] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    pixels = noise(2, 16)
    inputs = normalised(pixels, (0.5,) * 3, (0.2,) * 3)
    if kind == "CLIPModel":
        wanted = model.get_image_features(inputs).pooler_output
    else:
        wanted = model.base_model(inputs).last_hidden_state[:, 0]
    close(features(resolve({"backbone": str(tmp_path)}).encoder, pixels), wanted)


def test_a_repositorys_code_is_never_run_and_a_missing_extra_is_named(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text("raise SystemExit")
    with pytest.raises(UsageError, match="runs no code"):
        encoder_of(tmp_path, 16).load()
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UsageError, match=r"ssal\[transformers\]"):
        encoder_of(tmp_path, 16).load()


def test_a_hub_name_of_timm_is_the_same_model():
    plain, long = (
        encoder_of(name, 32, "random") for name in ("test_resnet.r160_in1k", "timm/test_resnet.r160_in1k")
    )
    assert plain.key == long.key and features(plain, noise(2, 32)).equal(features(long, noise(2, 32)))


@pytest.mark.parametrize(
    ("settings", "size"),
    [({}, 160), ({"image_size": 64}, 64), ({"preset": "fast"}, 112), ({"backbone": SMALL}, 112)],
)
def test_a_named_backbone_brings_its_size(settings, size):
    assert resolve({"backbone": "test_resnet", "device": "cpu"} | settings).image_size == size


def write_onnx(module, path, batch=None, opset=13):
    axes = {} if batch else {"x": {0: "batch"}}
    with pytest.warns(DeprecationWarning):
        torch.onnx.export(
            module,
            (torch.zeros(batch or 1, 3, 8, 8),),
            path,
            input_names=["x"],
            dynamic_axes=axes,
            opset_version=opset,
            dynamo=False,
        )
    return path


@pytest.mark.parametrize("batch", [None, 1])
def test_an_onnx_file_is_a_backbone_that_a_model_outlives(ssal, photos, tmp_path, batch):
    module, pixels = shaken(nn.Sequential(nn.Conv2d(3, 6, 3), nn.ReLU())), noise(9, 8)
    file = write_onnx(module, tmp_path / "net.onnx", batch)
    close(features(encoder_of(file, 8), pixels), module(normalised(pixels)).mean((2, 3)))
    ssal("init", photos, "--per-class", 2)
    assert "cannot be tuned" in ssal.fails("train", "--backbone", file, "--tune", "lora")
    assert "--image-size 8" in ssal.fails("train", "--backbone", file, "--image-size", 16)
    assert ssal("train", "--backbone", file)["image_size"] == 8
    file.unlink()
    ssal("export", "--out", tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)


def test_a_bad_onnx_file_is_refused(ssal, photos, tmp_path):
    ssal("init", photos, "--per-class", 2)
    (tmp_path / "text.onnx").write_text("no graph")
    write_onnx(nn.Flatten(), tmp_path / "pairs.onnx", batch=2)
    for name, cause in {"text": "not an ONNX model", "pairs": "batch of 1", "gone": "no file"}.items():
        assert cause in ssal.fails("train", "--backbone", tmp_path / f"{name}.onnx")


class Viewing(nn.Module):
    mean, std, image_size = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0), 8

    def __init__(self, gain=1):
        super().__init__()
        self.gain = gain

    def forward(self, images):
        return self.gain * images.view(images.shape[0], -1)


class Subclass(Encoder):
    def build(self, drop_path):
        return EncoderModule(nn.Sequential(nn.Conv2d(3, 2, 4), nn.Flatten()), 4, (0.5,) * 3, (0.5,) * 3)


def test_a_module_says_what_it_takes_and_needs_no_weights():
    encoder, pixels = resolve({"backbone": backbone_name(Viewing())}).encoder, noise(3, 8)
    close(features(encoder, pixels, exact=False), pixels.flatten(1) / 255)
    check_encoder(Subclass, 4)


def test_a_modules_key_follows_its_weights_settings_and_code():
    class Edited(Viewing):
        def forward(self, images):
            return -images.flatten(1)

    Edited.__qualname__ = "Viewing"
    layer = nn.Conv2d(3, 2, 1)
    keys = [
        encoder_of(backbone_name(each), 4).weights_id for each in (Viewing(), Viewing(2), Edited(), layer)
    ]
    kept = encoder_of(backbone_name(layer), 4)
    before = features(kept, noise(1, 4))
    shaken(layer)
    assert len({*keys, encoder_of(backbone_name(layer), 4).weights_id}) == 5
    assert encoder_of(backbone_name(Viewing()), 4).weights_id == keys[0]
    assert features(encoder_of(kept.spec.name, 4), noise(1, 4)).equal(before)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("torch.nn:Linear", "without arguments"),
        ("builtins:dict", "no encoder"),
        ("nowhere:Net", "Cannot load"),
    ],
)
def test_what_is_no_encoder_is_refused(name, cause):
    with pytest.raises(UsageError, match=cause):
        encoder_of(name, 8).load()


def test_the_hubs_cache_is_read_as_its_library_reads_it(tmp_path, monkeypatch):
    import huggingface_hub

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    root = tmp_path / "models--some--model"
    for name in ("refs/main", "snapshots/new/here", "snapshots/old/outdated", ".no_exist/new/absent"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("new")
    look_up = partial(huggingface_hub.try_to_load_from_cache, "some/model", cache_dir=tmp_path)
    assert str(HubFile("some/model", "here").fetch()) == look_up("here")
    assert HubFile("some/model", "outdated").cached() is look_up("outdated") is None
    assert HubFile("some/model", "absent").find() is None
    assert look_up("absent") is huggingface_hub._CACHED_NO_EXIST
