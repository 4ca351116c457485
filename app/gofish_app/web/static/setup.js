// The set-up form. Its choices last as long as the tab, so that Back finds them as they were.

import { request } from "./api.js";
import { byId, counted, fill, fish, make, range, setOptions, setText, showError } from "./dom.js";
import { OPTIONS, answers, conflict, questions } from "./house_rules.js";
import { recall, remember } from "./memory.js";

const PRESETS = {
  classic: "Classic: books of four",
  pairs: "Pairs: easier for young players",
  small: "Small: a deck of 12, four ranks",
  tiny: "Tiny: a deck of 12, three ranks",
};
const MOST_SEATS = 6;
const form = byId("setup-form");

const differences = (rules, other) => OPTIONS.filter((name) => rules[name] !== other[name]);

function seatChoice(seat, agents) {
  const player = make("select", {
    name: `player-${seat}`,
    "aria-label": `Seat ${seat + 1} is played by`,
  });
  setOptions(
    player,
    [["person", "A person"], ...Object.entries(agents)],
    seat ? "medium" : "person",
  );
  const name = make("input", {
    name: `name-${seat}`,
    maxlength: 20,
    placeholder: "Name",
    "aria-label": `Name for seat ${seat + 1}`,
  });
  return make(
    "div.seat-choice",
    { "data-seat": seat },
    make("span.seat-number", {}, fish(), `Seat ${seat + 1}`),
    player,
    name,
  );
}

export class Setup {
  /** `start(setup)` opens the table, or throws. */
  constructor({ agents, levels, presets, rules }, start) {
    Object.assign(this, { presets, start, previews: 0, problem: byId("setup-error") });
    setOptions(
      byId("seat-count"),
      range(MOST_SEATS - 1).map((extra) => [extra + 2, String(extra + 2)]),
      rules.players,
    );
    fill(
      byId("seats"),
      range(MOST_SEATS).map((seat) => seatChoice(seat, agents)),
    );
    fill(
      byId("levels"),
      Object.entries(levels).map(([level, summary]) =>
        make("li", {}, make("b", {}, agents[level]), ` ${summary}`),
      ),
    );
    const distance = (name) => differences(presets[name], rules).length;
    const [nearest] = Object.keys(PRESETS).sort((one, other) => distance(one) - distance(other));
    setOptions(byId("preset"), Object.entries(PRESETS), nearest);
    this.setRules(rules);
    this.restore();
    form.onchange = ({ target }) => {
      if (target === byId("preset")) this.changeGame();
      this.refresh(target);
    };
    form.oninput = () => this.keep();
    byId("usual-rules").onclick = () => {
      this.setRules(presets[this.game]);
      this.refresh();
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      this.submit();
    };
    this.refresh();
  }

  setRules(rules) {
    form.append(this.problem); // or it would go with the old questions
    fill(byId("house-rules"), questions(rules));
  }

  /** The new game sets the rules that make it what it is. Other house rules stay as chosen. */
  changeGame() {
    const { presets } = this;
    const [chosen, next] = [answers(form), presets[byId("preset").value]];
    const kept = differences(chosen, presets[this.game])
      .filter((name) => next[name] === presets.classic[name])
      .map((name) => [name, chosen[name]]);
    this.setRules({ ...next, ...Object.fromEntries(kept) });
  }

  keep() {
    remember("sessionStorage", "gofish-setup", JSON.stringify([...new FormData(form)]));
  }

  /** A choice that the server no longer offers is passed over. */
  restore() {
    for (const [name, value] of JSON.parse(recall("sessionStorage", "gofish-setup")) ?? []) {
      const field = form.elements[name];
      if (!field) continue;
      if (field === byId("first")) this.drawSeats();
      if (!field.options || [...field.options].some((option) => option.value === value))
        field.value = value;
    }
  }

  seats() {
    return range(+byId("seat-count").value).map((seat) => ({
      player: form.elements[`player-${seat}`].value,
      name: form.elements[`name-${seat}`].value,
    }));
  }

  drawSeats() {
    const seats = this.seats();
    [...byId("seats").children].forEach((row, seat) => (row.hidden = seat >= seats.length));
    setOptions(
      byId("first"),
      seats.map(({ name }, seat) => [seat, name.trim() || `Seat ${seat + 1}`]),
    );
  }

  chosen() {
    const seats = this.seats();
    return {
      seats,
      rules: answers(form),
      rounds: +byId("rounds").value,
      decider: byId("decider").value === "true",
      dealer: (+byId("first").value + seats.length - 1) % seats.length,
      hints: byId("hints").value === "true",
    };
  }

  async refresh(changed) {
    this.game = byId("preset").value;
    this.drawSeats();
    this.keep();
    const changes = differences(answers(form), this.presets[this.game]).length;
    setText(byId("changes"), changes ? `(${counted(changes, "change")})` : "");
    byId("usual-rules").hidden = !changes;
    const mine = ++this.previews;
    const preview = await request("/api/preview", this.chosen()).catch((error) => ({ error }));
    if (mine !== this.previews) return;
    fill(
      byId("how-to-play"),
      preview.how_to_play?.map((paragraph) => make("li", {}, paragraph)),
    );
    this.complain(preview.error, changed);
  }

  async submit() {
    try {
      await this.start(this.chosen());
    } catch (error) {
      this.previews++; // or one that is on its way would take the reason away
      this.complain(error);
      showError(this.problem, this.problem.textContent);
    }
  }

  /** Say what is wrong beside the field at fault: of several, the one that was changed last. */
  complain(error, changed) {
    if (changed) this.changed = changed;
    form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
    if (!error) return setText(this.problem, "");
    const [sentence, ...names] = this.cause(error);
    const field = form.elements[names.find((name) => name === this.changed?.name) ?? names[0]];
    field?.setAttribute("aria-invalid", true);
    field?.setAttribute("aria-errormessage", this.problem.id);
    field?.closest("details")?.setAttribute("open", "");
    if (field) field.closest(".field, .spread").after(this.problem);
    else byId("seats").after(this.problem);
    setText(this.problem, sentence);
  }

  /** A sentence, and the names of the fields that could mend it. */
  cause(error) {
    if (error.status !== 400) return [error.message];
    if (!byId("rounds").validity.valid) return ["A match has 1 to 99 rounds.", "rounds"];
    return conflict({ ...answers(form), players: this.seats().length }) ?? [error.message];
  }
}
