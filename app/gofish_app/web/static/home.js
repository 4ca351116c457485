// The front page, and the way to the set-up page.

import { request } from "./api.js";
import { face } from "./cards.js";
import { byId, fill, fish, ignoreSecondClicks, make, range, retryButton, showError } from "./dom.js";
import { forgetSeat, knownSeats } from "./memory.js";
import { Setup } from "./setup.js";

const MOST_TABLES = 3;
const TIME = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });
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

/** Neither the one-click game nor the set-up form can work without the server's options. */
async function prepare() {
  const options = await request("/api/options").catch((error) => ({ error }));
  const { error } = options;
  fill(byId("options-error"), error && [error.message, " ", retryButton(prepare)]);
  if (error) return;
  const { players, ...rules } = options.rules;
  const seats = range(players).map((seat) => ({ player: seat ? "medium" : "person" }));
  byId("quick").onclick = () => start({ seats, rules }).catch(complain);
  byId("quick").disabled = false;
  byId("setup-form").hidden = false;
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
          make("small", {}, summary.title),
          make("small", {}, summary.score),
          make("small", {}, TIME.format(1000 * summary.used_at)),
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
prepare();
offerTables().catch(complain);
