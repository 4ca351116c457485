"""Stable-Baselines3 models with their wrappers, live and saved, against the library's own play."""

import copy
import pickle
import random
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)

from gofish_agents import (
    Policy,
    UntrainedRulesWarning,
    evaluate,
    exploitability,
    load,
    tournament,
)
from gofish_app.table.players import NamedAgent
from gofish_env import Game, GoFishError, Rules, read_records
from gofish_train import FlatPolicy, SharedPolicy, make_vec_env, to_policy
from gofish_train.bench import Task
from gofish_train.bench.tasks.evaluation import judge
from gofish_train.bench.tasks.suite import TASKS
from gofish_train.masked import MaskedDQN
from tests.policies import probabilities_from

RULES = Rules(players=3, ranks=7, hand_size=5)
GAME = {"rules": RULES, "opponents": "random", "on_illegal": "random"}
POSITIONS = 800
SAME_SIZE = {"observation": "history", "history_length": 23}
LSTM = {"lstm_hidden_size": 6, "n_lstm_layers": 2}
LEAKY = {"activation_fn": partial(torch.nn.LeakyReLU, 0.5)}
"""Only its own code can say how this one plays."""

stack_of_3 = partial(VecFrameStack, n_stack=3)
rows_of_3 = partial(wrappers.FrameStackObservation, stack_size=3)
rescaled = partial(wrappers.RescaleObservation, min_obs=np.float32(-1), max_obs=np.float32(1))


def single(*inner, **game):
    env = gymnasium.make("gofish_env:GoFish-v0", **GAME | game)
    for wrap in inner:
        env = wrap(env)
    return env


def trained(algorithm=MaskablePPO, inner=(), outer=(), network=None, count=8, policy=None, **game):
    envs = DummyVecEnv([partial(single, *inner, **game)] * count)
    for wrap in outer:
        envs = wrap(envs)
    policy = policy or ("MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy")
    network = ({"net_arch": [16]} if isinstance(policy, str) else {}) | (network or {})
    short = {"n_steps": 8, "batch_size": 8 * count}
    short = {DQN: {"buffer_size": 99}, QRDQN: {"buffer_size": 99}, A2C: {}}.get(algorithm, short)
    model = algorithm(policy, envs, policy_kwargs=network, seed=0, device="cpu", **short)
    model.learn(8 * count)
    with torch.no_grad():  # a new policy is almost uniform, which would hide a mistake
        for weights in model.policy.parameters():
            weights.normal_(0, 0.5)
    return model


def freeze(envs):
    """As for any evaluation. Of the environments' own statistics, we take the first's."""
    if isinstance(envs, VecNormalize):
        envs.training = False
    if isinstance(envs, VecEnvWrapper):
        return freeze(envs.venv)
    for env in envs.envs:
        if env.has_wrapper_attr("obs_rms"):
            env.set_wrapper_attr("update_running_mean", False)
            env.set_wrapper_attr("obs_rms", envs.envs[0].get_wrapper_attr("obs_rms"))
    return None


@torch.no_grad()
def own_play(model, positions=POSITIONS):
    """(table, whether its game is new, view, move) as the library plays on, game after game."""
    envs, policy, played = model.get_env(), model.policy, []
    freeze(envs)
    seen, starts = envs.reset(), np.ones(envs.num_envs, bool)
    state = isinstance(model, RecurrentPPO) and model._last_lstm_states.pi
    while len(played) < positions:
        views = [game.view(game.turn) for game in envs.get_attr("game")]
        masks, inputs = (
            np.stack([view.action_mask() for view in views]),
            policy.obs_to_tensor(seen)[0],
        )
        if isinstance(model, MaskablePPO):
            moves, _ = model.predict(seen, action_masks=masks, deterministic=True)
        else:
            if state:
                probs, state = policy.get_distribution(inputs, state, torch.tensor(starts).float())
                scores = probs.distribution.logits
            elif isinstance(model, DQN | QRDQN):
                scores = (
                    model.q_net(inputs)
                    if type(model) is DQN
                    else model.quantile_net(inputs).mean(1)
                )
            else:
                scores = policy.get_distribution(inputs).distribution.logits
            moves = np.where(masks, scores, -np.inf).argmax(axis=1)
        played += zip(range(envs.num_envs), starts, views, moves, strict=True)
        seen, _, starts, _ = envs.step(moves)
    return played


