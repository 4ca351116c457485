"""The work that is timed: ours through the public API, and the peers' through theirs."""

import itertools
import random
import tempfile
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import gofish_env
from benchmarks.timing import Work, timed
from gofish_agents import Agent, FunctionAgent, Policy, choose, evaluate, load
from gofish_agents.neural.networks import Network
from gofish_env import Batch, Layout, Rules


def whole_games(players: int, games: int = 200_000, threads: int = 1) -> Work:
    rules = Rules(players=players)
    return timed(lambda: evaluate("random", "random", rules, games, threads=threads).games)


def _stepping(step: Callable[[Any], Any], masks: Any) -> Work:
    """Times `step`, which returns the next masks, and not the choice of random legal actions."""
    noise = np.random.default_rng(0).uniform(1, 2, (len(masks) + 997, masks.shape[1]))
    noise, shifts = noise.astype(np.float32), itertools.cycle(range(997))

    def run() -> tuple[int, float]:
        nonlocal masks
        shift = next(shifts)
        actions = (masks * noise[shift : shift + len(masks)]).argmax(axis=1)
        began = time.perf_counter()
        masks = step(actions)
        return len(masks), time.perf_counter() - began

    for _ in range(60):  # games that were dealt together take a while to drift apart
        run()
    return run


def vector_steps(num_envs: int = 1024, **keywords: Any) -> Work:
    """Learner steps. The step that only deals a finished game again does not count as one."""
    envs = gymnasium.make_vec("gofish_env:GoFish-v0", num_envs, opponents="random", **keywords)
    ended = np.zeros(num_envs, bool)

    def step(actions: Any) -> Any:
        nonlocal ended
        _, _, ended, _, info = envs.step(actions)
        return info["action_mask"]

    stepping = _stepping(step, envs.reset(seed=0)[1]["action_mask"])

    def run() -> tuple[int, float]:
        idle = int(ended.sum())
        steps, seconds = stepping()
        return steps - idle, seconds

    return run


def batch_steps(rules: Rules, observation: str = "summary", games: int = 1024, **more: Any) -> Work:
    batch = gofish_env.Batch(rules, games, 0, observation=observation, **more)
    return _stepping(lambda actions: batch.step(actions).action_mask, batch.observe().action_mask)


def observation_bytes(players: int) -> Work:
    """The physical limit: filling as many bytes as 1,024 observations take."""
    array = np.empty((1024, Layout(Rules(players=players)).size), np.float32).view(np.uint8)

    def fill() -> int:
        for _ in range(100):
            array.fill(1)
        return 100 * len(array)

    return timed(fill)


def aec_steps(env: Any) -> Work:
    """The usual loop. Only steps with an action count."""
    choose = random.Random(0).choice
    env.reset(seed=0)

    def game() -> int:
        env.reset()
        steps = 0
        for _ in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            over = terminated or truncated
            env.step(None if over else choose(seen["action_mask"].nonzero()[0]))
            steps += not over
        return steps

    return timed(game)


def steps_against(opponent: Any, players: int) -> Work:
    from gofish_train import make_vec_env

    envs = make_vec_env(players=players, num_envs=1024, seed=0, opponents=opponent)
    envs.reset()

    def step(actions: Any) -> Any:
        envs.step(actions)
        return envs.action_masks()

    return _stepping(step, envs.action_masks())


def decisions(name: str, rules: Rules, games: int = 1024) -> Work:
    """An agent's choices, in positions from the whole length of `expert`'s games."""
    agent, rng, batches = load(name, rules), np.random.default_rng(0), []
    for moves in range(0, 80, 10):
        batches.append(batch := Batch(rules, games, seed=moves))
        for _ in range(moves):
            batch.step(choose("expert", batch, rng))
    return timed(lambda: sum(len(choose(agent, batch, rng)) for batch in batches))


def in_pytorch(policy: Policy, players: int) -> FunctionAgent:
    """The same network, called once for all the games that wait for it."""
    import torch

    from gofish_train.networks import make_network

    torch.set_num_threads(1)
    layout = Layout(Rules(players=players))
    net = make_network(policy.network, layout)
    net.start_from(policy)

    def scores(observations: Any, masks: Any) -> Any:
        with torch.inference_mode():
            return net(torch.as_tensor(observations), None)[0].numpy()

    return FunctionAgent(scores)


