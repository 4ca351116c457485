"""Where a game stands after some cards and some asks, found by playing them in the engine.

The engine takes a whole deck at the deal, while OpenSpiel chooses each card as it is drawn. So the
deck is stacked with the cards chosen so far, above the rest in any order, and the log tells
whether the engine drew from that rest. If it did, chance has a card to choose, and the last ask is
then played again on the deck that has that card in its place.

Cards are chosen as wants, so suits are ignored under rank asks. Cards that are dealt or drawn
together are chosen in ascending order only, so each hand is reached in exactly one way.
"""

import numpy as np

from gofish_env.core import engine
from gofish_env.core.log import DEAL, DRAW, REFILL, new_logs
from gofish_env.core.state import MAX_CARDS, new_games
from gofish_env.game import Game, game_at
from gofish_env.jit.decorators import Array, Record, jit, jit_inline, jit_unchecked
from gofish_env.rules import Rules
from gofish_env.view import View

CHANCE, TERMINAL = -1, -4
"""These are OpenSpiel's numbers for two players that have no seat."""

ASK_TYPE = np.dtype("<i2")

_NO_ASK = -1
_PROGRESS = np.dtype(
    [
        ("drawn", "i1", MAX_CARDS),  # a want for each card that chance has chosen
        ("drawn_count", "i8"),
        ("left", "i8", MAX_CARDS),  # how many copies of each want it has not
        ("last_ask", "i8"),
        ("player", "i8"),
        ("events", "i8"),
    ],
    align=True,
)


class Position:
    """A position is the engine's side of one OpenSpiel state.

    Args:
        drawn: a want for each card so far.
        asks: an `ASK_TYPE` for each ask so far. Neither is checked.
    """

    def __init__(self, rules: Rules, drawn: bytes, asks: bytes) -> None:
        actions = np.frombuffer(asks, ASK_TYPE)
        other_events = rules.deck_size + rules.num_books
        self.rules = rules
        self.options = np.empty(rules.num_actions)
        """The options are each want's chance of being the next card, or 1 for each legal action."""
        self.games = new_games(rules, 2)
        """These are the game now, and the game before the last ask."""
        self._logs = new_logs(1, len(actions) + other_events + rules.deck_size)
        self.most_asks = self._logs.shape[1] - other_events
        """The log has room for so many asks in all."""
        self._progress = np.zeros(1, _PROGRESS)
        wants = np.frombuffer(drawn, np.int8)
        _replay(self.games, self._logs, self._progress, self.options, wants, actions)

    @property
    def events(self) -> int:
        """So many events are decided. At a chance node the log runs on, with unchosen cards."""
        return int(self._progress["events"][0])

    def apply(self, action: int) -> int:
        """Apply one of the `options`, and return the next seat to ask, `CHANCE` or `TERMINAL`."""
        return _apply(self.games, self._logs, self._progress, self.options, action)

    def view(self, seat: int) -> View:
        """Return what `seat` knows now."""
        return View(self.rules, self.games, self._logs, 0, seat)

    def view_before_last_ask(self, seat: int) -> View:
        """Return what `seat` knew before the last ask. There must have been one."""
        return View(self.rules, self.games[1:], self._logs, 0, seat)

    def game(self) -> Game:
        """Return a copy of the game as it stands."""
        return game_at(self.rules, self.games, self._logs, 0)


def history_of(game: Game) -> list[int]:
    """Return the chance outcomes and asks that lead to `game`, whoever dealt it."""
    asks = iter(game.actions)
    history = []
    for event in game.events:
        if event.kind == "ask":
            history.append(next(asks))
        elif event.kind != "book":
            history += event.cards
    return history


@jit_unchecked
def _replay(
    games: Array, logs: Array, progresses: Array, options: Array, drawn: Array, actions: Array
) -> None:
    progress = progresses[0]
    for place in range(len(drawn)):
        progress.drawn[place] = drawn[place]
    progress.drawn_count = len(drawn)
    progress.last_ask = _NO_ASK
    _play_again(games, logs[0], progress)
    for action in actions:
        _ask(games, logs[0], progress, action)
    _find_options(games[0], logs[0], progress, options)


