"""What every kind of policy shares: its function, its values, its numbering and its rules."""

import gc
import weakref

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from gofish_agents import FunctionAgent, choose, evaluate, exploitability, files, load
from gofish_agents.foreign.onnx import some_positions
from gofish_agents.foreign.torch_modules import ModuleAgent
from gofish_env import Game, GoFishError, Layout, Rules, read_records
from gofish_train import FlatPolicy, SharedPolicy, make_vec_env
from tests.onnx_samples import SIZE, weights, written
from tests.policies import probabilities_of, random_policy, scores_of

TINY = Rules.preset("tiny")


def model_on(envs, policy="MlpPolicy", **keywords):
    model = MaskablePPO(policy, envs, n_steps=4, batch_size=4, seed=0, device="cpu", **keywords)
    model.learn(4)
    with torch.no_grad():  # a new policy is almost uniform, which would hide a mistake
        for tensor in model.policy.parameters():
            tensor.normal_(0, 0.5)
    return model


def every_form(model, folder):
    """The model live, as an archive, as a function and as ONNX, each with its rules or without."""
    model.save(folder / "model.zip")
    layout = model.get_env().layout
    head = model.policy.action_net
    matrix = head.weight.detach().numpy().T.copy()
    signature = (
        f"(float[batch, {layout.size}] observation) => (float[batch, {head.out_features}] scores)"
    )
    function = FunctionAgent(lambda seen, masks: seen @ matrix, "sorted")
    return [
        model,
        folder / "model.zip",
        function,
        written(folder / "a.onnx", signature, matrix=matrix),
    ]


def linear_model_on_sorted(rules):
    envs = make_vec_env(rules, 8, observation="sorted", opponents="random")
    model = model_on(envs, policy_kwargs={"net_arch": []})
    model.policy.action_net.bias.data.zero_()
    return model


def test_a_model_that_trained_on_sorted_makes_the_asks_that_it_makes_in_its_environment(tmp_path):
    rules = Rules(players=3, ranks=7, hand_size=4)
    model = linear_model_on_sorted(rules)
    agents = [load(one, rules) for one in every_form(model, tmp_path)]
    env = gymnasium.make("GoFish-v0", rules=rules, observation="sorted", opponents="random")
    rng = np.random.default_rng(0)
    for seed in range(5):
        seen, _ = env.reset(seed=seed)
        while not (game := env.unwrapped.game.clone()).over:
            action, _ = model.predict(seen, action_masks=env.action_masks(), deterministic=True)
            seen, *_ = env.step(action)
            made = env.unwrapped.game.actions[len(game.actions)]
            assert [choose(agent, game, rng) for agent in agents] == [made] * len(agents)


def test_on_sorted_batches_and_exact_answers_agree_with_single_views(tmp_path):
    class ByViews:
        def __init__(self, agent):
            self.act = agent.act
            self.probabilities = agent.probabilities

    forms = every_form(linear_model_on_sorted(TINY), tmp_path)
    compiled_kind = random_policy(TINY, "sorted", kind="flat")
    for agent in [*(load(one, TINY) for one in forms), compiled_kind]:
        evaluate(agent, agent, TINY, games=10, record=tmp_path / "games")
        for record in read_records(tmp_path / "games"):
            game = record.game(0)
            for action in record.actions:
                assert agent.probabilities(game.view(game.turn))[action] > 0
                game.step(action)
        (tmp_path / "games").unlink()
    smaller = TINY.replace(suits=2, book_size=2, hand_size=2)
    agent = random_policy(smaller, "sorted", sample=True, kind="flat")
    assert exploitability(agent).by_seat == exploitability(ByViews(agent), smaller).by_seat


