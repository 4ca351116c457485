// The replay page's address, `#TABLE&game=2&move=14&seat=1`. It has no table for a file of one's own.

const PARTS = ["game", "move", "seat"];
let again;

/** The table's `key` or the `file`, and those parts of the `place` that are given. */
export function readAddress() {
  const [key, ...rest] = location.hash.slice(1).split("&");
  const given = rest.map((part) => part.split("="));
  const numbers = given.filter(([name, value]) => PARTS.includes(name) && /^\d+$/.test(value));
  const place = Object.fromEntries(numbers.map(([name, value]) => [name, +value]));
  return { key: encodeURIComponent(key), file: history.state?.file, place };
}

/** A file is kept with the address, so that a reload finds it. */
export function writeAddress({ table = "", file }, place) {
  const given = PARTS.filter((name) => place[name] !== null);
  const hash = [`#${table}`, ...given.map((name) => `${name}=${place[name]}`)].join("&");
  clearTimeout(again);
  // Browsers ignore or refuse changes that come as fast as a held key makes them.
  try {
    history.replaceState({ file }, "", hash);
  } catch {}
  if (location.hash !== hash) again = setTimeout(writeAddress, 1000, { table, file }, place);
}
