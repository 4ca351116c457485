// Who is at the table: their links, their names, and handing a seat to a bot.

import { request } from "./api.js";
import { byId, fill, fish, make, setText } from "./dom.js";

const onLoopback = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);

/** What to show under a seat's name. */
export function tagOf({ bot, stand_in: standIn, here }) {
  if (bot) return standIn ? `${bot} standing in` : bot;
  return here ? "" : "away";
}

export class People {
  constructor(welcome, send) {
    Object.assign(this, { you: welcome.you, send });
    this.origin = location.origin;
    byId("rename").onsubmit = (event) => {
      event.preventDefault();
      this.request({ type: "rename", name: byId("my-name").value });
    };
    byId("replace-link").onclick = () => this.request({ type: "new_link", seat: this.you });
    if (onLoopback) {
      request("/api/options").then(
        ({ shared_address: shared }) => {
          [this.origin, this.localOnly] = [shared ?? location.origin, !shared];
          if (this.update) this.draw(this.update);
        },
        () => {},
      );
    }
  }

  request(message) {
    for (const id of ["people-error", "link-replaced"]) setText(byId(id), "");
    this.send(message);
  }

  linkReplaced() {
    setText(byId("link-replaced"), "This page has a new address, and the old one no longer works.");
    byId("link-replaced").scrollIntoView({ block: "nearest" });
  }

  draw(update) {
    this.update = update;
    const { seats, phase } = update;
    const home = byId(phase === "waiting" ? "lobby" : "players-dialog");
    if (!home.contains(byId("people"))) home.append(byId("people"));
    byId("open-players").hidden = phase === "waiting";
    byId("local-only").hidden = !this.localOnly || !seats.some((seat) => seat.invite);
    byId("rename").hidden = !seats[this.you].person;
    byId("my-name").placeholder = seats[this.you].name;
    const drawn = JSON.stringify([seats, phase, update.host, this.origin]);
    if (drawn !== this.drawn)
      fill(
        byId("people-list"),
        seats.map((seat, number) => this.row(seat, number)),
      );
    if (!this.drawn) byId("people").querySelector(".invite")?.scrollIntoView({ block: "nearest" });
    this.drawn = drawn;
  }

  row(seat, number) {
    const waiting = this.update.phase === "waiting";
    const tag = waiting && tagOf(seat) === "away" ? "not here yet" : tagOf(seat) || "here";
    const { host } = this.update;
    const managed = this.you === host && number !== this.you;
    const newLink = {
      click: () => this.request({ type: "new_link", seat: number }),
      "data-key": `new-${number}`,
      "aria-label": `Make a new link for ${seat.name}`,
    };
    const role = [number === this.you && seat.person ? "you" : tag];
    if (number === host && seat.person) role.push("host");
    const handOver = {
      click: () => this.request({ type: "hand_over", seat: number }),
      "data-key": `bot-${number}`,
      "aria-label": `Let a bot play for ${seat.name}`,
    };
    return make(
      "li",
      { "data-seat": number },
      make("span.avatar", {}, fish()),
      make(
        "span.who",
        {},
        make("b", { dir: "auto" }, seat.name),
        make("small", {}, role.join(", ")),
      ),
      managed && seat.claimed && !seat.here && make("button.button.small", newLink, "New link"),
      seat.replaceable && make("button.button.small", handOver, "Let a bot play"),
      seat.invite && this.invitation(seat, number),
    );
  }

  invitation({ name, invite }, number) {
    const link = `${this.origin}/table#${invite}`;
    const field = make("input", {
      readonly: "",
      value: link,
      "aria-label": `Link for ${name}`,
      "data-key": `link-${number}`,
    });
    const copy = async ({ target: button }) => {
      field.select();
      // The clipboard API exists only on https and localhost, and a home network is neither.
      const copied = await (navigator.clipboard?.writeText(link).then(
        () => true,
        () => false,
      ) ?? document.execCommand("copy"));
      button.textContent = copied ? "Copied" : "Copy it by hand";
    };
    return make(
      "div.invite",
      {},
      field,
      make(
        "button.button.small.primary",
        { click: copy, "data-key": `copy-${number}` },
        "Copy link",
      ),
    );
  }
}
