// What keys and clicks do.
"use strict";

const NONE_OF_THESE = "other";
const POLL_MILLISECONDS = 400;
page.choice = 0;

const targets = () => (page.selected.size && !page.single ? [...page.selected] : page.cards.slice(page.cursor, page.cursor + 1));
const groupAtCursor = () => page.groups.find((group) => group.cards.includes(page.cards[page.cursor]));

function moveTo(place) {
  page.cursor = Math.max(0, Math.min(page.cards.length - 1, place));
  draw();
  if (!page.single) figures.get(page.cards[page.cursor])?.scrollIntoView({ block: "nearest" });
}

function moveRow(step) {
  if (page.single || !page.cards.length) return moveTo(page.cursor + step);
  const box = (card) => figures.get(card).getBoundingClientRect();
  const here = box(page.cards[page.cursor]);
  const distance = (card) => 100 * Math.abs(box(card).top - here.top) + Math.abs(box(card).left - here.left);
  const beyond = page.cards.filter((card) => step * (box(card).top - here.top) > 1);
  if (beyond.length) moveTo(page.cards.indexOf(beyond.reduce((a, b) => (distance(b) < distance(a) ? b : a))));
}

function pick(card, range) {
  const place = page.cards.indexOf(card);
  if (range) page.cards.slice(Math.min(place, page.cursor), Math.max(place, page.cursor) + 1).forEach((each) => page.selected.add(each));
  else if (!page.selected.delete(card)) page.selected.add(card);
  page.cursor = place;
  draw();
}

function give(cards, markOf, newClass) {
  if (!cards.length && !newClass) return;
  page.news = "";
  page.selected.clear();
  answer(cards, markOf, newClass);
  // The cursor stays near a click, so that fixing one card never scrolls the others away.
  const group = groupAtCursor()?.cards ?? [];
  const onward = [...page.cards.slice(page.cursor), ...page.cards];
  const next = (!page.single && onward.find((card) => isOpen(card) && group.includes(card))) || onward.find(isOpen);
  if (next) moveTo(page.cards.indexOf(next));
}

function label(typed) {
  const known = page.view.classes.find((name) => sameName(name) === sameName(typed));
  $("#search").value = "";
  $("#search").blur();
  give(targets().filter((card) => !card.fault), () => ({ label: known ?? typed, skipped: false }), known ? undefined : typed);
  draw();
}

function confirmCards(cards) {
  const open = cards.filter((card) => isOpen(card) && card.suggested);
  const keeping = page.tab === "review";
  if (open.length) page.cursor = page.cards.indexOf(open[0]);
  give(open, (card) => (keeping ? card.mark : { label: card.suggested, skipped: false }));
}

const skip = () => give(targets(), () => ({ label: null, skipped: true }));

function setSingle(single) {
  page.single = single;
  page.selected.clear();
  moveTo(page.cursor);
}

function report(error) {
  page.problem = error.message;
  draw();
}

function showTab(tab) {
  page.news = "";
  queue = queue.then(() => load(tab)).catch(report);
}

async function follow(job, tab) {
  const started = Date.now();
  $("#job").showModal();
  document.activeElement.blur(); // A late Enter must not press Stop.
  try {
    while (job.running) {
      drawJob(job, Math.round((Date.now() - started) / 1000));
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      job = await call("/job");
    }
    page.history = [];
    page.problem = job.error ?? "";
    await load(tab);
    page.news = tab !== page.tab && !job.error ? "The model doubts none of the labels." : job.warnings.join(" ");
    $("main").scrollTop = 0;
    draw();
  } finally {
    $("#job").close();
    document.activeElement.blur();
  }
}

async function work(kind) {
  await queue;
  if (!$("#budget").reportValidity()) return;
  const left = kind === "next" && page.view.pending;
  if (left && !confirm(`${left} images of this batch have no answer yet. Go on without them?`)) return;
  const job = await call("/job", { kind, budget: $("#budget").valueAsNumber });
  await follow(job, kind === "review" ? "review" : "batch");
}

const KEYS = {
  ArrowLeft: () => moveTo(page.cursor - 1),
  ArrowRight: () => moveTo(page.cursor + 1),
  ArrowUp: () => moveRow(-1),
  ArrowDown: () => moveRow(1),
  " ": () => page.cards.length && pick(page.cards[page.cursor], false),
  Enter: () => confirmCards(page.single || page.selected.size ? targets() : (groupAtCursor()?.cards ?? [])),
  Escape: () => setSingle(false),
  a: () => {
    groupAtCursor()?.cards.filter(isOpen).forEach((card) => page.selected.add(card));
    draw();
  },
  s: skip,
  u: undo,
  v: () => setSingle(!page.single),
  0: () => label(NONE_OF_THESE),
  "/": () => $("#search").focus(),
};

function onKey(event) {
  if (!page.view || $("#job").open || event.target.matches("input") || event.altKey) return;
  if (event.target.matches("button") && [" ", "Enter"].includes(event.key)) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const name = /^[1-9]$/.test(key) && page.view.classes[key - 1];
  const action = event.ctrlKey || event.metaKey ? key === "z" && undo : name ? () => label(name) : KEYS[key];
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not answer images that nobody has seen.
  if (!event.repeat || key.startsWith("Arrow")) action();
}

function onSearchKey(event) {
  const listed = choices();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (event.key === "Enter" && event.target.value.trim()) label(listed[page.choice]);
  if (event.key === "Escape") Object.assign(event.target, { value: "" }).blur();
  if (step) page.choice = Math.max(0, Math.min(listed.length - 1, page.choice + step));
  draw();
}

addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => page.waiting && event.preventDefault());
// After a mouse click, Enter and Space belong to the images again.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
$("#search").onkeydown = onSearchKey;
$("#search").oninput = () => {
  page.choice = 0;
  draw();
};
$("#other").onclick = KEYS[0];
$("#skip").onclick = skip;
$("#undo").onclick = undo;
$("#zoom").onclick = KEYS.v;
$("#next").onclick = () => work("next").catch(report);
$("#review").onclick = () => work("review").catch(report);
$("#job").oncancel = (event) => event.preventDefault();
$("#job button").onclick = () => call("/job", { kind: "stop" }).catch(report);
$("#alert button").onclick = () => report({ message: "" });

load()
  .then(() => {
    document.title = `${page.view.name} · ssal`;
    if (page.view.lists.batch.length && !page.view.audit) $("#budget").value = page.view.lists.batch.length;
    if (page.view.job.running) return follow(page.view.job, "batch");
    if (!page.view.pending && page.view.lists.review.some((card) => !card.checked)) showTab("review");
  })
  .catch(report);
