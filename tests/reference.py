"""The rules and the yardstick bots in plain Python, written from their description alone.

This is the tests' oracle. It shares no code with the engine, and is slow and literal on purpose.
"""

import itertools
import math
from collections import Counter

from gofish_env import Event


class ReferenceGame:
    def __init__(self, rules, deck, dealer=None):
        self.rules, self.stock = rules, list(deck)
        self.seats = range(rules.players)
        self.width = rules.ranks * (rules.suits if rules.ask == "card" else 1)
        self.hands, self.laid = [[] for _ in self.seats], [[] for _ in self.seats]
        self.events, self.quiet_asks, self.over = [], 0, False
        self.turn = 0 if dealer is None else (dealer + 1) % rules.players
        order = self.clockwise(self.turn)
        for seat in order * (rules.hand_size or (7 if rules.players < 4 else 5)):
            self.hands[seat].append(self.stock.pop(0))
        for seat in order:
            self.note("deal", seat, self.hands[seat], False)
        for seat in order:
            self.lay(seat)
        self.settle(self.turn)

    def clockwise(self, first):
        return [(first + places) % self.rules.players for places in self.seats]

    def rank(self, card):
        return card // self.rules.suits

    def want(self, card):
        return card if self.rules.ask == "card" else self.rank(card)

    def rank_of_want(self, want):
        return self.rank(want) if self.rules.ask == "card" else want

    def note(self, kind, seat, cards, shown, *asked):
        wants = tuple(sorted(map(self.want, cards)))
        self.events.append(Event(kind, seat, len(cards), wants, shown, *asked))

    def seen_by(self, seat):
        """All that a seat knows beyond the rules: the events, less the cards hidden from it."""
        return tuple(
            event if event.shown or event.seat == seat else event._replace(cards=())
            for event in self.events
        )

    @property
    def books(self):
        return [len(cards) // self.rules.book_size for cards in self.laid]

    def ask_of(self, action):
        places, want = divmod(action, self.width)
        return (self.turn + places + 1) % self.rules.players, want

    def is_legal(self, action):
        hand, (target, want) = self.hands[self.turn], self.ask_of(action)
        if self.over or not self.hands[target] or (self.rules.ask == "card" and want in hand):
            return False
        return not self.rules.must_hold or self.rank_of_want(want) in map(self.rank, hand)

    def legal_actions(self):
        return list(filter(self.is_legal, range((self.rules.players - 1) * self.width)))

    def step(self, action):
        asker, (target, want) = self.turn, self.ask_of(action)
        caught = [card for card in self.hands[target] if self.want(card) == want]
        self.hands[target] = [card for card in self.hands[target] if card not in caught]
        self.hands[asker] += caught
        self.quiet_asks += 1
        self.note("ask", asker, caught, True, target, want)
        again = bool(caught)
        if not caught and self.stock:
            drawn = self.draw(asker, 1)
            again = self.rules.lucky_draw_again and self.want(drawn[0]) == want
            self.note("draw", asker, drawn, again or self.rules.show_draws)
        self.lay(asker)
        if not again:
            self.turn = target if self.rules.turn_passes_to == "asked" else self.clockwise(asker)[1]
        self.settle(asker)

    def draw(self, seat, count):
        drawn, self.stock = self.stock[:count], self.stock[count:]
        self.hands[seat] += drawn
        self.quiet_asks = 0
        return drawn

    def lay(self, seat):
        size = self.rules.book_size
        for _, group in itertools.groupby(sorted(self.hands[seat]), self.rank):
            cards = list(group)
            while len(cards) >= size:
                book, cards = cards[:size], cards[size:]
                self.hands[seat] = [card for card in self.hands[seat] if card not in book]
                self.laid[seat] += book
                self.quiet_asks = 0
                self.note("book", seat, book, self.rules.books_face_up)

    def refill(self, seat):
        while not self.hands[seat] and self.stock and self.rules.refill:
            self.note("refill", seat, self.draw(seat, self.rules.refill), False)
            self.lay(seat)

    def settle(self, asker):
        rules = self.rules
        first_out = rules.ends == "first_out" and not (all(self.hands) and self.stock)
        self.over = first_out or self.quiet_asks >= rules.stall_limit
        if not self.over and rules.refill_when == "at_once":
            for seat in self.clockwise(asker):
                self.refill(seat)
        while not self.over:
            if sum(map(bool, self.hands)) < 2 and not (self.stock and rules.refill):
                self.over = True
                return
            self.refill(self.turn)
            if self.hands[self.turn] and sum(map(bool, self.hands)) >= 2:
                return
            self.turn = self.clockwise(self.turn)[1]

    def win_shares(self):
        won = [self.over and books == max(self.books) for books in self.books]
        return [1 / sum(won) if wins else 0.0 for wins in won]

    def returns(self):
        shares = self.win_shares()
        losers = shares.count(0)
        if losers in (0, len(shares)):
            return [0.0] * len(shares)
        return [share or -1 / losers for share in shares]

    def book_rewards(self):
        """All that `reward="books"` has paid each seat."""
        books = self.books
        return [mine - (sum(books) - mine) / (len(books) - 1) for mine in books]


HAS, UNKNOWN, LACKS = 2, 1, 0


def marks(game):
    """`memory`'s mark on each (seat, want), from the events that a spectator sees."""
    found, rules, last_seen = {}, game.rules, None
    for event in game.seen_by(None):
        seat, seen = event.seat, None
        if event.kind == "ask":
            found[event.target, event.want] = LACKS
            if rules.ask == "card":
                found[seat, event.want] = LACKS
            elif rules.must_hold:
                found[seat, event.want] = HAS
        if event.kind in ("ask", "draw") and event.cards:
            seen = event.cards[0]
            found[seat, seen] = HAS
        elif event.kind in ("draw", "refill"):
            found = {key: mark for key, mark in found.items() if (key[0], mark) != (seat, LACKS)}
        elif event.kind == "book" and (event.cards or last_seen is not None):
            rank = game.rank_of_want(event.cards[0] if event.cards else last_seen)
            found = {
                (other, want): mark
                for (other, want), mark in found.items()
                if (other, game.rank_of_want(want), mark) != (seat, rank, HAS)
            }
        last_seen = seen
    return found


def bot_probabilities(game, bot, recall=1.0):
    """The chance of each action that `random`, `greedy` or `memory` might take."""
    held = Counter(map(game.rank, game.hands[game.turn]))
    asks = {action: game.ask_of(action) for action in game.legal_actions()}
    known = marks(game) if bot == "memory" else {}
    marked = [ask for ask in asks.values() if ask in known]
    cases = [[True] * len(marked)]
    if recall < 1:
        cases = itertools.product([True, False], repeat=len(marked))
    chances = Counter()
    for recalled in cases:
        weight = math.prod(recall if kept else 1 - recall for kept in recalled)
        read = {ask: known[ask] for ask in itertools.compress(marked, recalled)}
        liking = {
            action: (read.get(ask, UNKNOWN), bot != "random" and held[game.rank_of_want(ask[1])])
            for action, ask in asks.items()
        }
        most = max(liking.values())
        best = [action for action in asks if liking[action] == most]
        chances.update(dict.fromkeys(best, weight / len(best)))
    return [chances[action] for action in range((game.rules.players - 1) * game.width)]