def recurrent_function(players: int, keeps_state: bool) -> FunctionAgent:
    """A small recurrent network in NumPy. Without a state, it does the same sums on zeros."""
    rules, rng, width = Rules(players=players), np.random.default_rng(0), 64
    shapes = ((Layout(rules, "recent").size, width), (width, width), (width, rules.num_actions))
    reading, keeping, scoring = (rng.normal(0, 0.05, shape).astype(np.float32) for shape in shapes)

    def recur(observations: Any, masks: Any, states: Any) -> Any:
        states = np.tanh(observations @ reading + states @ keeping)
        return states @ scoring, states

    def forget(observations: Any, masks: Any) -> Any:
        return recur(observations, masks, np.zeros((len(masks), width), np.float32))[0]

    if keeps_state:
        return FunctionAgent(recur, "recent", sample=True, state=np.zeros(width, np.float32))
    return FunctionAgent(forget, "recent", sample=True)


def recurrent_policy(players: int) -> Policy:
    """The default size, on `recent`. Its weights are random, which changes nothing of its cost."""
    network, layout = Network("recurrent"), Layout(Rules(players=players), "recent")
    rng, shapes = np.random.default_rng(0), network.shapes(layout)
    weights = {name: rng.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    return Policy(network, weights, layout, sample=True)


def in_onnx(policy: Policy, players: int) -> Agent:
    from gofish_train.networks.exporting import export

    with tempfile.TemporaryDirectory() as folder:
        export(policy, Rules(players=players), f"{folder}/policy.onnx")
        return load(f"{folder}/policy.onnx")


def _open_spiel(players: int) -> Any:
    import pyspiel

    dealt = Rules(players=players).cards_each
    return pyspiel.load_game("go_fish", {"players": players, "initial_cards": dealt})


def open_spiel_games(players: int) -> Work:
    import pyspiel

    game, seeds = _open_spiel(players), itertools.count()
    bots = [pyspiel.make_uniform_random_bot(seat, seat) for seat in range(players)]

    def play() -> int:
        for _ in range(100):
            pyspiel.evaluate_bots(game.new_initial_state(), bots, next(seeds))
        return 100

    return timed(play)


def open_spiel_decisions(players: int) -> Work:
    """A whole game from Python: chance outcomes, and at each decision a tensor and the actions."""
    game, rng = _open_spiel(players), random.Random(0)

    def play() -> int:
        state, decisions = game.new_initial_state(), 0
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
            else:
                state.observation_tensor()
                state.apply_action(rng.choice(state.legal_actions()))
                decisions += 1
        return decisions

    return timed(play)


def move_times(name: str, rules: Rules, games: int) -> np.ndarray:
    """The processor seconds of each of an agent's moves, in seat 0 against the champion."""
    agent, other, rng = load(name, rules), load("champion", rules), np.random.default_rng(0)
    agent.act((game := gofish_env.Game(rules, 0)).view(game.turn), rng)  # compiles
    seconds = []
    for game in (gofish_env.Game(rules, seed) for seed in range(games)):
        while not game.over:
            seat, view, start = game.turn, game.view(game.turn), time.process_time()
            game.step((other if seat else agent).act(view, rng))
            seconds += [time.process_time() - start] * (seat == 0)
    return np.array(seconds)


def open_spiel_ppo(games: int, epochs: int) -> Work:
    """Its PPO has one seat, so a random player makes the other's asks, outside its wrapper."""
    import torch
    from open_spiel.python import rl_environment
    from open_spiel.python.pytorch import ppo
    from open_spiel.python.vector_env import SyncVectorEnv

    torch.set_num_threads(1)
    game, rng, steps = _open_spiel(2), random.Random(0), max(1024 // games, 8)

    class OneSeat(rl_environment.Environment):
        def _sample_external_events(self) -> None:
            super()._sample_external_events()
            while self._state.current_player() == 1:
                self._state.apply_action(rng.choice(self._state.legal_actions()))
                super()._sample_external_events()

    seen = rl_environment.ObservationType.OBSERVATION
    envs = SyncVectorEnv([OneSeat(game, observation_type=seen) for _ in range(games)])
    sizes = {"num_envs": games, "steps_per_batch": steps, "update_epochs": epochs}
    shape = tuple(envs.observation_spec()["info_state"])
    agent = ppo.PPO(shape, game.num_distinct_actions(), 2, agent_fn=ppo.PPOAgent, **sizes)
    now = envs.reset()

    def improve() -> int:
        nonlocal now
        for _ in range(steps):
            now, rewards, ended, _ = envs.step(agent.step(now), reset_if_done=True)
            agent.post_step([each[0] for each in rewards], ended)
        agent.learn(now)
        return games * steps

    return timed(improve)
