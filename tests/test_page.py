"""The labelling page in Chromium. One file, so that all its tests share one browser."""

import csv
import json
import random
import re
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from page_support import BLUE, GREEN, RED, STRANGERS, Site, Tab, chromium, color_of
from photo_support import FROZEN, predictions
from PIL import Image
from support import COLORS, ROOT, make_photos

from ssal_cli.project.store import Project
from ssal_cli.web.server import make_app
from ssal_cli.web.workbench import Workbench


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_tab(browser):
    context, tabs = browser.new_context(viewport={"width": 1366, "height": 680}), []

    def open_at(address):
        tabs.append(Tab(context, address))
        return tabs[-1]

    yield open_at
    context.close()
    assert [problem for tab in tabs for problem in tab.problems] == []


@pytest.fixture
def site(ssal, photos):
    ssal("init", photos, "--classes", ",".join(COLORS))
    with Site(ssal.project).served() as served:
        yield served


@pytest.fixture
def tab(site, open_tab):
    return open_tab(site.address)


def easy_page(tab):
    tab.ready()
    tab.click("Easy")
    return tab.ready("easy")


def give(site, labels):
    changes = [{"id": image, "was": {}, "now": {"label": label}} for image, label in labels.items()]
    assert site.post("save", action=f"given {min(labels)}", changes=changes).status_code == 200


def test_typing_a_word_fires_no_shortcut_and_its_class_goes_to_the_marked_images(site, tab):
    ids = tab.ready()
    tab.type("a glass us 2 v")
    assert tab.page.input_value("#search") == "a glass us 2 v"
    tab.press("Escape")
    tab.type("blue")
    tab.press("Enter")
    tab.sees("#notice", "Labelled 1 image as “blue”")
    assert (site.labels, site.state.skipped) == ({ids[0]: "blue"}, set())

    tab.type("blu")
    tab.pick(*ids[3:6])
    tab.sees("#main", "Label 3 images as “blue”")
    tab.press("Enter")
    tab.sees("#notice", "Labelled 3 images")
    assert site.labels == dict.fromkeys([ids[0], *ids[3:6]], "blue")


def test_adding_a_class_labels_only_images_that_were_marked_for_it(site, tab):
    ids = tab.ready()
    names = ["<img src=x>", "owl", "type 1", "type 2"]
    for name in names:
        tab.type(name)
        tab.press("Enter")
    tab.sees("#classes", "type 2")
    assert (site.state.classes.names, site.labels) == ([*COLORS, *names], {})
    assert tab.page.locator("aside img").count() == 0
    tab.pick(ids[1], ids[2])
    tab.type("fox")
    tab.press("Enter")
    tab.sees("#notice", "Labelled 2 images as “fox”")
    assert site.labels == dict.fromkeys(ids[1:3], "fox")


@pytest.mark.parametrize("by_key", [False, True])
def test_the_button_and_enter_confirm_the_same_ticked_images(site, tab, by_key):
    ids = easy_page(tab)
    tab.press(str(RED))
    tab.pick(*STRANGERS)
    assert f"Confirm {len(ids) - 2} images as “blue”" in tab.text("#main")
    tab.at_once("Enter", "Enter") if by_key else tab.page.dblclick("#main")
    tab.saved()
    assert site.labels == dict.fromkeys(range(20), "blue")
    assert tab.ids(".marked") == [next(image for image in ids if image in STRANGERS)]
    assert "“green”" in tab.text("#main")


def test_a_key_too_many_touches_neither_the_last_image_nor_the_next_sheet(site, tab):
    ids = tab.ready()
    tab.press(*[str(GREEN)] * (len(ids) - 1))
    tab.saved()
    tab.at_once(str(GREEN), str(RED), "Enter")
    tab.ready()
    tab.saved()
    assert site.labels == dict.fromkeys(ids, "green")


def test_a_reload_keeps_the_sheet_the_unsaved_answers_and_the_undo(site, tab):
    ids = tab.ready()
    tab.press(str(GREEN))
    tab.saved()
    with site.holding_back("/save"):
        tab.press(str(RED), "Delete")
        tab.page.reload()
        assert (tab.ready(), tab.ids(".marked")) == (ids[3:], [ids[3]])
    tab.saved()
    assert (site.labels, site.state.skipped) == ({ids[0]: "green", ids[1]: "red"}, {ids[2]})
    assert (
        tab.page.evaluate("[...document.querySelectorAll('figure')].at(-1).getBoundingClientRect().bottom")
        < 680
    )
    tab.press("Backspace", "Control+z")
    tab.saved()
    assert (site.labels, site.state.skipped, tab.ids(".marked")) == ({ids[0]: "green"}, set(), [ids[1]])


