"""A match: one or more rounds, with the deal moving one seat left each round."""

import secrets
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from gofish_env import Game, GoFishError, Rules
from gofish_env.checks import as_dealer
from gofish_env.io import as_count
from gofish_env.jit import random_streams

MAX_ROUNDS = 99
MAX_DECIDERS = 100


def shuffled(rules: Rules, seed: int | None, round_number: int) -> list[int]:
    """Return a round's deck. With no seed the system draws each swap, so none predicts another."""
    deck = list(range(rules.deck_size))
    if seed is None:
        secrets.SystemRandom().shuffle(deck)
    else:
        key = random_streams.key(seed, random_streams.Purpose.DEALS)
        np.random.default_rng([key, round_number]).shuffle(deck)
    return deck


class Match:
    """A match deals its first round at once. Play `game`, and call `deal` until it is `over`.

    Args:
        decider: after a tie, everyone plays on until one player leads, instead of sharing it.
        dealer: who deals the first round; the last seat by default.
    """

    def __init__(
        self,
        rules: Rules,
        rounds: int = 1,
        decider: bool = False,
        dealer: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.rules = rules
        self.decider = decider
        self._seed = seed
        self.rounds = as_count("rounds", rounds, 1, MAX_ROUNDS)
        self.round = 1
        self.game = Game(rules, deck=shuffled(rules, seed, 1), dealer=as_dealer(rules, dealer))
        # Fractions, since thirds and sixths that should tie would not as floats.
        self.earlier_wins = [Fraction(0)] * rules.players
        self.earlier_books = [0] * rules.players
        self.stand_in_asks = [0] * rules.players
        """For each seat, how many of the match's asks a bot has made in its player's place."""

    @property
    def wins(self) -> list[Fraction]:
        """This lists the rounds that each seat has won. A tied round is split among its winners."""
        if not self.game.over:
            return self.earlier_wins
        winners = round_winners(self.game)
        return [
            won + Fraction(seat in winners, len(winners))
            for seat, won in enumerate(self.earlier_wins)
        ]

    @property
    def leaders(self) -> list[int]:
        """These seats have won the most rounds. They are the winners, once the match is over."""
        wins = self.wins
        return [seat for seat, won in enumerate(wins) if won == max(wins)]

    @property
    def books(self) -> list[int]:
        """This lists the books that each seat has laid in all rounds."""
        return [sum(pair) for pair in zip(self.earlier_books, self.game.books, strict=True)]

    @property
    def places(self) -> list[int]:
        """This lists each seat's place in the round, or in a finished match. Equals share one."""
        over = self.over and self.round > 1
        scores: Sequence[Fraction | int] = self.wins if over else self.game.books
        return [1 + sum(other > score for other in scores) for score in scores]

    @property
    def over(self) -> bool:
        """This is true once the last round, and any deciders, have been played."""
        if not self.game.over or self.round < self.rounds:
            return False
        may_go_on = self.decider and self.round < self.rounds + MAX_DECIDERS
        return not may_go_on or len(self.leaders) == 1

    @property
    def next_dealer(self) -> int:
        """This is the seat that deals after the present dealer."""
        return (self.game.dealer + 1) % self.rules.players

    def deal(self) -> None:
        """Start the next round."""
        if self.over or not self.game.over:
            raise GoFishError("the match is over" if self.over else "this round is not over yet")
        self.earlier_wins = self.wins
        self.earlier_books = self.books
        self.round += 1
        deck = shuffled(self.rules, self._seed, self.round)
        self.game = Game(self.rules, deck=deck, dealer=self.next_dealer)


def round_winners(game: Game) -> list[int]:
    """Return the seats that win a finished round, or share it."""
    return [seat for seat, share in enumerate(game.win_shares()) if share]
