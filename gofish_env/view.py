"""All that one seat knows, and no more."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_env.checks import as_action, as_seat, cards_in
from gofish_env.core.log import ASK, EVENT, KINDS, as_known, cards_seen
from gofish_env.core.state import SIGHT, Records, own, own_in
from gofish_env.errors import GoFishError, brief
from gofish_env.events import Event
from gofish_env.io.values import as_count
from gofish_env.jit.decorators import Array, jit, jit_unchecked
from gofish_env.layouts import layout_for
from gofish_env.observations import registry
from gofish_env.public_facts import PublicFacts
from gofish_env.rules import Rules, changes_from
from gofish_env.text import answers, prompts

_EVENT_FIELDS = ("cards", "count", "shown", "kind", "seat", "target", "want")
_EVENT_BYTES = np.dtype((np.void, EVENT.itemsize))


def wants_in(rules: Rules, members: int) -> tuple[int, ...]:
    """Return one of the engine's sets of cards as a view lists it: by rank, or else by card."""
    cards = cards_in(rules, members)
    return cards if rules.ask == "card" else tuple([card // rules.suits for card in cards])


def decode_events(rules: Rules, log: Records) -> tuple[Event, ...]:
    """Return the records of an engine's log as `Event`s."""
    return tuple(map(_event_decoder(rules.ask, rules.suits), log.view(_EVENT_BYTES).tolist()))


@functools.cache
def _event_decoder(ask: Any, suits: int) -> Callable[[bytes], Event]:
    """Return a function that decodes one event. The same few recur, so it remembers them."""
    rules = Rules(ask=ask, suits=suits, book_size=suits)

    @functools.lru_cache(maxsize=2**14)
    def decode(record: bytes) -> Event:
        cards, count, shown, kind, seat, target, want = np.frombuffer(record, EVENT).item()
        asked = (target, wants_in(rules, 1 << want)[0]) if kind == ASK else ()
        return Event(KINDS[kind], seat, count, wants_in(rules, cards), bool(shown), *asked)  # type: ignore[arg-type]

    return decode


class View(PublicFacts):
    """A `View` is a snapshot of one seat's knowledge. `Game.view` makes it, and agents act on it.

    It holds no secret of another seat's, not even privately. With `ask="rank"` suits are
    decoration, so wherever it lists cards it lists their ranks.

    Example:
        ```python
        view = Game("classic", seed=0).view(0)
        action = view.action(target=1, want=view.hand[0])
        assert action in view.legal_actions()
        ```
    """

    _RECORD = SIGHT

    seat: int
    """This is the seat whose view it is."""

    def __init__(self, rules: Rules, games: Records, logs: Records, index: int, seat: int) -> None:
        self.rules = rules
        self.seat = seat
        self._bytes = bytearray(SIGHT.itemsize)
        self._sight: Records = np.frombuffer(self._bytes, SIGHT)
        self._log: Records = np.zeros(count_events(games, index), EVENT)
        _look(games, logs, index, seat, self._sight, self._log)

    @property
    def arrays(self) -> tuple[Records, Records]:
        """The seat's `SIGHT` record and the log as it saw it are what compiled code reads."""
        return self._sight, self._log

    @property
    def hand_sizes(self) -> tuple[int, ...]:
        """The tuple holds the number of cards in each seat's hand."""
        return tuple(self._of_each_seat("hand_sizes"))

    @property
    def books(self) -> tuple[int, ...]:
        """The tuple holds the number of books that each seat has laid."""
        return tuple(self._of_each_seat("books"))

    @property
    def hand(self) -> tuple[int, ...]:
        """The hand has a want for each card held, ascending: a rank, or under card asks a card."""
        return wants_in(self.rules, self._sight["hand"].item())

    @functools.cached_property
    def events(self) -> tuple[Event, ...]:
        """The events are all that the seat has seen happen, from the deal on."""
        return decode_events(self.rules, self._log)

    def action_mask(self, observation: str | None = None) -> NDArray[np.int8]:
        """Return 1 for each legal action, and 0 for the rest. All are 0 on another seat's turn.

        Given an observation's name, the mask is in that observation's numbers: see `action_order`.
        """
        mask = np.empty(self.rules.num_actions, np.int8)
        _write_mask(self._sight, mask)
        if observation is not None and layout_for(self.rules, observation, None)[0].renumbers:
            return mask[self.action_order(observation)]
        return mask

    def action_order(self, observation: str) -> NDArray[np.int64]:
        """Return the number that a `Game` uses for each of an observation's actions.

        Only `sorted` has numbers of its own. Its action `n` is `view.action_order("sorted")[n]`.
        """
        order = np.empty(self.rules.num_actions, np.int64)
        _write_order(self._sight, layout_for(self.rules, observation, None)[1], order)
        return order

    def legal_actions(self) -> list[int]:
        """Return the actions open to this seat, ascending. It has none on another seat's turn."""
        return [*self.action_mask().nonzero()[0].tolist()]

    def action(self, target: int, want: int) -> int:
        """Return the action that asks the seat `target` for `want`, an index: aces are rank 0."""
        if isinstance(want, str):  # "4" names the fours, whose index is 3
            raise GoFishError(
                f"want is an index, from 0 for aces, not text such as {brief(want)}: "
                "view.parse reads an ask in words"
            )
        distance = (as_seat(self.rules, "target", target) - self.seat) % self.rules.players
        distance = as_count("the distance to the target seat", distance, 1, self.rules.players - 1)
        return (distance - 1) * self.rules.width + as_count("want", want, 0, self.rules.width - 1)

    def ask_of(self, action: int) -> tuple[int, int]:
        """Return the seat that an action asks, and its want."""
        between, want = divmod(as_action(self.rules, action), self.rules.width)
        return (self.seat + between + 1) % self.rules.players, want

    def text(self, version: int = 1) -> str:
        """Return a prompt: the rules, the whole history, the table, the hand and the legal asks.

        A version's wording never changes, and neither does the default.
        """
        as_count("the prompt's version", version, 1, prompts.VERSION)
        return prompts.prompt(self)

    def parse(self, answer: str) -> int:
        """Return the legal action that an answer makes, such as `Player 2, any queens?`.

        It never guesses: otherwise it raises `GoFishError`, with a message for whoever answered.
        """
        return self.action(*answers.legal_ask(self, answer))

    def observation(
        self, observation: str = "summary", history_length: int | None = None
    ) -> NDArray[np.float32]:
        """Return what the environments would show this seat."""
        layout, offsets = layout_for(self.rules, observation, history_length)
        out = np.empty(layout.size, np.float32)
        _observe(self._sight, self._log, offsets, out)
        return out

    def key(self) -> bytes:
        """Return bytes that two views share exactly when they are the same information state."""
        fields = b"".join([self._log[name].tobytes() for name in _EVENT_FIELDS])
        return _rules_key(self.rules) + bytes([self.seat]) + fields

    def follows(self, earlier: "View") -> bool:
        """Tell whether this is the same seat's view of the same game, one ask of its own later."""
        if (self.rules, self.seat) != (earlier.rules, earlier.seat):
            return False
        before = len(earlier._log)
        since = decode_events(self.rules, self._log[before:])
        if sum(event.kind == "ask" and event.seat == self.seat for event in since) != 1:
            return False
        # Equal bytes are quick to find, but equal events may differ in their padding.
        same_bytes = self._log[:before].tobytes() == earlier._log.tobytes()
        return same_bytes or self.events[:before] == earlier.events

    def __deepcopy__(self, memo: object) -> "View":
        return self  # a view never changes

    def __getstate__(self) -> dict[str, Any]:
        arrays = {"_sight": self._bytes, "_log": self._log.tobytes()}
        return {"rules": self.rules, "seat": self.seat, **arrays}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.rules = state["rules"]
        self.seat = state["seat"]
        self._bytes = bytearray(state["_sight"])
        self._sight = np.frombuffer(self._bytes, SIGHT)
        self._log = np.frombuffer(bytearray(state["_log"]), EVENT)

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
def count_events(games: Array, index: int) -> int:
    """Return how many events one game of a batch has had."""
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


@jit_unchecked
def _write_mask(sights: Array, mask: Array) -> None:
    registry.write_mask(sights[0].public, own_in(sights[0]), mask)


@jit
def _observe(sights: Array, log: Array, offsets: Array, out: Array) -> None:
    registry.observe(sights[0].public, own_in(sights[0]), log, offsets[0], out)


@jit_unchecked
def _write_order(sights: Array, offsets: Array, order: Array) -> None:
    registry.write_order(sights[0].public, own_in(sights[0]), offsets[0], order)
