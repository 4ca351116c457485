// Drawing a scene: the seats, the stock, the books and the hand. The table and the replay share it.

import { RANKS, back, plural } from "./cards.js";
import { counted, fill, fish, make, range } from "./dom.js";

const MOST_BACKS = 8;
const WIDE_NAME = 6;
const LONG_NAME = 9;

export class Board {
  /** `near` is the seat at the bottom. With `playable`, opponents and ranks are buttons. */
  constructor(root, deck, near, playable) {
    Object.assign(this, { root, deck, near, playable });
    const { players } = deck.rules;
    this.seats = range(players).map((seat) =>
      playable && seat !== near
        ? make("button.seat", { "data-seat": seat, "aria-disabled": true })
        : make("div.seat", { "data-seat": seat, role: "group" }),
    );
    [this.stock, this.hand, this.opponents] = [".stock", ".hand", ".opponents"].map((part) =>
      root.querySelector(part),
    );
    root.dataset.players = players;
    root.querySelector(".tracker").dataset.label = `${deck.book}s`;
    fill(
      this.opponents,
      range(players - 1).map((gap) => this.seats[(near + 1 + gap) % players]),
    );
    fill(root.querySelector(".my-seat"), this.seats[near]);
  }

  /** `people` has each seat's `name`, `tag` and `yours`. `target` is being asked by `turn`. */
  draw(scene, people, turn, target = null) {
    people.forEach((person, seat) => this.drawSeat(scene, person, seat, turn, target));
    this.stock.setAttribute("aria-label", `Stock: ${counted(scene.stock, "card")}`);
    const pile = range(Math.min(3, scene.stock)).map(back);
    fill(this.stock, make("span.pile", {}, pile), scene.stock ? `${scene.stock} left` : "Empty");
    this.drawTracker(scene, people);
    this.books = scene.books.flat();
    this.drawHand(scene.hands[this.near]);
  }

  /** Whether every card of a rank has been seen to be laid, so that nobody can hold one. */
  isUsedUp(rank) {
    const { suits, book_size: bookSize } = this.deck.rules;
    return this.books.filter((laid) => laid === rank).length === suits / bookSize;
  }

  drawSeat(scene, { name, tag, yours }, seat, turn, target) {
    const [size, books, open] = [scene.sizes[seat], scene.books[seat], scene.hands[seat]];
    const counts = [counted(size, "card"), counted(books.length, this.deck.book)];
    const far = seat !== this.near;
    const cards = open
      ? make(
          "span.open",
          {},
          open.map((card) => this.deck.cardFace(card)),
        )
      : make("span.backs", {}, range(Math.min(size, MOST_BACKS)).map(back));
    const chips = books.map((rank) => make("span.chip", {}, RANKS[rank] ?? "?"));
    const element = fill(
      this.seats[seat],
      make("span.avatar", {}, fish()),
      make("span.who", {}, make("b", { dir: "auto" }, name), tag ? make("small", {}, tag) : null),
      make(
        "span.counts",
        {},
        counts.map((count) => make("span", {}, count)),
      ),
      make("span.holdings", {}, far && cards, make("span.chips", {}, chips)),
      seat === turn && make("span.turn-flag", {}, yours ? "Your turn" : "Playing"),
    );
    element.classList.toggle("wide-name", name.length > WIDE_NAME);
    element.classList.toggle("long-name", name.length > LONG_NAME);
    element.classList.toggle("has-turn", seat === turn);
    element.classList.toggle("asked", seat === target);
    const label = [
      name,
      tag,
      seat === turn && "has the turn",
      ...counts,
      ...books.map((rank) => (rank === null ? "face down" : plural(rank))),
      far && open?.length && `holds ${open.map((card) => this.deck.cardName(card)).join(", ")}`,
    ];
    element.setAttribute("aria-label", label.filter(Boolean).join(", "));
  }

  drawTracker(scene, people) {
    const { ranks, suits, book_size: bookSize } = this.deck.rules;
    const cells = range(ranks).map((rank) => {
      const owners = scene.books.flatMap((books, seat) =>
        books.filter((laid) => laid === rank).map(() => seat),
      );
      const names = owners.map((seat) => people[seat].name).join(" and ");
      const title = `${plural(rank)}: ${names ? `laid by ${names}` : "not seen laid"}`;
      return make(
        owners.length ? "li.laid" : "li",
        { title },
        range(suits / bookSize).map((slot) => make("i", { "data-seat": owners[slot] })),
        make("b", { "aria-hidden": true }, RANKS[rank]),
        make("span.unseen", {}, title),
      );
    });
    fill(this.root.querySelector(".tracker"), cells);
  }

  drawHand(hand) {
    if (String(hand) === this.handDrawn) return;
    this.handDrawn = String(hand);
    const kind = this.playable ? { "aria-disabled": true } : { role: "img" };
    const groups = this.deck.byRank(hand).map(([rank, cards]) =>
      make(
        this.playable ? "button.rank" : "span.rank",
        {
          ...kind,
          "data-rank": rank,
          "data-key": rank,
          "aria-label": this.deck.groupName(rank, cards),
        },
        cards.map((card) => this.deck.cardFace(card)),
      ),
    );
    fill(this.hand, groups.length ? groups : make("p.no-cards", {}, "No cards"));
    const overlapped = hand.length - groups.length;
    this.hand.style.setProperty("--card-widths", 1.12 * groups.length + 0.41 * overlapped || 1);
  }
}
