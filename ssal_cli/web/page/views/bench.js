// What Label and Browse share: the stage for images, the classes beside it and the actions below.

import { answered, clear, doubted, keep, skip, skippable, targets, undo } from "../answers.js";
import { mainCommand } from "../commands.js";
import { lineHeight, namesWrap } from "../layout.js";
import { isEasyPage, lookClosely, markAll } from "../marks.js";
import { browse } from "../navigation.js";
import { withResults } from "../search.js";
import { changed, keepOverReload, state, THUMBNAIL_SIDES } from "../store.js";
import { inTurn, onceInTurn } from "../turns.js";
import { Component, createRef, html, number, px } from "../ui.js";
import { Sidebar } from "./sidebar.js";
import { Viewer } from "./viewer.js";

export class Bench extends Component {
  stage = createRef();
  observer = new ResizeObserver(() => this.measure());

  measure() {
    const { clientWidth: width, clientHeight: height } = this.stage.current;
    state.stage = { width, height };
    changed();
  }

  componentDidMount() {
    this.measure();
    this.observer.observe(this.stage.current);
  }

  componentWillUnmount() {
    this.observer.disconnect();
  }

  render({ toolbar, children }) {
    return html`
      <div class=${namesWrap() ? "bench wraps" : "bench"} style=${{ "--line-height": px(lineHeight()) }}>
        <div class="toolbar">${toolbar}<${Sizes} /></div>
        <div id="stage" ref=${this.stage}>
          ${children}
          ${state.viewing !== null && html`<${Viewer} key=${state.viewing} id=${state.viewing} />`}
        </div>
        <${Actions} />
        <${Sidebar} />
      </div>`;
  }
}

function Sizes() {
  const step = (steps, sign, title) => {
    const resize = () => {
      state.size += steps;
      keepOverReload();
      changed();
    };
    return html`<button title=${title} aria-label=${title} disabled=${!THUMBNAIL_SIDES[state.size + steps]} onClick=${resize}>${sign}</button>`;
  };
  return html`<span class="group">${step(-1, "−", "Smaller images")}${step(1, "+", "Larger images")}</span>`;
}

function Actions() {
  const main = mainCommand();
  const marked = targets();
  const action = (text, ids, run, key) => html`
    <button disabled=${!ids.length} onClick=${onceInTurn(run)}>
      ${text}${ids.length > 1 && ` ${number(ids.length)}`}${key && html`<kbd>${key}</kbd>`}
    </button>`;
  return html`
    <div class="actions">
      <button id="main" class="primary" disabled=${!main.run} title=${main.text}
        onClick=${onceInTurn(() => withResults(() => (mainCommand().run || changed)()))}>
        <span>${main.text}</span><kbd>Enter</kbd>
      </button>
      ${answered().length && !skippable().length ? action("Remove answer", answered(), clear) : action("Skip", skippable(), skip, "Del")}
      <button disabled=${!state.undoable.length} onClick=${() => inTurn(undo)}>Undo<kbd>⌫</kbd></button>
      <button disabled=${isEasyPage() || state.viewing !== null} onClick=${() => inTurn(markAll)}>Mark all<kbd>Ctrl A</kbd></button>
      <button id="like" disabled=${!marked.length} onClick=${onceInTurn(() => browse({ like: targets() }))}>More like this</button>
      ${doubted().length > 0 && action("Keep label", doubted(), keep)}
      ${state.viewing === null && marked.length === 1 && !doubted().length && action("Look closely", marked, () => lookClosely(marked[0]), "Space")}
    </div>
    <p id="notice" role="status">${state.notice}</p>`;
}
