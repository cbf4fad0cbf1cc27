// A scrolling grid of any length. Only the rows in view exist.

import { GAP, lineHeight, thumbnailSide } from "../layout.js";
import { changed, state } from "../store.js";
import { sync } from "../sync.js";
import { Component, clamp, createRef, html, px } from "../ui.js";
import { Card } from "./card.js";

/** Firefox lays out nothing much taller. Beyond it, a pixel of scrolling moves the list by more than one. */
const TALLEST = 8_000_000;
const SCROLLBAR = 16;
/** A row is on screen if this much of it shows. */
const SHOWING = 0.5;
/** While it scrolls on, cards are fetched no more often than this. */
const FETCH_MS = 120;

export class Grid extends Component {
  scroller = createRef();
  rows = createRef();
  top = 0;
  firstDrawn = 0;
  fetching = 0;

  get layout() {
    const width = state.stage.width - SCROLLBAR + GAP;
    const columns = Math.max(1, Math.floor(width / (thumbnailSide() + GAP)));
    const side = Math.floor(width / columns) - GAP;
    const pitch = side + lineHeight() + GAP;
    const full = Math.ceil(this.props.ids.length / columns) * pitch;
    const scale = full > TALLEST ? (full - state.stage.height) / (TALLEST - state.stage.height) : 1;
    return { columns, side, pitch, scale, height: Math.min(full, TALLEST) };
  }

  /** Scroll as little as shows the image whole. */
  reveal(index) {
    const { columns, pitch, scale } = this.layout;
    const start = Math.floor(index / columns) * pitch;
    this.scroller.current.scrollTop = clamp(this.top * scale, start + pitch - state.stage.height, start) / scale;
    this.follow();
  }

  /** A mark does not outlive its image's time on screen, so that no answer goes to an image out of sight. */
  follow() {
    this.top = this.scroller.current.scrollTop;
    const { columns, pitch, scale } = this.layout;
    const first = Math.ceil((this.top * scale) / pitch - SHOWING);
    const end = Math.floor((this.top * scale + state.stage.height) / pitch + SHOWING);
    const onScreen = [...this.props.ids.subarray(Math.max(first, 0) * columns, end * columns)];
    const before = state.browse.onScreen;
    if (onScreen.length === before.length && onScreen[0] === before[0] && columns === state.browse.columns) return;
    Object.assign(state.browse, { onScreen, columns });
    const marks = state.marked.size;
    state.marked = new Set(onScreen.filter((id) => state.marked.has(id)));
    if (marks) changed();
    this.fetching ||= setTimeout(() => this.fetchCards(), this.top ? FETCH_MS : 0);
  }

  async fetchCards() {
    const first = state.browse.drawn[0];
    await sync();
    this.fetching = state.browse.drawn[0] === first ? 0 : setTimeout(() => this.fetchCards(), FETCH_MS);
  }

  componentDidMount() {
    state.browse.reveal = (index) => this.reveal(index);
    state.browse.onScreen = [];
    this.follow();
  }

  componentDidUpdate() {
    this.follow();
  }

  componentWillUnmount() {
    clearTimeout(this.fetching);
    state.browse.reveal = null;
  }

  /** The rows to draw, with one to spare on each side, and where they go. */
  get window() {
    const { pitch, scale } = this.layout;
    const offset = this.top * scale;
    const first = Math.max(0, Math.floor(offset / pitch) - 1);
    const end = first + Math.ceil(state.stage.height / pitch) + 3;
    return { first, end, transform: `translateY(${px(this.top + first * pitch - offset)})` };
  }

  /** Most steps bring no new row, and need no drawing. */
  onScroll() {
    this.follow();
    if (this.window.first === this.firstDrawn) this.rows.current.style.transform = this.window.transform;
    else this.forceUpdate();
  }

  render({ ids }) {
    const { columns, side, height } = this.layout;
    const { first, end, transform } = this.window;
    const start = first * columns;
    this.firstDrawn = first;
    state.browse.drawn = [...ids.subarray(start, end * columns)];
    const style = {
      gridTemplateColumns: `repeat(${columns}, ${px(side)})`,
      gridAutoRows: px(side + lineHeight()),
      gap: px(GAP),
      transform,
    };
    const showWhole = (id, index) => state.browse.onScreen.includes(id) || this.reveal(index);
    return html`
      <div id="grid" ref=${this.scroller} inert=${state.viewing !== null} onScroll=${() => this.onScroll()}>
        <div style=${{ height: px(height) }}>
          <div class="rows" ref=${this.rows} style=${style}>
            ${state.browse.drawn.map(
              (id, place) =>
                html`<${Card} key=${id} id=${id} side=${side} height=${side} lines=${1} onPick=${() => showWhole(id, start + place)} />`,
            )}
          </div>
        </div>
      </div>`;
  }
}
