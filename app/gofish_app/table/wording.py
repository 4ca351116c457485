"""The play and the result in the words of someone at the table."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from gofish_app.table.match import Match, round_winners
from gofish_env import Event, Rules
from gofish_env.core.names import PLURALS, want_name
from gofish_env.text import book_rank, book_word, counted, listed, some


def mixed_number(number: Fraction) -> str:
    """Write a fraction as `2`, `1/2` or `1 1/3`."""
    whole, part = divmod(number, 1)
    return " ".join(str(piece) for piece in (whole, part) if piece) or "0"


def round_title(match: Match) -> str:
    """Return a title such as `Round 2 of 3`, or nothing for a single game."""
    if match.round > match.rounds:
        return f"Deciding round {match.round - match.rounds}"
    return f"Round {match.round} of {match.rounds}" if match.rounds > 1 else ""


class Narrator:
    """A narrator words the play for the seat `you`, or for an onlooker if that is None."""

    def __init__(self, rules: Rules, names: Sequence[str], you: int | None) -> None:
        self.rules = rules
        self.names = names
        self.you = you

    def _does(self, seat: int, verb: str) -> str:
        return f"You {verb}" if seat == self.you else f"{self.names[seat]} {verb}s"

    def _whom(self, seat: int) -> str:
        return "you" if seat == self.you else self.names[seat]

    def _cards(self, event: Event) -> str:
        if not event.cards:
            return "a card" if event.count == 1 else f"{event.count} cards"
        if self.rules.ask == "card":
            return listed([want_name(self.rules, card) for card in event.cards])
        return listed([some(rank, count) for rank, count in Counter(event.cards).items()])

    def deal(self, event: Event) -> str:
        """Say who deals, and how many cards."""
        return f"{self._does(event.seat, 'deal')} {counted(event.count, 'card')} each."

    def ask(self, event: Event) -> str:
        """Say who asks whom for what."""
        assert event.target is not None
        assert event.want is not None
        want = want_name(self.rules, event.want)
        return f"{self._does(event.seat, 'ask')} {self._whom(event.target)} for {want}."

    def answer(self, event: Event, stock: int) -> str:
        """Say how an ask is answered, when the stock has this many cards."""
        assert event.target is not None
        if event.count:
            gives = self._does(event.target, "give")
            return f"{gives} {self._whom(event.seat)} {self._cards(event)}."
        nothing_left = "" if stock else " The stock is empty."
        return f'{self._does(event.target, "say")} "Go Fish!"{nothing_left}'

    def draw(self, event: Event) -> str:
        """Say who draws, and what if that was seen."""
        draws = f"{self._does(event.seat, 'draw')} {self._cards(event)}"
        return f"{draws} to fill an empty hand." if event.kind == "refill" else f"{draws}."

    def lucky_draw(self, event: Event) -> str:
        """Say that a player has drawn what they asked for."""
        return f"Lucky draw! {self.draw(event)}"

    def book(self, event: Event) -> str:
        """Say who lays a book."""
        rank = book_rank(self.rules, event)
        which = "face down" if rank is None else f"of {PLURALS[rank]}"
        return f"{self._does(event.seat, 'lay')} a {book_word(self.rules)} {which}."

    def result(self, match: Match) -> list[str]:
        """Say how a finished round ended. The first sentence is the headline."""
        game = match.game
        single = not round_title(match)
        most = counted(max(game.books), book_word(self.rules))
        what = "the game" if single and match.over else "the round"
        sentences = [f"{self._won(round_winners(game), what)} with {most}."]
        if game.forfeited:
            sentences = [f"{self._won(round_winners(game), what)} by a forfeit."]
        if game.stalled:
            asks = counted(self.rules.stall_limit, "ask")
            sentences.append(f"Play stopped after {asks} with no card drawn or laid.")
        if match.over and not single:
            sentences.insert(0, f"{self._won(match.leaders, 'the match')}!")
        elif not match.over and match.round >= match.rounds:
            sentences.append("The match is tied, so a deciding round follows.")
        return sentences

    def _won(self, winners: Sequence[int], what: str) -> str:
        if len(winners) == 1:
            return f"{self._does(winners[0], 'win')} {what}"
        others = [self.names[seat] for seat in winners if seat != self.you]
        return f"{listed(['You', *others] if self.you in winners else others)} share {what}"
