import { listenToInput } from "./input.js";
import { flush } from "./outbox.js";
import { onChange, state } from "./store.js";
import { resume } from "./stream.js";
import { keepInStep, sync } from "./sync.js";
import { html, render } from "./ui.js";
import { App } from "./views/app.js";

onChange(() => render(html`<${App} />`, document.body));
listenToInput();
addEventListener("beforeunload", (event) => state.outbox.length && event.preventDefault());
flush();
await sync();
keepInStep();
// Images may have left the project since the sheet was stored.
if (state.sheet && !state.unreachable) state.sheet.ids = state.sheet.ids.filter((id) => state.cards.has(id));
resume();
