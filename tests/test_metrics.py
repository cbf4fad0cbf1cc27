import h5py
import numpy as np
import pytest
from scipy.special import softmax
from support import QUICK, make_features

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.reporting.interval import Sample
from ssal_cli.reporting.metrics import class_scores, margin_error, pseudo_error, pseudo_label_quality, score


def predicted(logits, classes):
    return Prediction(list(classes), logits, np.zeros(len(logits)))


def test_scores_of_a_case_worked_by_hand():
    logits = np.log([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.45, 0.55]])
    result = score(predicted(logits, "ab"), ["a", "b", "b", "never labelled"])
    assert result["per_class_recall"] == {"a": 1, "b": 0.5, "never labelled": 0}
    assert (result["accuracy"], result["balanced_accuracy"], result["top5_accuracy"]) == (0.5, 0.5, 0.75)
    assert result["confusions"] == [("b", "a", 1), ("never labelled", "b", 1)]
    assert result["calibration_error"] == pytest.approx((0.8 + 0.3 + 0.55) / 4)


def test_weighted_scores_of_a_case_worked_by_hand():
    case = predicted(np.eye(2)[[0, 0, 1, 1]], "ab"), list("abbb"), Sample(np.array([9.0, 9, 1, 1]))
    assert score(*case)["accuracy"] == pytest.approx(11 / 20)
    rare = class_scores(*case)["b"]
    assert [rare["precision"][key] for key in ("estimate", "right", "images")] == [1, 2, 2]
    assert [rare["recall"][key] for key in ("estimate", "right", "images")] == [pytest.approx(2 / 11), 2, 3]


def test_top_five_ends_at_the_fifth_class():
    assert score(predicted(-np.tile(np.arange(7.0), (2, 1)), "abcdefg"), ["e", "f"])["top5_accuracy"] == 0.5


def test_impurity_counts_only_the_images_that_were_used():
    right = np.array([True, False, False, False])
    assert pseudo_label_quality(right, np.array([1.0, 1, 0, 0])) == {"mask_rate": 0.5, "impurity": 0.5}
    assert pseudo_label_quality(right, np.zeros(4)) == {"mask_rate": 0, "impurity": None}


def test_the_error_terms_of_a_case_worked_by_hand():
    case = predicted(np.log([[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]]), "ab"), ["a", "b", "never labelled"]
    assert pseudo_error(*case) == pytest.approx(2 / 3)
    assert margin_error(*case) == pytest.approx((0 + 0.6 + 0.7) / 3)


def test_evaluate_measures_the_error_terms_on_the_unlabelled_images(ssal, tmp_path):
    ssal("init", make_features(tmp_path / "hard.npz", noise=1.5), "--per-class", 4)
    with h5py.File(ssal("train", *QUICK, "--set", "features.ready_dropout=0")["embeddings"]) as file:
        rest = ~np.isin(file["ids"], file["labeled_ids"])
        beliefs, truth = softmax(file["logits"][()][rest], 1), file["ids"][()][rest] % 5
    result = ssal("evaluate")
    assert 0 < result["pseudo_error"] == pytest.approx((beliefs.argmax(1) != truth).mean())
    margins = beliefs.max(1) - beliefs[np.arange(len(truth)), truth]
    assert result["margin_error"] == pytest.approx(margins.mean(), abs=1e-4)
