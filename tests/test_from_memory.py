"""Projects from arrays, tensors and data sets."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import Subset, TensorDataset

from ssal_cli.commands.add import add
from ssal_cli.commands.init import init_from_memory
from ssal_cli.common.cache import cache_folder
from ssal_cli.common.errors import UsageError
from ssal_cli.data.images import Images
from ssal_cli.ingest.intake import decoding_of
from ssal_cli.project import hidden
from ssal_cli.project.store import Project
from ssal_cli.sources.decode import Decoding
from ssal_cli.sources.memory import squares

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8)
PIXELS[0] = PIXELS[0] > 127  # So dark that it could pass for fractions.
PLANES = PIXELS.transpose(0, 3, 1, 2)
TENSORS = torch.from_numpy(PLANES) / 255


class Pairs:
    classes = ("fox", "deer")

    def __len__(self):
        return len(PIXELS)

    def __getitem__(self, row):
        return Image.fromarray(PIXELS[row]), row % 2


def stored_pixels(folder):
    project = Project(folder)
    pool = project.pool
    return Images(pool.digests, pool.read, decoding_of(project.state)).pixels(np.arange(len(pool)))


def given(folder):
    state = Project(folder).state
    return state.named(state.labels)


FORMS = {
    "channels last": PIXELS,
    "channels first": PLANES,
    "floats to 255": PIXELS.astype(float),
    "tensor": TENSORS,
    "tensor data set": TensorDataset(TENSORS),
    "pairs": Pairs(),
    "records": [{"image": Image.fromarray(each).convert("RGBA"), "label": "a"} for each in PIXELS],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels_in_a_project_that_stands_alone(tmp_path, form):
    init_from_memory(tmp_path / "made", FORMS[form])
    shutil.rmtree(cache_folder())
    assert np.array_equal(stored_pixels((tmp_path / "made").rename(tmp_path / "moved")), PLANES)
    assert np.array_equal(np.concatenate(list(squares(FORMS[form], Decoding(8), 4))), PLANES)
    assert {path.name for path in tmp_path.iterdir()} == {"moved", "cache"}


@pytest.mark.parametrize(("peak", "dtype"), [(4095, np.uint16), (31, float)])
def test_other_ranges_share_one_scale(tmp_path, peak, dtype):
    init_from_memory(tmp_path / "project", (PIXELS[..., 0] * (peak / 255)).astype(dtype))
    assert np.abs(stored_pixels(tmp_path / "project")[:, 1].astype(int) - PIXELS[..., 0]).max() <= 1


def test_files_can_join_images_from_memory(photos, tmp_path):
    init_from_memory(tmp_path / "project", PIXELS)
    assert [add(Project(tmp_path / "project"), photos)["added"] for _ in range(2)] == [60, 0]
    assert stored_pixels(tmp_path / "project").shape == (66, 3, 16, 16)


def test_labels_are_given_or_hidden(tmp_path):
    init_from_memory(tmp_path / "some", PIXELS, ["fox", None, -1, float("nan"), "", "deer"])
    assert given(tmp_path / "some") == {0: "fox", 5: "deer"}
    init_from_memory(tmp_path / "rows", Pairs(), {3: 0})
    assert given(tmp_path / "rows") == {3: "fox"}
    result = init_from_memory(
        tmp_path / "hidden", Subset(Pairs(), range(5)), per_class=1, test=Subset(Pairs(), [4, 5])
    )
    assert (result["simulation"], result["pool"], result["test"], result["labeled"]) == (True, 4, 2, 2)
    assert hidden.reveal(tmp_path / "hidden", "pool") == ["fox", "deer", "fox", "deer"]


def test_features_come_as_a_matrix_or_as_a_data_set(tmp_path):
    features, labels = torch.arange(12.0).reshape(4, 3), torch.tensor([1, -1, 0, -1])
    init_from_memory(tmp_path / "matrix", features.bfloat16().requires_grad_(), labels, classes=["a", "b"])
    init_from_memory(tmp_path / "pairs", TensorDataset(features, labels), classes=["a", "b"])
    for name in ("matrix", "pairs"):
        assert np.array_equal(Project(tmp_path / name).pool.features(), features.numpy())
        assert given(tmp_path / name) == {0: "b", 2: "a"}


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (TENSORS * 4 - 2, {}, "Normalize"),
        (PIXELS[0], {}, "single image"),
        (np.zeros((2, 5, 8, 8)), {}, "1, 3 or 4 channels"),
        ([PIXELS[0], 7], {}, "image 1"),
        ([], {}, "no images"),
        (PIXELS, {"labels": [0, 1]}, "2 labels for 6 rows"),
        (PIXELS, {"labels": {6: "a"}}, "row 6"),
        (PIXELS, {"labels": np.eye(6)}, "name or a whole number"),
        (Pairs(), {"classes": ["one"]}, "no place among"),
        (PIXELS, {"test": np.ones((2, 3)), "test_labels": [0, 1]}, "both be images"),
    ],
)
def test_bad_data_is_refused_and_leaves_nothing(tmp_path, data, options, cause):
    with pytest.raises(UsageError, match=cause):
        init_from_memory(tmp_path / "project", data, **options)
    assert not list(tmp_path.iterdir())
