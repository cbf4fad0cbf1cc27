// The classes beside the images: all of them, the likeliest, or those that match what is being typed.

import { label, labelAsNoneOfThese, targets } from "../answers.js";
import { addingText, guessDigits, keyOfGuess, keyOfNoneOfThese, sharedGuesses } from "../commands.js";
import { longestName } from "../layout.js";
import { isEasyPage } from "../marks.js";
import { searchRows, setSearch, takeRow } from "../search.js";
import { state } from "../store.js";
import { onceInTurn } from "../turns.js";
import { breakable, counted, Dot, html, number, percent } from "../ui.js";
import { AddClasses, NamesOffer } from "./class_forms.js";

const MOST_LISTED = 400;
const SHORT_NAME = 12;
const LONG_NAME = 34;

export function Sidebar() {
  const { classes } = state.summary;
  const count = targets().length;
  const longest = longestName();
  const what = isEasyPage() ? `the ${number(count)} picked out` : counted(count, "marked image");
  return html`
    <aside class=${longest > LONG_NAME ? "wide" : longest <= SHORT_NAME && classes.length > 14 && "paired"}>
      <input id="search" type="text" autocomplete="off" spellcheck=${false} maxlength="200" aria-label="Find or add a class"
        placeholder="Just type to find or add a class" value=${state.search.text} onInput=${(event) => setSearch(event.target.value)} />
      <h2>${count ? `Label ${what} as` : "Classes"}</h2>
      ${state.search.text.trim() ? html`<${Results} />` : html`<${Everything} />`}
    </aside>`;
}

function Row({ id, keyName, note, onClick, current }) {
  const row = state.classes.get(id);
  return html`
    <button class="class" tabindex="-1" aria-current=${current} title=${row.description} ref=${current ? reveal : null} onClick=${onceInTurn(onClick)}>
      <${Dot} of=${id} /><span>${breakable(row.name)}</span><small>${note ?? number(row.labels)}</small><kbd>${keyName ?? row.key}</kbd>
    </button>`;
}

const reveal = (element) => {
  element?.scrollIntoView({ block: "nearest" });
};

function Everything() {
  const { classes, none_of_these: grabBag } = state.summary;
  const listed = classes.filter((row) => row.id !== grabBag);
  const likeliest = sharedGuesses().map(
    ([id, chance], place) =>
      html`<${Row} id=${id} keyName=${keyOfGuess(id, place)} note=${percent(chance)} onClick=${() => label(id)} />`,
  );
  return html`
    ${guessDigits().length > 0 && state.summary.model?.ready && html`<div id="likeliest">${likeliest.length ? likeliest : html`<p class="muted">A marked image's likeliest classes appear here, each with a digit.</p>`}</div>`}
    <div id="classes">
      ${listed.slice(0, MOST_LISTED).map(({ id }) => html`<${Row} key=${id} id=${id} onClick=${() => label(id)} />`)}
      ${listed.length > MOST_LISTED && html`<p class="muted">Type to find the other ${number(listed.length - MOST_LISTED)}.</p>`}
      ${!listed.length && html`<${AddClasses} />`}
    </div>
    <button class="class" id="none" tabindex="-1" onClick=${onceInTurn(labelAsNoneOfThese)}>
      <i class="dot" /><span>None of these</span><small>${number(state.classes.get(grabBag)?.labels ?? 0)}</small><kbd>${keyOfNoneOfThese()}</kbd>
    </button>
    ${listed.length > 1 && !state.summary.wants_names && state.summary.labelled < 5 * listed.length && html`<${NamesOffer} brief />`}`;
}

function Results() {
  const { found, row: chosen } = state.search;
  const rows = searchRows().map((row, place) =>
    row.name
      ? html`
        <button class="class new" tabindex="-1" aria-current=${place === chosen} ref=${place === chosen ? reveal : null} onClick=${onceInTurn(() => takeRow(row))}>
          <span>${addingText(row.name)}</span><kbd>Shift Enter</kbd>
        </button>`
      : html`<${Row} id=${row.id} keyName="" current=${place === chosen} onClick=${() => takeRow(row)} />`,
  );
  return html`
    <div id="results">
      ${rows}
      ${found?.resembles && html`<p class="warning">“${found.new}” looks like a misspelling of “${found.resembles}”.</p>`}
    </div>`;
}
