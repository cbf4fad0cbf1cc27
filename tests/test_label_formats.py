"""Label files as other tools write them, read and matched without a project."""

import json

import pytest
from PIL import Image

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.answer import answers_in, sent_name
from ssal_cli.labels.answers import Matcher
from ssal_cli.labels.finder import Finder
from ssal_cli.labels.formats import read_answers
from ssal_cli.sources.decode import digest_of
from ssal_cli.sources.tables import read_table

POOL = ["day/a.jpg", "day/b.jpg", "night/c.jpg"]
WANTED = {"day/a.jpg": "fox", "day/b.jpg": "deer"}
NUMBERS = sorted(f"{number}.png" for number in range(1, 41))
"""1.png has the id 0, 10.png the id 1, and so on."""


@pytest.fixture
def read(tmp_path):
    """Writes a label file, and gives its classes by path."""

    def read(content, name="a.csv", pool=POOL, classes=(), batches=None, root="photos", **options):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        ids = range(len(pool))
        finder = Finder(ids, pool, ids, str(tmp_path / root), batches=batches)
        matched = Matcher(finder, classes, **options).match(read_answers(file), file)
        return {pool[image]: label for image, label in matched.items()}

    return read


def cvat(*images):
    body = "".join(f'<image id="0" name="{name}">{tags}</image>' for name, tags in images)
    return f"<annotations>{body}</annotations>"


def tag(label, source="manual", **attributes):
    inner = "".join(f'<attribute name="{name}">{value}</attribute>' for name, value in attributes.items())
    return f'<tag label="{label}" source="{source}">{inner}</tag>'


def task(path, field="annotations", **choices):
    result = [{"from_name": name, "value": {"choices": [label]}} for name, label in choices.items()]
    return {"id": 1, "data": {"captured": path, "site": "north"}, field: [{"result": result}]}


ORDINARY = {
    "kaggle.csv": "id,breed\na,fox\nb,deer\n",
    "kaggle-names.csv": "Id,Category\na.jpg,fox\nb.JPG,deer\n",
    "image-id.csv": "id,image_id,width,kind\n1,a,9,fox\n2,b,9,deer\n",
    "own-id.csv": "id,filename,Species,notes\n1,a.jpg,fox,\n2,b.jpg,deer,dark\n",
    "own-id-any-title.csv": "id,Aufnahme,class\n1,a.jpg,fox\n0,b.jpg,deer\n",
    "no-header.csv": "day/a.jpg,fox\nday/b.jpg,deer\n",
    "no-header-reversed.csv": "My labels\n\nfox;a.jpg\ndeer;b.jpg\n",
    "no-header-no-extension.tsv": "a\tfox\nb\tdeer\n",
    "german.csv": "sep=;\nBild;Art\na.jpg;fox\nb.jpg;deer\n",
    "german-no-extension.csv": "Bild;Art\na;fox\nb;deer\n",
    "pandas.csv": ",file,label,pred\n0,a.jpg,fox,deer\n1,b.jpg,deer,fox\n",
    "one-hot.csv": "filename, deer, fox, Unlabeled\na.jpg, 0, 1, 0\nb.jpg, 1, 0, 0\nc.jpg, 0, 0, 1\n",
    "roboflow.csv": f"filename,deer,fox\na_jpg.rf.{'a' * 32}.jpg,0,1\nb_jpg.rf.{'b' * 32}.jpg,1.0,0.0\n",
    "timelapse.csv": "RootFolder,File,RelativePath,DeleteFlag,Count,Species\n"
    "photos,a.jpg,day,false,1,fox\nphotos,b.jpg,day,false,2,deer\nphotos,d.AVI,day,false,1,fox\n",
    "directory.csv": "Directory,FileName,Species\nD:\\photos\\day,a.jpg,fox\nD:\\photos\\day\\,b.jpg,deer\n",
    "merged.csv": "filePath,fileName,scientificName,classificationMethod\n"
    "day/a.jpg,a.jpg,fox,human\nday/b.jpg,b.jpg,deer,\nnight/c.jpg,c.jpg,fox,machine\n",
    "studio.csv": "annotation_id,annotator,captured,id,kind,lead_time\n"
    "1,1,https://example.org/photos/day/a.jpg,2,fox,1.5\n2,1,/data/upload/1/0a1b2c3d-b.jpg,3,deer,2\n",
    "photos/day/metadata.jsonl": '{"file_name": "a.jpg", "label": "fox"}\n\n'
    '{"file_name": "b.jpg", "label": ["deer"]}\n',
    "mapping.json": WANTED,
    "studio.json": [
        task("/data/local-files/?d=photos/day/a.jpg", species="fox", quality="good"),
        task("s3://bucket/photos/day/b.jpg", species="deer"),
        task("night/c.jpg", "predictions", species="deer"),
    ],
    "attribute.xml": cvat(("a.jpg", tag("animal", art="fox")), ("b.jpg", tag("animal", art="deer"))),
    "other-attribute.xml": cvat(("a.jpg", tag("fox", sex="f")), ("b.jpg", tag("deer", sex="m"))),
    "prefix.xml": cvat(("share/task/day/a.jpg", tag("fox")), ("share/task/day/b.jpg", tag("deer"))),
    "suggested.xml": cvat(
        (sent_name(0, 0), tag("deer", "auto") + tag("fox")),
        (sent_name(1, 1), tag("deer", "file", checked="true")),
        (sent_name(2, 2), tag("deer", "file", checked="false")),
    ),
}