def test_an_image_that_has_not_loaded_or_has_scrolled_away_gets_no_label(site, open_tab):
    with site.holding_back("/image/22/small"):
        tab = open_tab(site.address)
        tab.page.wait_for_selector("#sheet[aria-busy=false] .marked[data-id='22']")
        tab.press(str(RED), "Enter")
    tab.go("Browse")
    tab.loaded()
    tab.pick(0)
    tab.page.mouse.wheel(0, 400)
    tab.page.wait_for_selector("figure[data-id='0']", state="detached")
    tab.press(str(RED))
    tab.sees("#notice", "No image is marked")
    assert site.labels == {}


def test_an_undo_in_a_stale_tab_spares_the_other_tabs_work(site, tab, open_tab):
    other = open_tab(site.address)
    ids, _ = easy_page(tab), easy_page(other)
    other.page.route("**/sync?*", lambda route: None)
    tab.press("Enter")
    tab.saved()
    other.press("Enter")
    other.sees("#notice", "Nothing had to change")
    other.press("Backspace")
    other.sees("#alerts", "nothing to undo")
    assert site.labels == dict.fromkeys(ids, "blue")
    assert sorted(other.ids(".answered")) == sorted(ids)


def test_tabs_stay_in_step_and_a_conflict_is_refused_aloud(site, tab, open_tab):
    other = open_tab(site.address)
    ids, _ = tab.ready(), other.ready()
    tab.press(str(GREEN))
    other.sees(f"figure[data-id='{ids[0]}'] .answer", "green")
    other.pick(ids[1])
    with site.holding_back("/save"):
        other.press(str(RED))
        give(site, {ids[1]: BLUE})
    other.sees("#alerts", "Another tab")
    other.sees(f"figure[data-id='{ids[1]}'] .answer", "blue")
    assert (site.labels, other.text("#saved")) == ({ids[0]: "green", ids[1]: "blue"}, "")


def test_quick_input_lands_on_the_intended_image_over_a_slow_connection(site, tab):
    ids = tab.ready()
    with site.holding_back("/save", "/undo", "/find-classes"):
        tab.press(str(RED), "Backspace", str(GREEN))
        tab.type("re")
        tab.press("Enter", str(BLUE))
        tab.type("gre")
        tab.press("Enter")
    tab.sees(f"figure[data-id='{ids[3]}'] .answer")
    tab.saved()
    assert site.labels == dict(zip(ids, ["green", "red", "blue", "green"], strict=False))

    tab.press(*[str(RED)] * (len(ids) - 4))
    tab.ready()
    with site.holding_back("/save", "/undo"):
        tab.press("Backspace", str(BLUE))
    tab.saved()
    assert (len(site.labels), site.labels[ids[-1]]) == (len(ids), "blue")


def test_suggestions_follow_the_model_but_not_under_the_cursor(site, tab):
    ids = tab.ready()
    outlook = site.background.outlook
    site.background.outlook = replace(outlook, guesses=np.tile([BLUE, GREEN, RED], (60, 1)), number=1)
    tab.sees(f"figure[data-id='{ids[-1]}'] .guess:first-child", "blue")
    assert tab.ids() == ids and "expect wrong suggestions" in tab.text(".heading")
    tab.press("Enter", "Enter")
    tab.saved()
    assert site.labels == {image: color_of(image) for image in ids[:2]}


def test_a_doubted_label_is_kept_or_removed_only_by_its_own_button(site, tab):
    give(site, {0: RED, 1: RED, 2: RED})
    site.background.outlook = replace(site.background.outlook, doubted={0: BLUE, 1: BLUE, 2: BLUE}, number=1)
    tab.go("Browse")
    tab.page.select_option("[aria-label=Show]", "doubted")
    tab.sees("#count", "3 images")
    tab.loaded()
    tab.press("Control+a", "Enter", "Delete")
    tab.sees("#notice", "Only an image without an answer can be skipped")
    assert (site.labels, site.state.checked) == (dict.fromkeys(range(3), "red"), set())
    tab.press("Escape")
    for image, button in enumerate(["Keep label", "Remove answer", "blue"]):
        tab.pick(image)
        tab.click(button, ".bench")
    tab.saved()
    assert (site.labels, site.state.checked) == ({0: "red", 2: "blue"}, {0})


