"""`view.text()`."""

import random

import pytest
from hypothesis import given

import gofish_env
from gofish_env import Game, GameRecord, GoFishError, Rules, read_records
from tests.env.test_hidden_information import twin_deck
from tests.variants import DATA, VARIANTS, any_rules, every_variant, examples, finished, seeds

SAMPLE = DATA / "formats" / "prompts-v1.txt"


def sample_prompts():
    """The start, the middle and the end of each stored game, and the deal of each variant."""
    for record in read_records(DATA / "formats" / "records-v1.jsonl"):
        start, middle, end = record.game(0), record.game(12), record.game()
        yield from (start.view(start.dealer), middle.view(middle.turn), end.view(0))
    for rules in VARIANTS.values():
        game = Game(rules, deck=[card * 5 % rules.deck_size for card in range(rules.deck_size)])
        for move in range(20):
            if not game.over:
                game.step(game.legal_actions()[move * 7 % len(game.legal_actions())])
        yield game.view(game.turn)


def test_version_1_is_worded_as_it_was_stored():
    stored = SAMPLE.read_text(encoding="utf-8").removesuffix("\n").split("\n=====\n")
    assert [view.text() for view in sample_prompts()] == stored
    with pytest.raises(GoFishError, match="version must be a whole number from 1 to 1"):
        Game(seed=0).view(0).text(version=2)


def test_a_prompt_holds_the_history_the_table_the_hand_and_the_legal_asks():
    """Seat 0 is dealt A A 3 and seat 1 A 2 4. The stock starts with the last ace."""
    deck = [0, 2, 1, 4, 8, 12, 3, 9, 5, 6, 7, 10, 11, 13, 14, 15]
    text = GameRecord(Rules(ranks=4, hand_size=3), deck, 1, (0, 2)).game().view(1).text()
    assert text.startswith("You are Player 1 ")
    assert text.partition("History:\n")[2].splitlines()[:-1] == [
        "Player 0 is dealt 3 cards.",
        "Player 1 is dealt 3 cards: A 2 4.",
        "Player 0 asks Player 1 for aces and gets 1.",
        "Player 0 asks Player 1 for threes. Go fish!",
        "Player 0 draws 1 card.",
        "Player 0 lays a book of aces.",
        "",
        "Table:",
        "Stock: 9 cards",
        "Player 0: 1 card, 1 book (aces)",
        "Player 1 (you): 2 cards, 0 books",
        "Your hand: 2 4",
        "",
        "It is your turn. You may ask Player 0 for twos or fours.",
    ]


def test_each_rule_changes_the_prompt():
    changes = {
        "players": 3,
        "book_size": 2,
        "hand_size": 6,
        "ask": "card",
        "must_hold": False,
        "lucky_draw_again": False,
        "show_draws": True,
        "books_face_up": False,
        "refill": 2,
        "refill_when": "at_once",
        "turn_passes_to": "asked",
        "ends": "first_out",
        "stall_limit": 9,
        "ranks": 12,
        "suits": 2,
    }
    assert changes.keys() == vars(Rules()).keys()
    every = [Rules(**{"book_size": 2, key: value}) for key, value in changes.items()]
    texts = {Game(rules, seed=0).view(0).text().partition("History:")[0] for rules in every}
    assert len(texts | {Game(seed=0).view(0).text().partition("History:")[0]}) == len(every) + 1


def test_a_forfeit_is_not_told_as_a_tie():
    env = gofish_env.env(on_illegal="forfeit", render_mode="ansi")
    env.reset(seed=0)
    env.step(env.game.view(0).action_mask().argmin())
    assert env.game.view(1).text().endswith("Game over: Player 0 forfeits.")
    assert env.render().endswith("Game over: player_0 forfeits.")


def twins_differ(rules, seed):
    """Check that a look-alike deck gives the same prompt, and return whether it hid anything."""
    rng, (game, _) = random.Random(seed), finished(rules, seed)
    actions, seat = game.actions[: rng.randrange(40)], rng.randrange(rules.players)
    decks = game.deck, twin_deck(rules, game.deck, game.dealer, actions, seat, rng)
    one, twin = (GameRecord(rules, deck, game.dealer, actions).game() for deck in decks)
    assert one.view(seat).text() == twin.view(seat).text()
    return one.events != twin.events


@every_variant
def test_twin_decks_give_the_same_prompt_in_each_variant(rules):
    assert sum(twins_differ(rules, seed) for seed in range(6))


@examples(30)
@given(any_rules(), seeds)
def test_twin_decks_give_the_same_prompt_under_any_rules(rules, seed):
    twins_differ(rules, seed)


@pytest.mark.parametrize("face_up", [True, False])
@pytest.mark.parametrize("ask", ["rank", "card"])
def test_prompts_and_information_states_match_one_to_one(ask, face_up):
    """On a small deck, games often meet. So a prompt neither leaks nor leaves anything out."""
    rules = Rules(ranks=2, book_size=2, hand_size=2, ask=ask, books_face_up=face_up)
    rng, pairs = random.Random(0), []
    for seed in range(150):
        game = Game(rules, seed=seed)
        for _ in range(3):
            pairs += [(view.key(), view.text()) for view in map(game.view, range(2))]
            if not game.over:
                game.step(rng.choice(game.legal_actions()))
    keys, texts = map(set, zip(*pairs, strict=True))
    assert len(keys) == len(texts) == len(set(pairs)) < len(pairs)
