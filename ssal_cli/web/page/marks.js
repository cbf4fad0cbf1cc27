// Which images are on screen, and which of them the next key or button is for.

import { changed, isOpen, state } from "./store.js";
import { clamp } from "./ui.js";

/** Images this far ahead of the cursor may already have been read by a quick user. */
const READ_AHEAD = 2;

export const showsImages = () => state.view === "label" || state.view === "browse";

/** In the order in which they are laid out, also where they are scrolled away. */
export const listed = () =>
  (state.view === "label" ? state.sheet?.ids : state.view === "browse" && state.browse.ids) || [];

export function onScreen() {
  if (state.viewing !== null) return [state.viewing];
  return state.view === "browse" ? state.browse.onScreen : listed();
}

export const hasLoaded = (id) => state.cards.has(id) && state.pictures.has(id);
export const isSeen = (id) => state.cards.has(id) && state.pictures.get(id) === "shown";

/** The large view hides the other marked images, so it alone counts then. */
export const markedOnScreen = () => onScreen().filter((id) => id === state.viewing || state.marked.has(id));

export const isEasyPage = () => state.view === "label" && state.sheet?.kind === "easy" && !state.sheet.confirmed;

/** On an easy page, all but the strangers, and any image that has been drawn for a check meanwhile. */
export const isTicked = (id) => isEasyPage() && isOpen(id) && !state.marked.has(id) && !state.cards.get(id)?.blind;

/** Whether a new suggestion for the image could take the user by surprise. */
export function isPinned(id) {
  if (state.view !== "label") return onScreen().includes(id);
  const ids = listed();
  if (!ids.includes(id)) return false;
  return !state.sheet.inOrder || id === state.hovered || ids.indexOf(id) <= ids.indexOf(state.cursor) + READ_AHEAD;
}

export function putCursor(id) {
  const marks = id !== null && !isEasyPage();
  Object.assign(state, { cursor: id, marked: new Set(marks ? [id] : []), chosen: false });
  changed();
}

/** The first open image of the sheet from `after` on, and failing that from its start. */
export function nextOpen(after = null) {
  const ids = state.sheet?.ids ?? [];
  const start = ids.indexOf(after) + 1;
  return [...ids.slice(start), ...ids.slice(0, start)].find(isOpen) ?? null;
}

export function toggle(id, extend = false) {
  const ids = onScreen();
  if (!ids.includes(id)) return;
  const marked = new Set(state.chosen ? state.marked : []);
  if (extend && ids.includes(state.cursor)) {
    const [first, last] = [ids.indexOf(state.cursor), ids.indexOf(id)].sort((a, b) => a - b);
    for (const each of ids.slice(first, last + 1)) marked.add(each);
  } else if (!marked.delete(id)) {
    marked.add(id);
  }
  choose(marked, id);
}

/** On a sheet, those that are still open. */
export function markAll() {
  if (state.viewing === null)
    choose(new Set(onScreen().filter((id) => state.view !== "label" || isOpen(id))), state.cursor);
}

export const unmark = () => putCursor(state.view === "label" && !isEasyPage() ? nextOpen() : null);

/** With `extend`, the marks grow. */
export function moveCursor(steps, extend) {
  const ids = listed();
  if (!ids.length) return;
  const from = state.viewing ?? (onScreen().includes(state.cursor) ? state.cursor : null);
  const id = from === null ? onScreen()[0] : ids[clamp(ids.indexOf(from) + steps, 0, ids.length - 1)];
  if (state.view === "browse") state.browse.reveal?.(ids.indexOf(id));
  if (state.viewing !== null) {
    state.viewing = id;
    if (!state.chosen) putCursor(id);
  } else if (extend) {
    choose(new Set([...state.marked, id]), id);
  } else if (isEasyPage()) {
    state.cursor = id;
  } else {
    putCursor(id);
  }
  changed();
}

export function lookClosely(id) {
  state.viewing = id;
  changed();
}

export function leaveOrder() {
  if (state.view === "label" && state.sheet) state.sheet.inOrder = false;
}

function choose(marked, cursor) {
  leaveOrder();
  Object.assign(state, { marked, cursor, chosen: true });
  changed();
}
