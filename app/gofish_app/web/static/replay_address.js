// The replay page's address, `#TABLE&game=2&move=14&seat=1`. It has no table for a file of one's own.

import { pageHash, readKey } from "./api.js";

const PARTS = ["game", "move", "seat"];
/** What a sentence or a chat app can leave at the end of a pasted link. */
const PUNCTUATION = /[^\p{L}\p{N}=&]+$/u;
let again;

/** An error that trying again cannot mend. */
export const wrongAddress = (reason) => Object.assign(new Error(reason), { status: 404 });

export const replayLink = (table, game) => `/replay#${table}&game=${game}&move=0`;

/** A part that cannot be read is an error: to skip a `seat` would open every hand. */
function readPlace(parts) {
  const place = {};
  for (const part of parts) {
    const [, name, value] = /^(\w+)=(\d+)$/.exec(part) ?? [];
    if (!PARTS.includes(name) || name in place)
      throw wrongAddress(`This address cannot be read at “${part}”. Ask for the link again.`);
    place[name] = +value;
  }
  return place;
}

/** The table's `key` or the `file`, and those parts of the `place` that are given. */
export function readAddress() {
  const [start, ...parts] = pageHash().split("&");
  if (start.includes("=")) parts.unshift(start);
  const place = readPlace(parts.map((part) => part.replace(PUNCTUATION, "")));
  return { key: start && readKey(start).token, file: history.state?.file, place };
}

export function hashOf({ table = "" }, place) {
  const given = PARTS.filter((name) => place[name] !== null);
  return [`#${table}`, ...given.map((name) => `${name}=${place[name]}`)].join("&");
}

/** A file is kept with the address, so that a reload finds it. */
export function writeAddress({ table, file }, place) {
  const hash = hashOf({ table }, place);
  clearTimeout(again);
  // Browsers ignore or refuse changes that come as fast as a held key makes them.
  try {
    history.replaceState({ file }, "", hash);
  } catch {}
  if (location.hash !== hash) again = setTimeout(writeAddress, 1000, { table, file }, place);
}
