// Answering for images, and taking it back. A key and its button call the same function here.

import {
  hasLoaded,
  isEasyPage,
  isSeen,
  isTicked,
  leaveOrder,
  listed,
  markedOnScreen,
  moveCursor,
  onScreen,
  putCursor,
} from "./marks.js";
import { newAction, send } from "./outbox.js";
import { changed, guessesOf, isOpen, keepOverReload, markOf, say, state } from "./store.js";
import { advance, bringBack, hasSettled, noteConfirmed } from "./stream.js";
import { sync } from "./sync.js";
import { holding } from "./turns.js";

const UNDOS_KEPT = 50;
const NONE_OF_THESE = "other";

/** The images that a class would be given to. */
export const targets = () => (hasSettled() ? markedOnScreen().filter(isSeen) : []);

/** A label is never lost to a skip. An image that cannot be shown can be skipped. */
export const skippable = () => (hasSettled() ? markedOnScreen().filter((id) => hasLoaded(id) && isOpen(id)) : []);
export const answered = () => (hasSettled() ? markedOnScreen().filter((id) => hasLoaded(id) && !isOpen(id)) : []);
export const doubted = () => targets().filter((id) => state.cards.get(id).doubt !== null);
export const suggested = () => targets().filter((id) => isOpen(id) && guessesOf(id).length);
export const confirmable = () =>
  hasSettled() && state.viewing === null ? listed().filter(isTicked).filter(isSeen) : [];

export function label(classId, ids = targets()) {
  if (ids.length) return answer(ids, () => ({ label: classId }));
  if (!hasSettled()) return;
  if (markedOnScreen().length) say("An image can be labelled only once it shows.");
  else say(isEasyPage() ? "Pick out the strangers first, or confirm the page." : "No image is marked.");
}

/** By a suggestion's own button, whatever else is marked. */
export function labelOne(id, classId) {
  if (!(hasSettled() && isSeen(id) && onScreen().includes(id))) return;
  leaveOrder();
  label(classId, [id]);
}

export function labelAsNoneOfThese() {
  const ids = targets();
  if (state.summary.none_of_these !== null || !ids.length) return label(state.summary.none_of_these, ids);
  holding(editClass({ kind: "add", text: NONE_OF_THESE }), () => {
    if (state.summary.none_of_these !== null) label(state.summary.none_of_these, ids);
  });
}

export const acceptSuggestions = () => answer(suggested(), (id) => ({ label: guessesOf(id)[0][0] }));
export const clear = () => answer(answered(), () => ({}));
export const keep = () => answer(doubted(), markOf, { keep: true });

export function skip() {
  if (!skippable().length && answered().length) say("Only an image without an answer can be skipped.");
  answer(skippable(), () => ({ skipped: true }));
}

export function confirmPage() {
  const { label } = state.sheet;
  answer(confirmable(), () => ({ label }), { confirms: true });
}

function answer(ids, markFor, { keep = false, confirms = false } = {}) {
  if (!ids.length) return;
  const action = newAction();
  const changes = ids.map((id) => ({ id, was: markOf(id), now: { label: null, skipped: false, ...markFor(id) } }));
  const marks = (side) => Object.fromEntries(changes.map((change) => [change.id, change[side]]));
  const { view, sheet, marked, chosen, cursor } = state;
  remember({
    action,
    view,
    marks: marks("was"),
    sheet: view === "label" && { ...sheet },
    marked: [...marked],
    chosen,
    cursor,
  });
  if (confirms) noteConfirmed(ids.length);
  send("save", { action, changes, keep }, marks("now"));
  state.search.offered = null;
  state.marked = new Set([...marked].filter((id) => !ids.includes(id)));
  moveOn(ids, confirms);
}

function moveOn(ids, confirmed) {
  const othersStayMarked = state.chosen && state.marked.size && !confirmed;
  if (state.view === "label" && !othersStayMarked) {
    advance(confirmed || ids.length > 1 ? null : ids[0]);
  } else if (state.viewing !== null) {
    moveCursor(1);
    if (state.viewing === ids[0]) state.viewing = null;
  }
}

/** Resolves to the reply, or to null, once the page knows the classes as they are afterwards. */
export async function editClass(edit) {
  const action = newAction();
  remember({ action });
  const reply = await send("class", { action, ...edit });
  await sync();
  return reply;
}

/** This tab's newest change. Its images come back as they were, marked, without waiting for the server. */
export function undo() {
  const entry = state.undoable.pop();
  if (!entry) return say("This tab has nothing more to undo. History has every change.");
  const replied = send("undo", { action: newAction(), of: entry.action }, entry.marks);
  if (!entry.marks) return holding(replied.then(sync));
  Object.assign(state, { view: entry.view });
  if (entry.sheet) bringBack(entry.sheet);
  const ids = Object.keys(entry.marks).map(Number);
  if (ids.length === 1 && !isEasyPage()) putCursor(ids[0]);
  else Object.assign(state, { marked: new Set(entry.marked), chosen: entry.chosen, cursor: entry.cursor });
  if (state.viewing !== null) state.viewing = ids.length === 1 ? ids[0] : null;
  keepOverReload();
  changed();
}

/** An entry of the history, which may be another tab's or a command's. */
export async function undoEntry(number) {
  const action = newAction();
  remember({ action });
  await send("undo", { action, of: number });
  await sync();
}

function remember(entry) {
  state.undoable = [...state.undoable.slice(1 - UNDOS_KEPT), entry];
}
