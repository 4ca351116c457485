// The connection to a seat, which mends itself when it drops.

import { pageHash, readKey, request, setPageKey } from "./api.js";
import { forgetSeat, forgetSeatsBeside, knownSeat, knownSeats, rememberSeat } from "./memory.js";

const FINAL = {
  4402: "unclaimed",
  4403: "taken",
  4404: "gone",
  4409: "elsewhere",
  4410: "replaced",
  4411: "seated",
  4412: "given_up",
};
const OPEN_WITHIN = 20_000;
const RETRY_WITHIN = 3000;
const PROBE_WITHIN = 5000;
const MOST_OTHERS = 20;

const newSecret = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

/** The key by which a browser shows the server that it was the last to sit in a seat. */
const proofOf = ({ token, secret, stay }) => [token, secret, stay].join(".");

export class Link {
  /** `onStatus` gets "open", "lost", or one of the `FINAL` reasons. */
  constructor(onMessage, onStatus) {
    Object.assign(this, { onMessage, onStatus, failures: 0 });
    // The host knows a friend's link, so the browser that claims the seat adds a secret to it.
    const { token, secret } = readKey(pageHash());
    this.token = token;
    this.secret = secret || knownSeat(token).secret || newSecret();
    if (!knownSeat(token).secret) rememberSeat(token, { secret: this.secret });
    document.addEventListener("visibilitychange", () => this.ping());
    this.connect();
  }

  /** `answer` says that the seat is this person's: "claim" if it is free, and "insist" if not. */
  connect(answer) {
    if (this.socket) this.hangUp();
    const scheme = location.protocol === "https:" ? "wss" : "ws";
    const query = new URLSearchParams(
      this.stay && !answer ? { resume: this.stay } : { others: this.others() },
    );
    if (answer) query.set(answer, true);
    const path = `/api/seats/${this.token}.${this.secret}?${query}`;
    this.socket = new WebSocket(`${scheme}://${location.host}${path}`);
    this.expectAnswer(OPEN_WITHIN);
    this.socket.onmessage = ({ data }) => {
      this.stopExpecting();
      const message = JSON.parse(data);
      if (message.type === "welcome") this.welcomed(message);
      this.failures = 0;
      this.onMessage(message);
      if (message.link) this.moveTo(message.link);
    };
    this.socket.onclose = ({ code }) => this.dropped(FINAL[code]);
  }

  /** With a link that is new to it, a browser names its seats, and gets no second one at a table. */
  others() {
    const held = knownSeat(this.token).table ? [] : knownSeats().filter((seat) => seat.table);
    return held.slice(0, MOST_OTHERS).map(proofOf);
  }

  /** The key that opens this seat in any browser. */
  get key() {
    return this.invited ? `${this.token}.${this.secret}` : this.token;
  }

  /** Leave a seat that is someone else's: this page's own, or the one that `token` opens. */
  async giveUp(token = this.token) {
    const seat = token === this.token ? this : knownSeat(token);
    await request(`/api/seats/${proofOf(seat)}/give_up`, {});
    forgetSeat(token);
    if (seat === this) this.dropped("given_up");
    else this.connect();
  }

  welcomed({ stay, table, invited, ping_seconds: pingSeconds, pong_seconds: pongSeconds }) {
    this.stay = stay;
    this.invited = invited;
    rememberSeat(this.token, { secret: this.secret, table, stay });
    forgetSeatsBeside(this.token, table);
    setPageKey(this.key);
    // A connection can die without a word, so silence counts as a drop.
    this.answerWithin = 1000 * pongSeconds;
    this.pinging = setInterval(() => this.ping(), 1000 * pingSeconds);
    this.onStatus("open");
    if (this.moving) this.onMessage({ type: "link_replaced" });
    this.moving = false;
  }

  /** The player has asked for a new link. The old one works until this one is used. */
  moveTo(token) {
    rememberSeat(token, { ...knownSeat(this.token), token });
    forgetSeat(this.token);
    setPageKey((this.token = token));
    this.moving = true;
    this.connect();
  }

  hangUp() {
    this.stopExpecting();
    clearInterval(this.pinging);
    this.pinging = this.socket.onmessage = this.socket.onclose = null;
    this.socket.close(1000);
  }

  dropped(final) {
    this.hangUp();
    if (final === "gone" || final === "replaced") forgetSeat(this.token);
    this.onStatus(final ?? "lost");
    if (!final) this.retry();
  }

  /** Firefox delays a socket by up to a minute after failed ones, so a request goes ahead of it. */
  retry() {
    const probe = () =>
      fetch("/", { method: "HEAD", signal: AbortSignal.timeout(PROBE_WITHIN) }).then(
        ({ ok }) => (ok ? this.connect() : this.retry()),
        () => this.retry(),
      );
    setTimeout(probe, Math.min(RETRY_WITHIN, 250 * 2 ** this.failures++));
  }

  ping() {
    this.send({ type: "ping" });
  }

  send(message) {
    if (!this.pinging || this.socket.readyState !== WebSocket.OPEN) return;
    this.socket.send(JSON.stringify(message));
    this.expectAnswer(this.answerWithin);
  }

  expectAnswer(within) {
    this.silence ??= setTimeout(() => this.dropped(), within);
  }

  stopExpecting() {
    clearTimeout(this.silence);
    this.silence = null;
  }
}
