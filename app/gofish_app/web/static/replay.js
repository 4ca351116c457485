// The replay page. The record stays in the browser, and the server works out each position.

import { pageToken, recordPath, request } from "./api.js";
import { Board } from "./board.js";
import { Deck } from "./cards.js";
import { byId, fill, make, setOptions, setText } from "./dom.js";
import { drawBeliefs, drawChoice } from "./insight.js";
import { addToLog } from "./log.js";

const LARGEST_FILE = 2 ** 28;
const [slider, viewer, agent, gameNumber] = ["move", "viewer", "agent", "game"].map(byId);
let records = [];
let busy = false;
let stale = false;

const complain = (error) => setText(byId("replay-error"), error.message);

async function open(file, atLastGame = false) {
  if (file.size > LARGEST_FILE)
    throw new Error("That file is over 256 MiB. Copy some of its lines to a smaller one.");
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0]] ?? "utf-8";
  const lines = new TextDecoder(encoding)
    .decode(bytes)
    .split(/[\r\n]+/)
    .filter((line) => line.trim());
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
      agent: agent.value || null,
    };
    try {
      const found = await review(position);
      if (!stale) draw(found, seat);
    } catch (error) {
      complain(error);
      byId("replay").hidden = true;
      byId("controls").hidden = records.length === 1;
    }
  }
  busy = false;
}

/** An agent that cannot play this game is no reason to withhold the game. */
async function review(position) {
  try {
    return await request("/api/replay", position);
  } catch (error) {
    return {
      ...(await request("/api/replay", { ...position, agent: null })),
      agentError: error.message,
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
  if (agentError) fill(byId("choice"), make("p.error", {}, agentError));
  else drawChoice(byId("choice"), deck, found, agent.selectedOptions[0]?.textContent);
  drawBeliefs(byId("beliefs"), deck, found);
  addToLog(fill(byId("log")), log);
}

async function openFromTable() {
  const response = await fetch(recordPath());
  if (!response.ok) throw new Error("That table has closed, or has no finished game.");
  await open(await response.blob(), true);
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
slider.oninput = viewer.onchange = agent.onchange = refresh;
gameNumber.onchange = startGame;
byId("file").onchange = ({ target }) => target.files[0] && open(target.files[0]).catch(complain);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files[0]) open(event.dataTransfer.files[0]).catch(complain);
});

try {
  setOptions(agent, Object.entries((await request("/api/options")).agents), "hard");
  if (records.length) refresh();
  else if (byId("file").files[0]) await open(byId("file").files[0]);
  else if (pageToken()) await openFromTable();
} catch (error) {
  complain(error);
}
