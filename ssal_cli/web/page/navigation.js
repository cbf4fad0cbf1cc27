// Going from view to view.

import { listOfIds } from "./api.js";
import { putCursor } from "./marks.js";
import { flush } from "./outbox.js";
import { endSearch } from "./search.js";
import { changed, keepOverReload, state } from "./store.js";
import { resume } from "./stream.js";

export function goTo(view) {
  Object.assign(state, { view, viewing: null, hovered: null });
  endSearch();
  putCursor(null);
  keepOverReload();
  resume();
}

/** The list stays as it is while its images are answered, so that nothing moves. */
export async function browse(query) {
  if (state.view !== "browse") goTo("browse");
  Object.assign(state.browse, { query, ids: null, error: null, onScreen: [] });
  state.viewing = null;
  putCursor(null);
  await flush();
  const outcome = await listOfIds(query).then(
    (ids) => ({ ids }),
    (error) => ({ error: error.message }),
  );
  if (state.browse.query === query) Object.assign(state.browse, outcome);
  changed();
}
