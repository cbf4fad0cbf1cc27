// Managing the classes. Every change here can be undone.

import { editClass, undo } from "../answers.js";
import { call } from "../api.js";
import { browse } from "../navigation.js";
import { state } from "../store.js";
import { inTurn } from "../turns.js";
import { Component, counted, Dot, html, number } from "../ui.js";
import { AddClasses, NamesOffer } from "./class_forms.js";

const MOST_LISTED = 300;

export class ClassesView extends Component {
  state = { found: null, merging: null };

  async find(text) {
    this.text = text;
    const found = text.trim() ? await call("find-classes", { text }).catch(() => null) : null;
    if (text === this.text) this.setState({ found: found?.classes });
  }

  render(_, { found, merging }) {
    const { classes } = state.summary;
    const rows = found ? found.map((id) => state.classes.get(id)).filter(Boolean) : classes;
    const merge = (id) => this.setState({ merging: id });
    return html`
      <div class="page classes">
        <section>
          <div class="toolbar">
            <h1>${counted(classes.length, "class", "classes")}</h1>
            <input type="text" placeholder="Find a class" aria-label="Find a class" onInput=${({ target }) => this.find(target.value)} />
            <button disabled=${!state.undoable.length} onClick=${() => inTurn(undo)}>Undo<kbd>Ctrl Z</kbd></button>
            <p id="notice" role="status">${state.notice}</p>
          </div>
          <table>
            <thead><tr><th /><th>Key</th><th class="name">Name</th><th>Description</th><th class="figure">Labels</th><th /></tr></thead>
            <tbody>
              ${rows.slice(0, MOST_LISTED).map((row) => html`<${Row} key=${row.id} row=${row} merging=${merging === row.id} merge=${merge} />`)}
            </tbody>
          </table>
          ${rows.length > MOST_LISTED && html`<p class="muted">Search to find the other ${number(rows.length - MOST_LISTED)}.</p>`}
        </section>
        <section>
          <h2>Add classes</h2>
          <${AddClasses} />
          <h2>Names as knowledge</h2>
          <${NamesOffer} />
          <h2>Keys</h2>
          <p class="muted">A digit labels at once. An abbreviation is typed and followed by Enter. With more than nine classes, the free digits stand for each image's likeliest classes.</p>
        </section>
      </div>`;
  }
}

function Row({ row, merging, merge }) {
  const { classes } = state.summary;
  const { id } = row;
  const place = classes.indexOf(row);
  const move = (moved, to) => editClass({ kind: "move", id: moved, place: to });
  const onDrop = (event) => {
    const dragged = Number(event.dataTransfer.getData("application/x-class"));
    if (dragged) move(dragged, place);
  };
  const mergeInto = ({ target }) => {
    merge(null);
    if (target.value) editClass({ kind: "merge", id, into: Number(target.value) });
  };
  const choices = html`
    <button aria-label="Move up" disabled=${!place} onClick=${() => move(id, place - 1)}>↑</button>
    <button aria-label="Move down" disabled=${place === classes.length - 1} onClick=${() => move(id, place + 1)}>↓</button>
    <button disabled=${classes.length < 2} onClick=${() => merge(id)}>Merge…</button>
    <button title=${`Its ${counted(row.labels, "label")} go with it, until you undo that`} onClick=${({ detail }) => detail <= 1 && editClass({ kind: "delete", id })}>Delete</button>`;
  return html`
    <tr data-id=${id} onDragOver=${(event) => event.preventDefault()} onDrop=${onDrop}>
      <td class="handle" title="Drag to reorder" draggable=${true} onDragStart=${(event) => event.dataTransfer.setData("application/x-class", id)}><${Dot} of=${id} /></td>
      <td class="key"><${Text} id=${id} kind="key" title="Key" value=${row.key} /></td>
      <td><${Text} id=${id} kind="rename" title="Name" value=${row.name} /></td>
      <td><${Text} id=${id} kind="describe" title="Description" value=${row.description} placeholder="What its images show" /></td>
      <td class="figure"><button class="quiet link" onClick=${() => browse({ given: id })}>${number(row.labels)}</button></td>
      <td class="choices">
        ${
          merging
            ? html`
              <select aria-label="Merge into" onChange=${mergeInto}>
                <option value="">Merge into…</option>
                ${classes.filter((other) => other !== row).map((other) => html`<option value=${other.id}>${other.name}</option>`)}
              </select>
              <button onClick=${() => merge(null)}>Cancel</button>`
            : choices
        }
      </td>
    </tr>`;
}

/** It saves when it is left. A text area, so that a long name wraps. */
function Text({ id, kind, title, value, placeholder }) {
  const onKey = (event) => {
    if (event.isComposing || (event.key !== "Enter" && event.key !== "Escape")) return;
    event.preventDefault();
    if (event.key === "Escape") event.target.value = value;
    event.target.blur();
  };
  const save = async ({ target }) => {
    if (target.value === value) return;
    await editClass({ kind, id, text: target.value });
    target.value = value;
  };
  return html`
    <div class="wrapping" data-text=${value}>
      <textarea key=${value} rows="1" spellcheck=${false} aria-label=${title} placeholder=${placeholder} defaultValue=${value} onKeyDown=${onKey} onBlur=${save} />
    </div>`;
}
