"""A program that calls ssal finds its process as it left it."""

import random

import numpy as np
import pytest
import torch
from support import python

from ssal_cli.compute.devices import exact_float32
from ssal_cli.compute.host import left_as_found
from ssal_cli.testing.methods import tiny_trainer


def seed_all():
    torch.manual_seed(5)
    np.random.seed(5)
    random.seed(5)


def draw_from_all():
    return torch.rand(()).item(), np.random.random(), random.random()


def test_generators_threads_and_gradient_mode_come_back():
    seed_all()
    expected, threads = draw_from_all(), torch.get_num_threads()
    seed_all()
    with torch.inference_mode():
        with left_as_found():
            tiny_trainer("fixmatch", "full", steps=1).run()
            draw_from_all()
            torch.set_num_threads(threads + 1)
        assert not torch.is_grad_enabled()
    assert (draw_from_all(), torch.get_num_threads()) == (expected, threads)


def test_torch_is_not_loaded_for_it_and_not_left_seeded():
    script = """
import sys
from ssal_cli.compute.host import left_as_found
with left_as_found():
    assert "torch" not in sys.modules
    import torch
    torch.manual_seed(5)
assert torch.initial_seed() != 5
"""
    run = python("-c", script)
    assert run.returncode == 0, run.stderr


def test_tf32_is_off_inside_and_back_after_an_error():
    with pytest.raises(KeyError), exact_float32():
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
        raise KeyError
    assert torch.backends.cudnn.allow_tf32
