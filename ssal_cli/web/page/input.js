// The keyboard. No letter is a shortcut, so that a word can be typed at any time and on any layout.

import { skip, undo } from "./answers.js";
import { beginsAName, mainCommand, pressDigit } from "./commands.js";
import { layoutOf } from "./layout.js";
import { isEasyPage, lookClosely, markAll, moveCursor, onScreen, showsImages, toggle, unmark } from "./marks.js";
import { endSearch, isSearching, moveRow, searchBox, searchRows, setSearch, takeRow, withResults } from "./search.js";
import { changed, state } from "./store.js";
import { inTurn, isHolding } from "./turns.js";

/** A second Enter within this time is a bounce of the first. */
const BOUNCE_MS = 350;
const NAMED_KEYS = /^(Enter|Escape|Backspace|Delete|Arrow\w+)$/;

let bouncesUntil = 0;

export function listenToInput() {
  addEventListener("keydown", onKey);
  // A clicked button that kept the focus would take the next Enter for itself.
  addEventListener("mousedown", (event) => {
    if (!event.target.closest("button")) return;
    event.preventDefault();
    document.activeElement?.blur();
  });
}

function onKey(event) {
  const inSearch = event.target === searchBox();
  const inField = !inSearch && event.target.closest("input, textarea, select");
  if (!state.summary || inField || event.isComposing) return;
  if (event.target.closest("button, a, summary") && (event.key === "Enter" || event.key === " ")) return;
  // AltGr, which types letters, arrives as Ctrl with Alt on Windows.
  if ((event.ctrlKey && !event.altKey) || event.metaKey) return onCommandKey(event);
  if (!showsImages()) return;
  if (event.key === "Dead" || event.key === "Process") return searchBox().focus();
  const isCharacter = [...event.key].length === 1;
  if (!(isCharacter || NAMED_KEYS.test(event.key)) || (event.altKey && !isCharacter)) return;
  const edits = isCharacter || /^(Backspace|Delete|ArrowLeft|ArrowRight)$/.test(event.key);
  if (inSearch && edits && !isHolding()) return;
  event.preventDefault();
  if (event.repeat && !event.key.startsWith("Arrow")) return;
  inTurn(() => (isSearching() ? pressInSearch(event, isCharacter) : press(event, isCharacter)));
}

function onCommandKey(event) {
  // Where the layout has no Latin letters, the key's place counts.
  const letter = /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() : event.code.replace("Key", "").toLowerCase();
  const action = { z: !event.shiftKey && undo, a: showsImages() && markAll }[letter];
  if (!action || (event.target === searchBox() && state.search.text)) return;
  event.preventDefault();
  if (!event.repeat) inTurn(action);
}

/** The top row gives digits also where the layout has signs on it, as the French one does. */
function digitOf({ key, code, shiftKey }) {
  if (/^\d$/.test(key)) return key;
  return !shiftKey && !/\p{L}/u.test(key) ? /^Digit(\d)$/.exec(code)?.[1] : undefined;
}

function press(event, isCharacter) {
  const { key, shiftKey } = event;
  const digit = isCharacter ? digitOf(event) : undefined;
  const columns = state.view === "browse" ? state.browse.columns : state.sheet ? layoutOf(state.sheet).columns : 1;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
  if (digit !== undefined && !beginsAName(digit)) pressDigit(digit);
  else if (steps) moveCursor(steps, shiftKey);
  else if (key === "Enter") enter(event);
  else if (key === "Backspace") undo();
  else if (key === "Delete") skip();
  else if (key === "Escape") backOut();
  else if (key === " ") space(shiftKey);
  else type(key === "/" ? "" : key);
}

function pressInSearch(event, isCharacter) {
  const { key } = event;
  const steps = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (isCharacter) type(key);
  else if (key === "Backspace") setSearch([...state.search.text].slice(0, -1).join(""));
  else if (key === "Escape" || (key === "Enter" && !state.search.text.trim())) endSearch();
  else if (steps) withResults(() => moveRow(steps));
  else if (key === "Enter") withResults(() => (event.shiftKey ? addTyped() : enter(event, true)));
}

function type(text) {
  setSearch(state.search.text + text);
  searchBox().focus();
}

function addTyped() {
  const row = searchRows().find((each) => each.name);
  if (row) takeRow(row);
}

function enter({ timeStamp }, afterTyping = false) {
  const { run, repeats } = mainCommand();
  if (!run || (timeStamp < bouncesUntil && !afterTyping)) return;
  bouncesUntil = repeats ? 0 : timeStamp + BOUNCE_MS;
  run();
}

function space(shift) {
  const id = onScreen().includes(state.cursor) ? state.cursor : state.hovered;
  if (state.viewing !== null) lookClosely(null);
  else if (id !== null && (shift || isEasyPage())) toggle(id);
  else if (onScreen().includes(id)) lookClosely(id);
}

function backOut() {
  if (state.viewing !== null) return lookClosely(null);
  state.alert = null;
  state.search.offered = null;
  unmark();
  changed();
}
