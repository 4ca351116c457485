"""OpenSpiel's algorithms run on our game, and what they produce is an agent."""

import pickle

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy
from open_spiel.python.algorithms import best_response, cfr, exploitability, ismcts, mcts
from open_spiel.python.bots.uniform_random import UniformRandomBot

import gofish_agents
from gofish_agents.foreign.openspiel import as_openspiel_agent
from gofish_env import Game, GoFishError, Rules
from gofish_env.openspiel import GoFishGame

RULES = Rules.preset("tiny", ranks=2)
GAME = GoFishGame(RULES)
UNIFORM = 51 / 560
"""The exploitability of uniform play under `RULES`."""


def measured_here(player):
    return gofish_agents.exploitability(player, RULES).exploitability


def asking(rules, seed):
    game = Game(rules, seed)
    while len(game.legal_actions()) < 2:
        seed += 1000
        game = Game(rules, seed)
    return game


def test_python_cfrs_policy_is_as_exploitable_here():
    solver = cfr.CFRSolver(GAME)
    for _ in range(5):
        solver.evaluate_and_update_policy()
    average = solver.average_policy()
    theirs = exploitability.exploitability(GAME, average)
    assert 0 < theirs < UNIFORM / 2
    assert measured_here(average) == pytest.approx(theirs, abs=1e-12)
    stored = pickle.loads(pickle.dumps(gofish_agents.load(average)))
    assert measured_here(stored) == pytest.approx(theirs, abs=1e-12)


@pytest.mark.parametrize("solver", [pyspiel.CFRPlusSolver, pyspiel.ExternalSamplingMCCFRSolver])
def test_a_cpp_solvers_policy_is_as_exploitable_here(solver):
    solver = solver(GAME)
    for _ in range(5):
        (getattr(solver, "run_iteration", None) or solver.evaluate_and_update_policy)()
    average = solver.average_policy()
    theirs = pyspiel.exploitability(GAME, average)
    assert theirs != pytest.approx(UNIFORM)
    with pytest.raises(GoFishError, match="does not record its rules"):
        gofish_agents.evaluate(average, games=2)
    assert measured_here(average) == pytest.approx(theirs, abs=1e-12)


def test_deep_cfrs_network_is_an_agent_over_the_legal_actions():
    pytest.importorskip("tree")
    from open_spiel.python.pytorch import deep_cfr

    game = GoFishGame("tiny", hand_size=5)
    solver = deep_cfr.DeepCFRSolver(
        game, (8,), (8,), 2, 8, batch_size_advantage=4, batch_size_strategy=4, memory_capacity=999
    )
    assert np.isfinite(solver.solve()[2])
    state = game.new_initial_state()
    for want in (0, 0, 0, 1, 1, 0, 1, 2, 2, 2):
        state.apply_action(want)
    stated = solver.action_probabilities(state)
    assert stated[0] + stated[1] < 0.99
    expected = np.array([stated[0], stated[1], 0]) / (stated[0] + stated[1])
    assert gofish_agents.load(solver).probabilities(state.view(0)) == pytest.approx(expected)


def test_psros_mixture_is_as_exploitable_here():
    pytest.importorskip("cvxpy")
    from open_spiel.python.algorithms import policy_aggregator
    from open_spiel.python.algorithms.psro_v2 import best_response_oracle, psro_v2

    uniform = policy.TabularPolicy(GAME)
    oracle = best_response_oracle.BestResponseOracle(game=GAME, policy=uniform)
    solver = psro_v2.PSROSolver(
        GAME,
        oracle,
        sims_per_entry=10,
        initial_policies=[uniform, uniform],
        training_strategy_selector="probabilistic",
        meta_strategy_method="uniform",
        sample_from_marginals=True,
    )
    solver.iteration()
    mixture = policy_aggregator.PolicyAggregator(GAME).aggregate(
        range(2), solver.get_policies(), solver.get_meta_strategies()
    )
    theirs = exploitability.exploitability(GAME, mixture)
    assert theirs < UNIFORM
    assert measured_here(mixture) == pytest.approx(theirs, abs=1e-9)


def searcher(game, simulations):
    random = np.random.RandomState(0)
    evaluator = mcts.RandomRolloutEvaluator(random_state=random)
    bot = ismcts.ISMCTSBot(game, evaluator, 2.0, simulations, random_state=random)
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, random.uniform))
    return bot


def test_is_mcts_finds_the_better_ask():
    """Each holds one card. Asking for one's own rank makes a pair by a catch or a lucky draw."""
    game = GoFishGame(
        ranks=2, suits=2, book_size=2, hand_size=1, must_hold=False, ends="first_out", stall_limit=1
    )
    for rank in range(2):
        state = game.new_initial_state().child(rank).child(1 - rank)
        assert searcher(game, 1500).step(state) == rank


