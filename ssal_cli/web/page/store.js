// What the page knows, and its talk with the server. An answer shows as given only once the server has it.
"use strict";

const token = new URLSearchParams(location.search).get("token");
const page = {
  view: null,
  tab: "batch",
  groups: [], // The tab's cards by suggested class. They keep their places while they are answered.
  cards: [], // The same, in one list.
  cursor: 0,
  selected: new Set(),
  single: false,
  history: [],
  saving: new Map(), // From an id to the number of its answers that are on their way.
  waiting: 0,
  failed: false,
  problem: "",
};
let queue = Promise.resolve();

const address = (path) => `${path}${path.includes("?") ? "&" : "?"}token=${token}`;
const sameName = (name) => name.normalize().toLowerCase().replace(/[\s_]+/g, " ").trim();
const isAnswered = (card) => (page.tab === "review" ? card.checked : card.mark.label !== null) || (card.mark.skipped && page.tab !== "skipped");
const isOpen = (card) => !isAnswered(card) && !card.fault && !page.saving.has(card.id);

async function call(path, body) {
  let response;
  try {
    response = await fetch(address(path), body && { method: "POST", body: JSON.stringify(body), keepalive: body.changes?.length < 100 });
  } catch {
    throw new Error("ssal is not running. Start `ssal label` again, and open the address that it prints.");
  }
  const result = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(result.error);
  return result;
}

async function load(tab = page.tab) {
  const current = tab === page.tab && page.cards[page.cursor]?.id;
  page.view = await call("/view");
  page.tab = page.view.lists[tab].length ? tab : "batch";
  const names = [...page.view.classes, null];
  const groups = new Map(names.map((name) => [name, []]));
  for (const card of page.view.lists[page.tab]) groups.get(card.suggested).push(card);
  page.groups = [...groups].filter(([, cards]) => cards.length).map(([name, cards]) => ({ name, cards }));
  for (const group of page.groups) group.cards.sort((a, b) => b.confidence - a.confidence);
  page.cards = page.groups.flatMap((group) => group.cards);
  page.cursor = page.cards.findIndex((card) => card.id === current);
  if (page.cursor < 0) page.cursor = Math.max(0, page.cards.findIndex(isOpen));
  page.selected.clear();
  drawGrid();
}

// Requests go out one after another, so that each knows what the one before has left.
function inTurn(ids, work) {
  const count = (step) => {
    page.waiting += step;
    for (const id of ids) {
      page.saving.set(id, (page.saving.get(id) ?? 0) + step);
      if (!page.saving.get(id)) page.saving.delete(id);
    }
    draw();
  };
  count(1);
  queue = queue
    .then(work)
    .catch(async (error) => {
      page.failed = true;
      page.problem = `Not saved. ${error.message}`;
      await load().catch(() => {});
    })
    .finally(() => count(-1));
  return queue;
}

async function send(changes, newClass) {
  const counts = new Map(page.view.classes.map((name, place) => [name, page.view.counts[place]]));
  Object.assign(page.view, await call("/save", { changes, new_class: newClass }));
  const done = new Map(changes.map((change) => [change.id, change]));
  for (const { was, now } of changes) {
    counts.set(was.label, (counts.get(was.label) ?? 0) - 1);
    counts.set(now.label, (counts.get(now.label) ?? 0) + 1);
  }
  page.view.counts = page.view.classes.map((name) => counts.get(name) ?? 0);
  for (const card of Object.values(page.view.lists).flat()) {
    const change = done.get(card.id);
    if (change) Object.assign(card, { mark: change.now, checked: change.checked });
  }
  page.failed = false;
}

function answer(cards, markOf, newClass) {
  const checked = page.tab === "review";
  return inTurn(cards.map((card) => card.id), async () => {
    const changes = cards.map((card) => ({ id: card.id, was: card.mark, now: markOf(card), checked }));
    await send(changes, newClass);
    if (changes.length) page.history.push(changes);
  });
}

function undo() {
  return inTurn([], async () => {
    const changes = page.history.pop();
    if (!changes) return;
    await send(changes.map(({ id, was, now }) => ({ id, was: now, now: was, checked: false })));
    page.cursor = Math.max(0, page.cards.findIndex((card) => card.id === changes[0].id));
  });
}
