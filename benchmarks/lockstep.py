"""Play `classic` in lock-step with OpenSpiel's `go_fish`, and stop at the first difference.

    python benchmarks/lockstep.py --games 1000000

Both sides get the same decks and the same random legal asks. Before every ask and at the end, they
must agree on the turn, the legal asks, every hand and the returns. Each seed is one block of games,
at a table of 2 + seed % 5, so `--first-seed` resumes a run or splits it between processes.
"""

import argparse
import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyspiel
from numpy.typing import NDArray

from gofish_env import Batch, BatchStep, Rules

BLOCK = 200
"""Games for each seed."""

_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)


class DifferenceError(AssertionError):
    """The two engines disagree."""


def shuffled_decks(rules: Rules, rng: np.random.Generator) -> NDArray[np.int64]:
    """A block of decks that deal nobody a book, because OpenSpiel would top such a hand up."""
    decks = rng.permuted(np.tile(np.arange(rules.deck_size), (BLOCK * 5 // 4, 1)), axis=1)
    hands = np.sort(_dealt(rules, decks), axis=2)
    return np.asarray(decks[~(hands[..., 3:] == hands[..., :-3]).any(axis=(1, 2))][:BLOCK])


def _dealt(rules: Rules, decks: NDArray[np.int64]) -> NDArray[np.int64]:
    """The ranks dealt, as [games, seats, cards]."""
    ranks = decks[:, : rules.players * rules.cards_each] // rules.suits
    return ranks.reshape(len(decks), rules.cards_each, rules.players).swapaxes(1, 2)


class Peer:
    """The same games in OpenSpiel, which deals each hand whole and numbers asks by seat."""

    def __init__(self, rules: Rules, decks: NDArray[np.int64]) -> None:
        settings = {"players": rules.players, "initial_cards": rules.cards_each}
        game = pyspiel.load_game("go_fish", settings)
        dealt = _dealt(rules, decks).reshape(len(decks), -1)
        orders = np.hstack([dealt, decks[:, dealt.shape[1] :] // rules.suits]).tolist()
        self.states = [game.new_initial_state() for _ in orders]
        self._cards: list[Iterator[int]] = [iter(order) for order in orders]
        self.turns = self.step([next(cards) for cards in self._cards])

    def step(self, actions: list[int]) -> list[int]:
        """Play one action in each game, and the draws that follow. Returns the turns."""
        self.turns = turns = []
        for state, cards, action in zip(self.states, self._cards, actions, strict=True):
            state.apply_action(action)
            while (turn := state.current_player()) == _CHANCE:
                state.apply_action(next(cards))
            turns.append(turn)
        return turns

    def keep(self, playing: list[bool]) -> None:
        self.states = list(itertools.compress(self.states, playing))
        self._cards = list(itertools.compress(self._cards, playing))

    def facts(self) -> dict[str, Any]:
        """Each fact for all the games, as one flat sequence."""
        kind, flat = type(self.states[0]), itertools.chain.from_iterable
        asks = list(map(kind.legal_actions, self.states))
        return {
            "turn": self.turns,
            "number of legal asks": bytes(map(len, asks)),
            "legal asks": bytes(flat(asks)),
            "hands": bytes(flat(flat(map(kind.player_cards, self.states)))),
            "returns": np.fromiter(flat(map(kind.returns, self.states)), np.float32).tobytes(),
        }


def our_facts(batch: Batch, step: BatchStep, live: NDArray[np.intp]) -> dict[str, Any]:
    """`Peer.facts` for the games `live`, with relative seats made absolute."""
    rules, seats = batch.rules, step.seat[live]
    places = (np.arange(rules.players) - seats[:, None]) % rules.players
    masks = np.zeros((batch.games, rules.players, rules.ranks), np.bool_)
    masks[:, 1:] = step.action_mask.reshape(batch.games, -1, rules.ranks)
    legal = masks[live[:, None], places].reshape(len(live), -1)
    hands = batch.hidden_hands()[live[:, None], places] * rules.suits
    return {
        "turn": np.where(step.terminated[live], _TERMINAL, seats).tolist(),
        "number of legal asks": legal.sum(axis=1, dtype=np.uint8).tobytes(),
        "legal asks": (np.flatnonzero(legal) % legal.shape[1]).astype(np.uint8).tobytes(),
        "hands": hands.astype(np.uint8).tobytes(),
        "returns": step.rewards[live].tobytes(),
    }


def play_block(seed: int, **changes: Any) -> tuple[int, int]:
    """Play one seed's games, and return how many games and asks that was.

    `changes` alter our rules alone, to show that a difference is noticed.
    """
    # OpenSpiel never ends a stalled game, so ours gets the highest limit.
    rules = Rules(players=2 + seed % 5, stall_limit=10_000, **changes)
    rng = np.random.default_rng(seed)
    decks = shuffled_decks(rules, rng)
    batch = Batch(rules, len(decks), 0, observation="hand", autoreset=False, copy=False)
    step, peer = batch.reset(decks=decks.tolist()), Peer(rules, decks)
    live, actions, asks = np.arange(len(decks)), np.zeros(len(decks), np.int64), 0
    for move in itertools.count():
        ours, theirs = our_facts(batch, step, live), peer.facts()
        if differing := [fact for fact in ours if ours[fact] != theirs[fact]]:
            raise DifferenceError(f"seed {seed}, after {move} asks: {', '.join(differing)}")
        playing = ~step.terminated[live]
        if not playing.any():
            break
        live = live[playing]
        peer.keep(playing.tolist())
        counts = np.frombuffer(ours["number of legal asks"], np.uint8)[playing].astype(np.int64)
        firsts = counts.cumsum() - counts
        chosen = np.frombuffer(ours["legal asks"], np.uint8)[firsts + rng.integers(counts)]
        actions[live] = (chosen - (step.seat[live] + 1) * rules.ranks) % (
            rules.players * rules.ranks
        )
        step, asks = batch.step(actions), asks + len(live)
        peer.step(chosen.tolist())
    return len(decks), asks


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--games", type=int, default=1_000_000, help="rounded up to whole blocks")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args(arguments)
    games: Counter[int] = Counter()
    seed, asks = options.first_seed, 0
    while games.total() < options.games:
        played, asked = play_block(seed)
        games[2 + seed % 5] += played
        seed, asks = seed + 1, asks + asked
        if seed % 100 == 0:
            print(f"{games.total():,} games agree; resume at seed {seed}", file=sys.stderr)
    print(f"No difference in {games.total():,} games and {asks:,} asks; the next seed is {seed}.")
    print(", ".join(f"{count:,} with {seats} players" for seats, count in sorted(games.items())))


if __name__ == "__main__":
    main()
