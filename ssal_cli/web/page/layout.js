// How many images fit on the stage, and how large. A sheet never scrolls, so all of it is in view.

import { state, THUMBNAIL_SIDES } from "./store.js";
import { clamp } from "./ui.js";

export const GAP = 6;
const SUGGESTIONS = 3;

const FITS_A_LINE = 14;
const HARD_SCALE = 1.45;
const MOST = { hard: 32, easy: 90 };
const MOST_ENLARGED = 2.4;
/** A row or column for which this much of a tile is missing is squeezed in. */
const SQUEEZE = 0.4;
const WIDEST = 4 / 3;

export const thumbnailSide = () => THUMBNAIL_SIDES[state.size];

export const longestName = () => Math.max(0, ...state.summary.classes.map((row) => row.name.length));
export const namesWrap = () => longestName() > FITS_A_LINE;

/** The height of one answer or suggestion under an image. */
export const lineHeight = () => (namesWrap() ? 30 : 22);
export const linesOf = (kind) => (kind === "easy" ? 0 : kind === "check" ? 1 : SUGGESTIONS);

const captionOf = (kind) => linesOf(kind) * lineHeight();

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
