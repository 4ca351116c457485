"""Exact beliefs on small decks: deal every deck, and keep those that give the same view."""

import functools

import numpy as np

from gofish_env.core import engine
from gofish_env.core.log import ASK, MAX_EVENTS_AT_ONCE, cards_seen, new_logs
from gofish_env.core.state import new_games
from gofish_env.jit.decorators import jit


@functools.cache
def every_deck(ranks, suits, by_card):
    """Every order of the cards as spots. Where suits are decoration, each rank's stay in order."""
    spots = [4 * rank + suit for rank in range(ranks) for suit in range(suits)]
    decks, used = np.zeros((1, 0), np.int8), np.zeros(1, np.int64)
    for _ in spots:
        longer, now_used = [], []
        for spot in spots:
            fits = used >> spot & 1 == 0
            if spot % 4 and not by_card:
                fits &= used >> (spot - 1) & 1 == 1
            longer.append(np.pad(decks[fits], ((0, 0), (0, 1)), constant_values=spot))
            now_used.append(used[fits] | 1 << spot)
        decks, used = np.concatenate(longer), np.concatenate(now_used)
    return decks


def agreeing_decks(view, decks=None):
    """The decks that give this view, and the hands that each leads to as [decks, seats, wants]."""
    rules = view.rules
    by_card = rules.ask == "card"
    decks = every_deck(rules.ranks, rules.suits, by_card) if decks is None else decks
    hands, agrees = np.zeros((len(decks), rules.players), np.int64), np.zeros(len(decks), bool)
    logs = new_logs(1, len(view._log) + MAX_EVENTS_AT_ONCE)
    _sift(decks, view._log, view.seat, view.dealer, new_games(rules, 1), logs, agrees, hands)
    spots = 4 * np.arange(rules.ranks)[:, None] + np.arange(rules.suits)
    held = hands[agrees, :, None, None] >> spots & 1
    return decks[agrees], held.reshape(*held.shape[:2], -1) if by_card else held.sum(axis=-1)


@jit
def _sift(decks, seen, seat, dealer, games, logs, agrees, hands):
    game, log = games[0], logs[0]
    for row in range(len(decks)):
        for place in range(decks.shape[1]):
            game.deck[place] = decks[row, place]
        engine.deal(game, log, dealer)
        same = 0
        while same < len(seen):
            told = seen[same]
            if same == game.public.events:
                action = engine.to_action(game.public, told.seat, told.target, told.want)
                if told.kind != ASK or not engine.is_legal(game, action):
                    break
                engine.step(game, log, action)
            real = log[same]
            if (real.kind, real.seat, real.shown) != (told.kind, told.seat, told.shown):
                break
            if real.count != told.count or cards_seen(game.public, real, seat) != told.cards:
                break
            same += 1
        agrees[row] = same == len(seen) == game.public.events
        for other in range(game.public.players):
            hands[row, other] = game.hands[other]
