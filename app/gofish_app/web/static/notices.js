// What the table page says outside the game: its connection, and news of who sits where.

import { closeDialogs } from "./dialogs.js";
import { byId, fill, make, setText } from "./dom.js";
import { knownSeat, rememberSeat } from "./memory.js";

const button = (label, click) => make("button.button.primary", { click }, label);
const newTable = () => make("a.button.primary", { href: "/" }, "Start a new game");

export class Notices {
  constructor(link) {
    this.link = link;
  }

  /** Play is held up, for a reason that mends itself. */
  holdUp(text) {
    setText(byId("connection"), text);
  }

  /** `taken` is what the server said of a seat that is not this browser's. */
  status(status, taken) {
    const lost = "The server cannot be reached. This page will reconnect by itself.";
    this.holdUp(status === "lost" ? lost : "");
    const [title, text, ...actions] = this.deadEnd(status, taken) ?? [];
    byId("table").hidden = byId("tools").hidden = Boolean(title);
    byId("shut-out").hidden = !title;
    if (!title) return;
    closeDialogs();
    byId("news").hidden = true;
    const heading = make("h2", { tabindex: -1 }, title);
    fill(byId("shut-out"), heading, make("p", {}, text), make("div.row", {}, actions));
    heading.focus();
  }

  deadEnd(status, taken) {
    if (status === "gone")
      return [
        "This table is gone",
        "It was left idle for too long, or its server no longer has it. If someone has just sent you this link, check that you have all of it.",
        newTable(),
      ];
    if (status === "replaced")
      return [
        "This link has been replaced",
        "Use the seat's new link. If you do not have it, the host can make another.",
        newTable(),
      ];
    if (status === "elsewhere")
      return [
        "Your seat has been opened somewhere else",
        "A seat has one browser at a time.",
        button("Play here", () => location.reload()),
        this.giveUpButton("It is not my seat"),
      ];
    if (status === "seated")
      return [
        `This is ${taken.name}'s link`,
        `You already have ${taken.own_name}'s seat at this table, so it is left for ${taken.name}. To play both seats, open it in a private window.`,
        make("a.button.primary", { href: `/table#${taken.own}` }, "Back to your seat"),
        this.giveUpButton(`I am not ${taken.own_name}`, taken.own),
      ];
    if (status === "unclaimed")
      return [
        `This is ${taken.name}'s link`,
        `If you already have a seat at this table, go back to its tab, and leave this link for ${taken.name}. If it was sent to you, sit down.`,
        button(`Sit down as ${taken.name}`, () => this.link.connect("claim")),
      ];
    if (status === "given_up")
      return [
        "You have left that seat",
        "To join the table, open the link that was made for you. The host can send it again.",
        newTable(),
      ];
    if (status === "taken")
      return [
        `This is ${taken.name}'s seat`,
        "It has been claimed in another browser. If it is yours, you can move it here, and everyone at the table will be told.",
        button("It is mine: move it here", () => this.link.connect("insist")),
      ];
    return null;
  }

  giveUpButton(label, token) {
    const click = () => this.link.giveUp(token).catch((error) => this.holdUp(error.message));
    return make("button.button", { click }, label);
  }

  /** Announcements stay until they are dismissed, through a reload too. Says if they changed. */
  news({ notes, announced, host, seats }, you) {
    const { token } = this.link;
    this.read ??= knownSeat(token).read ?? 0;
    if (host !== (this.host ?? host))
      this.hostNews =
        host === you ? "You are now the host." : `${seats[host].name} is now the host.`;
    this.host = host;
    const unread = announced > this.read ? notes.slice(this.read - announced) : [];
    const text = [...unread, this.hostNews].filter(Boolean).join(" ");
    const changed = text !== byId("news-text").textContent;
    setText(byId("news-text"), text);
    byId("news").hidden = !text;
    byId("dismiss").onclick = () => {
      this.read = announced;
      this.hostNews = null;
      rememberSeat(token, { read: announced });
      byId("news").hidden = true;
    };
    return changed;
  }
}
