"""Matches, and the steps and words that both tables show."""

import queue
import random
import secrets
from fractions import Fraction

import pytest
from hypothesis import given

from gofish_agents.loading import pinned
from gofish_app.table import match as matches
from gofish_app.table.match import Match, shuffled
from gofish_app.table.players import NamedAgent, as_name, at_level, table_names
from gofish_app.table.scenes import Sighting
from gofish_app.table.wording import Narrator, mixed_number, round_title
from gofish_env import Game, GoFishError, Rules
from gofish_env.text.answers import why_not
from gofish_env.text.wording import how_to_play
from tests.policies import random_policy
from tests.variants import VARIANTS, any_rules, every_variant, examples, seeds

NAMES = ["Ana", "Ben", "Cy", "Di", "Ed", "Flo"]
DEALT_OUT = Rules(players=3, ranks=3, suits=2, book_size=2, hand_size=2, stall_limit=1)


def finish(game):
    rng = random.Random(0)
    while not game.over:
        game.step(rng.choice(game.legal_actions()))


@pytest.fixture
def scripted(monkeypatch):
    """A match of three whose rounds are won by the given seats, the last ones for ever after."""

    def start(winners, **options):
        match = Match(DEALT_OUT, seed=0, **options)
        monkeypatch.setattr(
            matches, "round_winners", lambda _: winners[min(match.round, len(winners)) - 1]
        )
        dealers = [match.game.dealer]
        while finish(match.game) or not match.over:
            match.deal()
            dealers.append(match.game.dealer)
        return match, dealers

    return start


def test_the_deal_moves_left_and_most_rounds_wins(scripted):
    match, dealers = scripted([[0], [1], [1], [2]], rounds=4, dealer=1)
    assert (dealers, match.wins, match.leaders) == ([1, 2, 0, 1], [1, 2, 1], [1])


def test_equals_share_a_place_in_the_standings(scripted):
    assert scripted([[1], [0], [2], [2], [1]], rounds=5)[0].places == [3, 1, 1]


def test_every_round_is_played_even_when_the_lead_is_safe(scripted):
    assert scripted([[0]], rounds=3, decider=True)[0].round == 3


def test_tied_rounds_count_as_exact_shares_and_a_tied_match_is_shared(scripted):
    match, _ = scripted([[0, 1, 2], [0, 1], [0, 1, 2], [2], [0, 1]], rounds=5)
    assert match.wins == [Fraction(5, 3)] * 3
    assert match.leaders == [0, 1, 2]
    assert mixed_number(match.wins[0]) == "1 2/3"


def test_under_a_decider_everyone_plays_on_until_one_leads(scripted):
    match, _ = scripted([[0], [1], [2], [0, 2], [2]], rounds=2, decider=True)
    assert (match.round, match.leaders, round_title(match)) == (5, [2], "Deciding round 3")


def test_deciders_stop_after_a_hundred_more_rounds(scripted):
    match, _ = scripted([[0, 1]], rounds=2, decider=True)
    assert (match.round, match.leaders) == (102, [0, 1])


def test_rounds_are_won_by_the_engines_win_shares():
    match, shares = Match(Rules.preset("pairs", players=4), rounds=9, seed=1), []
    with pytest.raises(GoFishError, match="not over yet"):
        match.deal()
    while finish(match.game) or shares.append(match.game.win_shares()) or not match.over:
        match.deal()
    assert match.wins == pytest.approx([sum(seat) for seat in zip(*shares, strict=True)])
    assert any(won.denominator > 1 for won in match.wins)
    with pytest.raises(GoFishError, match="match is over"):
        match.deal()


def test_a_seed_gives_each_round_its_own_deck():
    decks = [tuple(shuffled(Rules(), seed, number)) for seed in (0, 1) for number in (1, 2)]
    assert len(set(decks)) == 4
    assert decks[0] == tuple(Match(Rules(), seed=0).game.deck)