def disagreements(agent, played):
    agent, players, rng, wrong = load(agent, RULES), {}, np.random.default_rng(0), 0
    for table, is_new, view, move in played:
        players[table] = agent.for_game() if is_new else players[table]
        wrong += players[table].act(view, rng) != move
    return wrong


def disagreements_in_batches(agent, played):
    """The same, a row of tables at a time. A move that ties exactly with ours agrees."""
    agent, wrong, tables = load(agent, RULES), 0, played[-1][0] + 1
    states = agent.first_states(tables)
    for start in range(0, len(played), tables):
        _, are_new, views, moves = zip(*played[start : start + tables], strict=True)
        inputs = RULES, np.stack([view.observation() for view in views])
        masks = np.stack([view.action_mask() for view in views])
        states[list(are_new)] = agent.state
        scores, states = agent.recur(*inputs, masks, states)
        probs = probabilities_from(scores, masks, agent.sample)
        wrong += (probs[range(tables), moves] == 0).sum()
        assert (probs.max(axis=1) == 1).any()
    return wrong


def saved(model, folder):
    model.save(folder / "model")
    if normalize := model.get_vec_normalize_env():
        normalize.save(folder / "statistics.pkl")
    return folder / "model.zip"


def generators():
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))  # noqa: NPY002


def clipped(env):
    return wrappers.TransformObservation(env, lambda seen: np.clip(seen, -1, 1), None)


def masked(env):
    return ActionMasker(env, lambda inner: inner.unwrapped.action_masks())


