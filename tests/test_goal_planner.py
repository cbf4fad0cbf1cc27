"""The way to a goal on predictions in memory, as the labelling page takes it."""

import numpy as np
import pytest

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.commands.goal import set_goal
from ssal_cli.commands.init import init
from ssal_cli.labels.record import record
from ssal_cli.project.events import ClassesDeleted, ClassesMerged, ClassRenamed, ImagesChanged
from ssal_cli.project.evidence import Evidence
from ssal_cli.project.store import Project
from ssal_cli.workspace.goal import pool_accuracy
from ssal_cli.workspace.goal_asking import Ask, ask_next, note_guesses
from ssal_cli.workspace.goal_labels import checked_labels

NAMES = ["a", "b", "c"]


class Person:
    """With a made-up model, whose first `errors` labels are wrong and which has the same doubt about all."""

    def __init__(self, folder, errors=0, doubt=0.002, size=400, goal=0.9, seed=0):
        folder.mkdir(exist_ok=True)
        np.savez(folder / "features.npz", embeddings=np.random.default_rng(0).random((size, 2)))
        init(folder / "project", str(folder / "features.npz"), classes=NAMES, seed=seed)
        self.project, self.ids = Project(folder / "project"), np.arange(size)
        self.state, self.truth = self.project.state, [NAMES[image % 3] for image in range(size)]
        set_goal(self.project, goal)
        self.predict(errors, doubt)

    def predict(self, errors, doubt=0.002):
        logits = np.log(doubt / 2 * np.ones((3, len(self.ids)))).T
        logits[self.ids, (self.ids + (self.ids < errors)) % 3] = np.log(1 - doubt)
        self.prediction = Prediction(NAMES, logits, np.zeros(len(logits)))

    def ask(self, most=20):
        return ask_next(self.project, self.ids, self.prediction, most)

    def save(self, labels=None, **others):
        with self.project.writing(publish=False):
            record(self.project, labels or {}, "test", **others)

    def answer(self, images):
        self.save({image: self.truth[image] for image in images})

    def commit(self, event):
        with self.project.writing(publish=False):
            self.project.commit(event)

    def turn(self, most=20):
        ask = self.ask(most)
        images = ask.ids or self.unanswered()[::-1][: ask.count]
        if ask.kind == "teach":
            note_guesses(self.project, self.ids, self.prediction, images)
        self.answer(images)
        return ask.kind

    def finish(self, most=20):
        while self.turn(most) != "done":
            pass
        return self

    def unanswered(self):
        return [image for image in self.ids.tolist() if self.state.is_open(image)]

    @property
    def shown(self):
        return pool_accuracy(self.project, self.ids, self.prediction)

    @property
    def most_wrong(self):
        return Evidence(self.project).most_wrong

    @property
    def wrong(self):
        fixed, guesses = checked_labels(self.project), self.prediction.labels
        labels = (self.state.label_of(i) or (fixed[i].label if i in fixed else guesses[i]) for i in self.ids)
        return sum(label != truth for label, truth in zip(labels, self.truth, strict=True))


def test_a_model_that_is_sure_of_its_errors_is_rarely_believed(tmp_path):
    """It starts just short of the goal, and changes its errors after every batch."""
    declared_wrongly = too_high = 0
    for seed in range(40):
        person, rng = (
            Person(tmp_path / str(seed), errors=26, size=200, seed=seed),
            np.random.default_rng(seed),
        )
        failed = False
        while person.turn() != "done":
            failed |= person.most_wrong < person.wrong
            person.predict(int(rng.integers(24, 40)))
        too_high, declared_wrongly = too_high + failed, declared_wrongly + (person.wrong > 20)
        assert person.state.answers < 180, "answering all but 20 would need no bound"
    assert declared_wrongly <= too_high <= 2


def test_a_good_model_needs_few_checks(tmp_path):
    person = Person(tmp_path)
    forecast = person.shown["answers_left"]
    shown = person.finish().shown
    assert shown["reached"] and shown["answers_left"] == 0 and shown["estimate"] >= shown["lower"] >= 0.9
    assert shown["checks"] == person.state.answers < 50
    assert forecast == pytest.approx(shown["checks"], abs=8)
    assert pool_accuracy(Project(person.project.folder), person.ids, person.prediction) == shown


def test_later_models_and_answers_keep_a_reached_goal(tmp_path):
    person = Person(tmp_path).finish()
    fixed, before = checked_labels(person.project), person.most_wrong
    person.predict(errors=400)
    person.answer(person.unanswered()[:30])
    person.save(skipped=person.unanswered()[:3])
    person.commit(ClassRenamed(old="a", new="z"))
    assert person.ask().kind == "done" and person.most_wrong <= before
    assert checked_labels(person.project) == {
        image: each._replace(label=each.label.replace("a", "z")) for image, each in fixed.items()
    }


def test_open_checks_come_back_and_prove_nothing(tmp_path):
    person = Person(tmp_path)
    first = person.ask()
    assert first.kind == "check" and all(map(person.state.goal.is_check, first.ids))
    assert person.ask() == first and person.most_wrong == 400
    person.answer(first.ids[5:])
    assert person.ask().ids == first.ids[:5]


@pytest.mark.parametrize("change", ["skip", "undo", "correct", "lose"])
def test_a_check_without_the_predicted_answer_is_a_lost_bet(tmp_path, change):
    person = Person(tmp_path).finish()
    before, check = person.most_wrong, next(iter(person.state.goal.attempt.checks))
    if change == "correct":
        person.save({check: NAMES[(check + 1) % 3]})
    else:
        person.save(**{"skipped" if change == "skip" else "cleared": [check]})
    if change == "lose":
        person.commit(ImagesChanged(gone=[check]))
    assert person.most_wrong > before + 10 and not person.shown["reached"]
    if change == "lose":
        person.commit(ImagesChanged(back=[check]))
    person.answer([check])
    assert person.most_wrong == before


