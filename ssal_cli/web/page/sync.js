// Keeping up with the model, with other tabs and with commands.

import { call } from "./api.js";
import { isPinned, onScreen, showsImages } from "./marks.js";
import { absorb, changed, raise, state } from "./store.js";

const EVERY_MS = 400;
/** After an answer the model is about to change, so the page looks more often for a while. */
const EAGER_EVERY_MS = 80;
const EAGER_FOR_MS = 1500;
const HIDDEN_EVERY_MS = 3000;

const DIGITS_CHANGED = "The digits stand for other classes now. The list shows which.";

let summaryVersion = -1;
let eagerUntil = 0;
let wake = () => {};

export function expectNews() {
  eagerUntil = performance.now() + EAGER_FOR_MS;
  wake();
}

export async function sync() {
  const ids = new Set([
    ...(state.view === "browse" ? state.browse.drawn : []),
    ...onScreen(),
    ...(state.sheet?.ids ?? []),
  ]);
  try {
    const reply = await call("sync", { ids: [...ids], known: state.summary?.stamp ?? "" });
    if (reply.summary && reply.version >= summaryVersion) {
      summaryVersion = reply.version;
      if (showsImages() && reply.summary.classes.some(hasLostItsDigit)) raise(DIGITS_CHANGED);
      state.summary = reply.summary;
      state.classes = new Map(reply.summary.classes.map((row) => [row.id, row]));
      document.title = `${reply.summary.name} · ssal`;
    }
    const { activity, standing, standing_in_words: standingInWords } = reply;
    Object.assign(state, { activity, standing, standingInWords, unreachable: null });
    absorb(reply, isPinned);
  } catch (error) {
    state.unreachable = error.message;
    changed();
  }
}

function hasLostItsDigit(row) {
  const before = state.classes.get(row.id)?.key ?? "";
  return /^\d$/.test(before) && before !== row.key;
}

export async function keepInStep() {
  document.addEventListener("visibilitychange", sync);
  for (;;) {
    const isBehind = performance.now() < eagerUntil && state.summary?.model?.events < summaryVersion;
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, document.hidden ? HIDDEN_EVERY_MS : isBehind ? EAGER_EVERY_MS : EVERY_MS);
    });
    await sync();
  }
}
