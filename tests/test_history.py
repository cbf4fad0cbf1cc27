"""Undo takes back one edit, and nothing that came after it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssal_cli.common.errors import UsageError
from ssal_cli.labels import class_edits as edits
from ssal_cli.project.events import EVENT, Answered, ModelTrained
from ssal_cli.project.images import Created, ImagesChanged
from ssal_cli.project.state import State
from ssal_cli.project.undo import reverse

NAMES = ["a", "b", "c", "d"]


class Replay:
    def __init__(self):
        self.state = State()
        first = {"source": "", "simulation": False, "seed": 0, "side": 8, "white": 255, "parts": []}
        self.state.apply(Created(**first, classes=NAMES[:3], labels=[(0, "a"), (1, "b")]))

    def apply(self, event):
        self.state.apply(EVENT.validate_json(event.model_dump_json()))
        return self.state.events - 1

    def label(self, name, *images):
        return self.apply(Answered(origin="page", labels=[(image, name) for image in images]))

    def edit(self, edit, *arguments):
        return self.apply(edit(self.state.classes, *arguments))

    def undo(self, number):
        return self.apply(reverse(self.state, self.state.history.entries[number]))

    @property
    def labels(self):
        return self.state.named(self.state.labels)

    def snapshot(self):
        classes = self.state.classes
        listed = [
            (each, classes.name(each), classes.description(each), classes.key(each)) for each in classes.ids
        ]
        return listed, dict(self.state.labels), set(self.state.skipped)


names, images = st.sampled_from(NAMES), st.lists(st.integers(0, 4), min_size=1, max_size=3, unique=True)
EDITS = st.one_of(
    st.tuples(st.just("label"), names, images),
    st.tuples(st.just("skip"), images),
    st.tuples(st.sampled_from([edits.addition, edits.deletion]), st.lists(names, min_size=1, max_size=2)),
    st.tuples(st.sampled_from([edits.renaming, edits.describing, edits.keying]), names, names),
    st.tuples(st.just(edits.merging), st.lists(names, min_size=1, max_size=2), names),
    st.tuples(st.just(edits.moving), names, st.integers(0, 3)),
)


def event_for(state, kind, *arguments):
    if kind == "skip":
        return Answered(origin="page", skipped=arguments[0])
    if kind == "label":
        name, chosen = arguments
        return name in state.classes and Answered(origin="page", labels=[(image, name) for image in chosen])
    try:
        return kind(state.classes, *arguments)
    except UsageError:
        return None


@given(st.lists(EDITS, min_size=4, max_size=14))
def test_any_edits_can_be_undone_back_to_the_start_and_redone(steps):
    replay, trail = Replay(), []
    for step in steps:
        if event := event_for(replay.state, *step):
            trail.append((replay.snapshot(), replay.apply(event)))
    redo = []
    for before, number in reversed(trail):
        redo.append((replay.snapshot(), replay.undo(number)))
        assert replay.snapshot() == before
    for after, number in reversed(redo):
        replay.undo(number)
        assert replay.snapshot() == after
    assert not any(replay.state.history.entries[number].undone for _, number in trail)


def test_an_undo_spares_images_that_were_answered_again():
    replay = Replay()
    first = replay.label("c", 1, 2, 3)
    replay.label("a", 3)
    replay.undo(first)
    assert replay.labels == {0: "a", 1: "b", 3: "a"}
    with pytest.raises(UsageError, match="undone already"):
        replay.undo(first)


def test_an_undo_that_would_lose_later_work_is_refused():
    replay = Replay()
    added, labelled = replay.edit(edits.addition, ["d"]), replay.label("d", 2)
    with pytest.raises(UsageError, match="labelled 'd' since"):
        replay.undo(added)
    replay.label("a", 2)
    with pytest.raises(UsageError, match="a later change"):
        replay.undo(labelled)
    deleted = replay.edit(edits.deletion, ["b"])
    replay.edit(edits.renaming, "c", "b")
    with pytest.raises(UsageError, match="another class is called 'b'"):
        replay.undo(deleted)


def test_a_merge_is_undone_for_its_own_images_and_for_files_that_were_away():
    replay = Replay()
    replay.label("a", 2, 3)
    replay.apply(ImagesChanged(gone=[3]))
    merged = replay.edit(edits.merging, ["a"], "b")
    replay.label("c", 2)
    replay.label("b", 4)
    replay.undo(merged)
    replay.apply(ImagesChanged(back=[3]))
    assert replay.labels == {0: "a", 1: "b", 2: "c", 3: "a", 4: "b"}


def test_a_file_that_returns_has_no_label_if_its_class_was_deleted():
    replay = Replay()
    replay.apply(ImagesChanged(gone=[0]))
    replay.edit(edits.deletion, ["a"])
    replay.apply(ImagesChanged(back=[0]))
    assert replay.labels == {1: "b"}


def test_a_model_can_be_stored_although_one_of_its_classes_was_deleted_meanwhile():
    replay = Replay()
    replay.edit(edits.deletion, ["a"])
    replay.state.apply(
        ModelTrained.model_construct(round=0, snapshot=1, classes=["a", "b"], names=False, remembered={})
    )
    assert replay.state.names_of(replay.state.model) == ["a", "b"] and not replay.state.model_is_current
