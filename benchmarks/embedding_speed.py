"""Embedding by ssal and by plain timm, and the rate of matrix products that bounds both."""

import shutil
from functools import partial

import numpy as np
import timm
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.bench import Bench
from benchmarks.networks import CACHED, config_of
from benchmarks.synthetic import decoded_images
from benchmarks.timing import seconds_per_call
from ssal_cli.common.cache import cache_folder
from ssal_cli.compute.devices import pick_device
from ssal_cli.data.augment import Augment
from ssal_cli.features.cached import CachedFeatures

TIMM_BATCH = 32
MORE_ON_A_GPU = 16


def ssal_rate(bench: Bench, case: str = CACHED, precision: str = "auto") -> float:
    """Images a second, from the image cache into the feature cache."""
    config, device = config_of(bench, case), pick_device(bench.device)
    count = bench.sizes.embedded * (1 if bench.device == "cpu" else MORE_ON_A_GPU)
    images, augment = decoded_images(count, bench.sizes.classes), Augment(config.augment)
    features = CachedFeatures(images, config.encoder, augment, device, precision)
    cached = cache_folder() / "features"

    def embed() -> None:
        shutil.rmtree(cached)
        features.plain()

    features.strong(np.arange(min(count, TIMM_BATCH)), 0)
    return count / seconds_per_call(embed, bench, warm=bench.device == "cpu")


def timm_rate(bench: Bench) -> float:
    """In float32, on a batch that is already resized and normalised."""
    model, batch = _timm(bench)
    with torch.inference_mode():
        return len(batch) / seconds_per_call(partial(model, batch), bench)


def operations_an_image(bench: Bench) -> int:
    """Multiplications and additions in timm's products. On `meta`, attention is written out and counted."""
    model, batch = _timm(bench)
    with FlopCounterMode(display=False) as counter:
        model.to("meta")(batch[:1].to("meta"))
    return counter.get_total_flops()


def product_rate(bench: Bench, library: str) -> float:
    """Float32 operations a second on square matrices."""
    side = bench.sizes.product
    left, right = torch.randn(2, side, side)
    if library == "NumPy":
        return 2 * side**3 / seconds_per_call(partial(np.matmul, left.numpy(), right.numpy()), bench)
    return 2 * side**3 / seconds_per_call(partial(torch.matmul, left, right), bench)


def _timm(bench: Bench) -> tuple[torch.nn.Module, torch.Tensor]:
    config = config_of(bench, CACHED)
    model = timm.create_model(config.backbone, num_classes=0, img_size=config.image_size).eval()
    return model, torch.randn(TIMM_BATCH, 3, config.image_size, config.image_size)
