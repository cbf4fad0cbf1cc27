"""Which spellings mean the same class."""

import pytest

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.names import match_names, new_names, spellings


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
