// One image as large as the stage, with zoom and pan, and the labelled images that are most like it.

import { address, call, imageAddress } from "../api.js";
import { lookClosely, moveCursor } from "../marks.js";
import { absorb, guessesOf, isOpen, nameOf, state } from "../store.js";
import { inTurn } from "../turns.js";
import { Component, clamp, createRef, html, percent, px } from "../ui.js";
import { Answer, Picture } from "./card.js";

const MOST_ZOOM = 64;
const STEP = 1.6;
const NEIGHBOUR_SIDE = 100;

export class Viewer extends Component {
  state = { zoom: 1, x: 0, y: 0, wantsFull: false, neighbours: [] };
  frame = createRef();
  full = createRef();

  async componentDidMount() {
    const reply = await call("neighbours", { id: this.props.id }).catch(() => null);
    if (!reply) return;
    absorb(reply, () => true);
    this.setState({ neighbours: reply.cards.map((card) => card.id) });
  }

  /** The point, counted from the frame's centre, stays where it is. */
  zoomBy(factor, [pointX, pointY] = [0, 0]) {
    const { x, y, zoom: before } = this.state;
    const zoom = clamp(before * factor, Math.min(1, before), MOST_ZOOM);
    this.place(zoom, pointX - ((pointX - x) * zoom) / before, pointY - ((pointY - y) * zoom) / before);
  }

  place(zoom, x, y) {
    const { clientWidth, clientHeight } = this.frame.current;
    const within = (value, length) =>
      clamp(value, (-length * Math.max(zoom - 1, 0)) / 2, (length * Math.max(zoom - 1, 0)) / 2);
    this.setState({
      zoom,
      x: within(x, clientWidth),
      y: within(y, clientHeight),
      wantsFull: this.state.wantsFull || zoom > 1,
    });
  }

  /** One pixel of the image for one of the page. */
  showActualSize() {
    this.setState({ wantsFull: true }, async () => {
      const image = this.full.current;
      await image.decode().catch(() => {});
      const fitted = Math.min(image.clientWidth / image.naturalWidth, image.clientHeight / image.naturalHeight);
      if (this.frame.current && image.naturalWidth) this.place(1 / fitted, 0, 0);
    });
  }

  pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.frame.current.getBoundingClientRect();
    return [clientX - left - width / 2, clientY - top - height / 2];
  }

  render({ id }, { zoom, x, y, wantsFull, neighbours }) {
    const card = state.cards.get(id);
    const onWheel = (event) => {
      event.preventDefault();
      this.zoomBy(STEP ** -clamp(event.deltaY / 100, -1, 1), this.pointOf(event));
    };
    const onDrag = (event) => event.buttons === 1 && this.place(zoom, x + event.movementX, y + event.movementY);
    const guesses = guessesOf(id)
      .slice(0, 3)
      .map(([each, chance]) => `${nameOf(each)} ${percent(chance)}`);
    return html`
      <div id="viewer" data-id=${id}>
        <div class="tools">
          <span class="group">
            <button aria-label="Previous image" onClick=${() => inTurn(() => moveCursor(-1))}>←</button>
            <button aria-label="Next image" onClick=${() => inTurn(() => moveCursor(1))}>→</button>
          </span>
          <span class="about">
            <span class="muted">${card?.path}</span>
            ${card && (isOpen(id) ? html`<span>${guesses.join(" · ")}</span>` : html`<${Answer} id=${id} />`)}
          </span>
          <span class="group">
            <button aria-label="Zoom out" onClick=${() => this.zoomBy(1 / STEP)}>−</button>
            <button aria-label="Zoom in" onClick=${() => this.zoomBy(STEP)}>+</button>
            <button onClick=${() => this.place(1, 0, 0)}>Fit</button>
            <button onClick=${() => this.showActualSize()}>100%</button>
          </span>
          <button onClick=${() => inTurn(() => lookClosely(null))}>Close<kbd>Esc</kbd></button>
        </div>
        <div class="frame" ref=${this.frame} onWheel=${onWheel} onPointerMove=${onDrag} onDblClick=${(event) => this.zoomBy(STEP ** 2, this.pointOf(event))}>
          <div style=${{ transform: `translate(${px(x)}, ${px(y)}) scale(${zoom})` }}>
            <${Picture} id=${id} src=${address(`image/${id}/large`)} />
            ${wantsFull && html`<img class="full" ref=${this.full} src=${address(`image/${id}/full`)} alt="" draggable=${false} />`}
          </div>
        </div>
        <div class="neighbours">
          ${neighbours.length > 0 && html`<h2>Most similar labelled images</h2>`}
          ${neighbours.map(
            (each) =>
              html`<div key=${each}><img src=${imageAddress(each, NEIGHBOUR_SIDE)} alt="" /><${Answer} id=${each} /></div>`,
          )}
        </div>
      </div>`;
  }
}
