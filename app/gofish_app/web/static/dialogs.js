// The pages' dialogs. The browser's own `confirm` would stop the page, and its pings with it.

import { make } from "./dom.js";

export function enableCloseButtons() {
  for (const close of document.querySelectorAll("[data-close]"))
    close.onclick = () => close.closest("dialog").close();
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
}

/** Ask before doing something that cannot be undone. `act` runs if the person presses `yes`. */
export function askFirst({ title, text, yes }, act) {
  const agree = () => {
    dialog.close();
    act();
  };
  const dialog = make(
    "dialog.panel.question",
    { role: "alertdialog", "aria-label": title, close: () => dialog.remove() },
    make("h2", {}, title),
    make("p", {}, text),
    make(
      "div.row",
      {},
      make("button.button", { click: () => dialog.close(), autofocus: "" }, "Cancel"),
      make("button.button.primary", { click: agree }, yes),
    ),
  );
  document.body.appendChild(dialog).showModal();
}
