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
    """A round's deck. With no seed, the system draws each swap, so no deck tells of another."""
    deck = list(range(rules.deck_size))
    if seed is None:
        secrets.SystemRandom().shuffle(deck)
    else:
        key = random_streams.key(seed, random_streams.Purpose.DEALS)
        np.random.default_rng([key, round_number]).shuffle(deck)
    return deck


class Match:
    """The first round is dealt at once. Play `game`, then call `deal` until the match is `over`.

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
        self.rules, self.decider, self._seed = rules, decider, seed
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
        """The rounds that each seat has won, a tied round being split among its winners."""
        if not self.game.over:
            return self.earlier_wins
        winners = round_winners(self.game)
        return [
            won + Fraction(seat in winners, len(winners))
            for seat, won in enumerate(self.earlier_wins)
        ]

    @property
    def leaders(self) -> list[int]:
        """The seats with the most rounds won: the winners, once the match is over."""
        wins = self.wins
        return [seat for seat, won in enumerate(wins) if won == max(wins)]

    @property
    def books(self) -> list[int]:
        """The books that each seat has laid in all rounds."""
        return [sum(pair) for pair in zip(self.earlier_books, self.game.books, strict=True)]

    @property
    def places(self) -> list[int]:
        """Each seat's place in the round, or at its end in the match. Equals share the higher."""
        over = self.over and self.round > 1
        scores: Sequence[Fraction | int] = self.wins if over else self.game.books
        return [1 + sum(other > score for other in scores) for score in scores]

    @property
    def over(self) -> bool:
        if not self.game.over or self.round < self.rounds:
            return False
        may_go_on = self.decider and self.round < self.rounds + MAX_DECIDERS
        return not may_go_on or len(self.leaders) == 1

    @property
    def next_dealer(self) -> int:
        return (self.game.dealer + 1) % self.rules.players

    def deal(self) -> None:
        """Start the next round."""
        if self.over or not self.game.over:
            raise GoFishError("the match is over" if self.over else "this round is not over yet")
        self.earlier_wins, self.earlier_books = self.wins, self.books
        self.round += 1
        deck = shuffled(self.rules, self._seed, self.round)
        self.game = Game(self.rules, deck=deck, dealer=self.next_dealer)


def round_winners(game: Game) -> list[int]:
    return [seat for seat, share in enumerate(game.win_shares()) if share]