NORMALIZE = "normalize=statistics.pkl,trust=true"
KINDS = {
    "plain": ("sample=false", {"inner": [Monitor, wrappers.NormalizeReward, masked]}),
    "normalized": (NORMALIZE, {"algorithm": DQN, "outer": [partial(VecNormalize, clip_obs=2)]}),
    "stacked": ("frames=3", {"algorithm": A2C, "outer": [stack_of_3]}),
    "normalized, stacked": (f"frames=3,{NORMALIZE}", {"outer": [VecNormalize, stack_of_3]}),
    "stacked, normalized": (f"frames=3,{NORMALIZE}", {"outer": [stack_of_3, VecNormalize]}),
    "rows": ("frames=3", {"algorithm": QRDQN, "inner": [rows_of_3]}),
    "flattened rows": (
        "frames=3,padding=reset",
        {"algorithm": TRPO, "inner": [rows_of_3, wrappers.FlattenObservation]},
    ),
    "recurrent": ("sample=false", {"algorithm": RecurrentPPO, "network": LSTM}),
    "custom recurrent": (
        f"frames=3,{NORMALIZE}",
        {"algorithm": RecurrentPPO, "network": LSTM | LEAKY, "outer": [VecNormalize, stack_of_3]},
    ),
    "gymnasium's statistics": (None, {"inner": [wrappers.NormalizeObservation, clipped]}),
    "rescaled": (None, {"inner": [rescaled, partial(rows_of_3, padding_type="zero")]}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_move_is_the_librarys_own_and_no_global_generator_moves(kind, tmp_path):
    settings, recipe = KINDS[kind]
    model = trained(**recipe, count=16)
    played, path, before = own_play(model), saved(model, tmp_path), generators()
    assert sum(is_new for _, is_new, *_ in played) > 40
    assert disagreements_in_batches(model, played) == 0
    assert disagreements(model, played[::16]) == 0
    if settings:
        trust = ",trust=true" if kind == "rows" else ""
        assert disagreements_in_batches(f"{path}:{settings}{trust}", played) == 0
    assert generators() == before


@pytest.mark.parametrize("policy", [SharedPolicy, FlatPolicy])
def test_our_own_policies_play_in_compiled_code(policy):
    model = trained(policy=policy, network={"layout": single().layout, "hidden": [8, 8]})
    assert type(load(model)) is Policy
    assert disagreements_in_batches(model, own_play(model)) == 0


def test_the_other_algorithms_are_agents_too(tmp_path):
    ars, view = ARS("MlpPolicy", single(), zero_policy=False, seed=0), own_play(trained(), 1)[0][2]
    scores = ars.policy.action_net(torch.as_tensor(view.observation())).detach()
    best = np.where(view.action_mask(), scores, -np.inf).argmax()
    for agent in (ars, f"{saved(ars, tmp_path)}:trust=true"):
        assert disagreements(agent, [(0, True, view, best)]) == 0
    assert load(MaskedDQN(make_vec_env(RULES, 2), buffer_size=9)).rules == RULES


@pytest.fixture(scope="module")
def recurrent():
    return trained(RecurrentPPO, outer=[VecNormalize, stack_of_3], network=LSTM)


@pytest.mark.parametrize("network", [LSTM, LSTM | LEAKY], ids=["standard", "custom"])
def test_in_a_batch_each_seat_of_each_game_has_its_own_memory(network, tmp_path):
    agent = load(trained(RecurrentPPO, outer=[stack_of_3], network=network))
    evaluate(agent, agent, games=6, record=tmp_path / "games.jsonl")
    played = []
    for number, record in enumerate(read_records(tmp_path / "games.jsonl")):
        game, met = record.game(0), set()
        for action in record.actions:
            played.append(((number, game.turn), game.turn not in met, game.view(game.turn), action))
            met.add(game.turn)
            game.step(action)
    assert disagreements(agent, played) == 0


def test_a_model_is_accepted_wherever_an_agent_is(recurrent, tmp_path, gofish):
    result = evaluate(recurrent, "random", games=6)
    assert (result.rules, result.agent) == (RULES, "RecurrentPPO+VecNormalize+VecFrameStack(3)")
    name = f"{saved(recurrent, tmp_path)}:frames=3,{NORMALIZE}"
    by_name = evaluate(name, "random", games=6)
    assert by_name.agent == name.removesuffix(",trust=true")
    assert by_name.win_share == result.win_share
    assert len(tournament([recurrent, name, "random"], RULES, games=3).ratings) == 3
    envs = gymnasium.make_vec("GoFish-v0", 4, **GAME | {"opponents": {recurrent: 1, name: 1}})
    envs.reset(seed=0), envs.action_space.seed(0)
    twin = pickle.loads(pickle.dumps(single(opponents=load(recurrent))))
    assert twin.reset(seed=0)[1]["action_mask"].any()
    assert any(envs.step(envs.action_space.sample())[2].any() for _ in range(50))
    assert exploitability(trained(rules="tiny", outer=[VecNormalize])).exploitability > 0
    (tmp_path / "mine.py").write_text(
        f"from sb3_contrib import MaskablePPO\nmodel = MaskablePPO.load('{tmp_path}/plain')"
    )
    trained(rules="classic", count=2).save(tmp_path / "plain")
    assert gofish("eval", f"{tmp_path}/mine.py:model", "--games", 2).out.startswith("MaskablePPO")


def test_the_benchmark_judges_a_model_that_trained_on_its_task():
    spec = TASKS["duel-v2"]
    envs = stack_of_3(VecNormalize(Task(spec, 0, 64, None).make_sb3_env(4)))
    model = MaskablePPO("MlpPolicy", envs, n_steps=8, batch_size=32, seed=0).learn(32)
    expected = [evaluate(model, other, games=8, seed=5).win_share for other in spec.judges]
    assert judge(model, spec, 8, 5).value == np.mean(expected)


def test_a_table_seats_an_archive_with_a_memory(recurrent, tmp_path):
    named = NamedAgent(f"{saved(recurrent, tmp_path)}:frames=3,{NORMALIZE}").for_another_thread()
    game, played = Game(RULES, seed=0), []
    seats = [named.player(RULES, np.random.default_rng(0)) for _ in range(3)]
    while not game.over and len(played) < 30:
        is_new = game.turn not in [seat for seat, *_ in played]
        played.append((game.turn, is_new, game.view(game.turn), seats[game.turn].choose(game)))
        game.step(played[-1][-1])
    assert disagreements(recurrent, played) == 0


def test_other_rules_are_warned_of_or_refused(recurrent):
    with pytest.warns(UntrainedRulesWarning, match="show_draws"):
        load(recurrent, RULES.replace(show_draws=True))
    with pytest.raises(GoFishError, match=r"RecurrentPPO.* trained with players=3"):
        load(recurrent, RULES.replace(players=2))


def test_an_agent_is_a_copy_that_later_training_leaves_alone():
    model = trained(outer=[VecNormalize], network=LEAKY)
    played, agent = own_play(model, 200), load(model)
    model.get_vec_normalize_env().training = True
    model.learn(64)
    assert model.policy.optimizer is not None
    assert disagreements(agent, played) == 0 < disagreements(model, played)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_wrappers_in_other_processes_are_read_or_refused():
    inner = [wrappers.NormalizeObservation, rows_of_3, Monitor, masked]
    there = SubprocVecEnv([partial(single, *inner)], "fork")
    model = MaskablePPO("MlpPolicy", there, n_steps=8, batch_size=8, seed=0).learn(8)
    agent, statistics = load(model), there.get_attr("obs_rms")[0]
    there.close()
    with pytest.raises(GoFishError, match="SubprocVecEnv is closed"):
        load(model)
    model.set_env(DummyVecEnv([partial(single, *inner)]))
    with pytest.raises(GoFishError, match="NormalizeObservation has seen 0 observations"):
        load(model)
    model.get_env().envs[0].set_wrapper_attr("obs_rms", statistics)
    assert disagreements(agent, own_play(model, 100)) == 0
    there = SubprocVecEnv([partial(single, rescaled)], "fork")
    with pytest.raises(GoFishError, match="RescaleObservation, in another process"):
        load(PPO("MlpPolicy", there))
    there.close()


class Halved(gymnasium.ObservationWrapper):
    def observation(self, seen):
        return seen / 2


class Paid(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + 1


def noisy(env):
    return wrappers.TransformObservation(env, lambda seen: seen * random.random(), None)


@pytest.mark.parametrize(
    ("wrap", "named"),
    [
        (Halved, "Halved"),
        (partial(wrappers.DelayObservation, delay=1), "DelayObservation"),
        (partial(wrappers.StickyAction, repeat_action_probability=0.5), "StickyAction"),
        (noisy, "TransformObservation, whose function is random"),
        (lambda env: ActionMasker(env, lambda _: np.ones(14)), "ActionMasker, whose masks"),
    ],
    ids=["own", "delay", "sticky", "noise", "masks"],
)
def test_a_wrapper_that_cannot_be_reproduced_is_refused_by_name(wrap, named):
    assert load(PPO("MlpPolicy", single(Paid))).name == "PPO"
    with pytest.raises(GoFishError, match=f"PPO: cannot reproduce what {named}"):
        load(PPO("MlpPolicy", single(Paid, wrap)))


class Contrary(ActorCriticPolicy):
    def _predict(self, observation, deterministic=False):
        return self.get_distribution(observation).distribution.logits.argmin(dim=1)


def test_a_policy_that_acts_by_other_means_is_refused(tmp_path):
    model = PPO(Contrary, single())
    for agent in (model, f"{saved(model, tmp_path)}:trust=true"):
        with pytest.raises(GoFishError, match="Contrary does not act by the scores"):
            load(agent)
    with pytest.raises(GoFishError, match="pass the model"):
        load(model.policy)


@pytest.mark.parametrize(
    "wrap", [wrappers.NormalizeObservation, rescaled], ids=["running", "fixed"]
)
@pytest.mark.parametrize("trust", ["true", "false"])
def test_an_archive_with_other_bounds_is_refused_with_the_way_to_load_it(wrap, trust, tmp_path):
    path = saved(trained(inner=[wrap], count=2), tmp_path)
    for agent in (f"{path}:trust={trust}", MaskablePPO.load(path)):
        with pytest.raises(
            GoFishError, match=r"ours are floats from 0 to 1.*PPO.load\(path, env\)"
        ):
            load(agent)


@pytest.mark.parametrize("algorithm", [MaskablePPO, DQN])
@pytest.mark.parametrize("network", [{}, LEAKY], ids=["standard", "custom"])
def test_missing_statistics_are_refused_only_if_they_matter(algorithm, network, tmp_path):
    path = saved(trained(algorithm, outer=[VecNormalize], network=network, count=2), tmp_path)
    with pytest.raises(GoFishError, match=r"model\.zip.*VecNormalize.*normalize=FILE"):
        load(f"{path}:trust=true")
    with pytest.raises(GoFishError, match="VecNormalize"):
        load(algorithm.load(path))
    fresh = VecNormalize(DummyVecEnv([single]), training=False)
    with pytest.raises(GoFishError, match="VecNormalize has seen 0 observations"):
        load(algorithm.load(path, fresh))
    rewards_only = [partial(VecNormalize, norm_obs=False)]
    path = saved(trained(algorithm, outer=rewards_only, network=network, count=2), tmp_path)
    assert load(f"{path}:trust=true").rules == load(f"{path}:{NORMALIZE}").rules == RULES


def test_a_model_that_has_lost_its_vec_normalize_is_refused(tmp_path):
    path = saved(trained(outer=[VecNormalize], count=2), tmp_path)
    with pytest.raises(GoFishError, match="VecNormalize"):
        load(MaskablePPO.load(path, single()))


def test_a_stack_gets_a_hint_about_frames_even_if_a_history_has_its_size(tmp_path):
    def unrecorded(model):
        for space in (model.observation_space, model.action_space):
            vars(space).pop("gofish", None)
        model._last_obs = model._last_obs.view(np.dtype(np.float32))
        return saved(model, tmp_path)

    summary, history = (
        single(rules="classic", players=2, **seen).layout for seen in ({}, SAME_SIZE)
    )
    assert history.size == 5 * summary.size
    path = unrecorded(trained(outer=[partial(VecFrameStack, n_stack=5)], rules="classic"))
    for name in (path, f"{path}:observation=history", f"{path}:frames=2"):
        with pytest.raises(GoFishError, match=r"5 stacked frames.*set frames=5") as refusal:
            load(name, "classic")
        assert "set observation=history" not in str(refusal.value)
    path = unrecorded(trained(rules="classic", **SAME_SIZE))
    for name in (path, f"{path}:frames=5"):
        with pytest.raises(GoFishError, match=r"history of 23 events.*observation=history"):
            load(name, "classic")
    assert load(f"{path}:observation=history", "classic").history_length == 23


def test_a_model_behind_a_wrapper_says_why_it_is_no_policy_file(tmp_path):
    with pytest.raises(GoFishError, match=r"PPO\+TransformObservation cannot be saved.*wrappers"):
        load(PPO("MlpPolicy", single(clipped))).save(tmp_path / "policy.safetensors")


def test_an_archive_whose_wrapper_changed_its_size_is_refused(tmp_path):
    def shortened(env):
        space = gymnasium.spaces.Box(0, 1, (9,))
        return wrappers.TransformObservation(env, lambda seen: seen[:9], space)

    model = PPO("MlpPolicy", single(shortened))
    assert load(model).rules == RULES
    with pytest.raises(GoFishError, match=r"9 inputs .* not those of summary-v0.*A wrapper"):
        load(saved(model, tmp_path))


def test_bad_statistics_are_refused_by_name_and_never_unpickled_without_trust(recurrent, tmp_path):
    path, file = saved(recurrent, tmp_path), tmp_path / "statistics.pkl"
    whole, other = file.read_bytes(), VecNormalize(DummyVecEnv([partial(single, players=2)]))
    broken = copy.deepcopy(other)
    vars(broken).update(class_attributes={}, returns=None)
    broken.obs_rms.var[0] = np.nan
    for contents, message in [
        (whole[:99], r"statistics\.pkl: not a whole file"),
        (pickle.dumps({}), r"statistics\.pkl: not a whole file"),
        (pickle.dumps(broken), r"statistics\.pkl: .* not finite"),
        (pickle.dumps(other), "come from another model"),
        (pickle.dumps(VecNormalize(DummyVecEnv([single]), norm_obs=False)), "scales none"),
    ]:
        file.write_bytes(contents)
        with pytest.raises(GoFishError, match=message):
            load(f"{path}:frames=3,{NORMALIZE}", RULES)
    file.write_bytes(f"cos\nmkdir\n(V{tmp_path / 'sprung'}\ntR.".encode())
    with pytest.raises(GoFishError, match="trust=true"):
        load(f"{path}:frames=3,normalize={file}")
    assert not (tmp_path / "sprung").exists()
    for settings in ("frames=0", "frames=1e9", "padding=zero", "normalize=none.pkl,trust=true"):
        with pytest.raises(GoFishError, match=r"model\.zip: "):
            load(f"{path}:{settings}")


@pytest.mark.parametrize("network", [{}, LEAKY], ids=["standard", "custom"])
def test_a_diverged_model_is_refused_by_name(network, tmp_path):
    model = trained(network=network, count=2)
    model.policy.action_net.bias.data[0] = torch.nan
    with pytest.raises(GoFishError, match=r"MaskablePPO: action_net\.bias .* not finite"):
        load(model)
    with pytest.raises(GoFishError, match=r"model\.zip: action_net\.bias .* not finite"):
        load(f"{saved(model, tmp_path)}:trust=true")


def test_nan_in_the_middle_of_a_game_names_the_model():
    def logarithm(env):
        return wrappers.TransformObservation(env, lambda seen: np.where(seen, seen, np.nan), None)

    for network in ({}, LEAKY):
        with pytest.raises(GoFishError, match=r"agent PPO\+TransformObservation .*NaN"):
            evaluate(PPO("MlpPolicy", single(logarithm), policy_kwargs=network), games=3)


@pytest.mark.parametrize("wrap", [wrappers.NormalizeObservation, clipped, Halved])
def test_to_policy_refuses_to_drop_a_wrapper(wrap):
    model = MaskablePPO(FlatPolicy, single(wrap), policy_kwargs={"layout": single().layout})
    with pytest.raises(GoFishError, match=r"cannot keep what (\w+Observation|Halved) does"):
        to_policy(model)


def test_to_policy_stamps_the_rules_that_were_played_and_misses_no_statistics(tmp_path):
    keywords = {"layout": single().layout, "hidden": [4]}
    model = MaskablePPO(FlatPolicy, single(must_hold=False), policy_kwargs=keywords)
    assert to_policy(model).rules == load(model).rules == RULES.replace(must_hold=False)
    model = trained(outer=[VecNormalize], policy=FlatPolicy, network=keywords, count=2)
    with pytest.raises(GoFishError, match="VecNormalize, and needs their statistics"):
        to_policy(MaskablePPO.load(saved(model, tmp_path)))


@pytest.mark.parametrize("padding", ["reset", "zero"])
def test_a_flattened_stack_is_padded_as_its_last_inputs_show_or_not_at_all(padding, tmp_path):
    inner = [partial(rows_of_3, padding_type=padding), wrappers.FlattenObservation]
    model = trained(inner=inner, count=2)
    model._last_obs = model.get_env().reset()  # as if training had stopped at a deal
    model.save(tmp_path / "shown")
    assert disagreements(f"{tmp_path}/shown:frames=3", own_play(model, 100)) == 0
    model._last_obs = None
    model.save(tmp_path / "hidden")
    with pytest.raises(GoFishError, match=r"add padding=zero .* or padding=reset"):
        load(f"{tmp_path}/hidden:frames=3")
