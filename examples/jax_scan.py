"""Step a batch of games from inside `jax.lax.scan`, with a JAX policy. Needs `pip install jax`.

python examples/jax_scan.py [GAMES]
"""

import sys
import time

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

import gofish_agents

GAMES, STEPS = int(sys.argv[1]) if sys.argv[1:] else 4096, 200

envs = gymnasium.make_vec("gofish_env:GoFish-v0", GAMES, opponents="memory", on_illegal="raise")
observations, info = envs.reset(seed=0)
first = observations, info["action_mask"].astype(bool), np.zeros(GAMES, np.float32)
shapes = tuple(jax.ShapeDtypeStruct(one.shape, one.dtype) for one in first)


def step(actions):
    observations, rewards, _, _, info = envs.step(np.asarray(actions))
    return observations, info["action_mask"].astype(bool), rewards.astype(np.float32)


@jax.jit
def logits(weights, observations, masks):
    return jnp.where(masks, observations @ weights, -jnp.inf)


@jax.jit
def rollout(weights, seen, key):
    def one_step(seen, key):
        actions = jax.random.categorical(key, logits(weights, *seen))
        observations, masks, rewards = io_callback(step, shapes, actions, ordered=True)
        return (observations, masks), (actions, rewards)

    return jax.lax.scan(one_step, seen, jax.random.split(key, STEPS))


keys = jax.random.split(jax.random.key(0), 3)
weights = jax.random.normal(keys[0], (first[0].shape[1], first[1].shape[1]))
seen, _ = jax.block_until_ready(rollout(weights, first[:2], keys[1]))  # this call compiles
start = time.perf_counter()
seen, (actions, rewards) = jax.block_until_ready(rollout(weights, seen, keys[2]))
print(f"{actions.size / (time.perf_counter() - start):,.0f} steps a second")

# With batch_size every call has one shape, so JAX compiles `logits` once.
agent = gofish_agents.FunctionAgent(
    lambda *seen: logits(weights, *seen), name="linear", batch_size=256
)
print(gofish_agents.evaluate(agent, vs="random", games=1000))
