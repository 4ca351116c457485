// The table page. The server decides everything; this plays its updates back in order.

import { pageToken, recordPath } from "./api.js";
import { Asking } from "./asking.js";
import { Board } from "./board.js";
import { Deck } from "./cards.js";
import { byId, fill, make, setText } from "./dom.js";
import { Link } from "./link.js";
import { addToLog } from "./log.js";
import { People, tagOf } from "./people.js";
import { drawResult } from "./result.js";
import { Stage } from "./stage.js";

class TablePage {
  constructor(welcome, send) {
    Object.assign(this, {
      welcome,
      send,
      you: welcome.you,
      queue: [],
      playing: false,
      connected: true,
    });
    this.deck = new Deck(welcome.rules);
    this.board = new Board(byId("board"), this.deck, this.you, true);
    this.stage = new Stage(this.board, byId("pace"));
    this.people = new People(welcome, send);
    this.asking = new Asking(
      this.board,
      (target, want) => this.ask(target, want),
      () => this.drawPrompt(),
    );
    fill(
      byId("how-to-play"),
      welcome.how_to_play.map((paragraph) => make("li", {}, paragraph)),
    );
    byId("hint").onclick = () => send({ type: "hint", move: this.now.move });
    byId("again").onclick = ({ target: button }) => {
      if (button.getAttribute("aria-disabled") === "true") return;
      button.setAttribute("aria-disabled", true);
      send({ type: "ready", move: this.now.move });
    };
    byId("hand-over").onclick = () => send({ type: "hand_over", seat: this.now.turn });
    byId("take-back").onclick = () => send({ type: "take_back" });
    byId("skip").onclick = () => this.stage.skip();
  }

  hear(message) {
    if (message.type === "update") {
      this.queue.push(message);
      if (!this.playing) this.playQueue();
    } else if (message.type === "hint" && message.move === this.now.move && this.asking.asks) {
      setText(byId("advice"), message.text);
      this.asking.suggest(message);
    } else if (message.type === "refused") {
      const inPeople = byId("people").offsetParent !== null;
      setText(byId(inPeople ? "people-error" : "advice"), message.reason);
      this.sentMove = null;
      if (!this.playing) this.drawRest();
    }
  }

  /** An ask that was on its way may be lost with the connection. The next update will tell. */
  setConnected(connected) {
    this.connected = connected;
    this.sentMove = null;
    this.asking.offer(null);
  }

  ask(target, want) {
    this.sentMove = this.now.move;
    this.send({ type: "ask", move: this.now.move, target, want });
    this.drawRest();
  }

  async playQueue() {
    this.playing = true;
    while (this.queue.length) await this.play(this.queue.shift());
    this.playing = this.stage.skipping = false;
    this.drawRest();
  }

  async play(update) {
    if (update.move !== this.now?.move) setText(byId("advice"), "");
    this.now = update;
    const waiting = update.phase === "waiting";
    byId("lobby").hidden = !waiting;
    byId("board").hidden = byId("side").hidden = waiting;
    byId("earlier").hidden = !update.records;
    setText(byId("round-title"), update.title);
    setText(byId("notes"), update.notes.join(" "));
    this.people.draw(update);
    if (waiting) return;
    if (update.log) {
      byId("log").setAttribute("aria-live", "off"); // or the whole game would be read out again
      addToLog(fill(byId("log")), update.log);
      this.stage.rest(update.log.at(-1).text);
    }
    for (const step of update.steps) {
      if (step.kind === "deal") fill(byId("log"));
      document.body.dataset.state = "showing";
      byId("result").hidden = true;
      this.asking.offer(null);
      if (step.kind === "deal") this.asker = null;
      if (step.kind === "ask") this.asker = step.seat;
      this.board.draw(step.scene, this.labels(), this.asker, step.target);
      this.drawPrompt();
      byId("log").setAttribute("aria-live", "polite");
      addToLog(byId("log"), [step]);
      await this.stage.show(step);
    }
  }

  labels() {
    return this.now.seats.map((seat, number) => {
      const yours = number === this.you && !seat.bot;
      return { name: seat.name, yours, tag: tagOf(seat) || (yours ? "you" : "") };
    });
  }

  /** The table as it stands, once every step has been shown. */
  drawRest() {
    const { phase, scene, turn, asks, result, move } = this.now;
    const mayAsk = Boolean(asks) && this.connected && this.sentMove !== move;
    Object.assign(document.body.dataset, { state: mayAsk ? "asking" : phase, move });
    document.title = mayAsk ? "Your turn · Go Fish" : "Go Fish";
    if (phase === "waiting") return;
    this.asker = turn;
    this.board.draw(scene, this.labels(), turn);
    this.asking.offer(mayAsk ? asks : null);
    if (result) drawResult(this.now, this.deck, this.you);
    else byId("result").hidden = true;
    this.drawPrompt();
  }

  drawPrompt() {
    const { seats, turn } = this.now;
    const mine = seats[this.you];
    const stuck =
      !this.playing && turn !== null && turn !== this.you && !seats[turn].bot && !seats[turn].here;
    byId("hint").hidden = !this.asking.asks || !this.welcome.hints;
    byId("skip").hidden = !this.playing;
    byId("hand-over").hidden = !stuck || this.you !== this.welcome.host;
    byId("take-back").hidden = !mine.person || !mine.bot;
    setText(byId("prompt"), this.prompt(stuck));
  }

  prompt(stuck) {
    const { seats, turn, result } = this.now;
    const names = seats.map((seat) => seat.name);
    if (this.asking.asks) return this.asking.prompt(names);
    if (!seats[this.you].person) return `You are watching from ${names[this.you]}'s seat.`;
    if (seats[this.you].bot) return "A bot is playing for you.";
    if (this.playing || turn === this.you) return "";
    if (!result)
      return stuck
        ? `It is ${names[turn]}'s turn, but they are away.`
        : `Waiting for ${names[turn]}…`;
    const awaited = new Intl.ListFormat("en").format(result.awaited.map((seat) => names[seat]));
    return seats[this.you].ready ? `Waiting for ${awaited}…` : "";
  }
}

function showStatus(status) {
  const words = {
    open: [],
    lost: ["The connection dropped. Trying again…"],
    gone: [
      "This table has closed, or the link is incomplete. ",
      make("a", { href: "/" }, "Start a new game"),
    ],
    elsewhere: [
      "Your seat has been opened somewhere else. ",
      make("button.button.small", { click: () => location.reload() }, "Play here"),
    ],
  };
  fill(byId("connection"), words[status]);
  page?.setConnected(status === "open");
  if (status !== "open") document.body.dataset.state = status;
}

function rememberPace() {
  const pace = byId("pace");
  pace.value = "normal";
  try {
    pace.value = localStorage.pace ?? "normal";
    pace.value ||= "normal";
    pace.onchange = () => (localStorage.pace = pace.value);
  } catch {
    // Storage is blocked, so the pace lasts until the page closes.
  }
}

let page;
const link = new Link((message) => {
  if (message.type === "welcome") page ??= new TablePage(message, (request) => link.send(request));
  else page.hear(message);
}, showStatus);

rememberPace();
for (const name of ["rules", "players"]) {
  const dialog = byId(`${name}-dialog`);
  byId(`open-${name}`).onclick = () => dialog.showModal();
  dialog.querySelector("[data-close]").onclick = () => dialog.close();
}
for (const anchor of document.querySelectorAll("[data-record]")) anchor.href = recordPath();
document.querySelector("[data-replay]").href = `/replay#${pageToken()}`;
addEventListener("hashchange", () => location.reload());
addEventListener("pageshow", (event) => event.persisted && location.reload());
