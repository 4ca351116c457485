// The replay page. The record stays in the browser, and the server works out each position.

import { request, respond } from "./api.js";
import { Board } from "./board.js";
import { Deck } from "./cards.js";
import { enableCloseButtons } from "./dialogs.js";
import { byId, fill, make, retryButton, setOptions, setText } from "./dom.js";
import { drawBeliefs, drawChoice } from "./insight.js";
import { Log } from "./log.js";
import { hashOf, readAddress, writeAddress, wrongAddress } from "./replay_address.js";
import { linkToCopy, sharedOrigin } from "./sharing.js";

const LARGEST_FILE = 2 ** 28;
const [slider, viewer, agent, asPlayed, gameNumber] = [
  "move",
  "viewer",
  "agent",
  "as-played",
  "game",
].map(byId);
const story = new Log(byId("log"), (ask) => goTo({ move: ask - 1 }));
/** The games on offer, the number of the first, and the `table` or the `file` that they are from. */
let games = null;
/** Places, each a `game`'s number, a `move` and a `seat`: the one asked for, and the one on show. */
let [wanted, shown] = [{ seat: null }, null];
let usualAgent = "hard";
let busy = false;
let stale = false;

const complain = (error, again) =>
  fill(byId("replay-error"), error.message, " ", again && retryButton(again));

/** Unlike `file.text()`, a `FileReader` heeds a byte order mark. */
const textOf = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`${file.name} cannot be read now. Open it again.`));
    reader.readAsText(file);
  });

async function linesOf(file) {
  if (file.size > LARGEST_FILE)
    throw new Error("That file is over 256 MiB. Copy some of its lines to a smaller one.");
  const lines = (await textOf(file)).split(/[\r\n]+/).filter((line) => line.trim());
  if (!lines.length) throw new Error("That file holds no games.");
  return lines;
}

/** An address that names a place which does not exist must not show another in its stead. */
function checkPlace({ first, last, lines }, { game, move, seat }) {
  if (game < 1) throw wrongAddress("Games are counted from 1, so there is no game 0.");
  if (game < first) throw wrongAddress(`This table no longer keeps game ${game}.`);
  if (game > last)
    throw wrongAddress(`Game ${game} has not finished. The last one that has is game ${last}.`);
  const [lastMove, lastSeat] = limitsOf(lines[game - first]);
  if (move > lastMove) throw wrongAddress(`Game ${game} has ${lastMove} asks, and not ${move}.`);
  if (seat > lastSeat)
    throw wrongAddress(`Game ${game} has no seat ${seat}: its seats are 0 to ${lastSeat}.`);
}

function offer(found, given) {
  const last = found.first + found.lines.length - 1;
  const place = { game: found.file ? 1 : last, move: 0, ...given };
  checkPlace({ ...found, last }, place);
  games = { ...found, last };
  shown = null;
  byId("share").hidden = !games.table;
  [gameNumber.min, gameNumber.max] = [games.first, games.last];
  setText(byId("games"), `of ${games.last.toLocaleString("en")}`);
  byId("game-choice").hidden = games.last === 1;
  goTo(place);
}

const openFile = async (file, place) =>
  offer({ file, first: 1, lines: await linesOf(file) }, place);

/** The server answers a seat's link with the table's id, which is safe to share. */
async function openTable(key, place) {
  const response = await respond(`/api/records/${key}`);
  const table = response.headers.get("content-location").split("/").at(-1);
  const first = +response.headers.get("gofish-first-game");
  offer({ table, first, lines: await linesOf(await response.blob()) }, place);
}

const within = (number, least, most) => Math.min(Math.max(Math.round(number), least), most);
const recordOf = (game) => games.lines[game - games.first];

/** A record's last move and last seat. What is wrong with a bad one is for the server to say. */
function limitsOf(record) {
  try {
    const { actions, books } = JSON.parse(record);
    return [actions.length, books.length - 1];
  } catch {
    return [0, 0];
  }
}

/** Change any parts of the place, to the nearest that exist. */
function goTo(change) {
  const { game, move, seat } = { ...wanted, ...change };
  gameNumber.value = within(game, games.first, games.last);
  const [lastMove, lastSeat] = limitsOf(recordOf(+gameNumber.value));
  slider.max = lastMove;
  slider.value = within(move, 0, lastMove);
  wanted = { game: +gameNumber.value, move: +slider.value, seat: seat && Math.min(seat, lastSeat) };
  refresh();
}

