// The end of a round, or of a match.

import { byId, fill, fish, make, setText } from "./dom.js";

export function drawResult(update, deck, you) {
  const { result, seats, scene, title, phase } = update;
  const [headline, ...detail] = result.sentences;
  setText(byId("headline"), headline);
  setText(byId("result-detail"), detail.join(" "));
  const final = Boolean(title) && phase === "match_over";
  const wins = ["rounds won", (seat) => result.wins[seat]];
  const books = [`${deck.book}s`, (seat) => scene.books[seat].length];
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
      ),
      columns.map(([, count]) => make("td", {}, String(count(seat)))),
    ),
  );
  const header = [final ? "Final standings" : "Player", ...columns.map(([label]) => label)];
  const cells = header.map((label) => make("th", { scope: "col" }, label));
  fill(byId("scores"), make("thead", {}, make("tr", {}, cells)), make("tbody", {}, rows));
  setText(byId("again"), phase === "match_over" ? "Play again" : "Next round");
  byId("again").setAttribute("aria-disabled", seats[you].ready);
  const appearing = byId("result").hidden;
  byId("result").hidden = false;
  if (appearing && !document.querySelector("dialog[open]")) byId("headline").focus();
}
