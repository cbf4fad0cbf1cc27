// From the page's state to the screen. Names enter it as text nodes only, never as markup.
"use strict";

const CLASSES_LISTED = 200;
const HOTKEYS = 9;
const $ = (selector) => document.querySelector(selector);
const figures = new Map();
const percent = (share) => `${Math.round(100 * share)}%`;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function tint(element, name) {
  element.style.setProperty("--hue", 205 + 137.5 * page.view.classes.indexOf(name));
  return element;
}

const dot = (name) => tint(make("span", { className: "dot" }), name);
const text = (content, tag = "span") => make(tag, { className: "text", title: content }, content);
const soft = (content) => make("span", { className: "soft" }, String(content));

function makeFigure(card, large) {
  const fault = () => make("div", { className: "fault" }, `Cannot show ${card.path}: ${card.fault}`);
  const source = address(`/image/${card.id}${large ? "?large" : ""}`);
  const picture = card.fault ? fault() : make("img", { loading: "lazy", src: source, alt: card.path, draggable: false });
  picture.onerror = () => {
    card.fault = "it could not be loaded";
    picture.replaceWith(fault());
    draw();
  };
  const figure = make("figure", { title: card.path }, picture, make("figcaption"));
  figure.dataset.id = card.id;
  return figure;
}

function drawGrid() {
  figures.clear();
  const sections = page.groups.map((group) => {
    group.count = make("span", { className: "soft" });
    group.button = make("button", { onclick: () => confirmCards(group.cards), hidden: !group.name });
    const title = page.tab === "review" ? `Looks like ${group.name}` : group.name;
    const heading = group.name ? [dot(group.name), text(title, "h2")] : [text(page.tab === "skipped" ? "Skipped" : "To label", "h2")];
    for (const card of group.cards) {
      const figure = makeFigure(card, false);
      figure.onclick = (event) => pick(card, event.shiftKey);
      figure.ondblclick = () => setSingle(true);
      figures.set(card, figure);
    }
    const cards = make("div", { className: "cards" }, ...group.cards.map((card) => figures.get(card)));
    return make("section", {}, make("header", {}, ...heading, group.count, group.button), cards);
  });
  const start = make("div", { className: "empty" }, make("h2", {}, "No batch yet"), soft("ssal picks the images most worth your time. Use the button at the top right to get them."));
  $("#grid").replaceChildren(...(sections.length ? sections : [start]));
  $("#single").replaceChildren();
  draw();
}

function caption(card) {
  if (page.saving.has(card.id)) return ["Saving…"];
  if (card.mark.skipped) return ["Skipped"];
  if (card.mark.label !== null) return isAnswered(card) ? [card.mark.label, "✓"] : [`Given: ${card.mark.label}`];
  return card.suggested ? [`${card.suggested}?`, percent(card.confidence)] : [card.path.split("/").pop()];
}

function drawFigure(figure, card, marks = {}) {
  const saving = page.saving.has(card.id);
  const states = { saving, labeled: !saving && isAnswered(card) && !card.mark.skipped, skipped: card.mark.skipped, ...marks };
  figure.className = Object.keys(states).filter((state) => states[state]).join(" ");
  const [main, side] = caption(card);
  if (figure.lastChild.textContent !== main + (side ?? "")) figure.lastChild.replaceChildren(text(main), side ?? "");
  tint(figure, card.mark.label);
}

function drawSingle() {
  const card = page.cards[page.cursor];
  if ($("#single figure")?.dataset.id !== String(card.id)) {
    const hint = page.tab === "review" ? ` · the model prefers ${card.suggested}` : "";
    $("#single").replaceChildren(makeFigure(card, true), soft(`${page.cursor + 1} of ${page.cards.length} · ${card.path}${hint}`));
    const next = page.cards[page.cursor + 1];
    if (next && !next.fault) new Image().src = address(`/image/${next.id}?large`);
  }
  drawFigure($("#single figure"), card);
}

// The classes that match what is typed, best first, and then the offer to add it.
function choices() {
  const typed = $("#search").value.normalize().trim();
  const wanted = sameName(typed);
  const rank = (name) => (sameName(name) === wanted ? 0 : sameName(name).startsWith(wanted) ? 1 : 2);
  const matches = page.view.classes.filter((name) => sameName(name).includes(wanted));
  if (typed) matches.sort((a, b) => rank(a) - rank(b));
  const offer = typed && !matches.some((name) => rank(name) === 0) ? [typed] : [];
  return [...matches.slice(0, CLASSES_LISTED), ...offer];
}

