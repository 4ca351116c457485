// The end of a round.

import { byId, fill, fish, make, setText } from "./dom.js";

export function drawResult(update, deck, you) {
  const { result, seats, scene, title, phase } = update;
  const [headline, ...detail] = result.sentences;
  setText(byId("headline"), headline);
  setText(byId("result-detail"), detail.join(" "));
  const columns = ["Player", `${deck.book}s`, ...(title ? ["rounds won"] : [])];
  const rows = seats.map(({ name }, seat) =>
    make(
      result.winners.includes(seat) ? "tr.winner" : "tr",
      { "data-seat": seat },
      make("th", { scope: "row" }, fish(), make("bdi", {}, name)),
      make("td", {}, String(scene.books[seat].length)),
      title ? make("td", {}, result.wins[seat]) : null,
    ),
  );
  const header = make(
    "tr",
    {},
    columns.map((column) => make("th", { scope: "col" }, column)),
  );
  fill(byId("scores"), make("thead", {}, header), make("tbody", {}, rows));
  setText(byId("again"), phase === "match_over" ? "Play again" : "Next round");
  byId("again").setAttribute("aria-disabled", seats[you].ready);
  const appearing = byId("result").hidden;
  byId("result").hidden = false;
  if (appearing && !document.querySelector("dialog[open]")) byId("headline").focus();
}
