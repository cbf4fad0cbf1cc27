// All that the page knows. Whoever changes it calls `changed`, and the views follow before the next input.

const STORAGE_KEY = `ssal ${document.documentElement.dataset.project}`;
const KEPT_OVER_RELOAD = ["view", "sheet", "outbox", "undoable", "mode", "size", "dismissed"];

export const THUMBNAIL_SIDES = [80, 110, 150, 210, 300];

export const state = {
  view: "label",
  /** From the server: the project's totals and classes, its goal, and the background's work. */
  summary: null,
  classes: new Map(),
  standing: null,
  standingInWords: [],
  activity: { tasks: [], failures: [], messages: [], results: {} },
  cards: new Map(),
  /** By id, "shown" once the image has loaded, or "broken". */
  pictures: new Map(),

  /** Changes on their way to the server, oldest first. */
  outbox: [],
  /** This tab's own changes, newest last. */
  undoable: [],
  /** Why changes cannot be saved, and why the server cannot be reached. */
  unsaved: null,
  unreachable: null,
  notice: "",
  alert: null,
  /** The warnings that the user has read, without their figures. */
  dismissed: [],

  sheet: null,
  mode: "mixed",
  size: 1,
  stage: { width: 0, height: 0 },
  browse: { query: {}, ids: null, error: null, drawn: [], onScreen: [], columns: 1, reveal: null },

  marked: new Set(),
  /** Whether the user chose the marks, or they only follow the cursor. */
  chosen: false,
  cursor: null,
  hovered: null,
  /** The image in the large view. */
  viewing: null,
  search: { text: "", found: null, row: -1, offered: null },
  ...JSON.parse(sessionStorage.getItem(STORAGE_KEY)),
};

let draw = null;
let due = false;
let frame = 0;

export function onChange(listener) {
  draw = listener;
  draw();
}

export function changed() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}

/** For what comes in bursts, such as images that have loaded. */
export function changedSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(changed);
}

export function keepOverReload() {
  sessionStorage.setItem(
    STORAGE_KEY,
    JSON.stringify(Object.fromEntries(KEPT_OVER_RELOAD.map((key) => [key, state[key]]))),
  );
}

export function say(text) {
  state.notice = text;
  changed();
}

/** It stays until it is dismissed, or until a change that was made well after it is saved. */
export function raise(text) {
  state.alert = { text, time: Date.now() };
  changed();
}

export const nameOf = (classId) => state.classes.get(classId)?.name ?? "…";

/** An image's answer as the page shows it: changes that are still on their way count. */
export function markOf(id) {
  const coming = state.outbox.findLast((request) => request.marks?.[id])?.marks[id];
  const { label = null, skipped = false } = coming ?? state.cards.get(id) ?? {};
  return { label, skipped };
}

export function isOpen(id) {
  const { label, skipped } = markOf(id);
  return label === null && !skipped;
}

/** The likeliest classes, as pairs of an id and a chance. A stranger on an easy page is not of its class. */
export function guessesOf(id) {
  const isStranger = state.view === "label" && (state.sheet?.confirmed || (state.marked.has(id) && state.chosen));
  const ruledOut = isStranger ? state.sheet?.label : null;
  return (state.cards.get(id)?.guesses ?? []).filter(([each]) => state.classes.has(each) && each !== ruledOut);
}

/** A reply that was overtaken by a newer one changes nothing. Images that are `pinned` keep their guesses. */
export function absorb({ version, cards }, pinned = () => false) {
  for (const card of cards) {
    const known = state.cards.get(card.id);
    if (known?.version > version) continue;
    const keeps = known?.guesses.length && !card.blind && pinned(card.id);
    state.cards.set(card.id, { ...card, version, guesses: keeps ? known.guesses : card.guesses });
  }
  changed();
}