@pytest.mark.parametrize(
    ("policy", "keywords"),
    [
        ("MlpPolicy", {}),
        ("MlpPolicy", {"activation_fn": torch.nn.ELU}),
        (SharedPolicy, {"hidden": [8, 8]}),
        (FlatPolicy, {"hidden": [8, 6], "activation": "tanh"}),
    ],
    ids=["compiled", "standard", "shared", "flat"],
)
def test_an_archive_needs_no_trust_and_gives_its_librarys_values(policy, keywords, tmp_path):
    envs = make_vec_env("pairs", 4, opponents="random")
    model = model_on(envs, policy, policy_kwargs=keywords)
    model.save(tmp_path / "model")
    seen, masks = some_positions(envs.layout, games=4, steps=3)
    values = model.policy.predict_values(torch.tensor(seen)).detach().numpy().ravel()
    moves, _ = model.predict(seen, action_masks=masks, deterministic=True)
    for agent in (load(model), load(tmp_path / "model")):
        np.testing.assert_allclose(agent.values(seen), values, rtol=1e-3, atol=1e-3)
        assert probabilities_of(agent, envs.rules, seen, masks)[range(len(seen)), moves].all()


@pytest.mark.parametrize("kind", ["gymnasium", "subprocesses", "ours"])
@pytest.mark.parametrize("policy", ["MlpPolicy", SharedPolicy], ids=["mlp", "shared"])
def test_an_archive_names_the_rules_of_its_latest_environment(kind, policy, tmp_path, request):
    def envs(rules):
        if kind == "ours":
            return make_vec_env(rules, 2, opponents="random")
        makers = [lambda: gymnasium.make("GoFish-v0", rules=rules)] * 2
        if kind == "gymnasium":
            return DummyVecEnv(makers)
        request.addfinalizer((there := SubprocVecEnv(makers, "fork")).close)
        return there

    first = envs("classic")
    model = model_on(first, policy)
    model.save(tmp_path / "first")
    model.set_env(envs("pairs"))
    seen, masks = some_positions(Layout("pairs"), games=4, steps=3)
    for moved in (model, MaskablePPO.load(tmp_path / "first", envs("pairs"))):
        moved.learn(4).save(tmp_path / "moved")
        moves, _ = moved.predict(seen, action_masks=masks, deterministic=True)
        for agent in (load(moved), load(tmp_path / "moved")):
            assert agent.rules == Rules.preset("pairs")
            assert probabilities_of(agent, agent.rules, seen, masks)[range(12), moves].all()
    model_on(first, policy).save(tmp_path / "another")
    assert load(tmp_path / "another").rules == Rules()


def test_an_archive_names_its_latest_rules_when_subprocesses_stack_frames(tmp_path, request):
    def envs(rules):
        def make():
            env = gymnasium.make("GoFish-v0", rules=rules)
            return gymnasium.wrappers.FrameStackObservation(env, 2)

        request.addfinalizer((there := SubprocVecEnv([make] * 2, "fork")).close)
        return there

    model = model_on(envs("classic"))
    model.set_env(envs("pairs"))
    model.learn(4).save(tmp_path / "moved")
    assert type(model.get_env().reset()) is np.ndarray
    assert load(f"{tmp_path / 'moved'}:frames=2").rules == Rules.preset("pairs")


def test_the_champions_values_predict_its_results():
    rules = Rules(players=2)
    policy = load("champion-v2", rules)
    rng = np.random.default_rng(0)
    seen, results = [], []
    for seed in range(60):
        game = Game(rules, seed)
        while game.stock_size:
            game.step(policy.act(game.view(game.turn), rng))
        if not game.over:
            seat = game.turn
            seen.append(game.view(seat).observation())
            while not game.over:
                game.step(policy.act(game.view(game.turn), rng))
            results.append(game.returns()[seat])
    assert np.corrcoef(policy.values(seen), results)[0, 1] > 0.6


