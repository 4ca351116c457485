"""Cards, ranks and wants in words."""

from gofish_env.rules import Rules

RANKS = ("A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K")
SUITS = ("♣", "♦", "♥", "♠")
PLURALS = (
    *("aces", "twos", "threes", "fours", "fives", "sixes", "sevens"),
    *("eights", "nines", "tens", "jacks", "queens", "kings"),
)


def card_name(rules: Rules, card: int) -> str:
    """`10♥`."""
    return RANKS[card // rules.suits] + SUITS[card % rules.suits]


def want_symbol(rules: Rules, want: int) -> str:
    """`Q`, or `Q♥` under card asks."""
    return card_name(rules, want) if rules.ask == "card" else RANKS[want]


def want_name(rules: Rules, want: int) -> str:
    """What follows "asks for": `queens`, or `the Q♥` under card asks."""
    return f"the {card_name(rules, want)}" if rules.ask == "card" else PLURALS[want]