def test_the_order_of_answers_does_not_matter(tmp_path):
    forwards, backwards = Person(tmp_path / "1", errors=30), Person(tmp_path / "2", errors=30)
    forwards.answer(forwards.ask().ids)
    for image in reversed(backwards.ask().ids):
        backwards.answer([image])
    assert forwards.most_wrong == backwards.most_wrong < 390


def test_images_that_checks_could_not_reach_count_as_wrong(tmp_path):
    person = Person(tmp_path)
    person.answer(range(10))
    first = person.ask().ids
    aside = [image for image in person.unanswered() if image not in first][:10]
    person.answer([*first, *aside])
    before = person.finish().most_wrong
    person.save(cleared=range(10))
    assert person.most_wrong == before + 10
    person.save(cleared=aside)
    assert before + 12 < person.most_wrong <= before + 20
    ask = person.ask()
    assert ask.kind == "answer" and set(ask.ids) == {*range(10), *aside}


def test_errors_that_are_mended_after_the_checks_lower_the_bound(tmp_path):
    person = Person(tmp_path, errors=12)
    person.turn(), person.turn()
    before, errors = person.most_wrong, person.wrong
    person.answer(range(12))
    assert errors > 5 and person.most_wrong == before - errors


def test_a_merge_does_not_win_back_the_checks_that_prompted_it(tmp_path):
    person = Person(tmp_path)
    checks = person.ask().ids
    person.save({image: person.truth[image].replace("a", "b") for image in checks})
    before = person.most_wrong
    person.commit(ClassesMerged(classes=["a"], into="b"))
    assert person.most_wrong >= before > 150
    assert {each.label for each in checked_labels(person.project).values()} == {"b", "c"}


@pytest.mark.parametrize("change", ["split", "delete"])
def test_checks_do_not_outlive_the_meaning_of_their_classes(tmp_path, change):
    person = Person(tmp_path)
    person.answer([0])
    person.finish().save({person.unanswered()[0]: "rare"})
    assert person.shown["reached"]
    if change == "split":
        person.save({0: "a2"})
    else:
        person.commit(ClassesDeleted(classes=["a"]))
    assert not checked_labels(person.project) and person.most_wrong == len(person.unanswered())
    assert person.ask().kind == ("check" if change == "split" else "teach")


def test_another_goal_keeps_the_checks_and_a_new_attempt_gets_less_risk(tmp_path):
    person = Person(tmp_path).finish()
    before, first = person.most_wrong, person.state.answers
    set_goal(person.project, None)
    assert not checked_labels(person.project)
    set_goal(person.project, 0.95)
    assert person.most_wrong == before and not person.shown["reached"]
    set_goal(person.project, 0.9, restart=True)
    assert person.finish().state.goal.attempt.begun.number == 1
    assert person.state.answers - first > 1.25 * first


def test_fixed_labels_give_way_to_a_much_better_model(tmp_path):
    person = Person(tmp_path, errors=250, doubt=0.03)
    assert person.turn() == "check"
    person.predict(errors=0, doubt=1e-5)
    assert person.finish().state.goal.attempt.begun.number == 1
    assert person.wrong == 0 and person.state.answers < 200


def test_no_attempt_begins_before_every_image_has_a_prediction(tmp_path):
    person = Person(tmp_path)
    part = Prediction(NAMES, person.prediction.logits[:300], np.zeros(300))
    assert ask_next(person.project, person.ids[:300], part, 20).kind == "teach"
    assert ask_next(person.project, person.ids[:0], None, 20) == Ask("teach", 20, [])
    assert pool_accuracy(person.project, person.ids[:300], part)["estimate"] > 0.99
    person.commit(ImagesChanged(waiting=100))
    assert person.ask().kind == "teach" and person.most_wrong == 500


def test_a_hopeless_goal_is_named_early(tmp_path):
    person = Person(tmp_path, errors=400, doubt=0.6, goal=0.95)
    person.turn()
    assert "nearly everything" in person.shown["warning"]
    assert Person(tmp_path / "easy").shown["warning"] is None
    strict = Person(tmp_path / "strict", goal=0.998)
    assert "nearly everything" in pool_accuracy(strict.project, strict.ids[:0], None)["warning"]


def test_a_taught_model_is_left_with_its_likeliest_errors_to_mend(tmp_path):
    person = Person(tmp_path, size=3000, goal=0.98)
    person.predict(errors=1000, doubt=np.where(person.ids < 1000, 0.6, 0.01))
    assert person.turn(most=600) == "teach"
    ask = person.ask(50)
    assert ask.kind == "answer" and sum(image < 1000 for image in ask.ids) >= 45
    assert ask_next(person.project, person.ids, person.prediction, 50, own_strategy=True).kind == "teach"


def test_skipped_images_count_as_wrong(tmp_path):
    person = Person(tmp_path)
    person.save(skipped=range(41))
    assert "41 skipped images count as wrong" in person.shown["warning"]
    person.answer(range(41, 400))
    assert person.most_wrong == 41 and person.ask() == Ask("teach", 0, [])
    person.answer([0])
    assert person.ask().kind == "done"


def test_a_goal_of_everything_takes_every_answer(tmp_path):
    person = Person(tmp_path, size=50, goal=1).finish()
    assert person.state.answers == 50 and person.shown["lower"] == 1