def test_values_are_refused_where_they_would_be_wrong():
    class CountsAsks(torch.nn.Module):
        def forward(self, observations, masks):
            return masks.float(), masks.float().sum(dim=1)

    seen, masks = some_positions(Layout("classic"), games=2, steps=1)
    agent = ModuleAgent(CountsAsks(), Layout("classic"))
    assert np.array_equal(agent.values(seen, masks=masks), masks.sum(axis=1))
    with pytest.raises(GoFishError, match="reads the masks"):
        agent.values(seen)
    with pytest.raises(GoFishError, match="has no critic"):
        random_policy().values(seen)
    with pytest.raises(GoFishError, match=r"shape \(batch, 138\)"):
        load("robust").values(seen[:, :5])


def test_an_onnx_model_gives_its_output_named_values(tmp_path):
    signature = (
        f"(float[batch, {SIZE}] observation) => (float[batch, 13] scores, float[batch] values)"
    )
    body = """scores = MatMul(observation, weights)
        axes = Constant <value = int64[1] {1}> ()
        values = ReduceSum <keepdims = 0> (scores, axes)"""
    agent = load(written(tmp_path / "a.onnx", signature, body), "classic")
    seen, _ = some_positions(Layout("classic"), games=2, steps=2)
    np.testing.assert_allclose(agent.values(seen), (seen @ weights()).sum(axis=1), atol=1e-3)


def test_an_onnx_model_with_no_rules_must_be_told_them(tmp_path):
    path = written(tmp_path / "a.onnx")
    with pytest.raises(GoFishError, match="does not record its rules"):
        evaluate(path, games=2)
    assert evaluate(path, rules="pairs", games=2).rules == Rules.preset("pairs")


def test_a_policy_declares_the_rules_that_it_trained_under():
    policy = random_policy("pairs")
    pairs = Rules.preset("pairs")
    with pytest.warns(UserWarning, match="not trained"):
        elsewhere = policy.for_rules(Rules())
    for agent in (policy, elsewhere):
        assert agent.own_rules() == pairs
        assert agent.is_trained_for(pairs)
        assert not agent.is_trained_for(Rules())
    assert load("champion-v2").is_trained_for(Rules(players=5, must_hold=False))
    assert not load("champion-v0").is_trained_for(Rules(show_draws=True))


def test_the_quick_way_to_ask_one_view_agrees_with_the_function():
    for rules in (Rules(players=6, ask="card"), TINY, Rules(must_hold=False)):
        for policy in (load("champion-v2", rules), random_policy(rules, "history", kind="flat")):
            game = Game(rules, seed=1)
            while len(game.actions) < 20 and not game.over:
                view = game.view(game.turn)
                inputs = view.observation(policy.observation)[None], view.action_mask()[None]
                expected = probabilities_of(policy, rules, *inputs)[0]
                np.testing.assert_allclose(policy.probabilities(view), expected, atol=1e-12)
                game.step(int(expected.argmax()))


@pytest.mark.parametrize("name", ["champion-v1", "champion-v2"])
def test_a_champions_policy_for_old_rules_is_freed_at_once_and_its_file_read_once(
    name, monkeypatch
):
    load(name, Rules(stall_limit=7, show_draws=True))
    monkeypatch.setattr(files, "read_policy", None)
    gc.disable()
    try:
        rules = (Rules(stall_limit=limit, show_draws=True) for limit in range(10, 90))
        policies = [weakref.ref(load(name, one)) for one in rules]
        assert sum(policy() is not None for policy in policies) <= 8
    finally:
        gc.enable()


def test_a_policy_keeps_no_weights_for_every_game_that_it_has_met():
    policy = load(load("champion-v2", "classic").made_from)
    seen, masks = some_positions(Layout("classic"), games=1, steps=1)
    packed = []
    for limit in range(10, 40):
        scores_of(policy, Rules(stall_limit=limit), seen, masks)
        packed.append(weakref.ref(policy.packed(Rules(stall_limit=limit))[1]))
    assert sum(one() is not None for one in packed) <= 8


def test_an_exact_result_records_that_a_model_played_outside_its_rules():
    policy = random_policy(TINY.replace(show_draws=not TINY.show_draws))
    with pytest.warns(UserWarning, match="not trained"):
        assert exploitability(policy, TINY).to_json()["untrained"] == ("policy",)
