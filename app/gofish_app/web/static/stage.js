// Showing one step in the middle of the table, for as long as a person needs to take it in.

import { back } from "./cards.js";
import { fill, fish, make, range } from "./dom.js";

const MILLISECONDS = {
  deal: 1300,
  ask: 1400,
  catch: 1400,
  miss: 1100,
  draw: 1000,
  lucky: 1800,
  refill: 1300,
  book: 1800,
};
const OWN_ASK = 600;
const PACES = { slow: 1.7, normal: 1, fast: 0.45, instant: 0 };
const MOST_CARDS = 5;
const stillness = matchMedia("(prefers-reduced-motion: reduce)");

export class Stage {
  constructor(board, paceChoice) {
    Object.assign(this, { board, paceChoice, deck: board.deck });
    this.element = board.root.querySelector(".stage");
    this.skipping = false;
  }

  /** Stop pausing, until `skipping` is set false again. */
  skip() {
    this.skipping = true;
    this.wake?.();
  }

  async show(step) {
    const usual =
      step.kind === "ask" && step.seat === this.board.near ? OWN_ASK : MILLISECONDS[step.kind];
    // Timers crawl in a hidden tab, and its player would come back to a long queue.
    const duration = this.skipping || document.hidden ? 0 : usual * PACES[this.paceChoice.value];
    this.element.dataset.kind = step.kind;
    fill(
      this.element,
      make("span.avatar", { "data-seat": step.kind === "miss" ? step.target : step.seat }, fish()),
      make("div.speech", {}, make("strong", {}, this.headline(step)), make("span", {}, step.text)),
      step.kind !== "deal" && make("div.shown", {}, this.cards(step)),
    );
    if (!duration) return;
    if (!stillness.matches) this.fly(step, Math.min(650, duration * 0.6));
    await new Promise((resolve) => {
      this.wake = resolve;
      setTimeout(resolve, duration);
    });
  }

  /** With nothing to show, such as after a reload. */
  rest(text) {
    this.element.dataset.kind = "rest";
    fill(this.element, make("div.speech", {}, make("span", {}, text)));
  }

  headline({ kind, wants }) {
    if (kind === "ask")
      return `${this.deck.exact ? "Got" : "Any"} ${this.deck.wantName(wants[0])}?`;
    const book = `A ${this.deck.book}!`;
    return (
      { deal: "The deal", catch: "A catch!", miss: "Go Fish!", lucky: "Lucky draw!", book }[kind] ??
      ""
    );
  }

  cards({ wants, count }) {
    if (wants.length) return wants.slice(0, MOST_CARDS).map((want) => this.deck.wantFace(want));
    return range(Math.min(count, MOST_CARDS)).map(back);
  }

  /** Where a step's cards travel, as `[from, to]` pairs of elements. */
  journeys({ kind, seat, target }) {
    const { seats, hand, stock, near } = this.board;
    const handOf = (who) => (who === near ? hand : seats[who]);
    if (kind === "deal") return seats.map((_, who) => [stock, handOf(who)]);
    if (kind === "book") return [[this.element, seats[seat]]];
    return [[kind === "catch" ? handOf(target) : stock, handOf(seat)]];
  }

  fly(step, duration) {
    if (step.kind === "ask") return;
    const centre = (element) => {
      const box = element.getBoundingClientRect();
      return `translate(calc(${box.x + box.width / 2}px - 50%), calc(${box.y + box.height / 2}px - 50%))`;
    };
    for (const [from, to] of this.journeys(step)) {
      const path = [
        { transform: centre(from), opacity: 0 },
        { opacity: 1, offset: 0.15 },
        { opacity: 1, offset: 0.85 },
        { transform: `${centre(to)} rotate(8deg)`, opacity: 0 },
      ];
      this.cards(step).forEach((card, index) => {
        card.classList.add("flying");
        const timing = { duration, delay: index * 70, easing: "ease-in-out", fill: "both" };
        document.body.appendChild(card).animate(path, timing).onfinish = () => card.remove();
      });
    }
  }
}
