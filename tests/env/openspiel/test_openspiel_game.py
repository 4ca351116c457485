"""The game `gofish`, through OpenSpiel itself."""

import collections
import copy
import itertools
import pickle
import random
import subprocess
import sys

import numpy as np
import pyspiel
import pytest
from hypothesis import given
from open_spiel.python import observation, policy, rl_environment
from open_spiel.python.algorithms import exploitability, get_all_states

import gofish_agents
from gofish_env import Game, GoFishError, IllegalActionError, Rules
from gofish_env.openspiel import GoFishGame
from tests.reference import ReferenceGame
from tests.variants import DATA, VARIANTS, any_rules, every_variant, examples, seeds, shuffled

SOLVABLE = {
    "two_ranks": Rules.preset("tiny", ranks=2),
    "secretive": Rules(
        ranks=3, suits=2, book_size=2, hand_size=2, books_face_up=False, refill=2, stall_limit=2
    ),
    "cards": Rules(ranks=2, suits=3, book_size=3, hand_size=2, ask="card", stall_limit=1),
    "bluffs": Rules.preset("tiny", ranks=2, must_hold=False, stall_limit=2, refill_when="at_once"),
}
every_solvable = pytest.mark.parametrize("rules", SOLVABLE.values(), ids=SOLVABLE)


def random_play(game, seed):
    """Each state of a random game, as a copy."""
    state, rng = game.new_initial_state(), random.Random(seed)
    while not state.is_terminal():
        yield state.clone()
        state.apply_action(rng.choice(state.legal_actions()))
    yield state


