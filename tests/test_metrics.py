import numpy as np
import pytest

from ssal_cli.reporting.metrics import pseudo_label_quality, score


def test_scores_of_a_case_worked_by_hand():
    logits = np.log([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.45, 0.55]])
    result = score(logits, ["a", "b"], ["a", "b", "b", "never labelled"])
    assert result["per_class_recall"] == {"a": 1, "b": 0.5, "never labelled": 0}
    assert (result["accuracy"], result["balanced_accuracy"], result["top5_accuracy"]) == (0.5, 0.5, 0.75)
    assert result["calibration_error"] == pytest.approx((0.8 + 0.3 + 0.55) / 4)


def test_top_five_ends_at_the_fifth_class():
    assert score(-np.tile(np.arange(7.0), (2, 1)), list("abcdefg"), ["e", "f"])["top5_accuracy"] == 0.5


def test_impurity_counts_only_the_images_that_were_used():
    right = np.array([True, False, False, False])
    assert pseudo_label_quality(right, np.array([1.0, 1, 0, 0])) == {"mask_rate": 0.5, "impurity": 0.5}
    assert pseudo_label_quality(right, np.zeros(4)) == {"mask_rate": 0, "impurity": None}
