// Changes go to the server one at a time and in order. The page shows them at once, and keeps them until they
// are saved or refused, through a lost connection and a reload too.

import { call, pause } from "./api.js";
import { isPinned } from "./marks.js";
import { absorb, changed, keepOverReload, raise, say, state } from "./store.js";
import { expectNews } from "./sync.js";

const RETRY_MS = 1000;
const ALERT_MS = 4000;

const waiting = new Map();
let flushing = null;

export const newAction = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** Resolves to the reply, or to null after a refusal. `marks` are the answers that it will leave, by id. */
export function send(name, body, marks = null) {
  state.outbox.push({ name, body, marks });
  keepOverReload();
  changed();
  const replied = new Promise((resolve) => waiting.set(body.action, resolve));
  flush();
  return replied;
}

/** Resolves once the outbox is empty. */
export function flush() {
  if (state.outbox.length) flushing ??= sendAll();
  return flushing;
}

async function sendAll() {
  while (state.outbox.length) {
    const { name, body } = state.outbox[0];
    let reply = null;
    try {
      reply = await call(name, body);
      absorb(reply, isPinned);
      expectNews();
      if (Date.now() - state.alert?.time > ALERT_MS) state.alert = null;
      say(`${reply.said ?? "Nothing had to change"}.`);
    } catch (error) {
      if (error.mayPass) {
        state.unsaved = error.message;
        changed();
        await pause(RETRY_MS);
        continue;
      }
      state.undoable = state.undoable.filter((entry) => entry.action !== body.action);
      state.notice = "";
      raise(`Nothing was changed. ${error.message.replace(/^./, (letter) => letter.toUpperCase())}`);
    }
    state.unsaved = null;
    state.outbox.shift();
    keepOverReload();
    waiting.get(body.action)?.(reply);
    waiting.delete(body.action);
  }
  flushing = null;
}
