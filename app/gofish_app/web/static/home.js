// The front page and the set-up page.

import { request } from "./api.js";
import { face } from "./cards.js";
import { byId, fill, fish, make, range, setOptions, setText } from "./dom.js";
import { OPTIONS, answers, questions } from "./house_rules.js";

const PRESETS = {
  classic: "Classic: books of four",
  pairs: "Pairs: easier for young players",
  small: "Small: a deck of 12, four ranks",
  tiny: "Tiny: a deck of 12, three ranks",
};
const MOST_SEATS = 6;
const form = byId("setup-form");

async function start(setup, errorLine) {
  try {
    const { token } = await request("/api/tables", setup);
    location.assign(`/table#${token}`);
  } catch (error) {
    setText(errorLine, error.message);
  }
}

function seatChoice(seat, agents) {
  const player = make("select", { "aria-label": `Seat ${seat + 1} is played by` });
  setOptions(
    player,
    [["person", "A person"], ...Object.entries(agents)],
    seat ? "medium" : "person",
  );
  const name = make("input", {
    maxlength: 20,
    placeholder: "Name",
    "aria-label": `Name for seat ${seat + 1}`,
  });
  return make(
    "div.seat-choice",
    { "data-seat": seat },
    make("span.avatar", {}, fish()),
    player,
    name,
  );
}

function chosenSeats() {
  return [...byId("seats").children].slice(0, +byId("seat-count").value).map((row) => ({
    player: row.querySelector("select").value,
    name: row.querySelector("input").value,
  }));
}

function chosenSetup() {
  const seats = chosenSeats();
  const rounds = +byId("rounds").value;
  return {
    seats,
    rules: answers(form),
    rounds,
    decider: byId("decider").value === "true",
    dealer: (+byId("first").value + seats.length - 1) % seats.length,
    hints: byId("hints").value === "true",
  };
}

let latestPreview = 0;

async function refresh(presets) {
  const seats = chosenSeats();
  [...byId("seats").children].forEach((row, seat) => (row.hidden = seat >= seats.length));
  setOptions(
    byId("first"),
    seats.map(({ name }, seat) => [seat, name.trim() || `Seat ${seat + 1}`]),
  );
  const setup = chosenSetup();
  const matches = (name) =>
    OPTIONS.every((option) => presets[name][option] === setup.rules[option]);
  const preset = Object.keys(PRESETS).find(matches);
  setOptions(
    byId("preset"),
    [...Object.entries(PRESETS), ...(preset ? [] : [["", "Your house rules"]])],
    preset ?? "",
  );
  const mine = ++latestPreview;
  const preview = await request("/api/preview", setup).catch((error) => ({ error: error.message }));
  if (mine !== latestPreview) return;
  fill(
    byId("how-to-play"),
    preview.how_to_play?.map((paragraph) => make("li", {}, paragraph)),
  );
  setText(byId("setup-note"), preview.note ?? "");
  setText(byId("setup-error"), preview.error ?? "");
}

function prepare({ agents, presets, rules }) {
  const { players, ...houseRules } = rules;
  const seats = range(players).map((seat) => ({ player: seat ? "medium" : "person" }));
  byId("quick").onclick = () => start({ seats, rules: houseRules }, byId("front-error"));
  byId("quick").disabled = false;
  setOptions(
    byId("seat-count"),
    range(MOST_SEATS - 1).map((extra) => [extra + 2, String(extra + 2)]),
    players,
  );
  fill(
    byId("seats"),
    range(MOST_SEATS).map((seat) => seatChoice(seat, agents)),
  );
  fill(byId("house-rules"), questions(rules));
  form.onchange = ({ target }) => {
    if (target === byId("preset") && target.value)
      fill(byId("house-rules"), questions(presets[target.value]));
    refresh(presets);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    start(chosenSetup(), byId("setup-error"));
  };
  refresh(presets);
}

function showPage() {
  const setting = location.hash === "#setup";
  byId("front").hidden = setting;
  byId("setup-page").hidden = !setting;
  if (setting) byId("setup-page").querySelector("h1").focus();
}

fill(byId("fan"), face(6, 0), face(6, 1), face(6, 3), face(6, 2), fish());
addEventListener("hashchange", showPage);
showPage();
request("/api/options").then(prepare, (error) => setText(byId("front-error"), error.message));