def test_without_a_model_the_page_claims_no_lack_of_doubts(site, tab):
    site.background.outlook = None
    tab.go("Browse")
    tab.page.select_option("[aria-label=Show]", "doubted")
    tab.sees("#stage", "There is no model yet")


def test_an_audit_comes_first_and_blind_and_its_answers_can_be_corrected(ssal, site, open_tab):
    drawn = ssal("evaluate", "--audit", 3)["ids"]
    tab = open_tab(site.address)
    assert tab.ready("check") == drawn and tab.page.locator(".guess").count() == 0
    tab.click("Hard")
    assert tab.ready("check") == site.state.pending == drawn
    tab.press(*[str(RED)] * 3)
    tab.go("Browse")
    tab.page.select_option("[aria-label=Show]", "audited")
    tab.sees("#count", "3 images")
    tab.pick(tab.loaded()[0])
    tab.press(str(BLUE))
    tab.sees("#notice", "“blue”")
    assert site.state.audit_labels == dict.fromkeys(drawn, RED) | {min(drawn): BLUE}


def test_search_forgives_and_never_takes_a_new_name_for_a_known_one(ssal, site, tab):
    ssal("classes", "add", "Éponge", "grün Kunststoff", "Glass bottle")
    ids = tab.ready()
    tab.sees("#classes", "Glass bottle")
    for typed in ("eponge", "kunst grun", "Glass"):
        tab.type(typed)
        tab.press("Enter")
    tab.sees("#results [aria-current=true]", "Glass bottle")
    tab.press("Shift+Enter")
    tab.sees("#main", "Label 1 image as “Glass”")
    tab.type("grene")
    tab.sees(".warning", "misspelling of “green”")
    tab.saved()
    assert site.labels == {ids[0]: "Éponge", ids[1]: "grün Kunststoff"}


def test_classes_are_managed_on_the_page_and_history_undoes_it_all(site, tab):
    give(site, {0: BLUE, 20: GREEN, 40: RED})
    before = site.labels, site.state.classes.names
    tab.go("Classes")
    for field, text, said in (
        ("Name", "navy", "Renamed"),
        ("Description", "dark", "Described"),
        ("Key", "7", "Gave"),
    ):
        tab.page.fill(f"tr[data-id='{BLUE}'] [aria-label={field}]", text)
        tab.press("Enter")
        tab.sees("#notice", said)
    tab.page.fill(".add textarea", "owl\nfox\n")
    tab.click("Add", ".add")
    tab.page.click("tr[data-id='5'] [aria-label='Move up']")
    tab.sees("#notice", "Moved")
    tab.click("Merge", f"tr[data-id='{GREEN}']")
    tab.page.select_option("[aria-label='Merge into']", str(BLUE))
    tab.sees("h1", "4 classes")
    tab.click("Delete", f"tr[data-id='{RED}']")
    tab.sees("h1", "3 classes")
    classes = site.state.classes
    assert (site.labels, classes.names) == ({0: "navy", 20: "navy"}, ["navy", "fox", "owl"])
    assert (classes.description(BLUE), classes.key(BLUE)) == ("dark", "7")
    tab.click("Suggest from the class names (downloads 1.5 GB)")
    tab.sees(".names", "Stop using")
    assert site.state.remembered == {"names": True}

    tab.page.evaluate("sessionStorage.clear()")
    tab.page.reload()
    tab.go("History")
    for line in range(1, 8):
        tab.click("Undo", f"#history li:nth-child({line})")
        tab.sees(f"#history li:nth-child({line}).undone")
    assert (site.labels, site.state.classes.names) == before
    tab.click("Redo", "#history li:nth-child(7)")
    tab.sees("#notice", "Redone: Renamed")
    assert site.labels[0] == "navy"


def test_forty_long_names_stay_whole_and_the_likeliest_have_keys(ssal, site, tab):
    ssal(
        "classes",
        "add",
        *(f"A long name that starts like all the others and ends in no. {n}" for n in range(40)),
    )
    ids = tab.ready()
    tab.sees("#likeliest .class")
    cut = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert tab.page.locator("aside .class > span").evaluate_all(cut) == 0
    tab.press("2", "1", "0")
    tab.sees("#notice", "Labelled 1 image as “other”")
    assert site.labels == {ids[0]: "red", ids[1]: "red", ids[2]: "other"}


