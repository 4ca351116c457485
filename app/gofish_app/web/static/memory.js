// What this browser remembers. Where storage is blocked, it remembers nothing.

const MOST_SEATS = 50;

/** `storage` is "localStorage", or "sessionStorage" for this tab alone. */
export function recall(storage, name) {
  try {
    return window[storage].getItem(name);
  } catch {
    return null;
  }
}

export function remember(storage, name, text) {
  try {
    window[storage].setItem(name, text);
  } catch {}
}

/** The links opened here, latest first: a `token` and `secret`, and once in, a `table` and `stay`. */
export const knownSeats = () => JSON.parse(recall("localStorage", "gofish-seats")) ?? [];
export const knownSeat = (token) => knownSeats().find((seat) => seat.token === token) ?? { token };

const others = (token) => knownSeats().filter((seat) => seat.token !== token);
const keep = (seats) => remember("localStorage", "gofish-seats", JSON.stringify(seats));

export const rememberSeat = (token, facts) =>
  keep([{ ...knownSeat(token), ...facts }, ...others(token)].slice(0, MOST_SEATS));
export const forgetSeat = (token) => keep(others(token));

/** A browser has one seat at a table, so that the home page never leads back to a wrong one. */
export const forgetSeatsBeside = (token, table) =>
  keep(knownSeats().filter((seat) => seat.token === token || seat.table !== table));
