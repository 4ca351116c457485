// The table page. The server decides everything; this plays its updates back in order.

import { Asking } from "./asking.js";
import { Board } from "./board.js";
import { Deck } from "./cards.js";
import { enableCloseButtons } from "./dialogs.js";
import { byId, fill, ignoreSecondClicks, make, setText, showError } from "./dom.js";
import { Link } from "./link.js";
import { Log } from "./log.js";
import { recall, remember } from "./memory.js";
import { Notices } from "./notices.js";
import { People, tagOf } from "./people.js";
import { replayLink } from "./replay_address.js";
import { drawResult, showMissed } from "./result.js";
import { Stage } from "./stage.js";

class TablePage {
  constructor(welcome, link) {
    const send = (message) => link.send(message);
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
    this.people = new People(welcome, link);
    this.log = new Log(byId("log"), (before) => send({ type: "earlier", before }));
    this.asking = new Asking(
      this.board,
      (target, want) => this.ask(target, want),
      () => this.drawPrompt(),
    );
    fill(
      byId("how-to-play"),
      welcome.how_to_play.map((paragraph) => make("li", {}, paragraph)),
    );
    for (const anchor of document.querySelectorAll("[data-record]"))
      anchor.href = `/api/records/${welcome.table}`;
    byId("missed-dialog").onclose = () => send({ type: "seen" });
    byId("hint").onclick = () => this.askForHint();
    byId("again").onclick = ({ target: button }) => {
      if (button.getAttribute("aria-disabled") === "true") return;
      button.setAttribute("aria-disabled", true);
      send({ type: "ready", move: this.now.move });
    };
    byId("take-back").onclick = () => send({ type: "take_back" });
    byId("skip").onclick = () => this.stage.skip();
  }

  hear(message) {
    if (message.type === "update") {
      notices.holdUp("");
      if (notices.news(message, this.you)) this.next = null; // it may have pushed that out of view
      this.queue.push(message);
      if (!this.playing) this.playQueue();
    } else if (message.type === "paused") notices.holdUp(message.reason);
    else if (message.type === "link_replaced") this.people.linkReplaced();
    else if (message.type === "earlier") this.log.addEarlier(message);
    else if (message.type === "hint" && message.move === this.now.move && this.asking.asks) {
      this.advise(message.text);
      this.asking.suggest(message);
      for (const part of [byId("advice"), this.next]) part.scrollIntoView({ block: "nearest" });
    } else if (message.type === "refused") {
      const atPeople = Boolean(byId("people").offsetParent);
      if (atPeople) showError(byId("people-error"), message.reason);
      this.advise(atPeople ? "" : message.reason);
      this.sentMove = null;
      if (!this.playing) this.drawRest();
    }
  }

  askForHint() {
    if (this.awaitingHint) return;
    this.send({ type: "hint", move: this.now.move });
    this.advise("The hard bot is thinking…", true);
  }

  /** Show a hint, a refusal or the sign that a hint is coming, in the middle of the table. */
  advise(text, awaitingHint = false) {
    this.awaitingHint = awaitingHint;
    byId("hint").setAttribute("aria-disabled", awaitingHint);
    setText(byId("advice"), text);
  }

