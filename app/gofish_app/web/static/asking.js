// Choosing a card and a player, in either order, by pointer or by keyboard.

import { RANKS, plural } from "./cards.js";
import { byId, fill, make } from "./dom.js";

const RANK_KEYS = {
  t: 9,
  0: 9,
  1: 9,
  ...Object.fromEntries(RANKS.map((key, rank) => [key.toLowerCase(), rank])),
};
const ARROWS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
const DOUBLE_TAP = { milliseconds: 500, pixels: 16 };
const OPEN = 'button:not([aria-disabled="true"])';

/** The first tap can scroll the page, so the second may land on something else in the same place. */
function isDouble(first, second) {
  if (!first || !second || second.timeStamp - first.timeStamp > DOUBLE_TAP.milliseconds)
    return false;
  return (
    first.on === second.on || Math.hypot(first.x - second.x, first.y - second.y) < DOUBLE_TAP.pixels
  );
}

export class Asking {
  /** `onAsk(target, want)` gets a finished choice, and `onChange()` runs after any part of one. */
  constructor(board, onAsk, onChange) {
    Object.assign(this, { board, onAsk, onChange, deck: board.deck });
    [this.otherRanks, this.suits] = [byId("other-ranks"), byId("suits")];
    board.root.addEventListener("click", (event) => this.clicked(event));
    document.addEventListener("keydown", (event) => this.pressed(event));
    this.offer(null);
  }

  /** `asks` lists the legal `targets` and `wants`, or is null while the player may not ask. */
  offer(asks) {
    // News such as a friend's return leaves a half-made choice alone.
    if (!asks || JSON.stringify(asks) !== JSON.stringify(this.asks)) {
      this.forget();
      this.hinted = null;
    }
    const fresh = asks && !this.asks;
    this.asks = asks;
    this.draw();
    const idle =
      document.activeElement === document.body || this.board.root.contains(document.activeElement);
    if (fresh && this.byKeyboard && idle) this.focusFirst(this.board.hand, this.otherRanks);
  }

  forget() {
    this.rank = this.want = this.target = null;
  }

  suggest(hint) {
    this.hinted = hint;
    this.draw();
  }

  prompt(names) {
    if (this.want !== null)
      return `Ask whom for ${this.deck.wantName(this.want)}? Choose a player.`;
    if (this.rank !== null) return `Which of the ${plural(this.rank)}?`;
    if (this.target !== null) return `Ask ${names[this.target]} for what? Choose a card.`;
    return "Your turn! Choose a card, then a player.";
  }

  draw() {
    const { targets = [], wants = [] } = this.asks ?? {};
    const ranks = new Set(wants.map((want) => this.deck.rankOfWant(want)));
    const held = [...this.board.hand.querySelectorAll("[data-rank]")].map(
      (group) => +group.dataset.rank,
    );
    const others = [...ranks]
      .filter((rank) => !held.includes(rank))
      .map((rank) => {
        // To ask for these is allowed, and is a sure miss.
        const usedUp = this.board.isUsedUp(rank);
        const label = usedUp ? `${plural(rank)}, already laid` : plural(rank);
        return make(
          usedUp ? "button.choice.laid" : "button.choice",
          { "data-rank": rank, "data-key": rank, "aria-label": label, title: label },
          RANKS[rank],
        );
      });
    fill(this.otherRanks, others.length > 0 && make("span", {}, "Or ask for"), others);
    const exact = this.deck.exact
      ? wants.filter((want) => this.deck.rankOf(want) === this.rank)
      : [];
    fill(
      this.suits,
      exact.length > 0 && make("span", {}, "Ask for"),
      exact.map((want) =>
        make(
          "button.rank",
          { "data-want": want, "data-key": want, "aria-label": this.deck.cardName(want) },
          this.deck.cardFace(want),
        ),
      ),
    );
    const hint = this.hinted ?? {};
    this.mark("rank", [...ranks], this.rank, this.deck.rankOfWant(hint.want));
    this.mark("want", wants, this.want, hint.want);
    this.mark("seat", targets, this.target, hint.target);
    this.board.root.classList.toggle("choosing-player", this.want !== null);
    this.board.root.classList.toggle("asking", Boolean(this.asks));
  }

  mark(part, open, chosen, hinted) {
    for (const button of this.board.root.querySelectorAll(`button[data-${part}]`)) {
      const value = +button.dataset[part];
      button.setAttribute("aria-disabled", !open.includes(value));
      button.setAttribute("aria-pressed", value === chosen);
      button.classList.toggle("hinted", value === hinted);
    }
  }

  /** Choosing a thing again undoes the choice, unless that is the second half of a double tap. */
  clicked({ detail, target, timeStamp, clientX: x, clientY: y }) {
    this.byKeyboard = detail === 0;
    const { rank, want, seat } = target.closest(OPEN)?.dataset ?? {};
    if (!this.asks || (rank ?? want ?? seat) === undefined) return;
    const last = this.tap;
    this.tap = this.byKeyboard ? null : { on: [rank, want, seat].join(), timeStamp, x, y };
    if (!isDouble(last, this.tap)) this.choose({ rank, want, seat });
  }

  choose({ rank, want, seat }) {
    const toggled = (now, value) => (now === +value ? null : +value);
    if (seat !== undefined) this.target = toggled(this.target, seat);
    else if (want !== undefined) this.want = toggled(this.want, want);
    else {
      this.rank = toggled(this.rank, rank);
      this.want = this.deck.exact ? null : this.rank;
    }
    if (this.want !== null && this.target !== null) return this.onAsk(this.target, this.want);
    this.draw();
    this.onChange();
    if (!this.byKeyboard) return;
    if (this.want !== null) this.focusFirst(this.board.opponents);
    else this.focusFirst(this.suits, this.board.hand, this.otherRanks);
  }

  pressed(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    this.byKeyboard = true;
    const group = event.target.closest(".hand, .opponents, .choices");
    const rank = RANK_KEYS[event.key?.toLowerCase()];
    const restOfTen = this.lastKey === "1" && event.key === "0";
    this.lastKey = event.key;
    if (event.target.closest("input") || document.querySelector("dialog[open]")) return;
    if (group && event.key in ARROWS) {
      const buttons = [...group.querySelectorAll(this.asks ? OPEN : "button")];
      buttons.at((buttons.indexOf(event.target) + ARROWS[event.key]) % buttons.length)?.focus();
    } else if (event.key === "Escape" && this.asks) {
      this.forget();
      this.draw();
      this.onChange();
      this.focusFirst(this.board.hand, this.otherRanks);
    } else if (rank !== undefined && this.asks) {
      const open = this.board.root.querySelector(`${OPEN}[data-rank="${rank}"]`);
      if (open && rank !== this.rank && !restOfTen) this.choose({ rank });
    } else return;
    event.preventDefault();
  }

  /** Where the next part of the ask is to be chosen. */
  next() {
    if (this.want !== null) return this.board.opponents;
    return this.rank === null ? this.board.hand.parentElement : this.suits;
  }

  focusFirst(...groups) {
    groups
      .map((group) => group.querySelector(OPEN))
      .find(Boolean)
      ?.focus();
  }
}
