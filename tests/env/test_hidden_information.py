"""Games that look the same from a seat must give that seat the same of everything."""

import itertools
import random
from collections import defaultdict

import gymnasium
import pytest
from hypothesis import given

import gofish_env
from gofish_env import Game, Rules
from tests.reference import ReferenceGame
from tests.variants import (
    OBSERVATIONS,
    Replay,
    any_rules,
    every_variant,
    examples,
    finished,
    plain,
    seeds,
    shuffled,
)


def replayed(rules, deck, dealer, actions):
    """The reference after `actions`, or None if this deck makes one of them illegal."""
    reference = ReferenceGame(rules, deck, dealer)
    for action in actions:
        if not reference.is_legal(action):
            return None
        reference.step(action)
    return reference


def disturbed(rules, deck, card, rng):
    """The deck with a card swapped for another, or with its whole rank swapped for another."""
    other = rng.choice(deck)
    if rng.random() < 0.7:
        swaps = [(card, other)]
    else:
        first, second = card - card % rules.suits, other - other % rules.suits
        swaps = [(first + suit, second + suit) for suit in range(rules.suits)]
    renamed = dict(swaps) | {new: old for old, new in swaps}
    return [renamed.get(card, card) for card in deck]


def twin_deck(rules, deck, dealer, actions, seat, rng):
    """A deck as different as a random walk finds, in which `seat` sees just the same."""

    def sight(reference):
        return reference and (reference.seen_by(seat), sorted(reference.hands[seat]))

    reference = replayed(rules, deck, dealer, actions)
    for _ in range(30):
        piles = [*reference.hands, *reference.laid, reference.stock]
        card = rng.choice(rng.choice([pile for pile in piles if pile]))
        proposal = disturbed(rules, deck, card, rng)
        if sight(twin := replayed(rules, proposal, dealer, actions)) == sight(reference):
            deck, reference = proposal, twin
    return deck


def shown_by_view(view):
    observed = [view.observation(name) for name in OBSERVATIONS]
    observed += [view.action_order("sorted"), view.action_mask("sorted")]
    public = [view.turn, view.over, view.dealer, view.stock_size, view.hand_sizes, view.books]
    private_arrays = [view._sight.tobytes(), view._log.tobytes()]
    told = [view.hand, view.events, view.key(), repr(view), view.action_mask()]
    return plain([*observed, *public, *private_arrays, *told])


def shown_by_aec(rules, deck, dealer, actions, seat):
    env = gofish_env.env(rules, observation="history", reward="books", render_mode="ansi")
    env.reset(options={"deck": deck, "dealer": dealer})
    shown, name = [], f"player_{seat}"
    for action in actions:
        env.step(action)
        shown.append([env.observe(name), env.rewards[name], env.infos[name], env.agent_selection])
    if env.agent_selection == name and not env.game.over:
        shown.append(env.render())
        for action in set(range(rules.num_actions)) - set(env.game.legal_actions()):
            with pytest.raises(gofish_env.IllegalActionError) as refusal:
                env.step(action)
            shown.append(str(refusal.value))
    return plain([shown, shown_by_view(env.game.view(seat))])


def shown_by_gymnasium(rules, deck, dealer, actions, seat):
    """All that the learner gets, up to its turn after `actions`."""
    script = Replay(actions)
    env = gymnasium.make(
        "GoFish-v0", rules=rules, seat=seat, opponents=script, reward="books", render_mode="ansi"
    )
    shown = [env.reset(seed=0, options={"deck": deck, "dealer": dealer})]
    while (asks := len(env.game.actions)) < len(actions):
        shown.append(env.step(actions[asks]))
    return plain([shown, env.render()])


def check_twins(rules, seed):
    """Returns whether the twin hid something: other cards in another seat's hand or books."""
    rng, (game, _) = random.Random(seed), finished(rules, seed)
    if not game.actions:
        return False
    actions = game.actions[: rng.randrange(min(len(game.actions), rng.choice([10, 50])))]
    reference = replayed(rules, game.deck, game.dealer, actions)
    seat = rng.choice([reference.turn, rng.randrange(rules.players)])
    story = (game.dealer, actions, seat)
    twin = twin_deck(rules, game.deck, *story, rng)
    assert shown_by_aec(rules, game.deck, *story) == shown_by_aec(rules, twin, *story)
    if seat == reference.turn:
        assert shown_by_gymnasium(rules, game.deck, *story) == shown_by_gymnasium(
            rules, twin, *story
        )
    return replayed(rules, twin, game.dealer, actions).events != reference.events


@every_variant
def test_twin_decks_look_the_same_in_each_variant(rules):
    assert sum(check_twins(rules, seed) for seed in range(10)) >= 2


@examples(60)
@given(any_rules(), seeds)
def test_twin_decks_look_the_same_under_any_rules(rules, seed):
    check_twins(rules, seed)


@pytest.mark.parametrize("ask", ["rank", "card"])
@pytest.mark.parametrize("lucky_draw_again", [True, False])
def test_information_states_and_keys_match_one_to_one(ask, lucky_draw_again):
    """On a small deck games often meet, with other face-down books and unshown lucky draws."""
    secretive = {"books_face_up": False, "lucky_draw_again": lucky_draw_again, "ask": ask}
    deck = {"ranks": 3, "suits": 4} if ask == "rank" else {"ranks": 4, "suits": 2}
    rules = Rules(book_size=2, hand_size=2, **deck, **secretive)
    rng, shown, keys, secrets = random.Random(0), {}, {}, defaultdict(set)
    for _ in range(400):
        cards = shuffled(rules, rng)
        game, reference = Game(rules, deck=cards), ReferenceGame(rules, cards)
        for _ in range(5):
            for seat in range(2):
                view, state = game.view(seat), (seat, reference.seen_by(seat))
                everything = shown_by_view(view)
                assert shown.setdefault(state, everything) == everything
                assert keys.setdefault(view.key(), state) == state
                secrets[state].add(tuple(reference.events))
            if not reference.over:
                action = rng.choice(reference.legal_actions()[:2])
                game.step(action)
                reference.step(action)
    differing = {
        one.kind
        for stories in secrets.values()
        for first, second in itertools.pairwise(stories)
        for one, other in zip(first, second, strict=True)
        if one != other
    }
    assert differing >= {"deal", "draw", "refill", "book"}


def test_keys_tell_rules_seats_and_dealers_apart():
    deck = list(range(0, 52, 2)) + list(range(1, 52, 2))
    games = [Game(deck=deck), Game(deck=deck, dealer=0), Game(Rules(refill=2), deck=deck)]
    views = [game.view(seat) for game in games for seat in range(2)]
    assert len({view.key() for view in views}) == len(set(views)) == 6
    assert games[0].clone().view(0) == views[0]


def test_suits_are_no_part_of_a_view_under_rank_asks():
    rules, rng = Rules.preset("pairs", players=3), random.Random(0)
    game, _ = finished(rules, 0)
    suits = [rng.sample(range(4), 4) for _ in range(13)]
    deck = [card // 4 * 4 + suits[card // 4][card % 4] for card in game.deck]
    games = [Game(rules, deck=cards, dealer=game.dealer) for cards in (game.deck, deck)]
    for move, action in enumerate(game.actions):
        assert shown_by_view(games[0].view(move % 3)) == shown_by_view(games[1].view(move % 3))
        for one in games:
            one.step(action)
