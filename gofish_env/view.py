"""All that one seat knows, and no more."""

import functools

import numpy as np
from numpy.typing import NDArray

from gofish_env.checks import as_action, as_seat, cards_in
from gofish_env.core.log import ASK, EVENT, KINDS, as_known, cards_seen
from gofish_env.core.state import SIGHT, Records, own, own_in
from gofish_env.errors import GoFishError, brief
from gofish_env.events import Event
from gofish_env.io.values import as_count
from gofish_env.jit.decorators import Array, jit
from gofish_env.layouts import layout_for
from gofish_env.observations import registry
from gofish_env.rules import Rules, changes_from
from gofish_env.text import answers, prompts

_EVENT_FIELDS = ("cards", "count", "shown", "kind", "seat", "target", "want")


def wants_in(rules: Rules, members: int) -> tuple[int, ...]:
    """One of the engine's sets of cards as a view lists it: by rank, unless asks name suits."""
    cards = cards_in(rules, members)
    return cards if rules.ask == "card" else tuple(card // rules.suits for card in cards)


def decode_events(rules: Rules, log: Records) -> tuple[Event, ...]:
    events = []
    for cards, count, shown, kind, seat, target, want in log.tolist():
        asked = (target, wants_in(rules, 1 << want)[0]) if kind == ASK else ()
        events.append(Event(KINDS[kind], seat, count, wants_in(rules, cards), bool(shown), *asked))  # type: ignore[arg-type]
    return tuple(events)


class View:
    """A snapshot of one seat's knowledge. `Game.view` makes it, and agents act on it.

    It holds no secret of another seat's, not even privately. With `ask="rank"` suits are
    decoration, so wherever it lists cards it lists their ranks.
    """

    def __init__(self, rules: Rules, games: Records, logs: Records, index: int, seat: int) -> None:
        self.rules, self.seat = rules, seat
        self._sight = np.zeros(1, SIGHT)
        self._log = np.zeros(_count_events(games, index), EVENT)
        _look(games, logs, index, seat, self._sight, self._log)

    def _public(self, field: str) -> Array:
        return self._sight["public"][field][0]

    @property
    def turn(self) -> int:
        return int(self._public("turn"))

    @property
    def over(self) -> bool:
        return bool(self._public("over"))

    @property
    def forfeited(self) -> bool:
        """Whether the seat with the turn ended an environment's game by an illegal action."""
        return bool(self._public("forfeited"))

    @property
    def dealer(self) -> int:
        return int(self._public("dealer"))

    @property
    def stock_size(self) -> int:
        return int(self._public("stock_size"))

    @property
    def hand_sizes(self) -> tuple[int, ...]:
        return tuple(self._public("hand_sizes")[: self.rules.players].tolist())

    @property
    def books(self) -> tuple[int, ...]:
        return tuple(self._public("books")[: self.rules.players].tolist())

    @property
    def hand(self) -> tuple[int, ...]:
        """One want per card held, ascending: ranks, or cards under `ask="card"`."""
        return wants_in(self.rules, int(self._sight["hand"][0]))

    @functools.cached_property
    def events(self) -> tuple[Event, ...]:
        """Everything that has happened, from the deal on."""
        return decode_events(self.rules, self._log)

    def action_mask(self) -> NDArray[np.int8]:
        """1 for each legal action. All 0 unless this seat has the turn."""
        mask = np.empty(self.rules.num_actions, np.int8)
        _write_mask(self._sight, mask)
        return mask

    def legal_actions(self) -> list[int]:
        return [*self.action_mask().nonzero()[0].tolist()]

    def action(self, target: int, want: int) -> int:
        """The action that asks the seat `target` for `want`, an index: aces are rank 0."""
        if isinstance(want, str):  # "4" names the fours, whose index is 3
            raise GoFishError(
                f"want is an index, from 0 for aces, not text such as {brief(want)}: "
                "view.parse reads an ask in words"
            )
        distance = (as_seat(self.rules, "target", target) - self.seat) % self.rules.players
        distance = as_count("the distance to the target seat", distance, 1, self.rules.players - 1)
        return (distance - 1) * self.rules.width + as_count("want", want, 0, self.rules.width - 1)

    def ask_of(self, action: int) -> tuple[int, int]:
        """The seat that an action asks, and its want."""
        between, want = divmod(as_action(self.rules, action), self.rules.width)
        return (self.seat + between + 1) % self.rules.players, want

    def text(self, version: int = 1) -> str:
        """A prompt: the rules, the whole history, the table, the hand and the legal asks.

        A version's wording never changes, and neither does the default.
        """
        as_count("the prompt's version", version, 1, prompts.VERSION)
        return prompts.prompt(self)

    def parse(self, answer: str) -> int:
        """The legal action that an answer ends with, such as `Player 2, any queens?`.

        It never guesses: otherwise it raises `GoFishError`, with a message for whoever answered.
        """
        return self.action(*answers.legal_ask(self, answer))

    def observation(
        self, observation: str = "summary", history_length: int | None = None
    ) -> NDArray[np.float32]:
        """What the environments would show this seat."""
        layout, offsets = layout_for(self.rules, observation, history_length)
        out = np.empty(layout.size, np.float32)
        _observe(self._sight, self._log, offsets, out)
        return out

    def key(self) -> bytes:
        """Equal for two views exactly when they are the same information state."""
        fields = b"".join(self._log[name].tobytes() for name in _EVENT_FIELDS)
        return _rules_key(self.rules) + bytes([self.seat]) + fields

    def _follows(self, earlier: "View") -> bool:
        """Whether this is the same seat's view of the same game, one ask of its own later."""
        before, since = np.split(self._log, [len(earlier._log)])
        asks = np.count_nonzero((since["kind"] == ASK) & (since["seat"] == self.seat))
        same = (self.rules, self.seat) == (earlier.rules, earlier.seat)
        return bool(same and asks == 1 and np.array_equal(before, earlier._log))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and self.key() == other.key()

    def __hash__(self) -> int:
        return hash(self.key())

    def __repr__(self) -> str:
        return f"<View of seat {self.seat}: hand {self.hand}, {len(self._log)} events>"


@functools.lru_cache(maxsize=64)
def _rules_key(rules: Rules) -> bytes:
    return repr(changes_from("classic", rules)).encode()


@jit
def _count_events(games: Array, index: int) -> int:
    return int(games[index].public.events)


@jit
def _look(games: Array, logs: Array, index: int, seat: int, sights: Array, seen: Array) -> None:
    public, me, sight = games[index].public, own(games[index], seat), sights[0]
    sight.public = public
    sight.seat, sight.hand = seat, as_known(public, me.hand)
    sight.laid, sight.hidden = as_known(public, me.laid), as_known(public, me.hidden)
    for number in range(len(seen)):
        seen[number] = logs[index, number]
        seen[number].cards = cards_seen(public, logs[index, number], seat)


@jit
def _write_mask(sights: Array, mask: Array) -> None:
    registry.write_mask(sights[0].public, own_in(sights[0]), mask)


@jit
def _observe(sights: Array, log: Array, offsets: Array, out: Array) -> None:
    registry.observe(sights[0].public, own_in(sights[0]), log, offsets[0], out)
