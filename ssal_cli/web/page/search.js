// Typing a class's name. The server does the matching.

import { editClass, label, targets } from "./answers.js";
import { call } from "./api.js";
import { changed, state } from "./store.js";
import { holding } from "./turns.js";
import { clamp } from "./ui.js";

/** Resolves once the results are those of the newest text. */
let finding = null;

export const searchBox = () => document.getElementById("search");
export const isSearching = () => state.search.text !== "" || document.activeElement === searchBox();

/** The classes found, then the one that the text would make. */
export function searchRows() {
  const { found } = state.search;
  if (!found) return [];
  const known = found.classes.filter((id) => state.classes.has(id)).map((id) => ({ id }));
  return found.new === null ? known : [...known, { name: found.new }];
}

export function setSearch(text) {
  Object.assign(state.search, { text, found: null, row: -1, offered: null });
  const request = text.trim() ? find(text) : null;
  finding = request;
  changed();

  async function find() {
    const found = await call("find-classes", { text }).catch(() => null);
    if (finding !== request) return;
    finding = null;
    // Where the text may mean several things, nothing is chosen for the user.
    const isPlain = found && (found.sure || !(found.classes.length || found.resembles));
    Object.assign(state.search, { found, row: isPlain ? 0 : -1 });
    changed();
  }
}

export function endSearch() {
  setSearch("");
  searchBox()?.blur();
}

/** Input that needs the results waits for them. */
export const withResults = (action) => (finding ? holding(finding, action) : action());

export function moveRow(steps) {
  state.search.row = clamp(state.search.row + steps, 0, searchRows().length - 1);
  changed();
}

/** A new class goes only to images that the user has marked for it, never to one that happens to be next. */
export const targetsOfNewClass = () => (state.chosen ? targets() : []);

export function takeRow({ id, name }) {
  if (id !== undefined) {
    const ids = targets();
    if (ids.length) endSearch();
    return label(id, ids);
  }
  const ids = targetsOfNewClass();
  endSearch();
  holding(editClass({ kind: "add", text: name }), (reply) => {
    const added = reply && state.summary.classes.find((row) => row.name === name);
    if (added && ids.length) label(added.id, ids);
    else if (added) state.search.offered = added.id;
    changed();
  });
}
