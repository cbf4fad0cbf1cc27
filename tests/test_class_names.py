"""Which spellings mean the same class."""

import pytest

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.class_search import ClassSearch
from ssal_cli.labels.names import match_names, new_names, spellings
from ssal_cli.project.classes import Classes
from ssal_cli.project.store import Project


@pytest.mark.parametrize(
    "typed", ["Rød é", "RØD É", " rød\u00a0é ", "rød_é", "rød  e\u0301", "\ufeffrød é\u200b", "Old"]
)
@pytest.mark.parametrize("distinct", [False, True])
def test_another_spelling_means_the_known_class(typed, distinct):
    known = spellings(["rød é", "fox"], {"old": "rød é"})
    assert match_names([typed], known, distinct) == {typed: "rød é"}


def test_an_exact_spelling_wins_and_one_that_fits_several_stops():
    known = spellings(["Ab", "ab", "1", "1.0"])
    assert match_names(known, known) == known
    for typed in ("AB", "1.00"):
        with pytest.raises(UsageError, match="may be the class"):
            match_names([typed], known)


def test_typed_names_join_and_distinct_ones_stay_apart():
    names = ["Fox", "b", "fox", "fox\u00a0"]
    assert list(match_names(names, {}).values()) == ["Fox", "b", "Fox", "Fox"]
    for known in ({}, spellings(["fox"])):
        assert list(match_names(names, known, distinct=True).values()) == ["Fox", "b", "fox", "fox"]
    with pytest.raises(UsageError, match="may be 'Fox' or 'fox'"):
        match_names(names[:3], spellings(["FOX"]), distinct=True)


def test_declared_names_are_new_unless_they_look_just_like_a_known_one():
    assert new_names(["a", "A", "1.0", "b\u00a0c", "a "], ["A", "1", "b c"]) == ["a", "1.0"]


def test_declared_names_stay_apart_on_the_command_line(ssal, features, tmp_path):
    ssal("init", features)
    before = ssal("classes")["classes"]
    assert ssal("classes", "add", "A", "a", "7", "7.0")["classes"] == [*before, "A", "a", "7", "7.0"]
    (tmp_path / "labels.csv").write_text("ssal_id,label\n0,B\n1,b\n2,7.0\n")
    ssal("classes", "add", "B")
    ssal("label", tmp_path / "labels.csv", "--new-class", "b")
    assert [Project(ssal.project).state.label_of(image) for image in range(3)] == ["B", "b", "7.0"]


def classes_of(*names):
    classes = Classes()
    for name in names:
        classes.add(name)
    return classes


SHOP = classes_of(
    "Éponge", "Grünkohl", "grün Kunststoff", "Glass bottle", "cardboard", "can", "type 2", "Rød"
)


@pytest.mark.parametrize(
    ("typed", "first", "sure"),
    [
        ("eponge", "Éponge", True),
        ("rod", "Rød", True),
        ("grun", "Grünkohl", False),
        ("kunst grün", "grün Kunststoff", True),
        ("gla", "Glass bottle", True),
        ("Glass", "Glass bottle", False),
        ("ca", "can", False),
        ("cradboard", "cardboard", False),
        ("board", "cardboard", False),
        ("type 3", None, False),
    ],
)
def test_search_forgives_much_and_is_sure_only_of_what_can_mean_one_class(typed, first, sure):
    found = ClassSearch(SHOP).find(typed)
    assert (SHOP.name(found.classes[0]) if found.classes else None, found.sure, found.new) == (
        first,
        sure,
        typed,
    )


def test_search_names_the_class_that_a_new_one_resembles():
    search = ClassSearch(SHOP)
    assert [search.find(text).resembles for text in ("cardbord", "eponge", "metal")] == [
        "cardboard",
        "Éponge",
        None,
    ]
    assert search.find("can ").new is None


def test_digits_go_to_classes_only_where_they_serve_all_and_begin_no_name():
    def keys(*names, assigned=None):
        classes = classes_of(*names)
        if assigned:
            classes.assign_key(*assigned)
        return {classes.name(each): key for each, key in ClassSearch(classes).keys.items()}

    assert keys("cat", "other", "dog") == {"cat": "1", "dog": "2", "other": "0"}
    assert keys("0", "2", "1") == {"0": "0", "1": "1", "2": "2"}
    assert keys("10 mm", "cat") == {"10 mm": "2", "cat": "3"}
    assert keys(*"abcdefghij", assigned=("j", "4")) == {"j": "4"}
