"""Embedding by ssal and by plain timm."""

import ctypes
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch

from benchmarks.bench import Bench, Unavailable
from benchmarks.networks import CACHED, config_of
from benchmarks.synthetic import decoded_images
from benchmarks.timing import seconds_per_call
from ssal_cli.common.cache import cache_folder
from ssal_cli.compute.devices import pick_device
from ssal_cli.compute.host import keep_freed_memory
from ssal_cli.data.augment import Augment
from ssal_cli.data.images import Images
from ssal_cli.features.cached import CachedFeatures
from ssal_cli.sources.decode import Decoding
from ssal_cli.training.config import TrainConfig

TIMM_BATCH = 32
MORE_ON_A_GPU = 16


def ssal_rate(bench: Bench, case: str = CACHED, precision: str = "auto") -> float:
    """Images a second, from the image cache into the feature cache."""
    keep_freed_memory()  # As the `ssal` program does.
    if bench.capped:
        _cap_onnx_runtime(bench)
    config, device = _config(bench, case), pick_device(bench.device)
    images = _images(bench, config.image_size)
    features = CachedFeatures(images, config.encoder, Augment(config.augment), device, precision)

    def embed() -> None:
        shutil.rmtree(cache_folder() / "features")
        features.plain()

    features.strong(np.arange(min(len(images), TIMM_BATCH)), 0)
    return len(images) / seconds_per_call(embed, bench, warm=bench.device == "cpu")


def timm_rate(bench: Bench) -> float:
    """In float32, on a batch that is already resized and normalised. Weights do not change the speed."""
    config = _config(bench, CACHED)
    model = timm.create_model(config.backbone, num_classes=0, img_size=config.image_size).eval()
    batch = torch.randn(TIMM_BATCH, 3, config.image_size, config.image_size)
    with torch.inference_mode():
        return len(batch) / seconds_per_call(partial(model, batch), bench)


def _config(bench: Bench, case: str) -> TrainConfig:
    """Only the published weights take the way that users' images take on a CPU."""
    is_real = bench.device == "cpu" and not bench.sizes.quick
    return config_of(bench, case, **({"weights": "pretrained"} if is_real else {}))


def _images(bench: Bench, size: int) -> Images:
    """Photos are stored at the network's size, as timm is given them."""
    count = bench.sizes.embedded * (1 if bench.device == "cpu" else MORE_ON_A_GPU)
    files = sorted(bench.photos.glob("*/*.jp*g"))[:count] if bench.photos else []
    if len(files) < count:
        return decoded_images(count, bench.sizes.classes)
    images = Images(np.arange(count, dtype=np.uint64), lambda row: files[row].read_bytes(), Decoding(size))
    images.pixels(np.arange(count))
    return images


def _cap_onnx_runtime(bench: Bench) -> None:
    """Unlike torch it has no setting for this, and asks the processor once, when it is first used."""
    assert "onnxruntime" not in sys.modules
    library, compiler = bench.new_folder() / "avx2_only.so", shutil.which("cc")
    if not (compiler and sys.platform == "linux"):
        raise Unavailable("capping ONNX Runtime's instructions needs Linux and a C compiler")
    source = Path(__file__).with_name("avx2_only.c")
    subprocess.run([compiler, "-shared", "-fPIC", "-o", library, source], check=True)
    if ctypes.CDLL(str(library)).hide_newer_instructions():
        raise Unavailable("this processor or kernel cannot hide instructions from ONNX Runtime")