/** One request at a time, so that a held key skips positions instead of queueing them. */
async function refresh() {
  stale = true;
  if (busy) return;
  busy = true;
  byId("replay").ariaBusy = true;
  while (stale) {
    stale = false;
    const { game, move, seat } = wanted;
    const position = { record: recordOf(game), move, seat };
    try {
      const found = await review({ ...position, agent: usualAgent, as_played: asPlayed.checked });
      if (stale) continue;
      writeAddress(games, (shown = wanted));
      draw(found, seat);
    } catch (error) {
      if (!stale) failed(error, wanted);
    }
  }
  busy = false;
  byId("replay").ariaBusy = false;
}

/** The position on show stays, unless it belongs to another game. */
function failed(error, place) {
  complain(error, error.status === 400 ? null : () => goTo(place));
  if (place.game === shown?.game) {
    wanted = shown;
    [slider.value, viewer.value] = [shown.move, shown.seat ?? ""];
  } else {
    writeAddress(games, place);
    shown = null;
    byId("replay").hidden = true;
    byId("controls").hidden = games.last === 1;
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
  const { rules, names, tags, scene, turn, log, move, moves, result, agentError } = found;
  const deck = new Deck(rules);
  setText(byId("replay-error"), "");
  byId("empty").hidden = true;
  byId("controls").hidden = byId("replay").hidden = false;
  setText(byId("place"), `${move} of ${moves} asks`);
  const views = [["", "All hands"], ...names.map((name, each) => [each, `What ${name} saw`])];
  if (viewer.textContent !== views.map(([, label]) => label).join("")) setOptions(viewer, views);
  viewer.value = seat ?? "";
  new Board(byId("board"), deck, seat ?? 0, false).draw(
    scene,
    names.map((name, each) => ({ name, tag: tags[each] === name ? "" : tags[each] })),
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
    const again = agentError.status !== 400 && retryButton(refresh);
    fill(byId("choice"), make("p.error", {}, agentError.message, " ", again));
  } else {
    agent.value = found.agent;
    drawChoice(byId("choice"), deck, found, agent.selectedOptions[0]?.textContent ?? found.agent);
  }
  drawBeliefs(byId("beliefs"), deck, found);
  story.clear().add(log);
}

async function share() {
  const origin = await sharedOrigin();
  const link = `${origin ?? location.origin}/replay${hashOf(games, wanted)}`;
  fill(byId("shared-link"), linkToCopy(link, "Link to this position", "replay"));
  byId("local-only").hidden = origin !== null;
  byId("share-dialog").showModal();
}

async function begin() {
  try {
    setOptions(agent, Object.entries((await request("/api/options")).agents), usualAgent);
    const { key, file, place } = readAddress();
    if (games) refresh();
    else if (byId("file").files[0] && !file) await openFile(byId("file").files[0]);
    else if (key) await openTable(key, place);
    else if (file) await openFile(file, place);
    else setText(byId("replay-error"), "");
  } catch (error) {
    complain(error, error.status === 404 ? null : begin);
  }
}

const steps = {
  first: () => 0,
  back: () => wanted.move - 1,
  forward: () => wanted.move + 1,
  last: () => +slider.max,
};
for (const [id, place] of Object.entries(steps)) byId(id).onclick = () => goTo({ move: place() });
addEventListener("keydown", (event) => {
  const id = { ArrowLeft: "back", ArrowRight: "forward" }[event.key];
  if (id && games && !event.altKey && !event.target.matches("input, select")) byId(id).click();
});
slider.oninput = () => goTo({ move: +slider.value });
viewer.onchange = () => goTo({ seat: viewer.value === "" ? null : +viewer.value });
asPlayed.onchange = agent.onchange = ({ target }) => {
  if (target === agent) asPlayed.checked = false;
  if (!asPlayed.checked) usualAgent = agent.value;
  refresh();
};
gameNumber.onchange = () => goTo({ game: +gameNumber.value, move: 0 });
byId("file").onchange = ({ target }) =>
  target.files[0] && openFile(target.files[0]).catch(complain);
byId("share").onclick = () => share().catch(complain);
enableCloseButtons();
addEventListener("hashchange", () => location.reload());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files[0]) openFile(event.dataTransfer.files[0]).catch(complain);
});
begin();
