"""semilearn's FixMatch step with its data pipeline, and its augmentation alone."""

import io
import multiprocessing
import sys
import warnings
from contextlib import redirect_stdout
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock, patch

import torch

from benchmarks.bench import Bench
from benchmarks.networks import VIT, WRN, vit_depth
from benchmarks.synthetic import pictures
from benchmarks.timing import seconds_per_call
from benchmarks.training_speed import LABELS_A_CLASS, PAIRS, Step, count_weights

RECIPES: dict[str, dict[str, Any]] = {
    VIT: {"net": "vit_small_patch2_32", "batch_size": 8, "uratio": 1, "num_workers": 4, "ema_m": 0.0}
    | {"optim": "AdamW", "lr": 5e-4, "weight_decay": 5e-4, "layer_decay": 0.5}
    | {"epoch": 200, "num_train_iter": 204_800, "num_warmup_iter": 5_120},
    WRN: {"net": "wrn_28_2", "batch_size": 64, "uratio": 7, "num_workers": 1, "ema_m": 0.999}
    | {"optim": "SGD", "lr": 0.03, "weight_decay": 1e-3, "epoch": 1_024, "num_train_iter": 2**20},
}
"""The values of its `usb_cv` and `classic_cv` files for CIFAR-100, which its wheel leaves out."""
UNUSED = (
    *("aim", "wandb", "torch.utils.tensorboard", "torchaudio", "skimage", "skimage.util", "transformers"),
    *("transformers.data", "transformers.file_utils", "transformers.tokenization_utils_base"),
)
"""It imports these for logging, sound, text and plots. Installed, they would bring another torch."""


def step(bench: Bench, case: str, mixed: bool = False) -> Step:
    """The body of its loop, less the hooks that log, score, save and time, some of which need CUDA."""
    changes: dict[str, Any] = {"batch_size": 2, "uratio": 1, "num_workers": 1} if bench.sizes.quick else {}
    if mixed:
        # Whoever turns this on also sees to it that the loaders keep up. They take three times this.
        changes |= {
            "amp": True,
            "num_workers": max(RECIPES[case]["num_workers"], torch.get_num_threads() // 3),
        }
    algorithm = _fixmatch(bench, case, changes)
    torch.backends.cudnn.benchmark = True
    algorithm.model.to(bench.device).train()
    algorithm.ema_model.to(bench.device)
    algorithm.call_hook("before_run", "EMAHook")
    loaders = algorithm.loader_dict
    batches = zip(loaders["train_lb"], loaders["train_ulb"], strict=True)

    def advance() -> None:
        labeled, unlabeled = next(batches)
        inputs = labeled["x_lb"], labeled["y_lb"], unlabeled["x_ulb_w"], unlabeled["x_ulb_s"]
        algorithm.out_dict, algorithm.log_dict = algorithm.train_step(
            *(each.to(bench.device) for each in inputs)
        )
        algorithm.call_hook("after_train_step", "ParamUpdateHook")
        algorithm.call_hook("after_train_step", "EMAHook")

    sizes = loaders["train_lb"].batch_size, loaders["train_ulb"].batch_size
    return Step(seconds_per_call(advance, bench), count_weights(algorithm.model), *sizes)


def pairs_a_second(bench: Bench) -> float:
    """With a loader's worker for each of ssal's threads."""
    algorithm = _fixmatch(bench, WRN, {})
    from semilearn import get_data_loader

    pool = algorithm.dataset_dict["train_ulb"]
    batches = iter(get_data_loader(algorithm.args, pool, PAIRS, num_workers=torch.get_num_threads()))
    return PAIRS / seconds_per_call(lambda: next(batches), bench)


def _fixmatch(bench: Bench, case: str, changes: dict[str, Any]) -> Any:
    warnings.simplefilter("ignore")
    # Only forked workers inherit the imports below.
    multiprocessing.set_start_method("fork", force=True)
    absent = {name: MagicMock() for name in UNUSED if name not in sys.modules}
    sys.modules.update(absent)
    import semilearn

    for name in absent:
        del sys.modules[name]

    def network(**options: Any) -> torch.nn.Module:
        model = semilearn.get_net_builder(RECIPES[case]["net"], from_name=False)(**options)
        if case == VIT:
            model.blocks = model.blocks[: vit_depth(bench)]
        return model

    classes = bench.sizes.classes
    pixels, labels = pictures(bench.sizes.step_pool, classes)
    settings = {"algorithm": "fixmatch", "dataset": "cifar100", "num_classes": classes, "distributed": False}
    settings |= {"num_labels": LABELS_A_CLASS * classes, **RECIPES[case], **changes}
    with (
        patch("torchvision.datasets.CIFAR100", return_value=SimpleNamespace(data=pixels, targets=labels)),
        # It would run netstat, for a port that only several GPUs use.
        patch("semilearn.lighting.config.get_port", return_value=0),
        redirect_stdout(io.StringIO()),
    ):
        return semilearn.get_algorithm(semilearn.get_config(settings), network, tb_log=None, logger=None)
