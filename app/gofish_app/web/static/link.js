// The connection to a seat, which mends itself when it drops.

import { pageKey, setPageKey } from "./api.js";
import { forgetSeat, knownSeat, rememberSeat } from "./memory.js";

const FINAL = { 4403: "taken", 4404: "gone", 4409: "elsewhere", 4410: "replaced" };
const PING_EVERY = 15_000;
const ANSWER_WITHIN = 20_000;
const RETRY_WITHIN = 3000;

const newSecret = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

export class Link {
  /** `onStatus` gets "open", "lost", or one of the `FINAL` reasons. */
  constructor(onMessage, onStatus) {
    Object.assign(this, { onMessage, onStatus, failures: 0 });
    // The host knows a friend's link, so the browser that claims the seat adds a secret to it.
    const [token, secret] = (pageKey() || "none").split(".");
    [this.token, this.secret] = [token, secret ?? knownSeat(token).secret ?? newSecret()];
    if (!knownSeat(token).secret) rememberSeat(token, { secret: this.secret });
    // A sleeping phone's connection can die without a word, so silence counts as a drop.
    const ping = () => this.send({ type: "ping" });
    setInterval(ping, PING_EVERY);
    document.addEventListener("visibilitychange", ping);
    this.connect();
  }

  /** With `insist`, it takes the seat even from another browser that has claimed it. */
  connect(insist = false) {
    const scheme = location.protocol === "https:" ? "wss" : "ws";
    const query = this.stay ? `resume=${this.stay}` : `insist=${insist}`;
    const path = `/api/seats/${this.token}.${this.secret}?${query}`;
    this.socket = new WebSocket(`${scheme}://${location.host}${path}`);
    this.expectAnswer();
    this.socket.onmessage = ({ data }) => {
      this.stopExpecting();
      const message = JSON.parse(data);
      if (message.type === "welcome") this.welcomed(message);
      this.failures = 0;
      this.onMessage(message);
    };
    this.socket.onclose = ({ code }) => this.dropped(FINAL[code]);
  }

  welcomed({ stay, table, invited }) {
    this.stay = stay;
    rememberSeat(this.token, { secret: this.secret, table });
    if (invited) setPageKey(`${this.token}.${this.secret}`);
    this.onStatus("open");
  }

  dropped(final) {
    this.stopExpecting();
    this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
    if (final === "gone" || final === "replaced") forgetSeat(this.token);
    this.onStatus(final ?? "lost");
    if (!final) this.retry();
  }

  /** Firefox delays a socket by up to a minute after failed ones, so a request goes ahead of it. */
  retry() {
    const probe = () =>
      fetch("/", { method: "HEAD", signal: AbortSignal.timeout(ANSWER_WITHIN) }).then(
        ({ ok }) => (ok ? this.connect() : this.retry()),
        () => this.retry(),
      );
    setTimeout(probe, Math.min(RETRY_WITHIN, 250 * 2 ** this.failures++));
  }

  send(message) {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    this.socket.send(JSON.stringify(message));
    this.expectAnswer();
  }

  expectAnswer() {
    this.silence ??= setTimeout(() => this.dropped(), ANSWER_WITHIN);
  }

  stopExpecting() {
    clearTimeout(this.silence);
    this.silence = null;
  }
}
