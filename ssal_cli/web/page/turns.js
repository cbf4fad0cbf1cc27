// Input that comes while the page waits for the server is kept, and takes effect in its order afterwards.

import { raise } from "./store.js";

/** After a longer wait, the user no longer expects what was typed during it to count. */
const PATIENCE_MS = 5000;

let held = null;

export const isHolding = () => held !== null;

export function inTurn(action) {
  if (held) held.push(action);
  else action();
}

/** Hold input until the promise, which must not reject, has resolved and `then` has had its value. */
export async function holding(promise, then = () => {}) {
  const started = Date.now();
  held = [];
  const value = await promise;
  const kept = held;
  held = null;
  then(value);
  if (Date.now() - started < PATIENCE_MS) kept.forEach(inTurn);
  else if (kept.length) raise("The server was slow, so the keys and clicks since then were ignored.");
}

/** A click handler. The second click of a double click does not count, since its target may have changed. */
export const onceInTurn = (action) => (event) => {
  event.stopPropagation();
  if (event.detail <= 1) inTurn(action);
};