def test_the_large_view_zooms_to_full_size_and_keeps_the_marks(ssal, photos, open_tab):
    Image.new("RGB", (4000, 3000), "green").save(photos / "green/002.png")
    ssal("init", photos, "--classes", ",".join(COLORS))
    with Site(ssal.project).served() as site:
        give(site, {0: BLUE})
        tab = open_tab(site.address)
        ids = tab.ready()
        tab.pick(ids[3], ids[4])
        tab.page.click("figure[data-id='22'] .enlarge")
        tab.sees(".neighbours", "blue")
        tab.click("100%")
        tab.page.wait_for_function(
            """() => {
                const image = document.querySelector("img.full");
                const { height } = image.getBoundingClientRect();
                return image.naturalWidth === 4000 && Math.abs(height - 3000) < 5;
            }"""
        )
        tab.click("green", "aside")
        tab.click("Close")
        tab.saved()
        assert (site.labels, tab.ids(".marked")) == ({0: "blue", 22: "green"}, ids[3:5])


def test_browse_filters_searches_and_follows_the_lasso(site, tab):
    tab.ready()
    tab.press("Delete")
    tab.click("More like this")
    tab.sees("#count", "60 images")
    assert tab.loaded()[:3] == [40, 41, 39]
    tab.page.select_option("[aria-label=Show]", "skipped")
    tab.sees("#count", re.compile("^1 image"))
    tab.go("Map")
    tab.sees("canvas")
    tab.page.mouse.move(1200, 90)
    tab.page.mouse.down()
    for corner in ((1350, 90), (1350, 660), (1200, 660)):
        tab.page.mouse.move(*corner)
    tab.page.mouse.up()
    tab.sees("#count", "20 images")
    assert tab.loaded() == list(range(40, 60))


def test_keys_work_on_russian_and_french_layouts_and_no_field_keeps_them(site, tab):
    ids = tab.ready()
    tab.at_once(("&", "Digit1"), ('"', "Digit3"), ("я", "KeyZ", True), ("é", "Digit2"), ("ы", "KeyS"))
    tab.saved()
    assert (site.labels, tab.page.input_value("#search")) == ({ids[0]: "blue"}, "éы")
    tab.go("Browse")
    tab.page.fill("[aria-label='Folder or file name']", "red/")
    tab.press("Enter")
    tab.sees("#count", "20 images")
    tab.loaded()
    tab.press("ArrowRight", str(RED))
    tab.sees("#notice", "Labelled 1 image as “red”")
    assert site.labels[40] == "red"


def test_after_a_restart_an_old_tab_explains_itself_and_loses_no_answer(site, tab):
    ids = tab.ready()
    with site.holding_back("/save", "/sync"):
        tab.press(str(GREEN))
        site.app = make_app(Workbench(Project(site.folder), site.background), "new")
    tab.sees("#alerts", "Not saved yet: 1 change")
    tab.press(str(RED))
    assert tab.text("#saved") == "Not saved"
    tab.page.reload()
    assert "This address is out of date" in tab.text("p")
    tab.page.goto(site.address.replace("secret", "new"))
    tab.saved()
    assert (site.labels, tab.text("#alerts")) == ({ids[0]: "green", ids[1]: "red"}, "")


WITNESS = """
const store = Storage.prototype.setItem;
const kept = JSON.parse(Object.values(sessionStorage)[0] ?? "{}");
const noted = new Set(kept.outbox?.map(({ body }) => body.action));
const ids = (selector) => [...document.querySelectorAll(selector)].map((each) => +each.dataset.id);
Storage.prototype.setItem = function (key, value) {
    for (const { name, body } of JSON.parse(value).outbox) {
        if (name !== "save" || noted.has(body.action)) continue;
        noted.add(body.action);
        const clicked = window.event?.target.closest?.("button.guess")?.closest("figure");
        const marked = clicked ? [+clicked.dataset.id] : ids("#viewer, figure.marked, figure.ticked");
        const said = window.event?.key === "Enter" ? document.querySelector("#main").textContent : "";
        const direct = ["keydown", "click"].includes(window.event?.type);
        const shown = ids("#viewer, figure");
        console.info(JSON.stringify({ ...body, shown, marked: direct && marked, said }));
    }
    store.call(this, key, value);
};
"""
"""Reports what was on screen whenever the page sets out to save."""
SHOWN = """() => [...document.querySelectorAll("figure")].map((card) => [
    +card.dataset.id, +card.querySelector("[data-label]")?.dataset.label || null, card.matches(".answered"),
])"""
KEYS = [*"1231230", "Enter", "Enter", "Enter", "Backspace", "Delete", "Escape", "Space", "Control+a"]
KEYS += ["ArrowRight", "ArrowLeft", "Shift+ArrowDown"]


