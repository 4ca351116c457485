"""Our work that is timed. It uses only the manual's names, so any checkout can run it."""

import copy
import itertools
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import gofish_env
from benchmarks.timing import Work, for_each, timed
from gofish_agents import choose, evaluate, load
from gofish_agents.beliefs import hold_probabilities
from gofish_env import Batch, Game, GameRecord, Rules, View, read_records

_TIGHT_POSITIONS = Path(__file__).parents[1] / "tests" / "data" / "tight_positions.jsonl"


def whole_games(players: int, games: int = 200_000, threads: int = 1) -> Work:
    """Return whole games of `random` in `evaluate`."""
    rules = Rules(players=players)
    return timed(lambda: evaluate("random", "random", rules, games, threads=threads).games)


def _stepping(step: Callable[[Any], Any], masks: Any) -> Work:
    """Time `step`, which returns the next masks, and not the choice of random legal actions."""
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
    """Return learner steps. A step that only deals a finished game again does not count."""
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
    """Return decisions in a `Batch`."""
    batch = gofish_env.Batch(rules, games, 0, observation=observation, **more)
    return _stepping(lambda actions: batch.step(actions).action_mask, batch.observe().action_mask)


def aec_steps(env: Any) -> Work:
    """Return PettingZoo's usual loop. Only steps with an action count."""
    pick = random.Random(0).choice
    env.reset(seed=0)

    def game() -> int:
        env.reset()
        steps = 0
        for _ in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            over = terminated or truncated
            env.step(None if over else pick(seen["action_mask"].nonzero()[0]))
            steps += not over
        return steps

    return timed(game)


def steps_against(opponent: Any, players: int = 2, num_envs: int = 1024) -> Work:
    """Return learner steps in the Stable-Baselines3 `VecEnv`, with their masks."""
    from gofish_train import make_vec_env

    envs = make_vec_env(players=players, num_envs=num_envs, seed=0, opponents=opponent)
    envs.reset()

    def step(actions: Any) -> Any:
        envs.step(actions)
        return envs.action_masks()

    return _stepping(step, envs.action_masks())


def decisions(name: str, rules: Rules, games: int = 1024) -> Work:
    """Return an agent's choices, in positions from the whole length of `expert`'s games."""
    agent, rng, batches = load(name, rules), np.random.default_rng(0), []
    for moves in range(0, 80, 10):
        batches.append(batch := Batch(rules, games, seed=moves))
        for _ in range(moves):
            batch.step(choose("expert", batch, rng))
    return timed(lambda: sum(len(choose(agent, batch, rng)) for batch in batches))


def move_times(name: str, rules: Rules, games: int) -> np.ndarray:
    """Return the processor seconds of each move of an agent, in seat 0 against `expert`."""
    agent, other, rng = load(name, rules), load("expert", rules), np.random.default_rng(0)
    agent.act((game := gofish_env.Game(rules, 0)).view(game.turn), rng)  # compiles
    seconds = []
    for game in (gofish_env.Game(rules, seed) for seed in range(games)):
        while not game.over:
            seat, view, start = game.turn, game.view(game.turn), time.process_time()
            game.step((other if seat else agent).act(view, rng))
            if seat == 0:
                seconds.append(time.process_time() - start)
    return np.array(seconds)


def gymnasium_steps() -> Work:
    """Return steps of one Gymnasium environment, against `random`."""
    env = gymnasium.make("gofish_env:GoFish-v0", opponents="random")
    pick = random.Random(0).choice
    env.reset(seed=0)

    def game() -> tuple[int, float]:
        info = env.reset()[1]
        seconds = 0.0
        steps = 0
        over = False
        while not over:
            action = pick(info["action_mask"].nonzero()[0])
            began = time.perf_counter()
            _, _, over, _, info = env.step(action)
            seconds += time.perf_counter() - began
            steps += 1
        return steps, seconds

    return game


def frames(env: Any) -> Work:
    """Return pictures of a PettingZoo environment, one after each step of its games."""
    pick = random.Random(0).choice
    env.reset(seed=0)

    def frame() -> tuple[int, float]:
        if any(env.terminations.values()):
            env.reset()
        env.step(pick(env.last()[0]["action_mask"].nonzero()[0]))
        began = time.perf_counter()
        env.render()
        return 1, time.perf_counter() - began

    return frame


def games(asks: int | None = 25, count: int = 200) -> list[Game]:
    """Return games of `classic` after some random asks, or with None at their end."""
    pick = random.Random(0).choice
    played = [Game(seed=seed) for seed in range(count)]
    for game in played:
        while not game.over and len(game.actions) != asks:
            game.step(pick(game.legal_actions()))
    return played


def on_new_views(call: Callable[[View], object]) -> Work:
    """Return calls on views that have just been made, whose making is not counted."""
    positions = games()
    return lambda: for_each(call, [game.view(game.turn) for game in positions])()


def views() -> Work:
    """Return the making of views."""
    return for_each(lambda game: game.view(0), games())


def copies() -> Work:
    """Return deep copies of games."""
    return for_each(copy.deepcopy, games())


def records_written() -> Work:
    """Return the writing of finished games as lines of JSON."""
    return for_each(lambda game: GameRecord.of(game).to_line(), games(None))


def records_read() -> Work:
    """Return the reading of such lines, which replays them."""
    return for_each(GameRecord.from_line, [GameRecord.of(game).to_line() for game in games(None)])


def single_decisions(name: str) -> Work:
    """Return an agent's choices, from one view at a time."""
    agent = load(name, Rules())
    rng = np.random.default_rng(0)
    return on_new_views(lambda view: agent.act(view, rng))


def beliefs(tight: bool) -> Work:
    """Return beliefs in `classic`, or late in four-player pairs with face-down books."""
    game = next(read_records(_TIGHT_POSITIONS)).game() if tight else games(count=1)[0]
    seeds = itertools.count()
    view = game.view(game.turn)
    return for_each(lambda _: hold_probabilities(view, np.random.default_rng(next(seeds))), [None])
