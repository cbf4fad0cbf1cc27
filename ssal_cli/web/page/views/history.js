// Every change to answers and classes, from any tab or command, each with its own undo.

import { undoEntry } from "../answers.js";
import { call, imageAddress } from "../api.js";
import { state } from "../store.js";
import { Component, html } from "../ui.js";

const THUMBNAIL_SIDE = 48;
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export class HistoryView extends Component {
  state = { page: null, starts: [] };

  componentDidMount() {
    this.componentDidUpdate();
  }

  async componentDidUpdate() {
    const than = this.state.starts.at(-1) ?? null;
    const wanted = `${than} ${state.summary.stamp}`;
    if (wanted === this.wanted) return;
    this.wanted = wanted;
    const page = await call("history", { than }).catch(() => this.state.page);
    if (wanted === this.wanted) this.setState({ page });
  }

  render(_, { page, starts }) {
    const lines = page?.lines.map(
      (line) => html`
        <li key=${line.number} class=${line.undone && "undone"}>
          <button onClick=${({ detail }) => detail <= 1 && undoEntry(line.last)}>${line.undone ? "Redo" : "Undo"}</button>
          <span class="text">${line.text}</span>
          <span class="strip">${line.images.map((id) => html`<img src=${imageAddress(id, THUMBNAIL_SIDE)} alt="" loading="lazy" />`)}</span>
          <time class="muted">${TIME.format(new Date(line.time))}</time>
        </li>`,
    );
    return html`
      <div class="page">
        <section>
          <div class="toolbar"><h1>History</h1><p id="notice" role="status">${state.notice}</p></div>
          <p class="muted">${lines?.length === 0 ? "Nothing has been changed yet." : "An undo takes back its own change, and leaves alone whatever was changed later."}</p>
          <ol id="history">${lines}</ol>
          <div class="toolbar">
            ${starts.length > 0 && html`<button onClick=${() => this.setState({ starts: starts.slice(0, -1) })}>Newer</button>`}
            ${page?.more && html`<button onClick=${() => this.setState({ starts: [...starts, page.lines.at(-1).number] })}>Older</button>`}
          </div>
        </section>
      </div>`;
  }
}
