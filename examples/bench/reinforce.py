"""An algorithm for `gofish bench`, in NumPy alone: REINFORCE with a linear policy.

gofish bench quick --algorithm examples/bench/reinforce.py:train
"""

import numpy as np
from numpy.typing import NDArray

from gofish_agents import FunctionAgent
from gofish_train.bench import Task

Floats = NDArray[np.float32]
ENVS, ROLLOUT = 256, 16


def train(
    task: Task, seed: int, budget: int, learning_rate: float = 0.05, discount: float = 0.7
) -> FunctionAgent:
    rng = np.random.default_rng(seed)
    envs = task.make_vec_env(ENVS, {"win": 0.5, "books": 0.15}, autoreset_mode="same_step")
    weights = np.zeros((task.layout.size, task.rules.num_actions), np.float32)
    squares = np.zeros_like(weights)

    def agent() -> FunctionAgent:
        frozen = weights.copy()
        # Exploitability punishes a predictable player, so in self-play the agent samples.
        return FunctionAgent(lambda seen, _: seen @ frozen, task.layout.name, sample=task.self_play)

    task.watch(agent)
    seen, info = envs.reset()
    while task.steps_left >= ENVS * ROLLOUT:
        if task.self_play:
            envs.set_opponents(agent())
        steps = []
        for _ in range(ROLLOUT):
            logits = np.where(info["action_mask"], seen @ weights, -np.inf)
            actions = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
            slopes = np.eye(task.rules.num_actions)[actions] - softmax(logits)
            after, rewards, ended, _truncated, info = envs.step(actions)
            steps.append((seen, slopes, rewards, ended))
            seen = after

        gradient, returns = np.zeros_like(weights), np.zeros(ENVS)
        for before, slopes, rewards, ended in reversed(steps):
            returns = rewards + discount * returns * ~ended
            gradient += before.T @ (slopes * (returns - returns.mean())[:, None])
        squares += 0.1 * (gradient**2 - squares)
        weights += learning_rate * task.steps_left / budget * gradient / (np.sqrt(squares) + 1e-8)
    return agent()


def softmax(logits: Floats) -> Floats:
    probs = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(probs / probs.sum(axis=1, keepdims=True))
