// The connection to a seat, which mends itself when it drops.

import { pageToken } from "./api.js";

const FINAL = { 4404: "gone", 4409: "elsewhere" };
const PING_EVERY = 15_000;
const ANSWER_WITHIN = 20_000;

export class Link {
  /** `onStatus` gets "open", "lost", "gone" or "elsewhere". */
  constructor(onMessage, onStatus) {
    Object.assign(this, { onMessage, onStatus, failures: 0 });
    // A sleeping phone's connection can die without a word, so silence counts as a drop.
    const ping = () => this.send({ type: "ping" });
    setInterval(ping, PING_EVERY);
    document.addEventListener("visibilitychange", ping);
    this.connect();
  }

  connect() {
    const scheme = location.protocol === "https:" ? "wss" : "ws";
    this.socket = new WebSocket(`${scheme}://${location.host}/api/seats/${pageToken() || "none"}`);
    this.expectAnswer();
    this.socket.onmessage = ({ data }) => {
      this.stopExpecting();
      const message = JSON.parse(data);
      if (message.type === "welcome") this.onStatus("open");
      this.failures = 0;
      this.onMessage(message);
    };
    this.socket.onclose = ({ code }) => this.dropped(code);
  }

  dropped(code) {
    this.stopExpecting();
    this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
    this.onStatus(FINAL[code] ?? "lost");
    if (!FINAL[code]) setTimeout(() => this.connect(), Math.min(5000, 250 * 2 ** this.failures++));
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
