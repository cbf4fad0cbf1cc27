"""The main journey in Firefox. It needs `firefox-esr` and `pip install marionette-driver`."""

import re
import shutil
import subprocess
import sys

import pytest
from photo_support import FROZEN
from support import COLORS, ROOT, make_photos

from ssal_cli.project.store import Project

driver = pytest.importorskip("marionette_driver")
pytestmark = pytest.mark.skipif(not shutil.which("firefox-esr"), reason="Firefox is not installed")

OPEN_IMAGES = """
const cards = [...document.querySelectorAll("#sheet[aria-busy=false] figure:not(.answered)")];
return cards.every((card) => card.querySelector("img")?.complete) && cards.map((card) => +card.dataset.id);
"""


class Firefox:
    def __init__(self, session):
        self.session = session

    def until(self, condition):
        passing = (driver.errors.NoSuchElementException, driver.errors.StaleElementException)
        return driver.Wait(self.session, timeout=120, ignored_exceptions=passing).until(lambda _: condition())

    def find(self, selector, text=""):
        def matching():
            return [
                each for each in self.session.find_elements("css selector", selector) if text in each.text
            ]

        return self.until(matching)[0]

    def open_images(self):
        return self.session.execute_script(OPEN_IMAGES)

    def press(self, keys):
        self.session.actions.sequence("key", "keyboard").send_keys(keys).perform()


def test_from_a_folder_to_a_reached_goal_and_through_every_view(ssal, tmp_path):
    photos, keys = make_photos(tmp_path / "photos", 60), driver.keys.Keys
    command = [
        sys.executable,
        "-m",
        "ssal_cli",
        "label",
        photos,
        *FROZEN,
        "--port",
        "0",
        "--project",
        ssal.project,
    ]
    session = driver.marionette.Marionette(
        bin=shutil.which("firefox-esr"), headless=True, gecko_log=str(tmp_path / "firefox.log")
    )
    with subprocess.Popen(command, text=True, cwd=ROOT, stderr=subprocess.PIPE) as server:
        try:
            session.start_session()
            session.navigate(
                next(filter(None, (re.search(r"http://\S+", line) for line in server.stderr)))[0]
            )
            firefox = Firefox(session)
            firefox.find(".add textarea").send_keys("\n".join(COLORS))
            firefox.find(".add button").click()
            firefox.find("#classes .class", "red")
            first = firefox.until(firefox.open_images)[0]
            firefox.press(f"gre{keys.ENTER}")
            firefox.find("#notice", "Labelled 1 image as “green”")
            firefox.press(f"{keys.BACK_SPACE} ")
            firefox.find(f"#viewer[data-id='{first}'] button", "Close").click()
            firefox.find("#notice", "Undone")

            firefox.find("#totals").click()
            firefox.find("button", "90%").click()
            firefox.find("button", "Hard").click()
            while not firefox.find("#sheet[aria-busy=false], .results").get_attribute("class"):
                firefox.press("".join(str(1 + image // 60) for image in firefox.until(firefox.open_images)))
            for view, selector in (("Browse", "#grid img"), ("Map", "canvas"), ("History", "#history li")):
                firefox.find("nav button", view).click()
                firefox.find(selector)
            firefox.find("nav button", "Progress").click()
            firefox.find("#standing", "is reached")
        finally:
            server.terminate()
            server.communicate()
            session.cleanup()
    state = Project(ssal.project).state
    assert state.model_is_current and all(label == 1 + image // 60 for image, label in state.labels.items())
