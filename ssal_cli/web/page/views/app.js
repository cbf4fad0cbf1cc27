// The frame around every view.

import { call } from "../api.js";
import { browse, goTo } from "../navigation.js";
import { changed, keepOverReload, state } from "../store.js";
import { inTurn } from "../turns.js";
import { counted, html, Meter, number, percent } from "../ui.js";
import { BrowseView } from "./browse.js";
import { ClassesView } from "./classes.js";
import { HistoryView } from "./history.js";
import { LabelView } from "./label.js";
import { MapView } from "./map.js";
import { ProgressView } from "./progress.js";

const VIEWS = {
  label: ["Label", LabelView],
  browse: ["Browse", BrowseView],
  map: ["Map", MapView],
  classes: ["Classes", ClassesView],
  history: ["History", HistoryView],
  progress: ["Progress", ProgressView],
};

export function App() {
  if (!state.summary) return html`<p class="empty">${state.unreachable ?? "Opening the project…"}</p>`;
  const View = VIEWS[state.view][1];
  const open = (view) => (view === "browse" ? browse(state.browse.query) : goTo(view));
  return html`
    <header>
      <b class="project" title=${state.summary.name}>${state.summary.name}</b>
      <nav>
        ${Object.entries(VIEWS).map(
          ([view, [title]]) => html`
            <button aria-current=${view === state.view && "page"} onClick=${() => inTurn(() => open(view))}>${title}</button>`,
        )}
      </nav>
      <${Background} />
      <${Totals} />
      <span id="saved" class=${state.unsaved && "bad"}>${savedText()}</span>
    </header>
    <main><${View} /></main>
    <${Alerts} />
  `;
}

function savedText() {
  if (state.unsaved) return "Not saved";
  if (state.outbox.length) return "Saving…";
  return state.alert || state.unreachable ? "" : "Saved";
}

function Background() {
  const [task] = state.activity.tasks;
  return html`
    <span class="task muted">
      ${task && html`<span>${task.description}</span>${task.total > 1 && html`<${Meter} share=${task.done / task.total} />`}`}
    </span>`;
}

function Totals() {
  const { summary, standing } = state;
  const left = standing?.answers_left;
  const goal = standing?.reached
    ? `Goal of ${percent(standing.goal, 1).replace(".0", "")} reached`
    : left &&
      `about ${percent(standing.estimate)} right · about ${counted(Number(left.toPrecision(2)), "answer")} to the goal`;
  return html`
    <button id="totals" class="quiet" onClick=${() => inTurn(() => goTo("progress"))}>
      <b>${number(summary.labelled)}</b> of ${number(summary.images)} labelled${" · "}
      ${summary.goal === null && summary.confidence !== null && `the model is ${percent(summary.confidence)} sure of the rest · `}
      <span class=${standing?.reached ? "good" : "link"}>${summary.goal === null ? "Set a goal" : goal || "Goal set"}</span>
    </button>`;
}

function Alerts() {
  const { unsaved, unreachable, alert, outbox, activity } = state;
  const dismiss = () => {
    state.alert = null;
    changed();
  };
  const waiting = unsaved && `Not saved yet: ${counted(outbox.length, "change")}. This tab keeps trying. ${unsaved}`;
  return html`
    <div id="alerts" role="alert">
      ${(waiting || unreachable) && html`<p>${waiting || unreachable}</p>`}
      ${[activity.warning, state.standing?.warning].map((text) => text && html`<${Warning} text=${text} />`)}
      ${alert && html`<p>${alert.text} <button onClick=${dismiss}>Dismiss</button></p>`}
      ${
        !unreachable &&
        activity.failures.map(
          (text) => html`
            <p>${text} Your labels are safe, and labelling goes on.
              <button onClick=${() => call("restart").catch(() => {})}>Try again</button></p>`,
        )
      }
    </div>`;
}

/** Once dismissed, it does not come back when only its figures change. */
function Warning({ text }) {
  const kind = text.replace(/[\d,.]+/g, "");
  const dismiss = () => {
    state.dismissed.push(kind);
    keepOverReload();
    changed();
  };
  return (
    !state.dismissed.includes(kind) && html`<p class="mild">${text} <button onClick=${dismiss}>Dismiss</button></p>`
  );
}