def test_is_mcts_plays_with_its_own_sampler_and_as_an_agent():
    game = GoFishGame("tiny", players=3)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(), 2.0, 5)
    assert sum(pyspiel.evaluate_bots(game.new_initial_state(), [bot] * 3, 0)) == pytest.approx(0)
    result = gofish_agents.evaluate(searcher(game, 5), "random", game.rules, games=6)
    assert result.games == 6
    with pytest.raises(GoFishError, match="cannot state its action probabilities"):
        measured_here(searcher(GAME, 5))


class ByPlayer(policy.Policy):
    """Player 0 takes its first action, and the others their last."""

    def action_probabilities(self, state, player_id=None):
        return {state.legal_actions()[-1 if state.current_player() else 0]: 1.0}


@pytest.mark.parametrize("dealer", range(3))
def test_player_0_sits_on_the_dealers_left(dealer):
    rules = Rules(players=3, ranks=7, stall_limit=5)
    spiel = GoFishGame(rules)
    agent = gofish_agents.load(ByPlayer(spiel, [0, 1, 2]), rules)
    game, rng = Game(rules, 0, dealer=dealer), np.random.default_rng(0)
    while not game.over:
        action = gofish_agents.choose(agent, game, rng)
        assert action == game.legal_actions()[0 if game.turn == (dealer + 1) % 3 else -1]
        game.step(action)


def test_best_responses_one_for_each_player_earn_the_exploitability():
    uniform = policy.UniformRandomPolicy(GAME)
    responses = [best_response.BestResponsePolicy(GAME, player, uniform) for player in range(2)]
    with pytest.raises(GoFishError, match="does not play as player 1"):
        gofish_agents.load(responses[0], RULES)
    result = gofish_agents.evaluate(as_openspiel_agent(responses), "random", RULES, games=2000)
    assert result.win_share == pytest.approx(0.5 + UNIFORM / 2, abs=0.025)


def test_bots_one_for_each_player_play():
    bots = [UniformRandomBot(player, np.random.RandomState(0)) for player in range(2)]
    with pytest.raises(GoFishError, match="does not play as player 1"):
        gofish_agents.load(bots[0], "tiny")
    assert gofish_agents.evaluate(as_openspiel_agent(bots), "random", "tiny", games=10).games == 10


class Peeker(policy.Policy):
    """Asks for the rank that its opponent holds most of."""

    def action_probabilities(self, state, player_id=None):
        return {max(state.legal_actions(), key=state.view(1).hand.count): 1.0}


def test_a_policy_cannot_read_the_hidden_cards():
    agent = gofish_agents.load(Peeker(GoFishGame("tiny"), [0, 1]))
    decks = [0, 1, 4, 2, 8, 3, 5, 6, 7, 9, 10, 11], [0, 5, 4, 6, 8, 7, 1, 2, 3, 9, 10, 11]
    first, second = (agent.probabilities(Game("tiny", deck=deck).view(0)) for deck in decks)
    assert first.tolist() == second.tolist()


def test_other_rules_are_refused_but_not_another_spelling_of_the_same():
    uniform = policy.UniformRandomPolicy(GoFishGame())
    assert gofish_agents.load(uniform, Rules(hand_size=7)).name == "UniformRandomPolicy"
    with pytest.raises(GoFishError, match="plays the rules classic, not tiny"):
        gofish_agents.load(uniform, "tiny")
    solver = pyspiel.CFRSolver(GAME)
    for table in (solver.average_policy(), solver.tabular_average_policy()):
        with pytest.raises(GoFishError, match="other rules than classic"):
            gofish_agents.load(table).probabilities(asking("classic", 0).view(0))


class Fixed(policy.Policy):
    def __init__(self, probs):
        super().__init__(GAME, [0, 1])
        self.probs = probs

    def action_probabilities(self, state, player_id=None):
        return dict(enumerate(self.probs))


@pytest.mark.parametrize("probs", [(0, 0), (-1, 2), (np.nan, 1), (np.inf, 1)])
def test_numbers_that_are_no_probabilities_are_refused(probs):
    with pytest.raises(GoFishError, match="no probabilities"):
        gofish_agents.load(Fixed(probs)).probabilities(asking(RULES, 0).view(0))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pyspiel.CFRSolver(GAME), "average_policy"),
        (lambda: policy.UniformRandomPolicy(pyspiel.load_game("go_fish")), "not for gofish"),
        (lambda: pyspiel.ISMCTSBot(0, pyspiel.RandomRolloutEvaluator(1, 0), 2.0, 5), "C\\+\\+"),
        (lambda: as_openspiel_agent([pyspiel.UniformPolicy()] * 3), "each of the 2, not 3"),
    ],
)
def test_what_cannot_play_is_refused_with_the_cause(make, message):
    with pytest.raises(GoFishError, match=message):
        gofish_agents.load(make(), RULES)
