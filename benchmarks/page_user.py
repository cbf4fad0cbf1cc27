"""A scripted user who takes a folder to a goal on the labelling page, and counts key presses and clicks.

    python -m benchmarks.page_user FOLDER [--goal 0.95] [--seed S]

FOLDER has a folder for each class, which is how the user knows the truth. All else is read off the screen.
A key with Ctrl counts once, and so does pasting the list of classes.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from benchmarks.command import Cli
from benchmarks.page_driver import SHEET_IS_READY, chromium_page, serving
from benchmarks.synthetic import read_table
from ssal_cli.commands.init import start

if TYPE_CHECKING:
    from playwright.sync_api import Page

OPEN_CARDS = """() => [...document.querySelectorAll("#sheet figure:not(.answered)")].map((card) => [
    card.dataset.id,
    card.querySelector(".picture").title.split("/").at(-2),
    [...card.querySelectorAll("button.guess")].map((guess) => guess.title),
])"""
KEYS = """() => Object.fromEntries([...document.querySelectorAll("aside .class")]
    .map((row) => [row.querySelector("span").textContent, row.querySelector("kbd").textContent])
    .filter(([, key]) => key))"""


class Card(NamedTuple):
    id: str
    truth: str
    guesses: list[str]


class User:
    """`pause` is the time that a press takes, in seconds. The model learns meanwhile."""

    def __init__(self, page: "Page", pause: float) -> None:
        self.page, self._pause = page, pause
        self.presses: Counter[str] = Counter()
        self.images: Counter[str] = Counter()
        self._doing = "setting up"

    def press(self, key: str) -> None:
        self._act(lambda: self.page.keyboard.press(key))

    def click(self, selector: str) -> None:
        self._act(lambda: self.page.click(selector))

    def set_up(self, classes: list[str], goal: float) -> None:
        self.click("aside textarea")
        self._act(lambda: self.page.keyboard.insert_text("\n".join(classes)))
        self.press("Control+Enter")
        self.click("#totals")
        self.click(f"button:text-is('{goal:.0%}')")

    def answer_sheet(self) -> bool:
        """False once there is nothing more to answer."""
        self.page.wait_for_function(
            f"() => ({SHEET_IS_READY})() || document.querySelector('#stage .results')"
        )
        if self.page.locator("#stage .results").count():
            return False
        self._doing = self.page.get_attribute("#sheet", "data-kind") or ""
        cards = self._open_cards()
        self.images[self._doing] += len(cards)
        if self.page.locator(".ticked").count():
            cards = self._confirm(cards)
        elif self._correcting_is_quicker(cards):
            self._correct_and_accept(cards)
            return True
        for card in cards:
            self._label_marked(card.truth)
        return True

    def _confirm(self, cards: list[Card]) -> list[Card]:
        """Returns the strangers, which are left to label."""
        suggested = self.page.inner_text("h1 b")
        strangers = [card for card in cards if card.truth != suggested]
        for card in strangers:
            self.click(f"[data-id='{card.id}'] .picture")
        if len(strangers) == len(cards):
            self.click("button:text-is('Others')")
            return []
        self.press("Enter")
        return strangers

    def _correcting_is_quicker(self, cards: list[Card]) -> bool:
        wrong = [card for card in cards if card.guesses[:1] != [card.truth]]
        return sum(1 if card.truth in card.guesses else 2 for card in wrong) + 2 < len(cards)

    def _correct_and_accept(self, cards: list[Card]) -> None:
        """Suggestions stand still from the first click on, so they are read again after it."""
        while wrong := [card for card in self._open_cards() if card.guesses[:1] != [card.truth]]:
            card = wrong[0]
            if card.id not in {each.id for each in cards}:
                return
            if card.truth in card.guesses:
                self.click(f"[data-id='{card.id}'] button.guess >> nth={card.guesses.index(card.truth)}")
            else:
                self.click(f"[data-id='{card.id}'] .picture")
                self._label_marked(card.truth)
        self.press("Control+a")
        if all(card.guesses[:1] == [card.truth] for card in self._open_cards()):
            self.press("Enter")
        else:
            self.press("Escape")

    def _label_marked(self, name: str) -> None:
        """By a key if one is shown, or else by typing until the class is among the first three found."""
        if key := self.page.evaluate(KEYS).get(name):
            return self.press(key)
        for letter in name.lower():
            self.press(letter)
            self.page.wait_for_selector("#results .class")
            found = self.page.locator("#results .class > span").all_inner_texts()[:3]
            if name in found:
                return self.click(f"#results .class >> nth={found.index(name)}")

    def _open_cards(self) -> list[Card]:
        return [Card(*card) for card in self.page.evaluate(OPEN_CARDS)]

    def _act(self, action: Callable[[], None]) -> None:
        time.sleep(self._pause)
        action()
        self.presses[self._doing] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--goal", type=float, default=0.95, choices=(0.9, 0.95, 0.98, 0.99))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mode", default="Mixed", choices=("Mixed", "Hard", "Easy"))
    parser.add_argument("--preset", default="auto")
    parser.add_argument("--pause", type=float, default=0.5, help="Seconds for each press or click.")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        ssal, table = Cli(Path(scratch), shared_cache=True), Path(scratch, "predictions.csv")
        start(ssal.project, str(options.folder), seed=options.seed)
        with serving(ssal.project, "--preset", options.preset) as address, chromium_page() as page:
            page.goto(address)
            user = User(page, options.pause)
            user.set_up(sorted(path.name for path in options.folder.iterdir() if path.is_dir()), options.goal)
            if options.mode != "Mixed":
                user.click(f"button:text-is('{options.mode}')")
            while user.answer_sheet():
                pass
            print(page.inner_text("#stage h1"), page.inner_text("#stage p"))
        ssal("predict", "--out", table)
        right = [row["label"] == Path(row["path"]).parent.name for row in read_table(table)]
    print(f"{user.presses.total()} presses and clicks: {dict(user.presses)}. Images: {dict(user.images)}.")
    print(f"{sum(right) / len(right):.1%} of the pool is in fact right.")


if __name__ == "__main__":
    main()