@pytest.mark.parametrize("name", ORDINARY)
@pytest.mark.parametrize("batches", [None, []])
def test_an_ordinary_file_gives_its_labels(read, name, batches):
    assert read(ORDINARY[name], name, batches=batches) == WANTED


DOUBTFUL = [
    ("a.csv", "file,site,kind\na.jpg,north,fox\n", "may be in 'site' or 'kind'"),
    ("a.csv", "file,class,species\na.jpg,Mammalia,fox\n", "may be in 'class' or 'species'"),
    ("a.csv", "file,prediction\na.jpg,fox\n", "a model's output"),
    ("a.csv", "file,kind,confidence\na.jpg,fox,0.9\n", "a model's output"),
    ("a.csv", "id,path,label,confidence,source,next\n0,day/a.jpg,fox,0.9,predicted,deer\n", "own guess"),
    ("a.csv", "path,label,kind\nday/a.jpg,,fox\n", "holds no labels"),
    ("a.csv", "filename,deer,fox\na.jpg,1,1\n", "both 'deer' and 'fox'"),
    ("a.csv", "file,deer,fox\na,1,0\nb,0,1\nc,0,x\n", "line 4: 'fox' must be 0 or 1"),
    ("a.csv", "1,2\n0,1\n", "Give it a header"),
    ("a.csv", "id,label\n1,fox\n", "given out no ids yet"),
    ("a.csv", "image_id,label\n1,fox\n", "no pool image has the path '1'"),
    ("a.csv", "file,label\nnight/a.jpg,fox\n", "though there is 'day/a.jpg'"),
    ("a.csv", "file,label\nphotos2/day/a.jpg,fox\n", "no pool image"),
    ("a.csv", "file,label\nx/day/a.jpg,fox\ny/day/b.jpg,fox\n", "no pool image"),
    ("a.json", [task("a.jpg", "predictions", kind="fox")], "only a machine's suggestions"),
    ("a.json", [task("a.jpg", kind="fox", light="dim")], "may be in 'kind' or 'light'"),
    ("a.jsonl", '{"file_name": "a.jpg", "label": "fox"}\n{"file', "line 2"),
    ("a.xml", cvat(("a.jpg", tag("fox", "auto"))), "only a machine's suggestions"),
    ("a.xml", cvat(("a.jpg", tag("x", p="1", q="2")), ("b.jpg", tag("x", p="3", q="4"))), "'p' or 'q'"),
]