function drawClasses() {
  const { classes, counts } = page.view;
  const typing = $("#search").value.trim() !== "";
  const buttons = choices().map((name, row) => {
    const place = classes.indexOf(name);
    const button = make("button", { className: typing && row === page.choice ? "first" : "", onclick: () => label(name) });
    if (place < 0) button.append(text(`+ New class “${name}”`));
    else button.append(dot(name), text(name), soft(counts[place]), place < HOTKEYS ? make("kbd", {}, String(place + 1)) : "");
    return button;
  });
  const first = make("p", { className: "soft" }, "No classes yet. Select the images of one kind, press / and type its name.");
  // Buttons are replaced only when they differ, since that would swallow a click that has begun.
  const fresh = make("div", {}, ...(buttons.length ? buttons : [first]));
  if (!fresh.isEqualNode($("#classes").firstChild)) $("#classes").replaceChildren(fresh);
  $("#classes .first")?.scrollIntoView({ block: "nearest" });
}

function drawHeader() {
  const { view } = page;
  const titles = { batch: view.audit ? "Audit" : "Batch", review: "Review", skipped: "Skipped" };
  const tabs = Object.keys(titles).filter((tab) => tab === "batch" || view.lists[tab].length);
  const button = (tab) => make("button", { onclick: () => showTab(tab), ariaCurrent: tab === page.tab }, titles[tab]);
  const fresh = make("div", {}, ...tabs.map(button));
  if (!fresh.isEqualNode($("#tabs").firstChild)) $("#tabs").replaceChildren(fresh);
  const done = page.cards.filter(isAnswered).length;
  Object.assign($("#progress"), { max: page.cards.length || 1, value: done });
  $("#done").textContent = `${done} of ${page.cards.length}`;
  $("#name").textContent = view.name;
  $("#saved").className = page.waiting ? "saving" : page.failed ? "failed" : "";
  $("#saved").textContent = page.waiting ? "Saving…" : page.failed ? "Not saved" : "✓ Saved";
  const trainable = view.counts.filter(Boolean).length > 1;
  $("#next").textContent = trainable && !view.current ? "Train and get next batch" : view.lists.batch.length ? "Get next batch" : "Get first batch";
  $("#next").className = view.pending ? "" : "primary";
  $("#review").disabled = !trainable;
  $("#totals").textContent = `${view.labeled.toLocaleString()} of ${view.pool.toLocaleString()} labelled · round ${view.round}`;
}

function notice() {
  if (page.tab === "review") return "The model doubts these labels. Keep the ones that are right, and correct the others.";
  if (page.tab === "skipped") return "Skipped images are not picked again. You can still label them here.";
  if (page.view.audit) return "These images were drawn at random to measure the model, so there are no suggestions. Afterwards, run ssal evaluate.";
  return "";
}

function draw() {
  $("#alert").hidden = !page.problem;
  $("#alert span").textContent = page.problem;
  if (!page.view) return;
  page.single &&= page.cards.length > 0;
  drawHeader();
  drawClasses();
  $("#notice").textContent = page.news || notice();
  $("#notice").hidden = !$("#notice").textContent;
  $("#grid").hidden = page.single;
  $("#single").hidden = !page.single;
  $("#zoom span").textContent = page.single ? "Grid view" : "Large view";
  $("#undo").disabled = !page.history.length;
  if (page.single) return drawSingle();
  for (const group of page.groups) {
    const open = group.cards.filter(isOpen).length;
    group.count.textContent = open ? `${open} open` : "done";
    group.button.textContent = `${page.tab === "review" ? "Keep" : "Confirm"} ${open}`;
    group.button.hidden = !group.name || !open;
  }
  for (const [card, figure] of figures) {
    drawFigure(figure, card, { selected: page.selected.has(card), cursor: card === page.cards[page.cursor] });
  }
}

function drawJob(job, seconds) {
  const titles = { train: "Training on your labels", select: "Picking the next batch", review: "Looking for doubtful labels" };
  const [, done, total] = job.line.replaceAll(",", "").match(/(\d+) of (\d+)/) ?? [];
  $("#job h2").textContent = titles[job.steps[job.step]];
  $("#job p").textContent = job.line || "Starting…";
  $("#job footer span").textContent = `Step ${job.step + 1} of ${job.steps.length} · ${seconds} s`;
  if (total) Object.assign($("#job progress"), { max: total, value: done });
  else $("#job progress").removeAttribute("value");
}
