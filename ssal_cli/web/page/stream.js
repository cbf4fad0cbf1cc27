// The stream of sheets. A sheet is one screenful, and stays as it is until the user is through with it.

import { call, imageAddress, pause } from "./api.js";
import { capacity, layoutOf } from "./layout.js";
import { isEasyPage, nextOpen, putCursor } from "./marks.js";
import { flush } from "./outbox.js";
import { absorb, changed, isOpen, keepOverReload, raise, state } from "./store.js";

/** Nobody can judge a new sheet faster than this, so a key that comes sooner was meant for the old one. */
const SETTLE_MS = 350;
const WAIT_MS = 250;
/** With this few images left, the next sheet is fetched. */
const NEAR_END = 3;
const MOST_PASSED = 5000;
/** After an easy page with this share of strangers, the model gets some hard sheets to learn from first. */
const MANY_STRANGERS = 0.15;
const HARD_SHEETS_AFTER = 4;

let settled = true;
let settling = 0;
/** Counts the changes of sheet, so that a slow reply cannot replace a newer one. */
let turns = 0;
/** A promise of the next sheet, or of null. */
let upcoming = null;
let passed = [];
let beyondGoal = false;
let hardSheetsDue = 0;

export const hasSettled = () => settled || state.view !== "label";

/** After a reload, or a visit to another view. */
export function resume() {
  if (state.view !== "label") return;
  if (nextOpen() === null) turn();
  else show(state.sheet);
}

/** After an answer on the sheet. */
export function advance(after) {
  const open = state.sheet.ids.filter(isOpen);
  if (!open.length) return turn();
  if (!isEasyPage()) putCursor(nextOpen(after));
  if (state.viewing !== null) state.viewing = isEasyPage() ? null : state.cursor;
  if (open.length <= NEAR_END) upcoming ??= fetchAhead();
}

export function noteConfirmed(count) {
  Object.assign(state.sheet, { confirmed: true, inOrder: true });
  hardSheetsDue = count < (1 - MANY_STRANGERS) * state.sheet.ids.length ? HARD_SHEETS_AFTER : 0;
}

/** Leave the rest of the sheet without an answer. */
export function passOver() {
  if (isEasyPage()) hardSheetsDue = HARD_SHEETS_AFTER;
  passed = [...passed, ...state.sheet.ids.filter(isOpen)].slice(-MOST_PASSED);
  turn();
}

/** For a new wish, or a new goal. */
export function startOver(changes = {}) {
  Object.assign(state, changes, { sheet: null });
  [upcoming, passed, beyondGoal] = [null, [], false];
  turns += 1;
  resume();
}

export function goBeyondGoal() {
  beyondGoal = true;
  turn();
}

/** An undo shows the sheet at once, since the user knows it, and the correcting key may follow at once. */
export function bringBack(sheet) {
  if (sheet.ids[0] !== state.sheet?.ids[0]) upcoming = Promise.resolve(state.sheet?.ids.length ? state.sheet : null);
  turns += 1;
  clearTimeout(settling);
  settled = true;
  state.sheet = { ...sheet };
}

async function turn() {
  turns += 1;
  const own = turns;
  const ahead = upcoming;
  upcoming = null;
  putCursor(null);
  settled = false;
  let sheet = await ahead;
  if (sheet && 2 * sheet.ids.filter(isOpen).length < sheet.ids.length) sheet = null;
  while (own === turns && !sheet) {
    await flush();
    sheet = await fetchSheet(false).catch((error) => (error.isCutOff ? null : raise(error.message)));
    if (sheet || own !== turns) break;
    if (state.sheet && !state.unreachable) state.sheet = null;
    await pause(WAIT_MS);
  }
  if (own === turns) show(sheet);
}

function show(sheet) {
  if (sheet.kind === "hard" && sheet !== state.sheet) hardSheetsDue -= 1;
  state.sheet = sheet;
  settled = false;
  clearTimeout(settling);
  settling = setTimeout(() => {
    settled = true;
    changed();
  }, SETTLE_MS);
  if (state.view === "label") {
    putCursor(isEasyPage() ? null : nextOpen());
    if (state.viewing !== null) state.viewing = state.cursor;
  }
  keepOverReload();
  if (sheet.kind === "easy") upcoming ??= pause(4 * SETTLE_MS).then(fetchAhead);
}

async function fetchAhead() {
  const sheet = await fetchSheet(true).catch(() => null);
  if (!sheet?.ids.length) return null;
  for (const id of sheet.ids) new Image().src = imageAddress(id, layoutOf(sheet).side);
  return sheet;
}

/** Null if there is none yet. */
async function fetchSheet(ahead) {
  const current = state.sheet;
  const reply = await call("sheet", {
    mode: state.mode,
    hard: capacity("hard"),
    easy: capacity("easy"),
    easy_is_due: current?.kind === "hard" && hardSheetsDue <= 0,
    avoid: [...passed, ...(ahead ? (current?.ids ?? []) : [])],
    ahead,
    beyond_goal: beyondGoal,
  });
  absorb(reply, (id) => state.sheet?.ids.includes(id));
  const { kind, label, cards } = reply;
  return kind === "wait" ? null : { kind, label, ids: cards.map((card) => card.id), confirmed: false, inOrder: true };
}
