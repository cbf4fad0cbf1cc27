// The stream of images to label.

import { GAP, layoutOf, linesOf } from "../layout.js";
import { isEasyPage } from "../marks.js";
import { goTo } from "../navigation.js";
import { nameOf, state } from "../store.js";
import { goBeyondGoal, hasSettled, passOver, startOver } from "../stream.js";
import { inTurn, onceInTurn } from "../turns.js";
import { Dot, html, Meter, px } from "../ui.js";
import { Bench } from "./bench.js";
import { Card } from "./card.js";
import { Results } from "./results.js";

const MODES = {
  mixed: ["Mixed", "Hard images and easy pages by turns"],
  hard: ["Hard", "Only the images that teach the model most"],
  easy: ["Easy", "Only pages of one class, to confirm at once"],
};

export function LabelView() {
  const { sheet } = state;
  const toolbar = html`
    <${Heading} />
    <button disabled=${!sheet?.ids.length} title="Leave the rest without an answer" onClick=${onceInTurn(passOver)}>Others</button>
    <span class="group">
      ${Object.entries(MODES).map(
        ([mode, [name, title]]) => html`
          <button title=${title} aria-pressed=${mode === state.mode} onClick=${() => inTurn(() => startOver({ mode }))}>${name}</button>`,
      )}
    </span>`;
  return html`<${Bench} toolbar=${toolbar}>${sheet?.ids.length ? html`<${Sheet} />` : html`<${Pause} />`}<//>`;
}

function Heading() {
  const [title, advice] = headingOf(state.sheet);
  return html`<div class="heading"><h1>${title}</h1><span class="muted" title=${advice}>${advice}</span></div>`;
}

function headingOf(sheet) {
  if (!sheet?.ids.length) return ["", ""];
  if (isEasyPage()) {
    return [
      html`Are these all <${Dot} of=${sheet.label} /><b>${nameOf(sheet.label)}</b>?`,
      "Click those that are not, then press Enter.",
    ];
  }
  if (sheet.kind === "easy") return ["The strangers", "Give each its class."];
  if (sheet.kind === "check") return ["Random checks", "They measure the model, so they come without suggestions."];
  if (sheet.kind === "batch") return ["The selected batch", "A command has put these up for labelling."];
  if (!state.summary.model?.ready) return ["A varied first look", "Suggestions begin once two classes have a label."];
  return ["Hard images", "Picked because they teach the model most, so expect wrong suggestions."];
}

function Sheet() {
  const { sheet } = state;
  const { columns, side, height, caption } = layoutOf(sheet);
  const style = {
    gridTemplateColumns: `repeat(${columns}, ${px(side)})`,
    gridAutoRows: px(height + caption),
    gap: px(GAP),
  };
  return html`
    <div id="sheet" data-kind=${sheet.kind} aria-busy=${!hasSettled()} inert=${state.viewing !== null} style=${style}>
      ${sheet.ids.map((id) => html`<${Card} key=${id} id=${id} side=${side} height=${height} lines=${linesOf(sheet.kind)} />`)}
    </div>`;
}

function Pause() {
  const [task] = state.activity.tasks;
  if (state.sheet?.kind === "reached") {
    return html`
      <div class="empty">
        <h1 class="good">${state.standing?.reached ? state.standingInWords[0] : "The goal is reached."}</h1>
        <p>${state.standing?.reached && state.standingInWords[1]}</p>
        <${Results} />
        <button onClick=${goBeyondGoal}>Go on labelling</button>
      </div>`;
  }
  if (state.sheet?.kind === "done") {
    return html`
      <div class="empty">
        <h1>No image is left to ask about.</h1>
        <${Results} />
        <button onClick=${() => startOver()}>Look again</button>
      </div>`;
  }
  return html`
    <div class="empty">
      <h1>${task?.description ?? "Starting"}…</h1>
      ${task && html`<${Meter} share=${task.done / task.total} />`}
      <p class="muted">${state.activity.messages.at(-1) ?? "The first images come in a few seconds."}</p>
      ${state.summary.goal === null && html`<button onClick=${() => goTo("progress")}>Set a goal meanwhile</button>`}
    </div>`;
}
