// What the project can deliver, each a click away.

import { address, call } from "../api.js";
import { flush } from "../outbox.js";
import { raise, state } from "../store.js";
import { sync } from "../sync.js";
import { html } from "../ui.js";

const KINDS = {
  folders: { title: "Sorted folders", about: "Copies of all images, by class, with the doubtful ones apart." },
  predictions: { title: "Predictions", about: "A table with each image's label and confidence.", link: "Download" },
  report: { title: "Report", about: "One page for a colleague.", link: "Open" },
  model: { title: "Model", about: "ONNX and safetensors, with a script that needs no ssal.", link: "Download" },
};

export async function ask(name, body) {
  await flush();
  const reply = await call(name, body).catch((error) => raise(error.message));
  await sync();
  return reply;
}

export function Results() {
  const rows = Object.entries(KINDS).map(([kind, { title, about, link }]) => {
    const { running, path, error } = state.activity.results[kind] ?? {};
    const written =
      path &&
      html`${link && html`<a href=${address(`result/${kind}`)} target="_blank">${link}</a> `}<code>${path}</code>`;
    return html`
      <li data-kind=${kind}>
        <button disabled=${running} onClick=${() => ask("result", { kind })}>${title}</button>
        <span class=${error ? "bad" : !path && "muted"}>${running ? "Being written…" : error || written || about}</span>
      </li>`;
  });
  return html`<ul class="results">${rows}</ul>`;
}
