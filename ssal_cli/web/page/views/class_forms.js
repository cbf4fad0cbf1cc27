// Adding a list of classes, and letting the model use their names.

import { editClass } from "../answers.js";
import { call } from "../api.js";
import { raise, state } from "../store.js";
import { sync } from "../sync.js";
import { Component, counted, html } from "../ui.js";

const WARNINGS_SHOWN = 5;

export class AddClasses extends Component {
  state = { text: "", preview: null, error: null };

  async edit(text) {
    this.setState({ text });
    const outcome = await call("preview-classes", { text }).then(
      (preview) => ({ preview, error: null }),
      (error) => ({ preview: null, error: error.message }),
    );
    if (text === this.state.text) this.setState(outcome);
  }

  async submit(event) {
    event.preventDefault();
    document.activeElement?.blur();
    if (await editClass({ kind: "add", text: this.state.text })) this.setState({ text: "", preview: null });
  }

  render(_, { text, preview, error }) {
    const onKey = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && this.submit(event);
    return html`
      <form class="add" onSubmit=${(event) => this.submit(event)}>
        <textarea rows="6" aria-label="New classes" placeholder="Type or paste classes, one on each line"
          value=${text} onInput=${(event) => this.edit(event.target.value)} onKeyDown=${onKey} />
        ${error && html`<p class="warning">${error}</p>`}
        ${preview?.resembling.slice(0, WARNINGS_SHOWN).map(([name, known]) => html`<p class="warning">“${name}” looks like a misspelling of “${known}”.</p>`)}
        <button class="primary" disabled=${!text.trim()}>Add ${preview?.new ? counted(preview.new, "class", "classes") : "classes"}</button>
      </form>`;
  }
}

/** What the text-image encoder still needs, as words to put after a sentence. */
export function downloadNote() {
  const bytes = state.summary.model?.names_bytes;
  if (!bytes) return "";
  return bytes < 1e9 ? ` (downloads ${Math.ceil(bytes / 1e6)} MB)` : ` (downloads ${(bytes / 1e9).toFixed(1)} GB)`;
}

export function NamesOffer({ brief }) {
  const { wants_names: on, model } = state.summary;
  const turn = () => call("names", { on: !on }).then(sync, (error) => raise(error.message));
  const status = !on
    ? "A text-image model reads the names and descriptions, and suggests classes before there is any label. Your answers outweigh it."
    : model?.uses_names
      ? "The suggestions use the names and descriptions."
      : "The names are being read. Labelling goes on meanwhile.";
  return html`
    <div class="names">
      <button disabled=${!model} onClick=${turn}>${on ? "Stop using the class names" : `Suggest from the class names${downloadNote()}`}</button>
      ${!brief && html`<p class="muted">${status}</p>`}
    </div>`;
}
