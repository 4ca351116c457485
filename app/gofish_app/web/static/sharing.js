// Links for other devices, which cannot open the address by which this computer calls itself.

import { request } from "./api.js";
import { make } from "./dom.js";

const THIS_COMPUTER = /^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

/** The origin at which other devices reach this server, or null if they cannot. */
export async function sharedOrigin() {
  if (!THIS_COMPUTER.test(location.hostname)) return location.origin;
  return (await request("/api/options")).shared_address;
}

/** A link beside a button that copies it. `key` keeps the focus there when it is drawn again. */
export function linkToCopy(link, label, key) {
  const field = make("input", {
    readonly: "",
    value: link,
    "aria-label": label,
    "data-key": `link-${key}`,
  });
  const copy = async ({ target: button }) => {
    field.select();
    // The clipboard API exists only on https and localhost, and a home network is neither.
    const copied = await (navigator.clipboard?.writeText(link).then(
      () => true,
      () => false,
    ) ?? document.execCommand("copy"));
    button.textContent = copied ? "Copied" : "Copy it by hand";
  };
  return make(
    "div.link-to-copy",
    {},
    field,
    make("button.button.small.primary", { click: copy, "data-key": `copy-${key}` }, "Copy link"),
  );
}
