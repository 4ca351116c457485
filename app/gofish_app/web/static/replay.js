// The replay page. The record stays in the browser, and the server works out each position.

import { pageKey, request, respond, setPageKey } from "./api.js";
import { Board } from "./board.js";
import { Deck } from "./cards.js";
import { byId, fill, make, setOptions, setText } from "./dom.js";
import { drawBeliefs, drawChoice } from "./insight.js";
import { Log } from "./log.js";

const LARGEST_FILE = 2 ** 28;
const [slider, viewer, agent, asPlayed, gameNumber] = [
  "move",
  "viewer",
  "agent",
  "as-played",
  "game",
].map(byId);
const story = new Log(byId("log"), (ask) => goTo(ask - 1));
let records = [];
let shown = null;
let usualAgent = "hard";
let busy = false;
let stale = false;

const retry = (click) => make("button.button.small", { click }, "Try again");
const complain = (error, again) =>
  fill(byId("replay-error"), error.message, " ", again && retry(again));

/** Unlike `file.text()`, a `FileReader` heeds a byte order mark. */
const textOf = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsText(file);
  });

async function open(file, atLastGame = false) {
  if (file.size > LARGEST_FILE)
    throw new Error("That file is over 256 MiB. Copy some of its lines to a smaller one.");
  const lines = (await textOf(file)).split(/[\r\n]+/).filter((line) => line.trim());
  if (!lines.length) throw new Error("That file holds no games.");
  records = lines;
  gameNumber.max = records.length;
  gameNumber.value = atLastGame ? records.length : 1;
  setText(byId("games"), `of ${records.length.toLocaleString("en")}`);
  byId("game-choice").hidden = records.length === 1;
  startGame();
}

function startGame() {
  gameNumber.value = Math.min(Math.max(Math.round(+gameNumber.value), 1), records.length);
  viewer.value = "";
  goTo(0);
}

function goTo(move) {
  slider.value = move;
  refresh();
}

/** One request at a time, so that a held key skips positions instead of queueing them. */
async function refresh() {
  stale = true;
  if (busy) return;
  busy = true;
  while (stale) {
    stale = false;
    const seat = viewer.value === "" ? null : +viewer.value;
    const position = {
      record: records[gameNumber.value - 1],
      move: +slider.value,
      seat,
      agent: usualAgent,
      as_played: asPlayed.checked,
    };
    try {
      const found = await review(position);
      if (stale) continue;
      shown = position;
      draw(found, seat);
    } catch (error) {
      if (!stale) failed(error, position);
    }
  }
  busy = false;
}

/** The position on show stays, unless it belongs to another game. */
function failed(error, { record, move, seat }) {
  const again = () => {
    viewer.value = seat ?? "";
    goTo(move);
  };
  complain(error, error.status === 400 ? null : again);
  if (record === shown?.record && !byId("replay").hidden)
    [slider.value, viewer.value] = [shown.move, shown.seat ?? ""];
  else {
    byId("replay").hidden = true;
    byId("controls").hidden = records.length === 1;
  }
}

/** An agent that cannot play this game is no reason to withhold the game. */
async function review(position) {
  try {
    return await request("/api/replay", position);
  } catch (error) {
    if (!error.status) throw error;
    return {
      ...(await request("/api/replay", { ...position, agent: null, as_played: false })),
      agentError: error,
    };
  }
}

function draw(found, seat) {
  const { rules, names, scene, turn, log, move, moves, result, agentError } = found;
  const deck = new Deck(rules);
  setText(byId("replay-error"), "");
  byId("empty").hidden = true;
  byId("controls").hidden = byId("replay").hidden = false;
  slider.max = moves;
  setText(byId("place"), `${move} of ${moves} asks`);
  const views = [["", "All hands"], ...names.map((name, each) => [each, `What ${name} saw`])];
  if (viewer.textContent !== views.map(([, label]) => label).join("")) setOptions(viewer, views);
  new Board(byId("board"), deck, seat ?? 0, false).draw(
    scene,
    names.map((name) => ({ name })),
    turn,
  );
  const latest = log.slice(
    Math.max(
      0,
      log.findLastIndex((step) => step.kind === "ask"),
    ),
  );
  const lines = latest.map(({ text }) => make("span", {}, text));
  fill(byId("latest"), make("div.speech", {}, lines, result && make("strong", {}, result)));
  if (agentError) {
    const again = agentError.status !== 400 && retry(refresh);
    fill(byId("choice"), make("p.error", {}, agentError.message, " ", again));
  } else {
    agent.value = found.agent;
    drawChoice(byId("choice"), deck, found, agent.selectedOptions[0]?.textContent ?? found.agent);
  }
  drawBeliefs(byId("beliefs"), deck, found);
  story.clear().add(log);
}

/** An address that holds a seat's link is changed to one that is safe to share. */
async function openFromTable() {
  const response = await respond(`/api/records/${pageKey()}`);
  setPageKey(response.headers.get("content-location").split("/").at(-1));
  await open(await response.blob(), true);
}

async function begin() {
  try {
    setOptions(agent, Object.entries((await request("/api/options")).agents), usualAgent);
    if (records.length) refresh();
    else if (byId("file").files[0]) await open(byId("file").files[0]);
    else if (pageKey()) await openFromTable();
    else setText(byId("replay-error"), "");
  } catch (error) {
    complain(error, error.status === 404 ? null : begin);
  }
}

const steps = {
  first: () => 0,
  back: () => +slider.value - 1,
  forward: () => +slider.value + 1,
  last: () => +slider.max,
};
for (const [id, place] of Object.entries(steps)) byId(id).onclick = () => goTo(place());
addEventListener("keydown", (event) => {
  const id = { ArrowLeft: "back", ArrowRight: "forward" }[event.key];
  if (id && records.length && !event.altKey && !event.target.matches("input, select"))
    byId(id).click();
});
slider.oninput = viewer.onchange = refresh;
asPlayed.onchange = agent.onchange = ({ target }) => {
  if (target === agent) asPlayed.checked = false;
  if (!asPlayed.checked) usualAgent = agent.value;
  refresh();
};
gameNumber.onchange = startGame;
byId("file").onchange = ({ target }) => target.files[0] && open(target.files[0]).catch(complain);
addEventListener("hashchange", () => location.reload());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files[0]) open(event.dataTransfer.files[0]).catch(complain);
});
begin();
