// Every option of the rules, in plain words.

import { make, range, setOptions } from "./dom.js";

const numbered = (from, to, label) =>
  range(to - from + 1).map((step) => [from + step, label(from + step)]);
const cards = (count) => (count === 1 ? "1 card" : `${count} cards`);

const QUESTIONS = {
  book_size: [
    "A book is",
    [
      [4, "Four of a kind"],
      [3, "Three of a kind"],
      [2, "A pair"],
    ],
  ],
  hand_size: [
    "Each player is dealt",
    [[null, "7 cards, or 5 with four or more"], ...numbered(1, 26, cards)],
  ],
  ask: [
    "You ask for",
    [
      ["rank", "A rank: “Any sevens?”"],
      ["card", "One card: “The seven of hearts?”"],
    ],
  ],
  must_hold: [
    "You may ask for",
    [
      [true, "Only ranks that you hold"],
      [false, "Anything"],
    ],
  ],
  lucky_draw_again: [
    "If you draw what you asked for",
    [
      [true, "Show it and go again"],
      [false, "Your turn still ends"],
    ],
  ],
  show_draws: [
    "Other cards that you draw",
    [
      [false, "Stay secret"],
      [true, "Are shown to everyone"],
    ],
  ],
  books_face_up: [
    "Books are laid",
    [
      [true, "Face up"],
      [false, "Face down"],
    ],
  ],
  turn_passes_to: [
    "After “Go Fish!” the turn goes",
    [
      ["left", "To the left"],
      ["asked", "To the player who was asked"],
    ],
  ],
  refill: [
    "An empty hand",
    [[0, "Sits out"], ...numbered(1, 7, (count) => `Draws ${cards(count)}`)],
  ],
  refill_when: [
    "An empty hand draws",
    [
      ["own_turn", "On its own turn"],
      ["at_once", "At once"],
    ],
  ],
  ends: [
    "The game ends when",
    [
      ["all_books", "Every book is laid"],
      ["first_out", "A hand or the stock is empty"],
    ],
  ],
  stall_limit: [
    "A stuck game stops after",
    [20, 50, 200, 1000].map((asks) => [asks, `${asks} asks`]),
  ],
  ranks: ["Ranks in the deck", numbered(2, 13, String)],
  suits: ["Suits in the deck", numbered(2, 4, String)],
};

export const OPTIONS = Object.keys(QUESTIONS);

export function questions(rules) {
  return Object.entries(QUESTIONS).map(([name, [question, answers]]) => {
    const listed = answers.some(([value]) => value === rules[name]);
    const all = listed ? answers : [...answers, [rules[name], String(rules[name])]];
    const labelled = all.map(([value, label]) => [JSON.stringify(value), label]);
    const select = setOptions(make("select", { name }), labelled, JSON.stringify(rules[name]));
    return make("label.field", {}, question, select);
  });
}

export const answers = (form) =>
  Object.fromEntries(OPTIONS.map((name) => [name, JSON.parse(form.elements[name].value)]));

/** Why the server refuses these rules, in the form's words, and the fields that could mend them. */
export function conflict({
  players,
  book_size: book,
  hand_size: hand,
  refill,
  ends,
  ranks,
  suits,
}) {
  const [deck, each] = [ranks * suits, hand ?? (players < 4 ? 7 : 5)];
  const deal = `Dealing ${cards(each)} to ${players} players takes`;
  const sizes = ["hand_size", "players", "ranks", "suits"];
  if (suits % book)
    return [
      `With ${suits} suits in the deck, books of ${book} would leave cards over. Change what a book is, or the suits in the deck.`,
      ...["book_size", "suits"],
    ];
  if (refill > deck)
    return [
      `An empty hand cannot draw ${cards(refill)} from a deck of ${deck}.`,
      ...["refill", "ranks", "suits"],
    ];
  if (players * each > deck)
    return [
      `${deal} ${players * each}, but the deck has only ${deck}. Deal fewer cards, take away a seat, or add ranks.`,
      ...sizes,
    ];
  if (players * each === deck && ends === "first_out")
    return [
      `${deal} the whole deck, so a game that ends when the stock is empty would end at once.`,
      ...["ends", ...sizes],
    ];
  return null;
}