def mid_game(game, seed=0):
    asking = [state for state in random_play(game, seed) if state.is_player_node()]
    return asking[len(asking) // 2]


def seen(state, player):
    return (
        state.information_state_string(player),
        tuple(state.information_state_tensor(player)),
        state.observation_string(player),
        tuple(state.observation_tensor(player)),
    )


def after(game, history):
    state = game.new_initial_state()
    for action in history:
        state.apply_action(action)
    return state


def all_states(game):
    return get_all_states.get_all_states(game, include_chance_states=True).values()


@every_variant
def test_openspiels_random_simulation_passes(rules):
    pyspiel.random_sim_test(GoFishGame(rules), num_sims=1, serialize=True, verbose=False)


@examples(40)
@given(any_rules(most_ranks=6), seeds)
def test_any_rules_play_as_the_reference_does(rules, seed):
    rules, rng = rules.replace(stall_limit=min(rules.stall_limit, 20)), random.Random(seed)
    deck = shuffled(rules, rng)
    ours, reference = Game(rules, deck=deck), ReferenceGame(rules, deck, rules.players - 1)
    game = pyspiel.load_game(str(GoFishGame(rules)))
    assert game.rules == rules
    state, told = game.new_initial_state(), 0
    while True:
        for event in ours.events[told:]:
            for want in event.cards if event.kind in ("deal", "draw", "refill") else ():
                assert sum(chance for _, chance in state.chance_outcomes()) == pytest.approx(1)
                state.apply_action(want)
        told = len(ours.events)
        if reference.over:
            break
        assert state.current_player() == reference.turn
        assert state.legal_actions() == sorted(reference.legal_actions())
        assert state.view(reference.turn) == ours.view(reference.turn)
        action = rng.choice(state.legal_actions())
        for step in (state.apply_action, ours.step, reference.step):
            step(action)
    assert state.is_terminal()
    assert state.returns() == ours.returns()
    assert len(ours.actions) <= game.max_game_length()


@pytest.mark.parametrize("ask", ["rank", "card"])
def test_each_deal_is_reached_once_with_its_chance(ask):
    rules = Rules(ranks=2, hand_size=3, ask=ask)
    wants = [card if ask == "card" else card // 4 for card in range(8)]
    deals = collections.Counter(
        tuple(wants[card] for card in first + second)
        for first in itertools.combinations(range(8), 3)
        for second in itertools.combinations(sorted(set(range(8)) - set(first)), 3)
    )
    reached = [(GoFishGame(rules).new_initial_state(), 1.0)]
    for _ in range(6):
        reached = [
            (state.child(want), so_far * chance)
            for state, so_far in reached
            for want, chance in state.chance_outcomes()
        ]
    assert {tuple(state.history()): chance for state, chance in reached} == pytest.approx(
        {deal: ways / deals.total() for deal, ways in deals.items()}
    )


class Bot(policy.Policy):
    def __init__(self, game, name):
        super().__init__(game, [0, 1])
        self.agent = gofish_agents.load(name)

    def action_probabilities(self, state, player_id=None):
        chances = self.agent.probabilities(state.view(state.current_player()))
        return {action: chances[action] for action in state.legal_actions()}


@every_solvable
def test_openspiels_exploitability_and_tree_are_ours(rules):
    game, ours = GoFishGame(rules), gofish_agents.exploitability("random", rules)
    uniform = exploitability.exploitability(game, policy.UniformRandomPolicy(game))
    assert uniform == pytest.approx(ours.exploitability, abs=1e-12)
    asking = [state for state in all_states(game) if state.is_player_node()]
    assert len(asking) == ours.histories
    assert len({state.information_state_string() for state in asking}) == ours.information_states


def test_a_bot_of_ours_is_as_exploitable_in_openspiel():
    game = GoFishGame("tiny", hand_size=5)
    ours = gofish_agents.exploitability("memory", game.rules).exploitability
    assert ours > 0.01
    assert exploitability.exploitability(game, Bot(game, "memory")) == pytest.approx(ours)


@every_solvable
def test_strings_and_tensors_tell_apart_exactly_what_a_view_does(rules):
    game = GoFishGame(rules)
    by_view, by_string = collections.defaultdict(set), collections.defaultdict(set)
    for state, player in itertools.product(all_states(game), range(2)):
        shown = seen(state, player)
        by_string[shown[0]].add(shown)
        if not state.is_chance_node():
            by_view[state.view(player).key()].add(shown)
    assert {len(shown) for shown in (*by_view.values(), *by_string.values())} == {1}
    strings, tensors, *_ = zip(*set.union(*by_view.values()), strict=True)
    assert len(set(strings)) == len(set(tensors)) == len(by_view)


def test_a_chance_node_shows_no_card_of_another_seats_nor_one_yet_to_come():
    game = GoFishGame("tiny")
    for one, other in [([0, 0, 1], [1, 2, 2]), ([0, 0, 1, 0], [0, 2, 2, 1])]:
        assert seen(after(game, one), 1) == seen(after(game, other), 1)
    drawing = after(game, [0, 0, 1, 1, 2, 2, 0])
    assert drawing.is_chance_node()
    assert drawing.information_state_string(0).endswith("0 asks 1 for A gets 0")
    assert seen(drawing, 1) == seen(after(game, [0, 0, 0, 1, 2, 2, 0]), 1)


@every_variant
def test_a_resampled_state_looks_the_same_and_owes_nothing_to_hidden_cards(rules):
    if not rules.books_face_up:  # the sampler takes up to a second there with a full deck
        rules = rules.replace(ranks=4, hand_size=2)
    game = GoFishGame(rules, tensor_asks=1000)
    states = [state for state in random_play(game, 1) if not state.is_chance_node()]
    differed = False
    for state, player in itertools.product(
        [states[0], states[len(states) // 3], states[-1]], range(rules.players)
    ):
        other = state.resample_from_infostate(player, pyspiel.UniformProbabilitySampler(1, 0, 1))
        assert seen(other, player) == seen(state, player)
        assert other.current_player() == state.current_player()
        assert str(after(game, other.history())) == str(other)
        again = [one.resample_from_infostate(player, lambda: 0.25) for one in (state, other)]
        assert again[0].history() == again[1].history()
        differed |= other.history() != state.history()
    assert differed


def test_resampled_hands_come_as_often_as_they_are_dealt():
    state = after(GoFishGame("tiny", ranks=2), [0, 0, 1, 0, 1, 1])
    sampler = pyspiel.UniformProbabilitySampler(0, 0, 1)
    aces = [state.resample_from_infostate(0, sampler).view(1).hand.count(0) for _ in range(1000)]
    assert np.bincount(aces) / 1000 == pytest.approx([0.1, 0.6, 0.3], abs=0.05)


def test_the_tensor_warns_when_it_forgets_and_keeps_the_latest_asks():
    short, whole = GoFishGame(tensor_asks=3), GoFishGame()
    history = mid_game(whole).history()
    forgetful, complete = (
        observation.make_observation(game, observation.INFO_STATE_OBS_TYPE)
        for game in (short, whole)
    )
    with pytest.warns(UserWarning, match="tensor_asks"):
        forgetful.set_from(after(short, history), 0)
    complete.set_from(after(whole, history), 0)
    asks = complete.dict["asks"]
    assert np.array_equal(forgetful.dict["asks"], asks[asks.any(axis=1)][-3:])


def test_a_stored_state_opens_and_shows_the_same_strings_and_tensor():
    game, state = pyspiel.deserialize_game_and_state((DATA / "openspiel-state.txt").read_text())
    assert str(game) == "gofish(players=2,rules=tiny)"
    assert state.information_state_string(0) == (
        "seat 0; 0 dealt 2 3 3; 1 dealt ? ? ?; 0 asks 1 for 2 gets 1; 0 asks 1 for 2 gets 0; "
        "0 draws 2; 0 asks 1 for 3 gets 2; 0 lays 3 3 3 3; 1 refills ?; 1 asks 0 for A gets 0; "
        "1 draws A"
    )
    assert (
        state.observation_string(0) == "seat 0; hand 2 2 2; sizes 3 2; books 1 0; stock 3; turn 1"
    )
    summary = state.view(0).observation("summary-v0").tolist()
    assert state.observation_tensor(0) == summary
    blocks = [
        *(summary, [1, 0], [0, 1, 2]),
        *([0, 1, 0], [0, 0, 0], [1, 0, 0], [0] * 9),
        *([1, 0, 0, 0, 4, 6 / 26], [0] * 12),
        *([1, 0, 0, 1, 0, 1, 0, 1], [1, 0, 0, 1, 0, 1, 0, 0], [1, 0, 0, 1, 0, 0, 1, 2]),
        *([0, 1, 1, 0, 1, 0, 0, 0], [0] * 88),
    ]
    assert state.information_state_tensor(0) == pytest.approx([*itertools.chain(*blocks)])


@pytest.mark.parametrize(
    "duplicate",
    [
        lambda state: state.clone(),
        copy.copy,
        copy.deepcopy,
        lambda state: pickle.loads(pickle.dumps(state)),
        lambda state: state.get_game().deserialize_state(state.serialize()),
    ],
    ids=["clone", "copy", "deepcopy", "pickle", "serialize"],
)
def test_a_copy_goes_on_identically_and_alone(duplicate):
    states = list(random_play(GoFishGame("pairs", players=3, ranks=6, tensor_asks=300), 2))
    for number in (0, 2, len(states) // 2, len(states) - 1):
        state, before = states[number], str(states[number])
        twin = duplicate(state)
        assert (twin.history(), seen(twin, 1)) == (state.history(), seen(state, 1))
        for action in states[-1].history()[number:]:
            twin.apply_action(action)
        assert (str(twin), twin.returns()) == (str(states[-1]), states[-1].returns())
        assert str(state) == before


def test_parameters_change_a_file_which_the_game_then_no_longer_needs(tmp_path):
    path = tmp_path / "house, (ours).toml"
    path.write_text('preset = "pairs"\nplayers = 3\nmust_hold = false\n')
    game = pyspiel.load_game("gofish", {"rules": str(path), "show_draws": "no", "refill": 0})
    path.unlink()
    expected = Rules.preset("pairs", players=3, must_hold=False, show_draws=False, refill=0)
    for twin in (game, pyspiel.load_game(str(game)), pickle.loads(pickle.dumps(game))):
        assert (twin.rules, twin.num_players()) == (expected, 3)
    assert pyspiel.load_game("gofish").rules == VARIANTS["classic"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"rules": "tinny"}, "Did you mean 'tiny'"),
        ({"rules": "tiny", "players": 5}, "lower players"),
        ({"players": 0}, "players must be"),
        ({"must_hold": "perhaps"}, "must_hold must be"),
        ({"tensor_asks": 0}, "tensor_asks must be"),
    ],
)
def test_bad_parameters_are_refused_by_name(parameters, message):
    with pytest.raises(GoFishError, match=message):
        pyspiel.load_game("gofish", parameters)


@pytest.mark.parametrize(
    ("history", "action", "message"),
    [
        ([1], 0, "ascending"),
        ([0, 0, 0, 0], 0, "chance cannot choose 0"),
        ([], 3, "chance cannot choose 3"),
        ([0, 0, 1, 1, 2, 2], 2, "holds no card of that rank"),
        ([0, 0, 1, 1, 2, 2], -2, "out of range"),
    ],
)
def test_an_illegal_action_changes_nothing(history, action, message):
    state = after(GoFishGame("tiny"), history)
    before = state.serialize()
    with pytest.raises(IllegalActionError, match=message):
        state.apply_action(action)
    assert state.serialize() == before


def test_what_is_not_offered_is_refused():
    game = GoFishGame("tiny")
    public = pyspiel.IIGObservationType(
        perfect_recall=True, private_info=pyspiel.PrivateInfoType.NONE
    )
    assert observation.make_observation(game, public) is None
    with pytest.raises(GoFishError, match="chance outcome first"):
        game.new_initial_state().resample_from_infostate(0, lambda: 0.5)


def test_openspiels_rl_environment_plays_a_game():
    env = rl_environment.Environment("gofish", rules="tiny", players=3)
    env.seed(0)
    step = env.reset()
    while not step.last():
        step = env.step([step.observations["legal_actions"][step.current_player()][-1]])
    assert step.rewards == env.get_state.returns()


def test_one_import_is_enough_to_resample_and_python_exits_cleanly():
    code = """
import sys
sys.modules["pyspiel"] = None
try:
    import gofish_env.openspiel
except ImportError as error:
    print(error)
del sys.modules["pyspiel"]
import gofish_env.openspiel, pyspiel
state = pyspiel.load_game("gofish(rules=tiny)").new_initial_state()
for want in 0, 0, 1, 1, 2, 2:
    state.apply_action(want)
assert "gofish_agents" not in sys.modules
print(state.resample_from_infostate(0, lambda: 0.5).information_state_string())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "needs the 'openspiel' extra" in done.stdout
    assert "seat 0; 0 dealt A A 2; 1 dealt ? ? ?" in done.stdout
