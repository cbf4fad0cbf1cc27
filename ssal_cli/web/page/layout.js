// How many images fit on the stage, and how large. A sheet never scrolls, so all of it is in view.

import { state, THUMBNAIL_SIDES } from "./store.js";
import { clamp } from "./ui.js";

export const GAP = 6;
/** The heights in images.css: of one line of caption, and of the suggestions under a hard image. */
export const LINE = 22;
export const SUGGESTIONS = 3;

const HARD_SCALE = 1.45;
const MOST = { hard: 24, easy: 120 };
const MOST_ENLARGED = 2.4;
/** A row or column for which this much of a tile is missing is squeezed in. */
const SQUEEZE = 0.4;
const WIDEST = 4 / 3;

export const thumbnailSide = () => THUMBNAIL_SIDES[state.size];

const captionOf = (kind) => (kind === "easy" ? 0 : kind === "check" ? LINE : SUGGESTIONS * LINE);

export function capacity(kind) {
  const side = thumbnailSide() * (kind === "hard" ? HARD_SCALE : 1);
  const along = (length, tile) => Math.max(1, Math.floor((length + GAP) / (tile + GAP) + SQUEEZE));
  return clamp(along(state.stage.width, side) * along(state.stage.height, side + captionOf(kind)), 1, MOST[kind]);
}

/** The number of columns that shows the sheet's images largest. */
export function layoutOf({ kind, ids }) {
  const share = (length, count) => (length + GAP) / count - GAP;
  const caption = captionOf(kind);
  let best = { columns: 1, height: Number.NEGATIVE_INFINITY };
  for (let columns = 1; columns <= ids.length; columns += 1) {
    const width = share(state.stage.width, columns);
    const free = share(state.stage.height, Math.ceil(ids.length / columns)) - caption;
    const height = Math.floor(Math.min(width, free, MOST_ENLARGED * HARD_SCALE * thumbnailSide()));
    if (height > best.height) best = { columns, height, side: Math.floor(Math.min(width, WIDEST * height)) };
  }
  return { ...best, caption };
}
