// What Enter and the digits do just now. The buttons are drawn from the same answers, so the two cannot differ.

import {
  acceptSuggestions,
  confirmable,
  confirmPage,
  label,
  labelAsNoneOfThese,
  suggested,
  targets,
} from "./answers.js";
import { isEasyPage, nextOpen } from "./marks.js";
import { moveRow, searchRows, takeRow, targetsOfNewClass } from "./search.js";
import { guessesOf, nameOf, state } from "./store.js";
import { hasSettled, passOver } from "./stream.js";
import { counted, images } from "./ui.js";

const DIGITS = [..."123456789"];

const labelling = (count, classId) => `Label ${images(count)} as “${nameOf(classId)}”`;

export function addingText(name) {
  const count = targetsOfNewClass().length;
  return `Add the class “${name}”${count ? ` and give it to ${images(count)}` : ""}`;
}

/** `run` is missing while it cannot be done. Only what `repeats` may follow hard on the Enter before it. */
export function mainCommand() {
  const { text, row, offered } = state.search;
  const count = targets().length;
  if (text) {
    const chosen = searchRows()[row];
    if (!chosen) return { text: "Choose from the list", run: searchRows().length && (() => moveRow(1)), repeats: true };
    if (chosen.name) return { text: addingText(chosen.name), run: () => takeRow(chosen) };
    return { text: labelling(count, chosen.id), run: count && (() => takeRow(chosen)) };
  }
  if (state.classes.has(offered) && count) return { text: labelling(count, offered), run: () => label(offered) };
  if (
    state.view === "label" &&
    state.sheet?.ids.length &&
    nextOpen() === null &&
    hasSettled() &&
    !state.outbox.length
  ) {
    return { text: "Next images", run: passOver };
  }
  if (isEasyPage() && state.viewing === null) {
    const ticks = confirmable().length;
    const known = state.classes.has(state.sheet.label);
    return { text: `Confirm ${images(ticks)} as “${nameOf(state.sheet.label)}”`, run: ticks && known && confirmPage };
  }
  const ids = suggested();
  const classes = new Set(ids.map((id) => guessesOf(id)[0][0]));
  if (!ids.length) return { text: "Accept the suggestion" };
  const said =
    classes.size === 1 ? labelling(ids.length, [...classes][0]) : `Accept ${counted(ids.length, "suggestion")}`;
  return { text: said, run: acceptSuggestions, repeats: ids.length === 1 };
}

const ownerOf = (digit) => state.summary.classes.find((row) => row.key === digit);
export const beginsAName = (digit) => state.summary.typing_digits.includes(digit);
const isFree = (digit) => !ownerOf(digit) && !beginsAName(digit);

/** With too many classes for a digit each, the free digits stand for an image's likeliest classes. */
export function guessDigits() {
  const { classes, none_of_these: grabBag } = state.summary;
  return classes.some((row) => !/^\d$/.test(row.key) && row.id !== grabBag) ? DIGITS.filter(isFree) : [];
}

export const keyOfGuess = (classId, place) => guessDigits()[place] ?? state.classes.get(classId).key;
export const keyOfNoneOfThese = () => state.classes.get(state.summary.none_of_these)?.key ?? (isFree("0") ? "0" : "");

/** For several images, only those guesses that they all have in the same place. */
export function sharedGuesses() {
  const [first = [], ...others] = targets().map(guessesOf);
  const differs = first.findIndex(([id], place) => others.some((guesses) => guesses[place]?.[0] !== id));
  return differs < 0 ? first : first.slice(0, differs);
}

export function pressDigit(digit) {
  const classId = ownerOf(digit)?.id ?? sharedGuesses()[guessDigits().indexOf(digit)]?.[0];
  if (classId !== undefined) label(classId);
  else if (digit === keyOfNoneOfThese()) labelAsNoneOfThese();
}
