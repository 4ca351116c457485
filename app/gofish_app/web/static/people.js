// Who is at the table: their links, their names, and handing a seat to a bot.

import { askFirst } from "./dialogs.js";
import { byId, fill, fish, make, setText, showError } from "./dom.js";
import { linkToCopy, sharedOrigin } from "./sharing.js";

const RETRY_AFTER = 3000;

const REPLACE_MY_LINK = {
  title: "Replace your link?",
  text: "Your old link will stop working, on your other devices too. This page will stay in your seat.",
  yes: "Replace it",
};

const newLinkFor = (name) => ({
  title: `Make a new link for ${name}?`,
  text: `The link that ${name} has now will stop working, and you will have to send the new one.`,
  yes: "Make a new link",
});

const leaveSeatOf = (name) => ({
  title: `Leave ${name}'s seat?`,
  text: `This browser will forget the seat, which is then free for ${name}. The table will be told.`,
  yes: "Leave the seat",
});

/** What to show under a seat's name. */
export function tagOf({ bot, stand_in: standIn, here }) {
  if (bot) return standIn ? `${bot} standing in` : bot;
  return here ? "" : "away";
}

export class People {
  constructor(welcome, link) {
    Object.assign(this, { you: welcome.you, link });
    byId("rename").onsubmit = (event) => {
      event.preventDefault();
      this.request({ type: "rename", name: byId("my-name").value });
    };
    byId("replace-link").onclick = () => this.askForLink(this.you, REPLACE_MY_LINK);
    byId("give-up").onclick = () =>
      askFirst(leaveSeatOf(this.update.seats[this.you].name), () =>
        link.giveUp().catch((error) => showError(byId("people-error"), error.message)),
      );
    this.findOrigin();
  }

  /** No link is shown until it is known where others can open it, so a failure is retried. */
  async findOrigin() {
    try {
      const shared = await sharedOrigin();
      this.origin = shared ?? location.origin;
      byId("local-only").hidden = shared !== null;
    } catch {
      setTimeout(() => this.findOrigin(), RETRY_AFTER);
    }
    if (this.update) this.draw(this.update);
  }

  askForLink(seat, question) {
    askFirst(question, () => this.request({ type: "new_link", seat }));
  }

  request(message) {
    for (const id of ["people-error", "link-replaced"]) setText(byId(id), "");
    this.link.send(message);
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
    byId("give-up").hidden = seats.filter((seat) => seat.person).length < 2;
    setText(byId("give-up"), `I am not ${seats[this.you].name}`);
    byId("rename").hidden = !seats[this.you].person;
    byId("my-name").placeholder = seats[this.you].name;
    const drawn = JSON.stringify([seats, phase, update.host, this.origin, this.link.key]);
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    const invitation = () => byId("people-list").querySelector(".link-to-copy");
    const isFirst = !invitation();
    fill(
      byId("people-list"),
      seats.map((seat, number) => this.row(seat, number)),
    );
    fill(byId("my-link"), this.seatLink(this.link.key, "Your own link", this.you));
    if (isFirst) invitation()?.scrollIntoView({ block: "nearest" });
  }

  seatLink(key, label, number) {
    return this.origin && linkToCopy(`${this.origin}/table#${key}`, label, number);
  }

  row(seat, number) {
    const waiting = this.update.phase === "waiting";
    const tag = waiting && tagOf(seat) === "away" ? "not here yet" : tagOf(seat) || "here";
    const { host } = this.update;
    const managed = this.you === host && number !== this.you;
    const newLink = {
      click: () => this.askForLink(number, newLinkFor(seat.name)),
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
      make(
        "span.row",
        {},
        managed && seat.claimed && !seat.here && make("button.button.small", newLink, "New link"),
        seat.replaceable && make("button.button.small", handOver, "Let a bot play"),
      ),
      seat.invite && this.seatLink(seat.invite, `Link for ${seat.name}`, number),
    );
  }
}
