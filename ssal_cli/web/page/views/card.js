// One image, with its answer or its suggestions.

import { labelOne } from "../answers.js";
import { imageAddress } from "../api.js";
import { keyOfGuess } from "../commands.js";
import { isEasyPage, isTicked, lookClosely, toggle } from "../marks.js";
import { changedSoon, guessesOf, isOpen, markOf, nameOf, state } from "../store.js";
import { inTurn, onceInTurn } from "../turns.js";
import { breakable, Dot, html, percent, px } from "../ui.js";

/** Only an image that has loaded can be labelled. */
export function Picture({ id, src }) {
  const note = (outcome) => () => {
    state.pictures.set(id, outcome);
    // Scrolling loads many, and only those that an action could be for change what the page shows.
    if (outcome === "broken" || state.view === "label" || state.marked.has(id) || id === state.viewing) changedSoon();
  };
  return html`<img key=${src} src=${src} alt="" decoding="async" draggable=${false} onLoad=${note("shown")} onError=${note("broken")} />`;
}

/** `lines` is how many suggestions there is room for. Without any, an answer is written over the image. */
export function Card({ id, side, height, lines, onPick = () => {} }) {
  const card = state.cards.get(id);
  const marked = state.marked.has(id);
  const ticked = isTicked(id);
  const saving = state.outbox.some((request) => request.marks?.[id]);
  const flags = { marked, ticked, saving, cursor: id === state.cursor, answered: !isOpen(id), bare: !lines };
  const pick = ({ shiftKey }) =>
    inTurn(() => {
      onPick();
      toggle(id, shiftKey);
    });
  const hover = (over) => () => {
    state.hovered = over;
  };
  return html`
    <figure data-id=${id} class=${Object.keys(flags)
      .filter((flag) => flags[flag])
      .join(" ")}
      onClick=${pick} onPointerEnter=${hover(id)} onPointerLeave=${hover(null)}>
      <div class="picture" style=${{ height: px(height) }} title=${card?.path}>
        ${card && html`<${Picture} id=${id} src=${imageAddress(id, side)} />`}
        ${state.pictures.get(id) === "broken" && html`<p class="broken">This file is missing or has changed.</p>`}
        <button class="enlarge" tabindex="-1" title="Look closely (Space)" aria-label="Look closely"
          onClick=${onceInTurn(() => lookClosely(id))}>⤢</button>
      </div>
      <figcaption>${card && html`<${Caption} id=${id} lines=${lines} />`}</figcaption>
    </figure>`;
}

function Caption({ id, lines }) {
  if (!isOpen(id)) return html`<${Answer} id=${id} />`;
  if (isEasyPage()) return state.marked.has(id) && html`<span class="answer stranger">picked out</span>`;
  const guesses = guessesOf(id).slice(0, Math.max(lines, 1));
  if (state.view === "browse") {
    return guesses.map(
      ([each, chance]) =>
        html`<span class="guess" title=${nameOf(each)} style=${{ "--chance": percent(chance) }}><span>${breakable(nameOf(each))}?</span><small>${percent(chance)}</small></span>`,
    );
  }
  return guesses.map(
    ([each, chance], place) => html`
      <button class="guess" tabindex="-1" title=${nameOf(each)} onClick=${onceInTurn(() => labelOne(id, each))}
        style=${{ "--chance": percent(chance) }}>
        <kbd>${keyOfGuess(each, place)}</kbd><span>${breakable(nameOf(each))}</span><small>${percent(chance)}</small>
      </button>`,
  );
}

export function Answer({ id }) {
  const { label } = markOf(id);
  const { doubt } = state.cards.get(id);
  if (label === null) return html`<span class="answer muted">skipped</span>`;
  const doubted = doubt !== null && doubt !== label;
  return html`
    <span class="answer" data-label=${label} title=${nameOf(label)}><${Dot} of=${label} /><span>${breakable(nameOf(label))}</span></span>
    ${doubted && html`<span class="doubt" title=${`The model says ${nameOf(doubt)}`}>Model: ${nameOf(doubt)}</span>`}`;
}
