"""That methods learn, on data where a head at the labels' class means fails."""

import numpy as np
import pytest
import torch
from method_support import accepts

from ssal_cli.config.resolve import resolve
from ssal_cli.data.batch import Task
from ssal_cli.methods import METHODS
from ssal_cli.testing.methods import Clusters
from ssal_cli.training.trainer import Trainer

CLASSES = 4


def accuracy(pool, labels, name, settings):
    """On the images without a label. The first rows are the labelled ones."""
    settings = {"ssl": name, "preset": "fast", "device": "cpu", "precision": "float32"} | settings
    settings |= {"network.adapter_width": 32, "head.labeled_batch": 16, "head.unlabeled_ratio": 4}
    settings |= {"method.rounds": 1} if accepts(name, "rounds") else {}
    rows = torch.arange(labels)
    task = Task(CLASSES, len(pool), rows, rows % CLASSES)
    logits = Trainer(resolve(settings), task, pool, None, torch.device("cpu")).run().predictor.pool().logits
    return (logits.argmax(1).numpy() == pool.truth)[labels:].mean()


def untrained(pool, labels):
    return accuracy(pool, labels, "supervised", {"steps": 1, "head.head_rate": 0, "head.adapter_rate": 0})


@pytest.fixture(scope="module")
def opposed():
    """Each class is two opposite clusters, so its mean says nothing and only a trained adapter can tell."""
    pool = Clusters(CLASSES, 160, noise=0.3)
    pool._points[np.arange(160) // CLASSES % 2 == 1] *= -1
    assert untrained(pool, 32) < 0.55
    return pool


@pytest.mark.parametrize("name", METHODS)
def test_a_method_learns_what_no_class_mean_shows(opposed, name):
    rates = {"head.adapter_rate": 0.02, "head.head_rate": 0.02}
    assert accuracy(opposed, 32, name, {"steps": 30} | rates) > 0.9


@pytest.mark.parametrize("name", ["auto", "fixmatch", "freematch"])
def test_unlabelled_images_beat_supervised_training(name):
    """The clusters are so wide that one label says little of its class, and a thousand images say much."""
    pool = Clusters(CLASSES, 1000, noise=2.5)
    alone = max(untrained(pool, CLASSES), accuracy(pool, CLASSES, "supervised", {"steps": 150}))
    assert alone < 0.7
    assert accuracy(pool, CLASSES, name, {"steps": 150}) > alone + 0.2
    assert accuracy(pool, CLASSES, name, {"steps": 150, "method.weight": 0}) < alone + 0.1