def test_without_a_seed_the_system_makes_every_swap(monkeypatch):
    draws, real = [], secrets.SystemRandom.getrandbits
    spy = lambda self, bits: draws.append(bits) or real(self, bits)  # noqa: E731
    monkeypatch.setattr(secrets.SystemRandom, "getrandbits", spy)
    assert Match(Rules()).game.deck != Match(Rules()).game.deck
    assert len(draws) >= 2 * 51


@examples(60)
@given(any_rules(most_ranks=7), seeds)
def test_steps_worked_back_from_the_end_match_the_game_as_it_went(rules, seed):
    game, rng = Game(rules, seed), random.Random(seed)
    seat = rng.choice([None, *range(rules.players)])
    narrator, told, live, before_asks = Narrator(rules, NAMES, seat), 0, [], []
    for _ in range(60):
        sighting = Sighting(game, seat)
        live, told = live + sighting.steps(narrator, told), sighting.events
        assert live[-1]["scene"] == sighting.scene
        if game.over:
            break
        hands = [game.hand(each) if seat in (None, each) else None for each in range(rules.players)]
        before_asks.append((hands, game.stock_size, game.books))
        game.step(rng.choice(game.legal_actions()))
    steps = Sighting(game, seat).steps(narrator)
    assert steps[: len(live)] == live
    asked = [step["scene"] for step in steps if step["kind"] == "ask"]
    assert [(s["hands"], s["stock"], [*map(len, s["books"])]) for s in asked] == before_asks
    for scene in (step["scene"] for step in steps):
        laid = rules.book_size * sum(map(len, scene["books"]))
        assert sum(scene["sizes"]) + scene["stock"] + laid == rules.deck_size
        sized = zip(scene["hands"], scene["sizes"], strict=True)
        assert all(hand is None or len(hand) == size for hand, size in sized)


def test_a_long_game_is_told_from_its_latest_asks():
    game, narrator = Game(seed=0), Narrator(Rules(), NAMES, 0)
    finish(game)
    whole, latest = (Sighting(game, 0).steps(narrator, most_asks=most) for most in (1000, 3))
    assert [step["kind"] for step in latest].count("ask") == 3
    assert (latest[0]["kind"], latest) == ("ask", whole[-len(latest) :])


def test_a_game_in_words():
    rules = Rules(ranks=4, hand_size=3)
    game = Game(rules, deck=[0, 2, 1, 4, 8, 12, 3, 9, 5, 6, 7, 10, 11, 13, 14, 15])
    for want in (0, 0, 2, 2):
        game.step(want)
    steps = Sighting(game, 1).steps(Narrator(rules, NAMES, 1))
    assert [(step["kind"], step["text"]) for step in steps] == [
        ("deal", "You deal 3 cards each."),
        ("ask", "Ana asks you for aces."),
        ("catch", "You give Ana an ace."),
        ("ask", "Ana asks you for aces."),
        ("miss", 'You say "Go Fish!"'),
        ("lucky", "Lucky draw! Ana draws an ace."),
        ("book", "Ana lays a book of aces."),
        ("ask", "Ana asks you for threes."),
        ("miss", 'You say "Go Fish!"'),
        ("lucky", "Lucky draw! Ana draws a three."),
        ("ask", "Ana asks you for threes."),
        ("miss", 'You say "Go Fish!"'),
        ("draw", "Ana draws a card."),
    ]


@every_variant
def test_an_ask_is_refused_exactly_when_the_engine_forbids_it(rules):
    game, rng = Game(rules, 0), random.Random(0)
    while not game.over:
        view = game.view(game.turn)
        asks = [(seat, want) for seat in range(-1, 7) for want in range(-1, rules.width + 1)]
        allowed = [view.action(*ask) for ask in asks if not why_not(view, *ask, NAMES)]
        assert sorted(allowed) == game.legal_actions()
        for _ in range(9):
            if not game.over:
                game.step(rng.choice(game.legal_actions()))


