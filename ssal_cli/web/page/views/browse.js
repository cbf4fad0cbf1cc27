// The whole pool, filtered and ordered.

import { call } from "../api.js";
import { browse } from "../navigation.js";
import { state } from "../store.js";
import { Component, html, images } from "../ui.js";
import { Bench } from "./bench.js";
import { downloadNote } from "./class_forms.js";
import { Grid } from "./grid.js";

const SHOWN = {
  all: "All images",
  open: "Without an answer",
  labelled: "Labelled",
  skipped: "Skipped",
  doubted: "Doubted labels",
  audited: "Checks and audits",
};
const ORDERS = { path: "By name", sure: "Surest first", unsure: "Least sure first", novel: "Most unusual first" };

const refine = (changes) => browse({ ...state.browse.query, ...changes });

export class BrowseView extends Component {
  state = { folders: [] };

  componentDidMount() {
    if (!state.browse.ids) browse(state.browse.query);
  }

  render(_, { folders }) {
    const { query, ids, error } = state.browse;
    const classes = state.summary.classes.map((row) => [row.id, row.name]);
    const classOf = (value) => (value ? Number(value) : null);
    const loadFolders = () =>
      call("folders").then(
        (reply) => this.setState(reply),
        () => {},
      );
    const toolbar = html`
      <${Choice} title="Show" value=${query.show ?? "all"} options=${Object.entries(SHOWN)} onPick=${(show) => refine({ show })} />
      <${Choice} title="Given class" value=${query.given ?? ""} options=${[["", "Any label"], ...classes]} onPick=${(value) => refine({ given: classOf(value) })} />
      <${Choice} title="Predicted class" value=${query.predicted ?? ""} options=${[["", "Any guess"], ...classes]} onPick=${(value) => refine({ predicted: classOf(value) })} />
      <${Choice} title="Order" value=${query.order ?? "path"} options=${Object.entries(ORDERS)} onPick=${(order) => refine({ order, like: [], text: "" })} />
      <${Field} name="path" title="Folder or file name" list="folders" onFocus=${loadFolders} onEnter=${(path) => refine({ path })} />
      <datalist id="folders">${folders.map((folder) => html`<option value=${folder} />`)}</datalist>
      <${Field} name="text" title=${`Search by words${downloadNote()}`} onEnter=${(text) => refine({ text, like: [] })} />
      ${query.like?.length > 0 && html`<button class="filter" onClick=${() => refine({ like: [] })}>Like ${images(query.like.length)} ×</button>`}
      ${query.points && html`<button class="filter" onClick=${() => refine({ points: null })}>Part of the map ×</button>`}
      <span id="count" class="muted">${ids && images(ids.length)}</span>`;
    const waiting = state.activity.tasks.at(-1)?.description ?? "Looking";
    return html`
      <${Bench} toolbar=${toolbar}>
        ${ids?.length ? html`<${Grid} key=${query} ids=${ids} />` : html`<p class="empty">${error ?? (ids ? "No image fits." : `${waiting}…`)}</p>`}
      <//>`;
  }
}

// Each gives the focus back, so that the next digit labels an image and changes no filter.

function Choice({ title, value, options, onPick }) {
  const pick = ({ target }) => {
    target.blur();
    onPick(target.value);
  };
  return html`
    <select aria-label=${title} title=${title} onChange=${pick}>
      ${options.map(([key, text]) => html`<option key=${key} value=${key} selected=${key === value}>${text}</option>`)}
    </select>`;
}

function Field({ name, title, onEnter, ...others }) {
  const value = state.browse.query[name] ?? "";
  return html`
    <input key=${value} type="text" aria-label=${title} placeholder=${title} title=${title} defaultValue=${value} ...${others}
      onKeyDown=${({ key, target }) => (key === "Enter" || key === "Escape") && target.blur()}
      onChange=${({ target }) => onEnter(target.value)} />`;
}
