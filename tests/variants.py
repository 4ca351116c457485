"""The rules that tests range over, and small ways to play them."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from gofish_env import Game, Rules
from gofish_env.observations import registry
from tests.reference import ReferenceGame

DATA = Path(__file__).parent / "data"

VARIANTS = {
    "classic": Rules(),
    "six": Rules(players=6),
    "pairs": Rules.preset("pairs", players=3),
    "cards": Rules(players=4, ask="card", turn_passes_to="asked", ranks=6),
    "secretive": Rules(players=3, book_size=2, books_face_up=False, lucky_draw_again=False),
    "secretive_cards": Rules(ask="card", book_size=2, books_face_up=False, refill=3, ranks=7),
    "bluffs": Rules(players=5, must_hold=False, refill=0, books_face_up=False, stall_limit=30),
    "first_out": Rules.preset("small", players=3, ends="first_out", show_draws=True),
}
"""Between them, these use every value of every flag and choice."""

OBSERVATIONS = tuple(registry.OBSERVATIONS.short_names())

NOT_ACTIONS = [-1, 13, 2**40, 2**70, 1.5, 2.0, float("nan"), "3", None, True, [1], np.array([1, 2])]
"""None of these is an action in two-player `classic`, whatever the hand."""

every_variant = pytest.mark.parametrize("rules", VARIANTS.values(), ids=VARIANTS)
seeds = st.integers(0, 2**32)


def examples(count):
    """Hypothesis settings for the same `count` cases in every run."""
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def any_rules(draw, most_ranks=13):
    """Any rules that `Rules` accepts, with small hands and refills favoured: they play longer."""
    suits, ranks = draw(st.sampled_from([4, 4, 3, 2])), draw(st.integers(2, most_ranks))
    ends = draw(st.sampled_from(["all_books", "all_books", "first_out"]))
    dealable = ranks * suits - (ends == "first_out")
    players = draw(st.integers(2, min(6, dealable)))
    most = dealable // players
    hands = [st.integers(1, most), st.integers(1, min(most, 5))]
    if most >= (7 if players < 4 else 5):
        hands.append(st.none())
    return Rules(
        players=players,
        book_size=draw(st.sampled_from([size for size in (4, 3, 2) if suits % size == 0])),
        hand_size=draw(st.one_of(hands)),
        ask=draw(st.sampled_from(["rank", "card"])),
        must_hold=draw(st.booleans()),
        lucky_draw_again=draw(st.booleans()),
        show_draws=draw(st.booleans()),
        books_face_up=draw(st.booleans()),
        refill=draw(st.integers(0, 4) | st.integers(0, ranks * suits)),
        refill_when=draw(st.sampled_from(["own_turn", "at_once"])),
        turn_passes_to=draw(st.sampled_from(["left", "asked"])),
        ends=ends,
        stall_limit=draw(st.just(200) | st.integers(1, 30) | st.integers(1, 10_000)),
        ranks=ranks,
        suits=suits,
    )


def shuffled(rules, rng):
    return rng.sample(range(rules.deck_size), rules.deck_size)


def some_ask(reference, rng):
    """A random legal ask, that catches more often than chance so that games stay short."""
    asks = reference.legal_actions()
    if rng.random() < 0.3:
        held = {
            (seat, reference.want(card))
            for seat, hand in enumerate(reference.hands)
            for card in hand
        }
        asks = [action for action in asks if reference.ask_of(action) in held] or asks
    return rng.choice(asks)


def positions(rules, seed):
    """Play a random game in the engine and in the reference, and yield both at every position."""
    rng = random.Random(seed)
    deck, dealer = shuffled(rules, rng), rng.randrange(rules.players)
    game, reference = Game(rules, deck=deck, dealer=dealer), ReferenceGame(rules, deck, dealer)
    yield game, reference
    while not reference.over:
        action = some_ask(reference, rng)
        game.step(action)
        reference.step(action)
        yield game, reference


def finished(rules, seed):
    *_, (game, reference) = positions(rules, seed)
    return game, reference


def legal_choice(masks, number):
    """A legal action for each mask, or 0 for an empty one, that depends on no other row."""
    running = np.cumsum(masks, axis=-1)
    place = (number * 7919 + 3) % np.maximum(running[..., -1:], 1)
    return (running > place).argmax(axis=-1)


def plain(value):
    """Nested results as plain values that `==` compares whole, with arrays' types and shapes."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return plain(list(value))
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


class Dice:
    """`random`, written in Python."""

    def act(self, view, rng):
        return rng.choice(view.legal_actions())


class Replay:
    """An agent that makes the asks of a recorded game, whichever seats it is given."""

    def __init__(self, actions):
        self.actions = actions

    def act(self, view, rng):
        return self.actions[sum(event.kind == "ask" for event in view.events)]


def sample_lines(name):
    """The entries of a JSON Lines file in tests/data."""
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


def bad_batches(good):
    """Spoilt copies of a batch of legal actions in two-player `classic`."""
    last_spoilt = [[*good[:-1].tolist(), action] for action in (-1, 13, 2**40, 2**70, 0.5, None)]
    misshapen = [good[:-1], good[:, None], np.tile(good, 2), good[0], [good, good[:-1]], None]
    return [*last_spoilt, *misshapen, good.astype(float), good.astype(bool), good.astype(str)]
