"""The rules, the play and the result in the words of someone at the table."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from gofish_app.table.match import Match, round_winners
from gofish_env import Event, Rules, View
from gofish_env.core.names import PLURALS, RANKS, want_name
from gofish_env.render.text import book_rank, counted

SINGULARS = (
    *("ace", "two", "three", "four", "five", "six", "seven"),
    *("eight", "nine", "ten", "jack", "queen", "king"),
)


def book_word(rules: Rules) -> str:
    return "pair" if rules.book_size == 2 else "book"


def listed(words: Sequence[str], last: str = "and") -> str:
    """`a, b and c`."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if words[1:] else words[0]


def mixed_number(number: Fraction) -> str:
    """`2`, `1/2` or `1 1/3`."""
    whole, part = divmod(number, 1)
    return " ".join(str(piece) for piece in (whole, part) if piece) or "0"


def round_title(match: Match) -> str:
    """`Round 2 of 3`, or nothing for a single game."""
    if match.round > match.rounds:
        return f"Deciding round {match.round - match.rounds}"
    return f"Round {match.round} of {match.rounds}" if match.rounds > 1 else ""


class Narrator:
    """Sentences for the player in the seat `you`, or for an onlooker if it is None."""

    def __init__(self, rules: Rules, names: Sequence[str], you: int | None) -> None:
        self.rules, self.names, self.you = rules, names, you

    def _does(self, seat: int, verb: str) -> str:
        return f"You {verb}" if seat == self.you else f"{self.names[seat]} {verb}s"

    def _whom(self, seat: int) -> str:
        return "you" if seat == self.you else self.names[seat]

    def _cards(self, event: Event) -> str:
        if not event.cards:
            return "a card" if event.count == 1 else f"{event.count} cards"
        if self.rules.ask == "card":
            return listed([want_name(self.rules, card) for card in event.cards])
        return listed([_some(rank, count) for rank, count in Counter(event.cards).items()])

    def deal(self, event: Event) -> str:
        return f"{self._does(event.seat, 'deal')} {counted(event.count, 'card')} each."

    def ask(self, event: Event) -> str:
        assert event.target is not None
        assert event.want is not None
        want = want_name(self.rules, event.want)
        return f"{self._does(event.seat, 'ask')} {self._whom(event.target)} for {want}."

    def answer(self, event: Event, stock: int) -> str:
        assert event.target is not None
        if event.count:
            gives = self._does(event.target, "give")
            return f"{gives} {self._whom(event.seat)} {self._cards(event)}."
        nothing_left = "" if stock else " The stock is empty."
        return f'{self._does(event.target, "say")} "Go Fish!"{nothing_left}'

    def draw(self, event: Event) -> str:
        draws = f"{self._does(event.seat, 'draw')} {self._cards(event)}"
        return f"{draws} to fill an empty hand." if event.kind == "refill" else f"{draws}."

    def lucky_draw(self, event: Event) -> str:
        return f"Lucky draw! {self.draw(event)}"

    def book(self, event: Event) -> str:
        rank = book_rank(self.rules, event)
        which = "face down" if rank is None else f"of {PLURALS[rank]}"
        return f"{self._does(event.seat, 'lay')} a {book_word(self.rules)} {which}."

    def result(self, match: Match) -> list[str]:
        """How a finished round ended. The first sentence is the headline."""
        game, single = match.game, not round_title(match)
        most = counted(max(game.books), book_word(self.rules))
        what = "the game" if single and match.over else "the round"
        sentences = [f"{self._won(round_winners(game), what)} with {most}."]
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

    def why_not(self, view: View, target: int, want: int) -> str | None:
        """Why the seat with the turn may not make this ask, or None if it may."""
        if target == view.seat:
            return "You cannot ask yourself."
        if not 0 <= target < self.rules.players:
            return "There is no such player."
        if not 0 <= want < self.rules.width:
            return "That card is not in this deck."
        if view.action_mask()[view.action(target, want)]:
            return None
        if not view.hand_sizes[target]:
            return f"{self.names[target]} has no cards."
        if self.rules.ask == "card" and want in view.hand:
            return f"You hold {want_name(self.rules, want)} yourself."
        rank = PLURALS[want * self.rules.ranks // self.rules.width]
        return f"You hold no {rank}. Ask for a rank that is in your hand."


def _some(rank: int, count: int) -> str:
    if count > 1:
        return f"{SINGULARS[count - 1]} {PLURALS[rank]}"
    return f"{'an' if SINGULARS[rank][0] in 'ae' else 'a'} {SINGULARS[rank]}"


def how_to_play(rules: Rules, rounds: int = 1, decider: bool = False) -> list[str]:
    """These very rules, in a few short paragraphs."""
    book = book_word(rules)
    face = "face up" if rules.books_face_up else "face down"
    deck = f" The deck has {rules.deck_size} cards: A to {RANKS[rules.ranks - 1]} in "
    deck = f"{deck}{rules.suits} suits." if rules.deck_size < 52 else ""
    if rules.ask == "rank":
        asking = 'a rank: "Any twos?"'
        asking += " You must hold one yourself." if rules.must_hold else " You need not hold one."
    else:
        asking = "one exact card that you lack."
        asking += " You must hold another of its rank." if rules.must_hold else ""
    caught = "any, you get them all" if rules.ask == "rank" else "it, you get it"
    lucky = "If it is what you asked for, you show it and go again. Otherwise the"
    passes = "on your left" if rules.turn_passes_to == "left" else "you asked"
    return [
        f"Collect the most {book}s. A {book} is {SINGULARS[rules.book_size - 1]} cards of one "
        f"rank, and is laid {face} as soon as you have it.",
        f"Everyone starts with {counted(rules.cards_each, 'card')}, and the rest are the stock."
        + deck,
        f"On your turn, ask another player for {asking} If they have {caught} and go again.",
        f'If not, they say "Go Fish!" and you draw a card from the stock'
        f"{', for all to see' if rules.show_draws else ''}. "
        f"{lucky if rules.lucky_draw_again else 'Then the'} turn passes to the player {passes}.",
        _ending(rules),
        _winning(book, rounds, decider),
    ]


def _ending(rules: Rules) -> str:
    if rules.ends == "first_out":
        return "The game ends as soon as anyone's hand, or the stock, is empty."
    if not rules.refill:
        return "If your hand is empty, you sit out. The game ends when nobody is left to ask."
    when = "at once" if rules.refill_when == "at_once" else "on your turn"
    return (
        f"If your hand is empty, you draw {counted(rules.refill, 'card')} {when}, while the stock "
        f"lasts. The game ends when every {book_word(rules)} is laid."
    )


def _winning(book: str, rounds: int, decider: bool) -> str:
    tie = (
        "After a tie, everyone plays on until one player leads." if decider else "A tie is shared."
    )
    if rounds == 1:
        return f"Most {book}s wins. {tie}"
    return (
        f"Most {book}s wins a round, and most rounds out of {rounds} wins the match. The deal "
        f"moves one seat left each round. {tie}"
    )
