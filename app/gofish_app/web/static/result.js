// The end of a round, or of a match.

import { byId, fill, fish, make, setText } from "./dom.js";
import { replayLink } from "./replay_address.js";

/** Fill a section's heading, paragraph and table. */
function drawStandings(section, result, seats, deck) {
  const { title, sentences, stand_ins: standIns } = result;
  setText(section.querySelector("h2"), sentences[0]);
  setText(section.querySelector("p"), sentences.slice(1).join(" "));
  const final = Boolean(title) && result.over;
  const wins = ["rounds won", (seat) => result.wins[seat]];
  const books = [`${deck.book}s`, (seat) => result.round_books[seat]];
  const allBooks = [`${deck.book}s in all`, (seat) => result.books[seat]];
  const columns = final ? [wins, allBooks] : title ? [books, wins] : [books];
  const order = [...seats.keys()].sort((one, other) => result.places[one] - result.places[other]);
  const rows = order.map((seat) =>
    make(
      result.winners.includes(seat) ? "tr.winner" : "tr",
      { "data-seat": seat },
      make(
        "th",
        { scope: "row" },
        make(
          "span.standing",
          {},
          make("span.place", {}, `${result.places[seat]}.`),
          fish(),
          make("bdi", {}, seats[seat].name),
        ),
        standIns[seat] ? make("small", {}, standIns[seat]) : null,
      ),
      columns.map(([, count]) => make("td", {}, String(count(seat)))),
    ),
  );
  const header = [final ? "Final standings" : "Player", ...columns.map(([label]) => label)];
  const cells = header.map((label) => make("th", { scope: "col" }, label));
  const head = make("thead", {}, make("tr", {}, cells));
  fill(section.querySelector("table"), head, make("tbody", {}, rows));
}

/** A result that the table moved on from while this player was away. */
export function showMissed({ missed, seats }, deck, table) {
  setText(byId("missed-round"), missed.title || (missed.game ? `Game ${missed.game}` : ""));
  byId("missed-replay").href = replayLink(table, missed.game);
  byId("missed-replay").hidden = !missed.game; // a table from an earlier release does not say
  drawStandings(byId("missed"), missed, seats, deck);
  if (!byId("missed-dialog").open) byId("missed-dialog").showModal();
}

export function drawResult({ result, seats }, deck, you) {
  drawStandings(byId("result"), result, seats, deck);
  setText(byId("again"), result.over ? "Play again" : "Next round");
  byId("again").setAttribute("aria-disabled", seats[you].ready);
  const appearing = byId("result").hidden;
  byId("result").hidden = false;
  if (appearing && !document.querySelector("dialog[open]")) byId("headline").focus();
}
