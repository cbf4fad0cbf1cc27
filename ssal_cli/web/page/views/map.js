// The pool as a map, on which a lasso picks images to browse.

import { call, imageAddress } from "../api.js";
import { browse } from "../navigation.js";
import { nameOf, state } from "../store.js";
import { Component, clamp, colorOf, createRef, html, images, px } from "../ui.js";

const MARGIN = 30;
const HOVER_RADIUS = 14;
const PREVIEW_SIDE = 150;
/** With less confidence, an image counts as having no class yet. */
const LIKELY = 0.5;
const NAME_ABOVE = 10;
const LEAST_FOR_A_NAME = 5;

export class MapView extends Component {
  state = { map: null, error: null, lasso: null, near: null };
  canvas = createRef();

  componentDidMount() {
    call("map").then(
      (map) => this.setState({ map }),
      (error) => this.setState({ error: error.message }),
    );
  }

  componentDidUpdate() {
    if (this.canvas.current) this.draw();
  }

  get places() {
    const { clientWidth: width, clientHeight: height } = this.canvas.current;
    return this.state.map.places.map(([x, y]) => [
      MARGIN + x * (width - 2 * MARGIN),
      MARGIN + y * (height - 2 * MARGIN),
    ]);
  }

  /** 0 for a point that has no class yet. */
  classOf(point) {
    const { given, predicted, chances } = this.state.map;
    return given[point] || (chances[point] >= LIKELY ? predicted[point] : 0);
  }

  draw() {
    const { map, lasso } = this.state;
    const canvas = this.canvas.current;
    const { color: ink, backgroundColor: paper, font } = getComputedStyle(canvas);
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const members = new Map();
    pen.strokeStyle = ink;
    this.places.forEach(([x, y], point) => {
      const classId = this.classOf(point);
      pen.beginPath();
      pen.arc(x, y, map.given[point] ? 4 : 3, 0, 2 * Math.PI);
      pen.fillStyle = classId ? colorOf(classId) : paper;
      pen.globalAlpha = map.given[point] ? 1 : classId ? 0.3 + 0.6 * map.chances[point] : 0.7;
      pen.fill();
      if (map.given[point] || !classId) pen.stroke();
      if (classId)
        members
          .set(classId, members.get(classId) ?? [])
          .get(classId)
          .push([x, y]);
    });
    Object.assign(pen, {
      globalAlpha: 1,
      font,
      textAlign: "center",
      fillStyle: ink,
      strokeStyle: paper,
      lineWidth: 4,
      lineJoin: "round",
    });
    writeNames(pen, members, canvas.clientWidth);
    if (lasso) Object.assign(pen, { strokeStyle: ink, lineWidth: 1.5 }).stroke(outline(lasso));
  }

  move({ offsetX: x, offsetY: y }) {
    if (this.state.lasso) return this.setState(({ lasso }) => ({ lasso: lasso && [...lasso, [x, y]] }));
    const distances = this.places.map((place) => Math.hypot(place[0] - x, place[1] - y));
    const least = Math.min(...distances);
    this.setState({ near: least < HOVER_RADIUS ? { point: distances.indexOf(least), x, y } : null });
  }

  release() {
    const { map, lasso } = this.state;
    if (!lasso) return;
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const [path, places] = [outline(lasso), this.places];
    const points = map.ids.filter((_, point) => pen.isPointInPath(path, ...places[point]));
    if (points.length) browse({ points });
    else this.setState({ lasso: null });
  }

  render(_, { map, error, near }) {
    if (!map) return html`<p class="empty">${error ?? "Drawing the map…"}</p>`;
    const unknown = map.sizes.reduce((sum, size, point) => sum + (this.classOf(point) ? 0 : size), 0);
    const begin = (event) => {
      event.target.setPointerCapture(event.pointerId);
      this.setState({ lasso: [[event.offsetX, event.offsetY]], near: null });
    };
    return html`
      <div class="map">
        <div class="toolbar">
          <div class="heading">
            <h1>Similar images lie together</h1>
            <span class="muted">Draw around a part to browse it. Hollow points have no likely class yet: about ${images(unknown)}.</span>
          </div>
        </div>
        <div class="plot">
          <canvas ref=${this.canvas} onPointerDown=${begin} onPointerMove=${(event) => this.move(event)} onPointerUp=${() => this.release()} />
          ${near && html`<${Preview} id=${map.ids[near.point]} classId=${this.classOf(near.point)} given=${map.given[near.point]} at=${near} />`}
        </div>
      </div>`;
  }
}

function Preview({ id, classId, given, at }) {
  const beside = (value) => px(value > 2 * PREVIEW_SIDE ? value - PREVIEW_SIDE - 40 : value + 16);
  return html`
    <div class="preview" style=${{ left: beside(at.x), top: beside(at.y) }}>
      <img src=${imageAddress(id, PREVIEW_SIDE)} alt="" />${classId ? nameOf(classId) + (given ? "" : "?") : "no class yet"}
    </div>`;
}

function outline(corners) {
  const path = new Path2D();
  for (const corner of corners) path.lineTo(...corner);
  path.closePath();
  return path;
}

/** The largest classes first, each above its points, unless another name is there already. */
function writeNames(pen, members, room) {
  const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
  const written = [];
  for (const [classId, places] of [...members].sort((a, b) => b[1].length - a[1].length)) {
    const [middleX, middleY] = [0, 1].map((axis) => median(places.map((place) => place[axis])));
    const { width } = pen.measureText(nameOf(classId));
    const [x, y] = [clamp(middleX, width / 2 + 4, room - width / 2 - 4), middleY - NAME_ABOVE];
    const isFree = written.every(
      (other) => Math.abs(other.y - y) > 16 || 2 * Math.abs(other.x - x) > other.width + width,
    );
    if (places.length < LEAST_FOR_A_NAME || !isFree || !state.classes.has(classId)) continue;
    pen.strokeText(nameOf(classId), x, y);
    pen.fillText(nameOf(classId), x, y);
    written.push({ x, y, width });
  }
}
