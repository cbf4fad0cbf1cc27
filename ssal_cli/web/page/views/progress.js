// The goal, the weak classes, the results and the background's work.

import { browse, goTo } from "../navigation.js";
import { state } from "../store.js";
import { startOver } from "../stream.js";
import { breakable, counted, Dot, html, images, Meter, number, percent } from "../ui.js";
import { ask, Results } from "./results.js";

const GOALS = [0.9, 0.95, 0.98, 0.99];
const AUDIT_SIZE = 100;
const WEAKEST_SHOWN = 10;

export function ProgressView() {
  return html`
    <div class="page progress">
      <section><${Goal} /><h2>Results</h2><${Results} /><${Checks} /></section>
      <section><${WeakClasses} /><${Background} /></section>
    </div>`;
}

async function labelAfter(name, body) {
  if (!(await ask(name, body))) return;
  startOver();
  goTo("label");
}

function Goal() {
  const { standing, standingInWords, summary } = state;
  const set = (accuracy) => labelAfter("goal", { accuracy });
  const own = (event) => {
    event.preventDefault();
    set(event.target.elements.share.valueAsNumber / 100);
  };
  const at = (share) => ({ width: `${100 * share}%` });
  return html`
    <h2>Goal</h2>
    ${
      standing
        ? html`
          <div class="gauge">
            <i class="estimate" style=${at(standing.estimate)} /><i class="lower" style=${at(standing.lower)} /><i class="goal" style=${at(standing.goal)} />
          </div>
          <p class="legend muted">
            <i class="lower" /> at least <i class="estimate" /> estimate <i class="goal" /> goal
          </p>
          <p id="standing" class=${standing.reached && "good"}>${standingInWords.join(" ")}</p>`
        : html`<p>How much of the pool must end up right? ssal then asks what takes the fewest answers, checks its own labels at random, and tells you when to stop.</p>`
    }
    <form class="toolbar" onSubmit=${own}>
      <span class="group">
        ${GOALS.map((goal) => html`<button type="button" aria-pressed=${goal === summary.goal} onClick=${() => set(goal)}>${percent(goal)}</button>`)}
      </span>
      <input name="share" type="number" min="1" max="100" step="any" required placeholder="Other, in %" aria-label="Another goal, in percent" />
      <button>Set</button>
      ${summary.goal !== null && html`<button type="button" onClick=${() => set(null)}>No goal</button>`}
    </form>`;
}

function Checks() {
  const { doubted, pending } = state.summary;
  return html`
    <h2>Checks</h2>
    <ul class="results">
      <li>
        <button disabled=${pending > 0} onClick=${() => labelAfter("audit", { count: AUDIT_SIZE })}>Audit ${AUDIT_SIZE} images</button>
        <span class="muted">${pending ? `First finish the ${images(pending)} that are waiting under Label.` : "Random images that never train the model. The report scores it on them."}</span>
      </li>
      <li>
        <button disabled=${!doubted} onClick=${() => browse({ show: "doubted" })}>Doubted labels</button>
        <span class="muted">${state.summary.model?.ready ? `The model disagrees with ${counted(doubted, "label")}.` : "There is no model yet."}</span>
      </li>
    </ul>`;
}

/** Those whose images the model is least sure about. */
function WeakClasses() {
  const { classes } = state.summary;
  const unseen = classes.filter((row) => !row.labels).map((row) => row.name);
  const others = unseen.length > WEAKEST_SHOWN ? ` and ${number(unseen.length - WEAKEST_SHOWN)} more` : "";
  const weakness = (row) => row.confidence ?? 1;
  const rows = classes
    .filter((row) => row.labels || row.predicted)
    .sort((a, b) => weakness(a) - weakness(b))
    .slice(0, WEAKEST_SHOWN);
  return html`
    <h2>Weakest classes</h2>
    <table>
      <thead><tr><th>Class</th><th class="figure">Labelled</th><th class="figure">Predicted</th><th>Mean confidence</th></tr></thead>
      <tbody>
        ${rows.map(
          (row) => html`
            <tr key=${row.id}>
              <td><button class="quiet" title="Browse its least sure images" disabled=${!row.predicted}
                onClick=${() => browse({ show: "open", predicted: row.id, order: "unsure" })}><${Dot} of=${row.id} /><span>${breakable(row.name)}</span></button></td>
              <td class="figure">${number(row.labels)}</td>
              <td class="figure">${number(row.predicted)}</td>
              <td class="confidence">${row.confidence !== null && html`<${Meter} share=${row.confidence} /> ${percent(row.confidence)}`}</td>
            </tr>`,
        )}
      </tbody>
    </table>
    ${unseen.length > 0 && html`<p class="warning">No label yet: ${unseen.slice(0, WEAKEST_SHOWN).join(", ")}${others}.</p>`}`;
}

function Background() {
  const { tasks, messages } = state.activity;
  const { model, images: total } = state.summary;
  const names = model?.uses_names ? ", with the class names" : "";
  return html`
    <h2>Background</h2>
    ${tasks.map((task) => html`<p>${task.description} <${Meter} share=${task.done / task.total} /> ${number(task.done)} of ${number(task.total)}</p>`)}
    <p>${model ? `The model follows your answers. It has seen ${number(model.seen)} of ${images(total)}.` : "The first images are being read."}</p>
    ${model && html`<p class="muted">Encoder: ${model.encoder}${names}.</p>`}
    ${messages.map((message) => html`<p class="muted">${message}</p>`)}`;
}
