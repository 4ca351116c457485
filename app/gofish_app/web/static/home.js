// The front page, and the way to the set-up page.

import { request } from "./api.js";
import { face } from "./cards.js";
import { byId, fill, fish, ignoreSecondClicks, make, range, showError } from "./dom.js";
import { forgetSeat, knownSeats } from "./memory.js";
import { Setup } from "./setup.js";

const MOST_TABLES = 3;
const complain = (error) => showError(byId("front-error"), error.message);
let starting = false;

/** A double tap opens one table. */
async function start(setup) {
  if (starting) return;
  starting = true;
  try {
    const { token } = await request("/api/tables", setup);
    location.assign(`/table#${token}`);
  } catch (error) {
    starting = false;
    throw error;
  }
}

function prepare(options) {
  const { players, ...rules } = options.rules;
  const seats = range(players).map((seat) => ({ player: seat ? "medium" : "person" }));
  byId("quick").onclick = () => start({ seats, rules }).catch(complain);
  byId("quick").disabled = false;
  new Setup(options, start);
}

/** Links to the latest tables at which this browser sat, of those that are still open. */
async function offerTables() {
  const links = [];
  for (const { token } of knownSeats().filter((seat) => seat.table)) {
    if (links.length === MOST_TABLES) break;
    const { summary } = await request(`/api/seats/${token}/summary`);
    if (!summary) forgetSeat(token);
    else
      links.push(
        make(
          "a.my-table",
          { href: `/table#${token}` },
          make("b", {}, "Back to your table"),
          make("small", {}, summary),
        ),
      );
  }
  fill(byId("my-tables"), links);
}

function showPage() {
  const setting = location.hash === "#setup";
  byId("front").hidden = setting;
  byId("setup-page").hidden = !setting;
  if (setting) byId("setup-page").querySelector("h1").focus();
}

fill(byId("fan"), face(6, 0), face(6, 1), face(6, 3), face(6, 2), fish());
addEventListener("hashchange", showPage);
addEventListener("pageshow", (event) => event.persisted && location.reload());
ignoreSecondClicks();
showPage();
request("/api/options").then(prepare, complain);
offerTables().catch(complain);
