"""The disk: the cache stays within its limit, lists of images do not pile up, and `clean` frees the rest."""

import os

import numpy as np
from photo_support import label_by_folder, predictions, start
from support import MODES, make_photos

from ssal_cli.common.cache import ArrayCache, _shares, cache_folder, remembered_array
from ssal_cli.project.store import Project


def size_of(*folders):
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())


def test_clean_frees_what_it_says_and_no_result_changes(ssal, photos, tmp_path):
    start(ssal, photos)
    ssal("train", *MODES["lora"])
    ssal("select", "--budget", 3, "--strategy", "random")
    label_by_folder(ssal, tmp_path)
    ssal("add", make_photos(photos / "more", 1, seed=1))
    ssal("train", *MODES["head"])
    old, mine = tmp_path / "cache/v1/images/side16-white65535.bin", tmp_path / "cache/v1/images/mine.jpg"
    old.parent.mkdir(parents=True)
    for path in (old, mine):
        path.write_bytes(b"12345")
    expected, folders = predictions(ssal, tmp_path), (tmp_path / "cache", ssal.project)
    before = size_of(*folders)

    shown = ssal("clean", "--dry-run")["kinds"]
    assert size_of(*folders) == before and len(shown) == 5 and min(shown.values()) > 0
    freed = ssal("clean", "--keep-features")["bytes"]
    assert freed == before - size_of(*folders) and (old.exists(), mine.exists()) == (False, True)
    assert list(ssal.at(tmp_path / "none")("clean")["kinds"]) == ["features and graphs"]
    assert ssal("clean")["bytes"] == 0
    assert predictions(ssal, tmp_path) == expected


def test_many_adds_leave_few_lists_and_an_older_reader_keeps_its_own(ssal, photos):
    ssal("init", photos)
    reader = Project(ssal.project)
    for number in range(5):
        make_photos(photos / f"day-{number}", 1, seed=number + 1)
        ssal("add", photos / f"day-{number}" if number % 2 else photos)
    assert len(list(ssal.project.glob("images/*"))) == 2
    assert (len(reader.pool.paths), len(Project(ssal.project).pool.paths)) == (60, 75)


def test_a_full_cache_drops_images_and_the_oldest_features(monkeypatch):
    monkeypatch.setenv("SSAL_CACHE_GB", "0.00004")  # 30,000 bytes for images, and 10,000 for the rest.
    for age, name in enumerate("abc"):
        remembered_array(f"graphs/{name}.npz", lambda: np.zeros(2500, np.uint8))
        os.utime(cache_folder() / f"graphs/{name}.npz", (age, age))
    _shares.cache_clear()  # As in a later process.
    remembered_array("graphs/a.npz", list)
    remembered_array("graphs/d.npz", lambda: np.zeros(2500, np.uint8))
    assert sorted(path.stem for path in cache_folder().glob("graphs/*")) == ["a", "c", "d"]

    def take_in(keys):
        _shares.cache_clear()
        cache = ArrayCache("images/side8.bin", (988,), np.uint8)
        for key in keys:
            cache.append_new(np.array([key], np.uint64), np.full((1, 988), key))
        return cache

    cache, keys = take_in(range(50)), np.arange(50, dtype=np.uint64)
    assert cache.keys().tolist() == list(range(30))
    assert (cache.fetch(keys, lambda missing: [np.tile(missing[:, None], 988)])[:, 0] == keys).all()
    assert take_in([70, 71]).keys().tolist() == [70, 71]
    assert len(list(cache_folder().glob("graphs/*"))) == 3
