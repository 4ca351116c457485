"""What Stable-Baselines3's ordinary MLP learns from `sorted`, and from `summary`.

    python -m benchmarks.stock_mlp [RECIPE ...] [--seeds 3]

Each recipe is trained once for each seed, and then plays deals that no training or tuning has used.
The row `first action` is no network: it always plays action 0 of `sorted`, and so shows how much of
a result is owed to the order alone. The whole table takes about half an hour on one core.
"""

import argparse
import functools
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO

import gofish_env
from gofish_agents import FunctionAgent, Result, evaluate
from gofish_env import Rules
from gofish_train import make_vec_env

CLASSIC = Rules()
TEST_SEED = 7_000
"""Training seed `n` is measured on the deals of evaluation seed `TEST_SEED + n`."""


def with_defaults(observation: str, seed: int) -> MaskablePPO:
    """Train as a newcomer would, changing nothing in the library or the environment."""
    env = gymnasium.make("gofish_env:GoFish-v0", observation=observation)
    return MaskablePPO("MlpPolicy", env, seed=seed, device="cpu").learn(200_000)


def tuned(players: int, games: int, steps: int, observation: str, seed: int) -> MaskablePPO:
    """Train against `memory` with settings that were chosen for `sorted`, on other seeds."""
    envs = make_vec_env(
        players=players,
        num_envs=games,
        observation=observation,
        reward={"win": 0.5, "books": 0.15},
    )
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        policy_kwargs={"activation_fn": torch.nn.ReLU},
        n_steps=32,
        batch_size=1024,
        n_epochs=2,
        gamma=1.0,
        gae_lambda=0.3,  # most of what follows an ask is luck, so lean on the critic
        ent_coef=0.02,
        learning_rate=lambda remaining: 3e-3 * max(remaining, 0),
        seed=seed,
        device="cpu",
    )
    return model.learn(steps)


class EverySeat(gymnasium.Env[Any, Any]):
    """One learner takes every turn, as in PettingZoo's tutorial on masks with Stable-Baselines3.

    A step pays the seat that moved, and shows the seat that moves next. So the learner mistakes the
    other seats' later rewards for its own, unless `gamma` is 0.
    """

    def __init__(self, reward: str, observation: str) -> None:
        self.table = gofish_env.env(observation=observation, reward=reward)
        self.observation_space = self.table.observation_space("player_0")["observation"]
        self.action_space = self.table.action_space("player_0")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.table.reset(seed)
        return self._seen()["observation"], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        mover = self.table.agent_selection
        self.table.step(action)
        return (
            self._seen()["observation"],
            self.table.rewards[mover],
            self.table.game.over,
            False,
            {},
        )

    def action_masks(self) -> NDArray[np.int8]:
        return self._seen()["action_mask"]

    def _seen(self) -> dict[str, Any]:
        return self.table.observe(self.table.agent_selection)


def as_in_the_tutorial(reward: str, gamma: float, observation: str, seed: int) -> FunctionAgent:
    """Train by that tutorial's method, for its number of steps. Its own `gamma` is 0.99."""
    env = EverySeat(reward, observation)
    model = MaskablePPO("MlpPolicy", env, gamma=gamma, seed=seed, device="cpu").learn(20_480)

    def best_actions(observations: NDArray[np.float32], masks: NDArray[np.int8]) -> NDArray[Any]:
        actions, _ = model.predict(observations, action_masks=masks, deterministic=True)
        return np.eye(masks.shape[1])[actions]

    return FunctionAgent(best_actions, observation)


class Recipe(NamedTuple):
    """A `Recipe` is one way to train, and the table at which it is measured."""

    train: Callable[[str, int], MaskablePPO | FunctionAgent]
    opponents: tuple[str, ...]
    rules: Rules = CLASSIC


RECIPES = {
    "defaults": Recipe(with_defaults, ("random", "memory")),
    "tuned": Recipe(functools.partial(tuned, 2, 256, 2_000_000), ("memory",)),
    "four-players": Recipe(functools.partial(tuned, 4, 64, 500_000), ("memory",), Rules(players=4)),
    "tutorial": Recipe(functools.partial(as_in_the_tutorial, "win", 0.99), ("random",)),
    "tutorial-books": Recipe(functools.partial(as_in_the_tutorial, "books", 0.0), ("random",)),
}


def first_action(observations: NDArray[np.float32], masks: NDArray[np.int8]) -> NDArray[Any]:
    """Score the actions from the first down."""
    return np.broadcast_to(-np.arange(masks.shape[1]), masks.shape)


def report(recipe: str, player: str, agents: list[Any], games: int) -> None:
    """Print a row for each opponent. The interval is for the games, and leaves out the seeds."""
    rules = RECIPES[recipe].rules
    for opponent in RECIPES[recipe].opponents:
        results: list[Result] = [
            evaluate(agent, opponent, rules, games, seed=TEST_SEED + seed)
            for seed, agent in enumerate(agents)
        ]
        mean = statistics.mean(result.win_share for result in results)
        margins = [(result.ci95[1] - result.ci95[0]) / 2 for result in results]
        margin = float(np.linalg.norm(margins)) / len(results)
        each = ", ".join(f"{100 * result.win_share:.1f}" for result in results)
        cells = (recipe, player, opponent, f"{100 * mean:.1f} ± {100 * margin:.1f}", each)
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", help=f"any of {', '.join(RECIPES)}; by default all")
    parser.add_argument("--observations", nargs="+", default=["sorted", "summary"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--games", type=int, default=10_000, help="for each seed and opponent")
    args = parser.parse_args()
    if unknown := sorted(set(args.recipes) - set(RECIPES)):
        parser.error(f"unknown recipe {unknown[0]}")

    torch.set_num_threads(1)
    print("| recipe | player | against | mean win share, % | each seed |\n|---|---|---|---|---|")
    for name in args.recipes or RECIPES:
        untrained = FunctionAgent(first_action, "sorted")
        report(name, "first action", [untrained] * args.seeds, args.games)
        for observation in args.observations:
            models = [RECIPES[name].train(observation, seed) for seed in range(args.seeds)]
            report(name, observation, models, args.games)


if __name__ == "__main__":
    main()