def test_every_house_rule_changes_how_to_play():
    changes = {key: value for rules in VARIANTS.values() for key, value in vars(rules).items()
               if value != vars(Rules())[key] and key != "suits"}  # fmt: skip
    changes.update(book_size=2, players=4, suits=2, stall_limit=9)
    variants = [Rules(book_size=2, suits=2) if key == "suits" else Rules(**{key: value})
                for key, value in changes.items() if key != "ranks"]  # fmt: skip
    texts = {" ".join(how_to_play(rules)) for rules in [Rules(), Rules(ranks=6), *variants]}
    assert len(texts) == len(variants) + 2 == len(vars(Rules())) + 1


@pytest.mark.parametrize("rules", [Rules(players=4), Rules(ask="card"), Rules.preset("tiny")])
def test_the_top_levels_play_any_rules(rules):
    found = [at_level(level).player(rules) for level in ("hard", "master")]
    assert [(one.agent.name, one.note) for one in found] == [
        (pinned("champion"), ""),
        (pinned("search"), ""),
    ]


class Diarist:
    """This agent keeps notes on `self`, and its author has thought of one game at a time."""

    diaries = queue.LifoQueue()

    def __init__(self):
        self.seen = []

    def act(self, view, rng):
        self.seen.append(view)
        self.diaries.put([*self.seen])
        return view.legal_actions()[0]


def test_each_seat_and_round_has_its_own_notes_and_one_who_joins_late_catches_up():
    named = NamedAgent(f"{__name__}:Diarist")
    players = [named.for_another_thread().player(Rules()) for _ in range(2)]
    for seed, late in ((0, 0), (1, 9)):
        game, views = Game(seed=seed), []
        for move in range(15):
            views.append(game.view(game.turn))
            if move >= late:
                players[game.turn].choose(game.clone())
                assert Diarist.diaries.get() == [view for view in views if view.seat == game.turn]
            game.step(game.legal_actions()[0])


def test_an_agent_is_called_what_was_typed_unless_that_shows_the_hosts_folders(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for run in ("runs/second", "runs/of/a/long/sweep/lr0.001"):
        (tmp_path / run).mkdir(parents=True)
        random_policy().save(tmp_path / run / "policy.safetensors")
    tags = {"runs/second": "runs/second", "runs/s*": "runs/s*", f"{tmp_path}/runs/second": "second"}
    tags["runs/of/a/long/sweep/lr0.001/policy.safetensors"] = "lr0.001"
    assert {name: NamedAgent(name).id.tag for name in tags} == tags


def test_a_fingerprint_follows_an_agents_code_settings_and_the_files_that_they_name(tmp_path):
    code, weights = tmp_path / "bot.py", tmp_path / "weights.txt"
    code.write_text("class A:\n    def __init__(self, weights=0): ...\n    act = print\nB = A\n")
    weights.write_text("1")
    names = [f"{code}:A", f"{code}:B", f"{code}:A:weights={weights}"]
    found = [NamedAgent(name).id.fingerprint for name in names]
    assert NamedAgent(names[2]).id.fingerprint == found[2]
    for file in (weights, code):
        file.write_text(f"{file.read_text()}# changed\n")
        found.append(NamedAgent(names[2]).id.fingerprint)
    assert len(set(found)) == 5


def test_names_are_tidied_and_kept_apart():
    assert table_names([" Finn \n", "", "", "player 3"], [False, True, False, False]) == [
        *("Finn", "Coral", "Player 4", "player 3")
    ]
    assert as_name("👩\u200d👧 Zoë") == "👩\u200d👧 Zoë"
    with pytest.raises(GoFishError, match="two players are called"):
        table_names(["Ana", "ANA"], [False, False])


@pytest.mark.parametrize("name", ["", "x" * 21, "\x1b[31m", "a\u202eb", "\u200d", "a\0", "\ud800"])
def test_names_that_could_not_be_shown_are_refused(name):
    with pytest.raises(GoFishError, match="printable"):
        as_name(name)
