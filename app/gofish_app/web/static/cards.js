// Cards, as pictures and in words. A want is a rank, or a card when the rules ask for exact cards.

import { fish, make } from "./dom.js";

export const RANKS = ["A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K"];
const SINGULARS = "ace two three four five six seven eight nine ten jack queen king".split(" ");
// U+FE0E keeps phones from drawing the suits as emoji.
const SUITS = ["♣", "♦", "♥", "♠"].map((suit) => `${suit}\ufe0e`);
const SUIT_NAMES = ["clubs", "diamonds", "hearts", "spades"];

export const plural = (rank) => SINGULARS[rank] + (SINGULARS[rank] === "six" ? "es" : "s");

export function face(rank, suit) {
  const colour = suit === undefined ? "plain" : suit === 1 || suit === 2 ? "red" : "black";
  return make(
    `span.card.${colour}`,
    { "aria-hidden": true },
    make("span.corner", {}, make("b", {}, RANKS[rank]), SUITS[suit]),
    make("span.pip", {}, SUITS[suit] ?? fish()),
  );
}

export const back = () => make("span.card.back", { "aria-hidden": true }, fish());

export class Deck {
  constructor(rules) {
    this.rules = rules;
    this.exact = rules.ask === "card";
    this.book = rules.book_size === 2 ? "pair" : "book";
  }

  rankOf(card) {
    return Math.floor(card / this.rules.suits);
  }

  rankOfWant(want) {
    return this.exact ? this.rankOf(want) : want;
  }

  cardFace(card) {
    return face(this.rankOf(card), card % this.rules.suits);
  }

  wantFace(want) {
    return this.exact ? this.cardFace(want) : face(want);
  }

  cardName(card) {
    return `${SINGULARS[this.rankOf(card)]} of ${SUIT_NAMES[card % this.rules.suits]}`;
  }

  wantName(want) {
    return this.exact ? `the ${this.cardName(want)}` : plural(want);
  }

  wantSymbol(want) {
    return RANKS[this.rankOfWant(want)] + (this.exact ? SUITS[want % this.rules.suits] : "");
  }

  /** An ascending hand as `[rank, cards]` pairs. */
  byRank(hand) {
    const ranks = new Set(hand.map((card) => this.rankOf(card)));
    return [...ranks].map((rank) => [rank, hand.filter((card) => this.rankOf(card) === rank)]);
  }

  /** `2 sevens: clubs and hearts`. */
  groupName(rank, cards) {
    if (cards.length === 1) return this.cardName(cards[0]);
    const suits = cards.map((card) => SUIT_NAMES[card % this.rules.suits]);
    return `${cards.length} ${plural(rank)}: ${new Intl.ListFormat("en").format(suits)}`;
  }
}
