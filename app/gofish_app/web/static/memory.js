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

/** The links opened here, latest first: each one's `token` and `secret`, and once in, its `table`. */
export const knownSeats = () => JSON.parse(recall("localStorage", "gofish-seats")) ?? [];
export const knownSeat = (token) => knownSeats().find((seat) => seat.token === token) ?? { token };

const others = (token) => knownSeats().filter((seat) => seat.token !== token);
const keep = (seats) => remember("localStorage", "gofish-seats", JSON.stringify(seats));

export const rememberSeat = (token, facts) =>
  keep([{ ...knownSeat(token), ...facts }, ...others(token)].slice(0, MOST_SEATS));
export const forgetSeat = (token) => keep(others(token));