@pytest.mark.parametrize(("name", "content", "cause"), DOUBTFUL)
def test_a_doubtful_file_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(UsageError, match=cause):
        read(content, name)


def test_camtrap_observations_are_joined_to_their_media(read, tmp_path):
    observations = (
        "observationID,mediaID,observationType,scientificName,classificationMethod\n"
        "1,m1,animal,Vulpes vulpes,human\n2,m2,blank,NA,\n3,m3,animal,Sus scrofa,machine\n"
        "4,,animal,Sus scrofa,human\n5,m3,unclassified,,\n"
    )
    with pytest.raises(UsageError, match=r"media\.csv"):
        read(observations, "observations.csv")
    (tmp_path / "media.csv").write_text(
        "mediaID,fileName,filePath\nm1,x.jpg,day/a.jpg\nm2,b.jpg,https://example.org/7/\nm3,c.jpg,night/c.jpg\n"
    )
    wanted = {"day/a.jpg": "Vulpes vulpes", "day/b.jpg": "blank"}
    assert read(observations, "observations.csv") == read({}, "datapackage.json") == wanted
    assert read_table(tmp_path / "media.csv", [("path",)])[0].cells["path"] == "day/a.jpg"


def test_paths_may_start_at_the_label_file(read):
    pool = ["1.png", "test/1.png", "test/2.png", "test/3.png", "train/1.png", "train/2.png"]
    one, both = "file_name,label\n1.png,fox\n", "file_name,label\n1.png,fox\n2.png,fox\n"
    assert list(read(one, "photos/train/metadata.csv", pool)) == ["train/1.png"]
    assert list(read(both, "photos/train/a.csv", pool)) == ["train/1.png", "train/2.png"]
    assert list(read("id,label\n3,fox\n", "photos/a.csv", pool)) == ["test/3.png"]
    for content, cause in ((one, "ambiguous"), (both + "3.png,fox\n", "no pool image")):
        with pytest.raises(UsageError, match=cause):
            read(content, "photos/train/a.csv", pool)


def test_labels_of_another_folder_do_not_fall_to_namesakes(tmp_path):
    for folder, colour in (("pool", "red"), ("copy", "red"), ("other", "blue")):
        (tmp_path / folder).mkdir()
        Image.new("RGB", (4, 4), colour).save(tmp_path / folder / "a.png")
        (tmp_path / folder / "l.csv").write_text("file,label\na.png,fox\n")
    (tmp_path / "l.csv").write_text("file,label\nother/a.png,fox\n")
    digest = digest_of((tmp_path / "pool/a.png").read_bytes())
    matcher = Matcher(Finder([0], ["a.png"], [digest], str(tmp_path / "pool")), [])
    assert matcher.match(read_answers(tmp_path / "copy/l.csv"), tmp_path / "copy/l.csv") == {0: "fox"}
    for file, cause in (("other/l.csv", "another picture"), ("l.csv", "no pool image")):
        with pytest.raises(UsageError, match=cause):
            matcher.match(read_answers(tmp_path / file), tmp_path / file)


def by_id(*numbers, title="id"):
    return f"{title},label\n" + "".join(f"{number},fox\n" for number in numbers)


def test_numbers_are_file_names_where_they_cannot_be_ids(read):
    assert list(read(by_id(1, 2), pool=NUMBERS)) == ["1.png", "2.png"]
    assert list(read(by_id(1, 40), pool=NUMBERS, batches=[])) == ["1.png", "40.png"]
    assert list(read(by_id(1, title="file"), pool=NUMBERS, batches=[[1]])) == ["1.png"]
    assert list(read(by_id("01"), pool=["01.png", "02.png"], batches=[])) == ["01.png"]
    assert list(read(by_id("1.0"), pool=["01.png", "02.png"])) == ["01.png"]


