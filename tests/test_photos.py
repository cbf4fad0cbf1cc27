"""Images as they really are, and folders that change under a project."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from photo_support import FROZEN, answer, by_path, encoded, label_by_folder, predictions, start, truth
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from support import MODES, make_photos

from ssal_cli.commands.add import add
from ssal_cli.commands.init import init
from ssal_cli.commands.label import import_labels
from ssal_cli.common.cache import cache_folder
from ssal_cli.data.images import Images
from ssal_cli.ingest.intake import decoding_of
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.store import Project

HEAD = MODES["head"]


def test_add_never_renumbers_and_twice_changes_nothing(ssal, photos, tmp_path):
    start(ssal, photos)
    before = by_path(ssal)
    make_photos(photos / "aaa", per_class=1, seed=1)
    other = make_photos(tmp_path / "card", per_class=2, seed=2)
    assert ssal("add", photos / "aaa")["added"] == 3
    assert ssal("add", other)["pool"] == 69
    after, journal = by_path(ssal), ssal.journal()
    assert before.items() <= after.items()
    assert (after["aaa/blue/000.png"], after[str(other / "blue/000.png")]) == (60, 63)
    assert [ssal("add", folder)["added"] for folder in (photos, other)] == [0, 0]
    assert ssal.journal() == journal
    moved = other.rename(tmp_path / "card two")
    assert ssal("add", moved)["moved"] == 6
    assert by_path(ssal)[str(moved / "blue/000.png")] == 63


def test_a_moved_folder_and_a_renamed_file_keep_ids_and_labels(ssal, photos, tmp_path):
    start(ssal, photos, train=True)
    labels, moved = Project(ssal.project).state.labels, photos.rename(tmp_path / "moved")
    assert "ssal add" in ssal.fails("select", "--budget", 3)
    (moved / "blue/000.png").rename(moved / "new name.png")
    result = ssal("add", moved)
    assert (result["added"], result["set_aside"], result["model"], result["source"]) == (
        0,
        0,
        "current",
        str(moved),
    )
    assert by_path(ssal)["new name.png"] == 0
    assert Project(ssal.project).state.labels == labels
    shutil.rmtree(tmp_path / "cache")
    assert len(ssal("select", "--budget", 3)["ids"]) == 3


def test_a_changed_file_gets_neither_old_features_nor_the_old_label(ssal, photos, tmp_path):
    for name in ("blue/000.png", "blue/019.png"):
        (photos / name).write_bytes(encoded(Image.open(photos / name), "BMP"))
    start(ssal, photos, train=True)
    original = (photos / "blue/000.png").read_bytes()
    for number, name in enumerate(("blue/000.png", "blue/019.png")):
        # Same size and same time, as after `cp -p`.
        times = (photos / name).stat()
        (photos / name).write_bytes(encoded(Image.new("RGB", (16, 16), (210, 50, number)), "BMP"))
        os.utime(photos / name, ns=(times.st_atime_ns, times.st_mtime_ns))

    assert "blue/000.png" not in predictions(ssal, tmp_path)
    assert "blue/000.png: its content has changed" in ssal.stderr
    assert 19 not in ssal("select", "--budget", 50, "--strategy", "random")["ids"]
    assert ssal("export", "--format", "folders", "--out", tmp_path / "out")["images"] == 8
    assert "has changed" in ssal.fails("label", answer(tmp_path, {19: "red"}))
    assert ssal("train", *HEAD)["labeled"] == 8

    assert ssal("add", photos)["added"] == 2
    row = predictions(ssal, tmp_path)["blue/000.png"]
    assert (row["id"], row["label"], row["source"]) == ("60", "red", "predicted")
    (tmp_path / "old.csv").write_text("path,label\nblue/000.png,blue\n")
    assert "was replaced" in ssal.fails("label", tmp_path / "old.csv")

    (photos / "blue/000.png").write_bytes(original)
    result = ssal("add", photos)
    assert (result["restored"], result["set_aside"], result["labeled"]) == (1, 1, 9)
    assert by_path(ssal)["blue/000.png"] == 0


def test_two_files_that_swap_names_keep_their_own_labels(ssal, photos):
    start(ssal, photos)
    first, second = photos / "blue/000.png", photos / "red/000.png"
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert ssal("add", photos)["moved"] == 2
    assert Project(ssal.project).state.label_of(by_path(ssal)["blue/000.png"]) == "red"


def test_a_file_that_breaks_later_is_skipped_even_without_the_cache(ssal, photos, tmp_path):
    start(ssal, photos)
    (photos / "red/010.png").unlink()
    shutil.rmtree(tmp_path / "cache")
    ssal("train", *HEAD)
    assert "red/010.png" in ssal.stderr
    assert ssal("status")["pool"] == 59


def test_selection_needs_no_labels_or_classes_and_augmentation_is_remembered(ssal, photos, tmp_path):
    ssal("init", photos)
    assert len(set(ssal("select", "--budget", 9, *FROZEN)["ids"])) == 9
    label_by_folder(ssal, tmp_path)
    ssal("train", *HEAD, "--set", "augment.color=false", "--set", "augment.flip=false")
    ssal("select", "--budget", 2)
    ssal("train", *HEAD, "--set", "augment.flip=true")
    augment = Project(ssal.project).state.model.training.settings["augment"]
    assert (augment["color"], augment["flip"]) == (False, True)


def test_the_audit_scores_with_an_interval_and_never_trains(ssal, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "copies")
    (tmp_path / "copies").rename(photos / "copies")
    start(ssal, photos, train=True)
    assert "--audit" in ssal.fails("evaluate")
    audit = ssal("evaluate", "--audit", 10)["ids"]
    assert "no label yet" in ssal.fails("evaluate")
    labels = {image: truth(ssal)[image] for image in audit}
    result = ssal("label", answer(tmp_path, labels))
    assert (result["added"], result["labeled"], result["audited"]) == (10, 9, 10)
    scores, rows = ssal("evaluate"), {int(row["id"]): row for row in predictions(ssal, tmp_path).values()}
    assert (scores["scored_on"], scores["scored"], scores["accuracy"]) == ("audit batch", 10, 1)
    assert scores["baseline"] == {"accuracy": 1, "balanced_accuracy": 1}
    assert 0.55 < scores["interval"][0] < 0.7
    assert set(scores["per_class_recall"]) == set(labels.values())
    assert {rows[image]["source"] for image in audit} == {"given"}

    ssal("label", answer(tmp_path, {audit[0]: "other"}))
    assert ssal("evaluate")["accuracy"] == pytest.approx(0.9, abs=0.05)
    assert ssal("train", *HEAD)["labeled"] == 9
    pool = Project(ssal.project).pool
    out = np.isin(pool.digests, pool.digests[audit])
    picked = ssal("select", "--budget", 120 - 9 - out.sum(), "--strategy", "random")["ids"]
    assert not out[picked].any()


def test_a_held_out_site_and_its_copies_stay_out_of_training(ssal, tmp_path):
    sites = tmp_path / "sites"
    make_photos(sites / "north", 6)
    make_photos(sites / "south", 4, seed=1)
    shutil.copy(sites / "south/red/000.png", sites / "north/red/copy.png")
    assert "no such folder" in ssal.fails("init", sites, "--hold-out", "west")
    result = ssal("init", sites, "--hold-out", "south")
    assert (result["pool"], result["test"]) == (18, 13)
    make_photos(sites / "south/later", 1, seed=2)
    result = ssal("add", sites)
    assert (result["pool"], result["test"]) == (18, 16)
    ssal("select", "--budget", 18, *FROZEN)
    label_by_folder(ssal, tmp_path)
    ssal("train", *HEAD)
    with Path(ssal("evaluate", "--audit", 16)["batch"]).open() as file:
        assert all(row["path"].startswith("south/") or "copy" in row["path"] for row in csv.DictReader(file))
    label_by_folder(ssal, tmp_path)
    scores = ssal("evaluate")
    assert (scores["scored_on"], scores["scored"], scores["labeled"]) == ("held-out folders", 16, 18)
    assert len(predictions(ssal, tmp_path)) == 34


def site(folder, count, seed):
    make_photos(folder, count, side=4, seed=seed)
    return folder


def tag(file):
    """As a photo manager does: other bytes, the same pixels."""
    text = PngInfo()
    text.add_text("Rating", "5")
    file.write_bytes(encoded(Image.open(file), pnginfo=text))


def retouch(file):
    Image.open(file).point(lambda value: value // 2).save(file)


def rename_files(folder):
    for file in list(folder.rglob("*.png")):
        file.rename(file.with_name(f"x{file.name}"))
    return folder


def tag_all(folder):
    for file in folder.rglob("*.png"):
        tag(file)
    return folder


CHANGES = {
    "renamed": lambda south: south.rename(south.with_name("South 2")),
    "renamed with its files": lambda south: rename_files(south.rename(south.with_name("s"))),
    "renamed and tagged": lambda south: tag_all(south.rename(south.with_name("s"))),
    "moved into a site of the pool": lambda south: south.rename(south.parent / "north/south"),
    "moved out of the source": lambda south: south.rename(south.parent.parent / "elsewhere"),
    "copied": lambda south: shutil.copytree(south, south.parent / "backup/south"),
}


@pytest.mark.parametrize("option", ["--hold-out", "--test"])
@pytest.mark.parametrize("change", CHANGES)
def test_what_is_kept_apart_stays_apart_with_all_that_joins_it(ssal, tmp_path, option, change):
    sites = tmp_path / "sites"
    site(sites / "north", 3, 0)
    south = site(sites / "south", 2, 1)
    ssal("init", sites, option, south)
    now = CHANGES[change](south)
    site(now / "later", 3, 2)
    retouch(next((now / "red").iterdir()))
    # One stray copy takes no folder along.
    shutil.copy(next((now / "blue").iterdir()), site(sites / "east", 1, 3) / "blue/copy.png")
    for step in range(2):
        for folder in (sites, now):
            ssal("add", folder)
        pool = Project(ssal.project).pool.paths
        assert len(pool) == 12 and {path.partition("/")[0] for path in pool} == {"north", "east"}
        site(now / f"still later {step}", 1, 4 + step)


def test_a_test_set_inside_the_source_moves_with_it(ssal, tmp_path):
    site(tmp_path / "sites/north", 2, 0)
    ssal("init", tmp_path / "sites", "--test", site(tmp_path / "sites/south", 1, 1))
    moved = (tmp_path / "sites").rename(tmp_path / "moved")
    assert ssal("add", moved).items() >= {"pool": 6, "moved": 9}.items()
    assert not Project(ssal.project).test_set.faults()


def test_two_sites_that_swap_names_keep_their_roles(ssal, tmp_path):
    north, south = site(tmp_path / "sites/north", 2, 0), site(tmp_path / "sites/south", 2, 1)
    ssal("init", tmp_path / "sites", "--hold-out", "south")
    north.rename(tmp_path / "aside"), south.rename(north), (tmp_path / "aside").rename(south)
    site(north / "later", 1, 2), site(south / "later", 2, 3)
    assert ssal("add", tmp_path / "sites").items() >= {"pool": 12, "test": 9}.items()
    assert all(path.startswith("south/") for path in Project(ssal.project).pool.paths)


def test_tags_and_permissions_change_nothing_and_cost_one_reading(ssal, photos, tmp_path, monkeypatch):
    start(ssal, photos, train=True)
    before, features = predictions(ssal, tmp_path), list(cache_folder().rglob("plain*.bin"))
    sizes = [file.stat().st_size for file in features]
    tag_all(photos / "red")
    for file in photos.glob("blue/*"):
        file.chmod(0o600)
    assert predictions(ssal, tmp_path) == before and "Warning" not in ssal.stderr
    with monkeypatch.context() as patch:
        patch.delattr(Catalog, "_read")
        assert ssal("status", "--files")["files"]["changed"] == {}
    assert ssal("label", answer(tmp_path, {45: "red"}))["labeled"] == 10
    assert ssal("train", *HEAD)["labeled"] == 10
    assert ssal("add", photos).items() >= {"added": 0, "set_aside": 0, "model": "current"}.items()
    assert predictions(ssal, tmp_path, photos)["red/000.png"]["id"] == "40"
    assert sizes and [file.stat().st_size for file in features] == sizes


def stored(ssal, path):
    project = Project(ssal.project)
    pool = project.pool
    images = Images(pool.digests, pool.read, decoding_of(project.state))
    return images.pixels(np.array([pool.paths.index(path)]))[0]


def test_a_photo_that_is_turned_keeps_its_id_and_is_shown_turned(ssal, photos, tmp_path):
    start(ssal, photos)
    upright, exif = stored(ssal, "red/000.png"), Image.Exif()
    exif[0x0112] = 3
    Image.open(photos / "red/000.png").save(photos / "red/000.png", exif=exif)
    assert ssal("add", photos).items() >= {"added": 0, "labeled": 9}.items()
    assert np.array_equal(stored(ssal, "red/000.png"), upright[:, ::-1, ::-1])
    assert ssal("label", photos, "--import")["labeled"] == 60


def test_larger_and_deeper_images_are_not_degraded_whenever_they_come(ssal, photos, tmp_path):
    ssal("init", photos)
    Image.effect_noise((640, 480), 50).save(photos / "large.jpg")
    for name, peak in (("deep.png", 4095), ("deep dim.png", 1024)):
        Image.fromarray(np.linspace(0, peak, 256).astype(np.uint16).reshape(16, 16)).save(photos / name)
    ssal("add", photos)
    assert "224 pixels" in ssal.stderr
    at_once = ssal.at(tmp_path / "at once")
    at_once("init", photos)
    for each in (ssal, at_once):
        assert stored(each, "large.jpg").shape == (3, 224, 224)
        assert [stored(each, name).max() for name in ("deep.png", "deep dim.png")] == pytest.approx(
            [255, 64], abs=2
        )


def test_init_says_what_it_leaves_out_or_doubts_with_a_warm_cache_too(ssal, photos, tmp_path):
    Image.new("L", (16, 16), 9).save(photos / "blank.png")
    shutil.copy(photos / "red/000.png", photos / "scan 1.25")
    (photos / "clip.mp4").write_bytes(b"film")
    for name in ("cold", "warm"):
        run = ssal.at(tmp_path / name)
        assert run("init", photos)["pool"] == 62
        for words in ("blank.png, are almost one flat grey", "1 .mp4", "--labels", "duplicates"):
            assert words in run.stderr


def test_a_sources_own_labels_are_spelled_as_an_import_spells_them(ssal, photos, tmp_path):
    cells = ["red fox", "red\u00a0fox", "Red Fox", "deer"]
    rows = "".join(f"photos/red/00{row}.png,{cell}\n" for row, cell in enumerate(cells))
    (tmp_path / "list.csv").write_text(f"path,label\n{rows}", "utf-8")
    assert ssal("init", tmp_path / "list.csv", "--per-class", 1)["classes"] == ["deer", "red fox"]

    test = make_photos(tmp_path / "test", 1, seed=1)
    (test / "red").rename(test / "RED"), (test / "blue").rename(test / "navy")
    other = ssal.at(tmp_path / "other")
    start(other, photos, "--test", test)
    assert "1 of the test set's classes (navy)" in other.stderr


def test_review_finds_the_wrong_label(ssal, photos, tmp_path):
    start(ssal, photos)
    ssal("label", answer(tmp_path, {5: "red"}))
    ssal("train", *HEAD)
    doubts = ssal("review")["doubts"]
    assert [(each["id"], each["label"], each["suggested"]) for each in doubts] == [(5, "red", "blue")]


def test_classes_are_added_renamed_and_merged_in_any_round(ssal, photos, tmp_path):
    test = make_photos(tmp_path / "test", 3, seed=5)
    (test / "empty").mkdir()
    start(ssal, photos, "--test", test, train=True)
    accuracy = ssal("evaluate")["accuracy"]
    assert ssal("classes", "add", "unseen")["labels"]["unseen"] == 0
    assert ssal("classes", "rename", "red", "warm")["classes"] == ["blue", "green", "warm", "unseen"]
    assert ssal("evaluate")["accuracy"] == accuracy > 0.7
    assert ssal("label", tmp_path / "known.csv")["changed"] == 0
    assert "merge" in ssal.fails("classes", "rename", "blue", "Green")
    assert "blue" in ssal.fails("classes", "merge", "bleu", "green")
    assert ssal("classes", "merge", "blue", "green")["labels"] == {"green": 6, "warm": 3, "unseen": 0}
    assert ssal("status")["model"] != "current"
    ssal("train", *HEAD)
    assert set(ssal("evaluate")["per_class_recall"]) == {"green", "warm"}
    assert len(ssal("select", "--budget", 2)["ids"]) == 2


def test_known_class_folders_may_bring_images_of_their_own(ssal, photos, tmp_path):
    known = make_photos(tmp_path / "known", 2, seed=3)
    shutil.copy(photos / "red/007.png", known / "red/renamed.png")
    (known / "red/broken.png").write_bytes(b"no")
    result = ssal("init", photos, "--labels", known, "--pool-size", 20)
    assert (result["pool"], result["labeled"], result["unreadable"]) == (20, 7, 1)
    assert Project(ssal.project).state.label_of(47) == "red"


def test_a_simulation_follows_its_folder_but_takes_no_new_images(ssal, photos, tmp_path):
    ssal("init", photos, "--per-class", 1, "--pool-size", 30)
    assert "simulation" in ssal.fails("add", make_photos(tmp_path / "more", 1, seed=1))
    result = ssal("add", photos.rename(tmp_path / "moved"))
    assert (result["moved"], result["pool"]) == (30, 30)


NAMES = st.sampled_from(["a.png", "b.png", "c.png", "sub/a.png", "sub/d.png"])


@given(st.lists(st.dictionaries(NAMES, st.integers(0, 5), min_size=1), min_size=2, max_size=4))
def test_whatever_happens_to_a_folder_a_label_stays_with_its_picture(tmp_path_factory, layouts):
    folder = tmp_path_factory.mktemp("history")
    root, seen = folder / "photos", {}
    for step, layout in enumerate(layouts):
        shutil.rmtree(root, ignore_errors=True)
        (root / "sub").mkdir(parents=True)
        for name, shade in layout.items():
            Image.new("L", (4, 4), shade).save(root / name)
        if not step:
            init(folder / "project", str(root))
        project = Project(folder / "project")
        add(project, root)
        shades = {
            int(image): layout[path] for image, path in zip(project.pool.ids, project.pool.paths, strict=True)
        }
        assert sorted(project.pool.paths) == sorted(layout) and not project.pool.faults()
        assert all(seen.get(image, shade) == shade for image, shade in shades.items())
        assert project.state.named(project.state.labels) == {
            image: str(shades[image]) for image in shades if image in seen
        }
        import_labels(project, answer(folder, shades))
        seen |= shades
