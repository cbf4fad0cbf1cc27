// The view library, and the ways in which the page writes numbers.

import htm from "./vendor/htm.mjs";
import { h } from "./vendor/preact.mjs";

export { Component, createRef, render } from "./vendor/preact.mjs";

/** Whatever is put into a template stays text. */
export const html = htm.bind(h);

export const number = (value) => value.toLocaleString("en");
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const images = (count) => counted(count, "image");
export const px = (value) => `${value}px`;
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** Rounded down, so that a bound is never overstated. */
export const percent = (share, digits = 0) =>
  `${(Math.floor(share * 10 ** (2 + digits) + 1e-6) / 10 ** digits).toFixed(digits)}%`;

/** The golden angle keeps neighbouring ids apart. */
export const colorOf = (classId) => `hsl(${(classId * 137.5 + 70) % 360} 62% ${classId % 2 ? 46 : 58}%)`;

export const Dot = ({ of }) => html`<i class="dot" style=${{ background: colorOf(of) }} />`;

export const Meter = ({ share }) => html`<span class="meter"><i style=${{ width: `${100 * share}%` }} /></span>`;

/** A name that may wrap after each underscore, as it does after a space or a hyphen. */
export const breakable = (name) => name.split(/(?<=_)/).map((part) => html`${part}<wbr />`);