def test_numbers_are_ids_where_that_is_certain(read):
    for batches in ([[1, 2, 3]], [[1, 9], [2, 8]]):
        assert list(read(by_id(1, 2, 1), pool=NUMBERS, batches=batches)) == ["10.png", "11.png"]
    assert list(read(by_id(1, title="ssal_id"), pool=NUMBERS)) == ["10.png"]
    assert list(read(by_id(1), batches=[])) == ["day/b.jpg"]
    assert list(read(by_id(1), pool=["row/0", "row/1"])) == ["row/1"]


@pytest.mark.parametrize(
    ("pool", "batches"),
    [
        (NUMBERS, []),
        (NUMBERS, [[1, 7]]),
        (NUMBERS, [range(30)]),
        (["IMG_0001.JPG", "IMG_0002.JPG", "IMG_0003.JPG"], []),
        (["test/1.png", "test/2.png", "train/1.png", "train/2.png"], []),
    ],
)
def test_numbers_that_may_be_either_show_both_readings(read, pool, batches):
    with pytest.raises(UsageError, match=f"1 may be ssal's id of '{pool[1]}', or stand for the file"):
        read(by_id(1, 2), pool=pool, batches=batches)


def test_a_batch_whose_ids_were_sorted_alone_is_refused(read):
    with pytest.raises(UsageError, match=r"id 0 is 'day/a\.jpg', not 'day/b\.jpg'"):
        read("id,path,label\n0,day/b.jpg,fox\n1,day/a.jpg,deer\n", batches=[[1, 0]])


@pytest.mark.parametrize(
    "pair",
    ["1-2 2-Jan", "1-2 01.Feb", "1-2 1/2/2027", "1/2 2027-01-02", "10-20 Oct-20", "SEPT2 2-Sep",
     "1e5 1.00E+05", "1e5 100000", "123456789012 1.23457E+11", "1.10 1.1", "1.5 1,5", "007 7",
     "3:30 03:30:00", "50% 50.00%"],
)  # fmt: skip
def test_a_name_that_a_spreadsheet_has_rewritten_is_no_new_class(read, pair):
    known, saved = pair.split()
    content = f"file;label\na.jpg;{saved}\n"
    with pytest.raises(UsageError, match=f"what a spreadsheet makes of '{known}'"):
        read(content, classes=[known])
    assert read(content, classes=[known, saved], as_written=[saved]) == {"day/a.jpg": saved}


def test_numbers_of_one_value_stay_apart_if_the_file_has_kept_them(read):
    classes = ["1.1", "1.10", "1-2"]
    assert list(read("a.jpg,1.1\nb.jpg,1.10\nc.jpg,2-1\n", classes=classes).values()) == [
        "1.1",
        "1.10",
        "2-1",
    ]
    with pytest.raises(UsageError, match=r"makes of '1\.10'"):
        read("a.jpg,1.1\nb.jpg,1.1\n", classes=classes)


def test_typed_spellings_join_and_picked_ones_stay_apart(read):
    assert list(read("a.jpg,A\nb.jpg,a\n").values()) == ["A", "A"]
    assert list(read("a.jpg,A\nb.jpg,a\n", classes=["a", "A"]).values()) == ["A", "a"]
    assert list(read(cvat(("a.jpg", tag("A")), ("b.jpg", tag("a"))), "a.xml", classes=["A"]).values()) == [
        "A",
        "a",
    ]


def test_a_dict_is_matched_like_a_file():
    matcher = Matcher(Finder(range(40), NUMBERS, range(40), batches=[]), ["fox"])
    assert matcher.match(answers_in({1: "Fox", "1.png": 7})) == {1: "fox", 0: "7"}
    for labels, cause in (({1: "fxo"}, "typo"), ({99: "fox"}, "no pool image"), ({1: None}, "must be text")):
        with pytest.raises(UsageError, match=cause):
            matcher.match(answers_in(labels))
