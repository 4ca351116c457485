// The replay's two grids of players by wants: what an agent would ask, and what a seat can infer.

import { fill, make, range } from "./dom.js";

const WANTS_IN_A_ROW = 13;

function percent(chance) {
  if (chance > 0 && chance < 0.005) return "<1";
  return chance >= 0.995 && chance < 1 - 1e-9 ? ">99" : String(Math.round(100 * chance));
}

/** `cell(seat, want)` gives `{ chance, played }`, or nothing for an empty cell. */
function grids(deck, names, seats, wants, cell) {
  const drawCell = (seat, want) => {
    const { chance, played } = cell(seat, want) ?? {};
    if (chance === undefined) return make("td");
    const element = make(
      played ? "td.played" : "td",
      {},
      percent(chance),
      played && make("span.unseen", {}, ", played"),
    );
    element.style.setProperty("--chance", chance);
    return element;
  };
  return range(Math.ceil(wants.length / WANTS_IN_A_ROW)).map((part) => {
    const some = wants.slice(part * WANTS_IN_A_ROW, (part + 1) * WANTS_IN_A_ROW);
    const header = some.map((want) => make("th", { scope: "col" }, deck.wantSymbol(want)));
    const rows = seats.map((seat) =>
      make(
        "tr",
        {},
        make("th", { scope: "row", title: names[seat] }, names[seat]),
        some.map((want) => drawCell(seat, want)),
      ),
    );
    return make(
      "table.grid",
      {},
      make("thead", {}, make("tr", {}, make("td"), header)),
      make("tbody", {}, rows),
    );
  });
}

const distinct = (numbers) => [...new Set(numbers)].sort((one, other) => one - other);

export function drawChoice(section, deck, { choice, names, turn, caveat }, agent) {
  if (turn === null) return fill(section);
  const title = make("h2", {}, `${agent} in ${names[turn]}'s seat`);
  if (!choice)
    return fill(
      section,
      title,
      make("p.aside", {}, "This would give away hidden cards. Show all hands to see it."),
    );
  const { asks, trials, note } = choice;
  const [targets, wants] = ["target", "want"].map((part) => distinct(asks.map((ask) => ask[part])));
  const cell = (seat, want) => asks.find((ask) => ask.target === seat && ask.want === want);
  const caption = `The chance of each ask, in percent${trials ? `, counted over ${trials} tries` : ""}. The ringed one was played. ${note}`;
  fill(
    section,
    title,
    caveat && make("p.note", {}, caveat),
    grids(deck, names, targets, wants, cell),
    make("p.aside", {}, caption),
  );
}

export function drawBeliefs(section, deck, { beliefs, names }) {
  if (!beliefs) return fill(section);
  const { seat: viewer, odds } = beliefs;
  const others = range(names.length).filter((seat) => seat !== viewer);
  fill(
    section,
    make("h2", {}, `What ${names[viewer]} can work out`),
    grids(deck, names, others, range(odds[0].length), (seat, want) => ({
      chance: odds[seat][want],
    })),
    make(
      "p.aside",
      {},
      `The chance that each player holds each ${deck.exact ? "card" : "rank"}, in percent, from sampled deals that fit what this seat has seen.`,
    ),
  );
}
