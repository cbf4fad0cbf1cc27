"""Labels from other tools: each file gives the clean result, or a message that names the cause."""

import csv
import json
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from photo_support import answer, predictions, start
from support import MODES

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.formats import read_answers
from ssal_cli.labels.names import class_of_folder, folder_name
from ssal_cli.labels.typos import likely_meant
from ssal_cli.project.store import Project

ODD_NAMES = ["=1+1", '<b a="x">&amp;', "a/b, c; d", "../up", "$price", "käse 猫", "'quoted'", "100%25"]


def labels(ssal):
    state = Project(ssal.project).state
    return state.named(state.labels)


def choice(*names):
    return {"result": [{"type": "choices", "from_name": "label", "value": {"choices": list(names)}}]}


@pytest.fixture
def cold(ssal, photos):
    """Ids 0 to 19 are blue/000.png and on, 20 to 39 green, 40 to 59 red."""
    (photos / "red/019.png").rename(photos / "red/only one (1).png")
    ssal("init", photos, "--classes", "dog,cat")
    return ssal


CLEAN = {
    "excel.csv": "\ufeffID;Path;Label\r\n1.0;blue\\001.png;Dog \r\n;;\r\n59;;cat\r\n2;;\r\n",
    "titled.tsv": "My labels\n\nFile name\tClass\n./blue/001.png\tdog\nonly one (1).png\tcat\n",
    "elsewhere.csv": "path,label\nC:\\Users\\me\\photos\\blue\\001.png,dog\n"
    "/mnt/photos/red/only one (1).png,cat\n",
    "studio.csv": '"annotation_id","annotator","id","image","choice"\n'
    '7,"a",2,"/data/local-files/?d=photos/blue/001.png","dog"\n8,"a",3,"/data/upload/1/0a1b2c3d-only_one_1.png","cat"\n',
    "min.json": json.dumps(
        [{"id": 2, "ssal_id": "1", "label": "dog"}, {"id": 3, "ssal_id": 59, "label": "cat"}]
    ),
    "full.json": json.dumps(
        [
            {
                "id": 2,
                "data": {"ssal_id": "1"},
                "annotations": [choice("dog"), choice("dog"), {"was_cancelled": True}],
            },
            {"id": 3, "data": {"ssal_id": "59"}, "completions": [choice("cat")]},
            {
                "id": 4,
                "data": {"ssal_id": "5"},
                "annotations": [{"result": []}],
                "predictions": [choice("cat")],
            },
        ]
    ),
    "cvat.xml": '<annotations><image id="0" name="blue/001.png"><tag label="dog"/></image>'
    '<image id="1" name="blue/002.png"/>'
    '<image id="2" name="only one (1).png"><tag label="cat"/></image></annotations>',
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_file_gives_its_labels_and_a_second_import_nothing(cold, tmp_path, name):
    (tmp_path / name).write_bytes(CLEAN[name].encode())
    assert cold("label", tmp_path / name)["added"] == 2
    journal = cold.journal()
    assert cold("label", tmp_path / name)["added"] == 0
    assert (labels(cold), cold.journal()) == ({1: "dog", 59: "cat"}, journal)


REFUSED = [
    ("a.csv", "ssal_id,label\n1,dog\n2,dgo\n", "line 3: 'dgo' looks like a typo of 'dog'"),
    ("a.csv", "ssal_id,label\n1,dog\n1,cat\n", "both 'dog' and 'cat'"),
    ("a.csv", "path,label\n001.png,dog\n", "ambiguous"),
    ("a.csv", "path,label\nother/001.png,dog\n", "no pool image has the path"),
    ("a.csv", "ssal_id,path,label\n2,blue/001.png,dog\n", "id 2 is 'blue/002.png'"),
    ("a.csv", "ssal_id,label\n600,dog\n", "no pool image has the id"),
    ("a.csv", "path,label\nssal-000001-00000000.jpg,dog\n", "another project"),
    ("a.csv", 'ssal_id,label\n1,"do\ng"\n', "control character"),
    ("a.csv", "ssal_id,label\n1,\n", "holds no labels"),
    ("a.csv", "ssal_id,label\n1,käse\n".encode("cp1252"), "CSV UTF-8"),
    ("a.csv", "id,path,label,confidence,source\n1,,dog,0.5,predicted\n", "model's own guess"),
    ("a.xlsx", "PK", "workbook"),
    ("a.json", "[{", "valid JSON"),
    ("a.json", '{"images": [], "categories": []}', "COCO"),
    ("a.json", json.dumps([{"data": {"ssal_id": "1"}, "annotations": [choice("dog", "cat")]}]), "task 1"),
    ("a.json", json.dumps([{"id": 1, "image": "x.png", "label": "dog"}]), "x.png"),
    ("a.xml", '<annotations><image name="blue/001.png"><box/></image></annotations>', "CVAT for images"),
    ("a.zip", "not a zip", "Cannot read"),
]


def test_a_doubtful_file_stops_with_its_cause_and_changes_nothing(cold, tmp_path):
    for name, content, cause in REFUSED:
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        assert cause in cold.fails("label", tmp_path / name)


def test_corrections_are_counted_and_kept_and_new_classes_listed(cold, tmp_path):
    cold("label", answer(tmp_path, {1: "dog"}))
    result = cold("label", answer(tmp_path, {1: "cat", 2: "dogs", 3: "rat"}), "--new-class", "dogs")
    assert (result["added"], result["changed"], result["new_classes"]) == (2, 1, ["dogs", "rat"])
    assert b'[1, "dog"]' in cold.journal()


@pytest.mark.parametrize(
    "pair",
    [
        "dgo dog",
        "dogg dog",
        "cats cat",
        "glas glass",
        "plastik plastic",
        "brd bird",
        "7 007",
        "cardbaord cardboard",
        "red_deer red-deer",
        "dog. dog",
        "\uff44\uff4f\uff47 dog",
    ],
)
def test_slips_are_caught(pair):
    typed, known = pair.split()
    assert likely_meant(typed, [known]) == known


@pytest.mark.parametrize(
    "pair",
    ["rat cat", "car cat", "house mouse", "boat bat", "grade_2 grade_1", "type_b type_a", "12 21",
     "female male", "abnormal normal", "stage_ii stage_i", "cd4- cd4+", "undamaged damaged",
     "plate plain", "黑猫 白猫", "b a"],
)  # fmt: skip
def test_different_names_are_not_typos(pair):
    typed, known = pair.split()
    assert likely_meant(typed, [known]) is None


@given(st.text(min_size=1).filter(str.isprintable) | st.text("./%2F_\\", min_size=1))
def test_any_class_is_one_visible_folder_and_comes_back(name):
    folder = folder_name(name)
    assert "/" not in folder and not folder.startswith(".")
    assert class_of_folder(folder) == name


KEYS = st.sampled_from(
    ["data", "annotations", "result", "value", "choices", "type", "label", "image", "ssal_id"]
)
LEAVES = st.none() | st.integers() | st.sampled_from(["choices", "dog"])


@given(
    st.recursive(
        LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=12
    )
)
def test_any_json_gives_answers_or_a_message(tmp_path_factory, content):
    file = tmp_path_factory.getbasetemp() / "any.json"
    file.write_text(json.dumps(content))
    try:
        assert all(isinstance(each.label, str | None) for each in read_answers(file))
    except UsageError as error:
        assert "any.json" in str(error)


def test_label_studio_gets_only_the_batch_and_brings_back_labels_and_skips(ssal, photos, tmp_path):
    start(ssal, photos, train=True)
    ssal("classes", "add", *ODD_NAMES)
    ids = ssal("select", "--budget", 10)["ids"]
    sent = ssal("send", "label-studio", "--out", tmp_path / "it's out")
    out = Path(sent["out"])
    assert (
        f"DOCUMENT_ROOT='{tmp_path}/it'\"'\"'s out'" in sent["steps"][1]
        and "SERVING_ENABLED=true" in sent["steps"][1]
    )
    offered = [
        each.get("alias", each.get("value")) for each in ElementTree.parse(out / "config.xml").iter("Choice")
    ]
    assert offered[3:] == ODD_NAMES
    tasks = json.loads((out / "tasks.json").read_text())
    assert {out / task["data"]["image"].partition("?d=")[2] for task in tasks} == set(out.glob("images/*"))
    assert all(task["predictions"][0]["result"][0]["value"]["choices"][0] in offered for task in tasks)

    for task, annotation in zip(tasks, [*map(choice, ODD_NAMES), {"was_cancelled": True}], strict=False):
        task["annotations"] = [annotation]
    # Uploaded by hand: renamed, and without the id.
    tasks[0]["data"] = {"image": f"/data/upload/4/9f8e7d6c-{Path(tasks[0]['data']['image']).name}"}
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    result = ssal("label", tmp_path / "export.json")
    assert (result["added"], result["skipped"], result["pending"]) == (8, [ids[8]], 1)
    assert [labels(ssal)[image] for image in ids[:8]] == ODD_NAMES
    assert ids[8] not in ssal("select", "--budget", 42, "--strategy", "random", "--replace")["ids"]


def test_cvat_gets_a_batch_and_brings_back_a_zip_or_class_folders(cold, tmp_path):
    ids = sorted(cold("select", "--budget", 3, "--strategy", "random")["ids"])
    out = Path(cold("send", "cvat")["out"])
    assert [each["name"] for each in json.loads((out / "labels.json").read_text())] == ["dog", "cat"]
    files = sorted(out.glob("images/*"))
    with zipfile.ZipFile(tmp_path / "task.zip", "w") as archive:
        tagged = f'<annotations><image id="0" name="{files[0].name}"><tag label="cat"/></image></annotations>'
        archive.writestr("annotations.xml", tagged)
    assert cold("label", tmp_path / "task.zip")["pending"] == 2
    for file, folder in zip(files, ("cat", "dog", "no_label"), strict=True):
        (tmp_path / "sorted" / folder).mkdir(parents=True)
        shutil.copy(file, tmp_path / "sorted" / folder)
    assert cold("label", tmp_path / "sorted")["added"] == 1
    assert labels(cold) == {ids[0]: "cat", ids[1]: "dog"}


def test_names_stay_text_in_spreadsheets_and_folders_and_survive(ssal, photos, tmp_path):
    (photos / "blue/000.png").rename(photos / "=cmd().png")
    ssal("init", photos)
    ssal("label", answer(tmp_path, dict(enumerate(ODD_NAMES))))
    ssal("train", *MODES["head"])
    rows = predictions(ssal, tmp_path)
    assert rows["'=cmd().png"]["label"] == "'=1+1"
    with (tmp_path / "given.csv").open("w", newline="", encoding="utf-8") as file:
        given = [(path, row["label"]) for path, row in rows.items() if row["source"] == "given"]
        csv.writer(file).writerows([("path", "label"), *given])
    ssal("export", "--format", "folders", "--out", tmp_path / "sorted")
    for name in ("given.csv", "sorted"):
        again = ssal.at(tmp_path / f"from-{name}")
        assert again("init", photos, "--labels", tmp_path / name)["pool"] == 60
        assert labels(again) == dict(enumerate(ODD_NAMES))