@jit_unchecked
def _apply(games: Array, logs: Array, progresses: Array, options: Array, action: int) -> int:
    progress = progresses[0]
    if progress.player == CHANCE:
        progress.drawn[progress.drawn_count] = action
        progress.drawn_count += 1
        _play_again(games, logs[0], progress)
    else:
        _ask(games, logs[0], progress, action)
    _find_options(games[0], logs[0], progress, options)
    return int(progress.player)


@jit_inline
def _ask(games: Array, log: Array, progress: Record, action: int) -> None:
    games[1] = games[0]
    progress.last_ask = action
    engine.step(games[0], log, action)


@jit
def _play_again(games: Array, log: Array, progress: Record) -> None:
    """Play the last ask again, or else the deal, with the cards that are chosen by now."""
    if progress.last_ask == _NO_ASK:
        _stack(games[0], progress)
        engine.deal(games[0], log, games[0].public.players - 1)
    else:
        games[0] = games[1]
        _stack(games[0], progress)
        engine.step(games[0], log, progress.last_ask)


@jit
def _find_options(game: Record, log: Array, progress: Record, options: Array) -> None:
    """Fill `options`, and say in `progress` whose they are and how many events are decided."""
    public = game.public
    if public.ranks * public.suits - public.stock_size <= progress.drawn_count:
        for action in range(len(options)):
            options[action] = engine.is_legal(game, action)
        progress.player = TERMINAL if public.over else public.turn
        progress.events = public.events
        return
    for action in range(len(options)):
        options[action] = 0
    first = 0
    for number in range(public.events):
        event = log[number]
        if event.kind == DEAL or event.kind == DRAW or event.kind == REFILL:
            if first + event.count > progress.drawn_count:
                so_far = progress.drawn[first : progress.drawn_count]
                left = progress.left[: public.ranks * public.planes]
                _weigh_cards(so_far, event.count, left, options)
                progress.player = CHANCE
                progress.events = number
                return
            first += event.count


@jit
def _stack(game: Record, progress: Record) -> None:
    """Put the chosen cards on top of the deck, and the rest below them in ascending order."""
    public, left = game.public, progress.left
    copies = public.suits // public.planes
    for want in range(public.ranks * public.planes):
        left[want] = copies
    for place in range(progress.drawn_count):
        want = progress.drawn[place]
        left[want] -= 1
        _place(game, place, want * copies + left[want])
    place = progress.drawn_count
    for want in range(public.ranks * public.planes):
        for copy in range(left[want]):
            _place(game, place, want * copies + copy)
            place += 1


@jit_inline
def _place(game: Record, place: int, card: int) -> None:
    """Chance chooses each hand whole, while the dealer gives one card at a time."""
    public = game.public
    if place < public.players * public.cards_each:
        place = place % public.cards_each * public.players + place // public.cards_each
    game.deck[place] = 4 * (card // public.suits) + card % public.suits


@jit
def _weigh_cards(so_far: Array, size: int, left: Array, probs: Array) -> None:
    """Write each want's chance of being the next lowest of `size` cards that start `so_far`.

    Each want is weighed by the number of sets of `size` cards that go on with it.
    """
    last, repeats = so_far[len(so_far) - 1] if len(so_far) else 0, 0
    for want in so_far:
        repeats += want == last
    to_come, higher, total = size - len(so_far), 0, 0.0
    for want in range(len(left) - 1, last - 1, -1):
        for taken in range(1, min(left[want], to_come) + 1):
            if want == last:
                ways = _choose(left[last] + repeats, repeats + taken)
            else:
                ways = _choose(left[last] + repeats, repeats) * _choose(left[want], taken)
            probs[want] += ways * _choose(higher, to_come - taken)
        higher, total = higher + left[want], total + probs[want]
    for want in range(len(left)):
        probs[want] /= total


@jit
def _choose(count: int, chosen: int) -> int:
    ways = 1
    for nth in range(chosen):
        ways = ways * (count - nth) // (nth + 1)
    return ways
