"""Steps that the tests of real labelling share. The folders of `make_photos` stand in for the person."""

import csv
import io

from support import COLORS, MODES

from ssal_cli.project.store import Project

FROZEN = ("--preset", "fast", "--backbone", "test_resnet", "--weights", "random", "--image-size", "16")
"""Needs no download, and can select before any training."""


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def start(ssal, photos, *options, train=False):
    """A real project with three labels of each colour."""
    known = photos.parent / "known.csv"
    known.write_text(
        "path,label\n" + "".join(f"{name}/00{n}.png,{name}\n" for name in COLORS for n in range(3))
    )
    ssal("init", photos, "--labels", known, *options)
    if train:
        ssal("train", *MODES["head"])


def by_path(ssal):
    images = Project(ssal.project).images
    return dict(zip(images.paths, images.ids.tolist(), strict=True))


def truth(ssal):
    return {image: path.split("/")[-2] for path, image in by_path(ssal).items()}


def answer(folder, labels):
    with (folder / "answers.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("ssal_id", "label"), *labels.items()])
    return folder / "answers.csv"


def label_by_folder(ssal, folder):
    known = truth(ssal)
    return ssal(
        "label", answer(folder, {image: known[image] for image in Project(ssal.project).state.pending})
    )


def predictions(ssal, folder, *source):
    ssal("predict", *source, "--out", folder / "predicted.csv")
    with (folder / "predicted.csv").open(newline="", encoding="utf-8") as file:
        return {row["path"]: row for row in csv.DictReader(file)}