def test_two_monkeys_store_only_what_their_tabs_showed(site, open_tab):
    rng, delays, saves = random.Random(0), random.Random(1), {}
    tabs = [open_tab(site.address), open_tab(site.address)]

    def witness(message):
        if message.type == "info":
            saves[json.loads(message.text)["action"]] = json.loads(message.text)

    for tab in tabs:
        tab.page.add_init_script(WITNESS)
        tab.page.on("console", witness)
        tab.page.reload()
        tab.ready()
    site.before = lambda path: time.sleep(delays.choice([0, 0, 0, 0.03, 0.2]) * ("/page/" not in path))

    def act(tab):
        match rng.choices(["key", "word", "click", "view", "reload", "wait"], [50, 5, 25, 3, 1, 8])[0]:
            case "key":
                tab.press(rng.choice(KEYS))
            case "word":
                tab.type(rng.choice(["red", "gre", "bl"]))
                tab.press("Enter")
            case "click":
                spots = [(rng.randrange(1050), rng.randrange(90, 620))] * 4
                tab.page.mouse.click(*rng.choice([*spots, (100, 640), (1150, rng.randrange(110, 190))]))
            case "view":
                tab.go(rng.choice(["Label", "Label", "Browse"]))
            case "reload":
                tab.page.reload()
                tab.sees("#stage")
            case "wait":
                tab.page.wait_for_timeout(150)

    for _ in range(5):
        for _ in range(70):
            act(rng.choice(tabs))
        for tab in tabs:
            tab.page.wait_for_function(
                "() => !document.querySelector('#saved').textContent.includes('Saving')"
            )
        for tab in tabs:
            for _ in range(300):
                state, shown = site.state, tab.page.evaluate(SHOWN)
                stored = [[image, state.class_of(image), not state.is_open(image)] for image, _, _ in shown]
                if shown == stored:
                    break
                tab.page.wait_for_timeout(100)
            assert shown == stored

    for save in saves.values():
        ids = {change["id"] for change in save["changes"]}
        assert ids <= set(save["shown"]) and (save["marked"] is False or ids <= set(save["marked"]))
        if said := re.match(r"\w+ (\d+) \w+(?: as “(.+)”)?", save["said"]):
            names = {site.state.classes.name(change["now"]["label"]) for change in save["changes"]}
            assert int(said[1]) == len(ids) and (said[2] is None or names == {said[2]})
    state = site.state
    events = [
        entry.event
        for entry in state.history.entries.values()
        if getattr(entry.event, "origin", "") == "page"
    ]
    for event in events:
        asked = {(change["id"], change["now"]["label"]) for change in saves[event.action]["changes"]}
        assert {(image, state.classes.id(name)) for image, name in event.labels} <= asked
    assert len(events) > 10


def test_from_a_folder_to_a_reached_goal_and_predictions_without_a_command(ssal, tmp_path, open_tab):
    photos = make_photos(tmp_path / "photos", 60)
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
    with subprocess.Popen([*command, "--json"], text=True, cwd=ROOT, stdout=-1, stderr=-1) as server:
        try:
            tab = open_tab(next(filter(None, (re.search(r"http://\S+", line) for line in server.stderr)))[0])
            tab.page.fill(".add textarea", "\n".join(COLORS))
            tab.click("Add", ".add")
            tab.click("Set a goal")
            tab.click("90%")
            tab.click("Hard")
            while not tab.page.wait_for_selector("#sheet[aria-busy=false], .results").get_attribute("class"):
                tab.press(*[str(1 + image // 60) for image in tab.ready()])
            tab.click("Predictions")
            with tab.page.expect_download() as download:
                tab.page.click("text=Download")
            rows = list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
            tab.click("Go on labelling")
            tab.press(str(1 + tab.ready()[0] // 60))
            tab.saved()
        finally:
            server.terminate()
        answers = json.loads(server.communicate()[0])["added"]
    assert answers < 120 and sum(row["path"].startswith(row["label"]) for row in rows) >= 0.9 * 180
    assert ssal("status")["pool_accuracy"]["reached"] and ssal("status")["model"] == "current"
    assert len(predictions(ssal, tmp_path)) == 180
