"""The recurrent network plays alike in compiled code, in PyTorch and in ONNX, over whole games."""

import copy

import gymnasium
import numpy as np
import pytest
import torch

from gofish_agents import FunctionAgent, Policy, choose, evaluate, exploitability, load
from gofish_env import Batch, Game, GoFishError, Rules, read_records
from gofish_train.networks import make_network
from gofish_train.networks.exporting import export
from tests.policies import random_policy, scores_of
from tests.variants import every_variant


def recurrent(rules, observation="recent", **more):
    return random_policy(rules, observation, **{"kind": "recurrent", "hidden": (24, 24)} | more)


def in_pytorch(policy, rules):
    """The same weights, with a state that `FunctionAgent` keeps."""
    layout = policy.layout(rules)
    net = make_network(policy.network, layout)
    net.start_from(policy)

    @torch.no_grad()
    def play(seen, masks, states):
        logits, _, later = net(*map(torch.as_tensor, (seen, masks != 0, states)))
        return logits.numpy(), later.numpy()

    blank = np.zeros(net.state_size, np.float32)
    return FunctionAgent(play, layout.name, state=blank)


def inputs_at(agent, game):
    view = game.view(game.turn)
    return game.rules, view.observation(agent.observation)[None], view.action_mask()[None]


def check_best_actions(twin, records):
    """Each recorded ask is the twin's best, or within rounding of it."""
    for record in records:
        game = record.game(0)
        states = [twin.state[None]] * game.rules.players
        for action in record.actions:
            inputs = inputs_at(twin, game)
            (scores,), states[game.turn] = twin.recur(*inputs, states[game.turn].copy())
            assert scores[action] > scores[inputs[2][0] == 1].max() - 1e-3
            game.step(action)


@every_variant
@pytest.mark.parametrize("observation", ["recent", "summary"])
def test_compiled_games_are_pytorchs(rules, observation, tmp_path):
    rules = rules.replace(stall_limit=20)
    policy = recurrent(rules, observation)
    evaluate(policy, policy, rules, 2 * rules.players, record=tmp_path / "games")
    check_best_actions(in_pytorch(policy, rules), read_records(tmp_path / "games"))


@every_variant
def test_the_stateless_network_is_the_recurrent_one_from_a_blank_state(rules):
    floor, game = recurrent(rules, kind="stateless"), Game(rules, seed=1)
    twin, rng = in_pytorch(recurrent(rules), rules), np.random.default_rng(0)
    while len(game.actions) < 20 and not game.over:
        inputs = inputs_at(floor, game)
        legal, expected = inputs[2] == 1, twin.recur(*inputs, twin.state[None])[0]
        np.testing.assert_allclose(scores_of(floor, *inputs)[legal], expected[legal], atol=1e-4)
        game.step(choose("random", game, rng))


def test_its_state_matters_and_an_observation_alone_is_refused():
    policy, floor = recurrent("classic"), recurrent("classic", kind="stateless")
    assert evaluate(policy, games=100).mean_books != evaluate(floor, games=100).mean_books
    game = Game(Rules(), seed=0)
    with pytest.raises(GoFishError, match="states must have shape"):
        policy.recur(*inputs_at(policy, game), np.zeros((1, 0)))
    with pytest.raises(GoFishError, match="reads the recent, summary or hand"):
        recurrent("classic", "history")


def test_results_do_not_depend_on_threads_or_on_being_saved(tmp_path):
    policy = recurrent(Rules(players=3), sample=True)
    policy.save(tmp_path / "policy.safetensors")
    stored = Policy.load(tmp_path / "policy.safetensors")
    one = evaluate(policy, [policy, "memory"], policy.rules, 3000)
    two = evaluate(stored, [stored, "memory"], policy.rules, 3000, threads=2)
    assert (one.by_seat, one.mean_books) == (two.by_seat, two.mean_books)


def test_as_an_opponent_it_starts_afresh_at_each_deal_and_keeps_its_state_in_a_copy():
    rules = Rules(players=3, ranks=6, hand_size=3, stall_limit=20)
    policy = recurrent(rules)
    env = gymnasium.make("gofish_agents:GoFish-v0", rules=rules, opponents=policy).unwrapped
    twin = in_pytorch(policy, rules)
    for seed in range(4):
        seat = env.reset(seed=seed)[1]["seat"]
        while not env.game.over:
            env = copy.deepcopy(env)
            env.step(env.action_masks().argmax())
        game, past = env.game, Game(rules, deck=env.game.deck, dealer=env.game.dealer)
        for action in game.actions:
            if past.turn != seat:
                inputs, state = inputs_at(twin, past), twin.state_in(past, past.turn)
                (scores,) = twin.recur(*inputs, state[None])[0]
                assert scores[action] > scores[inputs[2][0] == 1].max() - 1e-3
            past.step(action)


def test_it_plays_a_batch_and_has_an_exact_exploitability():
    rules = Rules.preset("tiny", ranks=2)
    policy, batch, rng = recurrent(rules, sample=True), Batch(rules, 8, 0), np.random.default_rng(0)
    for _ in range(20):
        batch.step(choose(policy, batch, rng))  # an illegal action would raise
    twin = in_pytorch(policy, rules)
    twin.sample = True
    ours, theirs = (exploitability(one, rules).exploitability for one in (policy, twin))
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_its_export_carries_the_state(tmp_path):
    rules = Rules(players=3, ask="card", ranks=6, hand_size=4, stall_limit=20)
    policy = recurrent(rules)
    export(policy, rules, tmp_path / "model.onnx")
    model = load(tmp_path / "model.onnx", rules)
    evaluate(model, model, rules, 2 * rules.players, record=tmp_path / "games")
    check_best_actions(policy, read_records(tmp_path / "games"))
