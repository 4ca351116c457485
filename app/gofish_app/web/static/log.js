// The log in words.

import { make } from "./dom.js";

const MOST_LINES = 600;

/** Add a line for each step, and follow the end unless the reader has scrolled back. */
export function addToLog(log, steps) {
  const following = log.scrollHeight - log.scrollTop - log.clientHeight < 48;
  log.append(
    ...steps.map(({ kind, seat, text }) => make(`p.${kind}`, { "data-seat": seat }, text)),
  );
  while (log.childElementCount > MOST_LINES) log.firstElementChild.remove();
  if (following) log.scrollTop = log.scrollHeight;
}
