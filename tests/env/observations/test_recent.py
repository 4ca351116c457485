"""The `recent` observation, against a plain reading of each seat's latest events."""

import random

import numpy as np
from hypothesis import given

from gofish_env import Batch, Game, Layout, Rules
from tests.variants import any_rules, every_variant, examples, seeds

COUNTS = ("asked_for", "was_asked", "gained", "laid", "drawn")

# Seats 0 and 1 can ask each other in vain until the game stalls, and seat 2 never gets a turn.
ENDLESS = Rules(
    players=3, ranks=3, hand_size=4, must_hold=False, turn_passes_to="asked", stall_limit=700
)


def folded(view):
    """Every block after those of `hand`, from the events since the seat's last ask alone."""
    rules, events = view.rules, view.events
    own = [n for n, event in enumerate(events) if event.kind == "ask" and event.seat == view.seat]
    shapes, per_rank = Layout(rules, "recent").shapes, rules.width // rules.ranks
    found = {name: np.zeros(shapes[name]) for name in COUNTS}
    marks, shown = np.zeros((rules.players, rules.width)), ()
    for event in events[max(own, default=0) :]:
        row = (event.seat - view.seat) % rules.players
        if event.kind == "book":
            for rank in {want // per_rank for want in event.cards or shown}:
                found["laid"][row, rank] += 1
                wants = marks[row, rank * per_rank : (rank + 1) * per_rank]
                wants[wants > 0] = 0 if event.shown or shown else 1
        elif event.kind == "ask":
            target = (event.target - view.seat) % rules.players
            found["asked_for"][row, event.want] += 1
            found["was_asked"][target, event.want] += 1
            marks[target, event.want] = -1
            if rules.ask == "card" or rules.must_hold:
                marks[row, event.want] = -1 if rules.ask == "card" else 1
        elif not event.shown:
            found["drawn"][row] += event.count
            marks[row][marks[row] < 0] = 0
        shown = event.cards if event.shown and event.kind != "book" else ()
        marks[row, list(shown)] = 1
        np.add.at(found["gained"][row], list(event.cards if event.kind != "book" else ()), 1)
    counts = {name: count / (count + 1) for name, count in found.items()}
    return {"has": marks > 0, "lacks": marks < 0, **counts}


def check(view):
    layout, seen = Layout(view.rules, "recent"), view.observation("recent")
    for name, expected in folded(view).items():
        np.testing.assert_allclose(layout.split(seen)[name], expected, rtol=1e-6, err_msg=name)
    assert np.array_equal(seen[: layout.blocks["has"].start], view.observation("hand"))


def check_game(rules, seed):
    game, rng = Game(rules, seed), random.Random(seed)
    for _ in range(60):
        check(game.view(rng.randrange(rules.players)))
        if game.over:
            break
        game.step(rng.choice(game.legal_actions()))


@every_variant
def test_it_holds_all_since_the_seats_last_ask_and_nothing_older(rules):
    check_game(rules, 0)


@examples(30)
@given(any_rules(), seeds)
def test_so_it_does_under_any_rules(rules, seed):
    check_game(rules, seed)


def test_a_batch_drops_none_of_hundreds_of_asks():
    batch = Batch(ENDLESS, 2, observation="recent", seed=0, autoreset=False)
    deck = [0, 5, 3, 1, 6, 7, 2, 8, 10, 4, 9, 11]  # A A A 2, then 2 2 3 3, then A 2 3 3
    step = batch.reset(decks=[deck, deck])
    for _ in range(600):
        step = batch.step([5 if step.seat[0] else 0] * 2)
    waiting = batch.observe(seat=2).observation[0]
    assert batch.layout.split(waiting)["asked_for"].max() > 0.99
    assert np.array_equal(waiting, batch.view(0, 2).observation("recent"))
    check(batch.view(0, 2))