  /** An ask or a hint on its way may be lost with the connection. The next update will tell. */
  setConnected(connected) {
    this.connected = connected;
    this.sentMove = null;
    byId("board").inert = byId("people").inert = !connected;
    if (connected || !this.now) return;
    if (this.awaitingHint) this.advise("");
    // These would hide the reason why their buttons do nothing.
    for (const dialog of document.querySelectorAll("#players-dialog, .question")) dialog.close();
    if (this.playing) this.stage.skip();
    else this.drawRest();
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
    if (update.move !== this.now?.move) this.advise("");
    if (update.missed && JSON.stringify(update.missed) !== JSON.stringify(this.now?.missed))
      showMissed(update, this.deck, this.welcome.table);
    this.now = update;
    const waiting = update.phase === "waiting";
    byId("lobby").hidden = !waiting;
    byId("board").hidden = byId("side").hidden = waiting;
    byId("finished").hidden = !update.records;
    document.querySelector("[data-replay]").href = replayLink(this.welcome.table, update.finished);
    setText(byId("round-title"), update.title);
    setText(byId("notes"), update.notes.join(" "));
    this.people.draw(update);
    if (waiting) return;
    if (update.log) {
      this.log.speak(false);
      this.log.clear().add(update.log);
      this.stage.rest(update.log.at(-1).text);
    }
    for (const step of update.steps) {
      if (step.kind === "deal") this.log.clear();
      if (this.connected) document.body.dataset.state = "showing";
      byId("result").hidden = true;
      this.asking.offer(null);
      if (step.kind === "deal") this.asker = null;
      if (step.kind === "ask") this.asker = step.seat;
      this.board.draw(step.scene, this.labels(), this.asker, step.target);
      this.drawPrompt();
      this.log.speak(true);
      this.log.add([step]);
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
    if (this.connected)
      Object.assign(document.body.dataset, { state: mayAsk ? "asking" : phase, move });
    document.title = mayAsk ? "Your turn · Go Fish" : "Go Fish";
    if (phase === "waiting") return;
    this.asker = turn;
    this.board.draw(scene, this.labels(), this.connected ? turn : null);
    this.asking.offer(mayAsk ? asks : null);
    if (result) drawResult(this.now, this.deck, this.you);
    else byId("result").hidden = true;
    this.drawPrompt();
  }

  drawPrompt() {
    const mine = this.now.seats[this.you];
    byId("hint").hidden = !this.asking.asks || !this.welcome.hints;
    byId("skip").hidden = !this.playing;
    byId("take-back").hidden = !mine.person || !mine.bot;
    setText(byId("prompt"), this.prompt());
    this.drawStuck();
    this.showNext();
  }

  /** The offer to let a bot play for whoever keeps the table waiting. */
  drawStuck() {
    const { seats, stuck } = this.now;
    const offers = (this.playing ? [] : stuck).map((seat) => {
      const { name, here } = seats[seat];
      const click = () => this.send({ type: "hand_over", seat });
      return make(
        "div.row",
        {},
        make(
          "p",
          {},
          here ? `${name} is keeping the table waiting.` : `${name} has left the table.`,
        ),
        make("button.button.primary", { click, "data-key": `stuck-${seat}` }, "Let a bot play"),
      );
    });
    fill(byId("stuck"), offers).hidden = !offers.length;
  }

  /** On a small screen, scroll to the next thing to tap, once. */
  showNext() {
    const offers = ["stuck", "result", "take-back"].map(byId);
    let next = this.asking.asks ? this.asking.next() : offers.find((offer) => !offer.hidden);
    if (next === byId("result")) next = byId("again");
    // Of a hand too tall for the screen, the cards matter more than the line above them.
    if (next && next !== this.next)
      for (const part of [next, next.lastElementChild]) part?.scrollIntoView({ block: "nearest" });
    this.next = next;
  }

  prompt() {
    const { seats, turn, result } = this.now;
    const names = seats.map((seat) => seat.name);
    if (!this.connected) return "Reconnecting…";
    if (this.asking.asks) return this.asking.prompt(names);
    if (!seats[this.you].person) return `You are watching from ${names[this.you]}'s seat.`;
    if (seats[this.you].bot) return "A bot is playing for you.";
    if (this.playing || turn === this.you) return "";
    if (!result)
      return seats[turn].bot || seats[turn].here
        ? `Waiting for ${names[turn]}…`
        : `It is ${names[turn]}'s turn, but they are away.`;
    const awaited = new Intl.ListFormat("en").format(result.awaited.map((seat) => names[seat]));
    return seats[this.you].ready ? `Waiting for ${awaited}…` : "";
  }
}

let page, taken;
const link = new Link(
  (message) => {
    if (message.type === "welcome") page ??= new TablePage(message, link);
    else if (message.type === "taken") taken = message;
    else page.hear(message);
  },
  (status) => {
    notices.status(status, taken);
    page?.setConnected(status === "open");
    if (status !== "open") document.body.dataset.state = status;
  },
);
const notices = new Notices(link);

const pace = byId("pace");
pace.value = recall("localStorage", "pace");
pace.value ||= "normal";
pace.onchange = () => remember("localStorage", "pace", pace.value);
for (const name of ["rules", "players"])
  byId(`open-${name}`).onclick = () => byId(`${name}-dialog`).showModal();
enableCloseButtons();
ignoreSecondClicks();
addEventListener("hashchange", () => location.reload());
addEventListener("pageshow", (event) => event.persisted && location.reload());
