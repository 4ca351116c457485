"""Step the vector environment across many rules, with every array access checked.

    NUMBA_BOUNDSCHECK=1 python benchmarks/soak.py --steps 100000000

Each round draws rules, an observation, a reward, opponents and an autoreset mode at random. It
fails on any access out of bounds, any number out of range, or memory that keeps growing.
"""

import argparse
import contextlib
import random
import sys
from typing import Any

import numpy as np
import psutil

from gofish_agents import Policy, Pool
from gofish_agents.envs.vector_env import GoFishVectorEnv
from gofish_agents.neural.networks import Network
from gofish_env import Batch, GoFishError, Layout, Rules
from gofish_env.jit import simd
from gofish_env.jit.decorators import Array, Record, jit, jit_inline
from gofish_env.observations.registry import OBSERVATIONS

ENVS, STEPS = 256, 400
"""One round's size."""

MOST_GROWTH_MB = 16
BOTS = ("random", "greedy", "memory", "memory:recall=0.5", "counter", "expert", "cheater")


@jit_inline
def _read_field(record: Record, index: int) -> int:
    return int(record.cells[index])


@jit
def _access(way: int, floats: Array, records: Array, index: int) -> float:
    if way == 0:
        return float(floats[index])
    if way == 1:
        floats[index] = 1
    elif way == 2:
        return float(_read_field(records[0], index))
    elif way == 3:
        simd.store(floats, index - 2, simd.splat(1), 3)
    else:
        return float(simd.total(simd.load(floats, index - 15)))
    return 0.0


def unchecked_accesses() -> list[tuple[int, int]]:
    """Step just outside an array in each way that our compiled code can, and list what got by.

    The arrays are slices of larger ones, so the accesses are harmless where nothing checks them.
    """
    floats, records = np.zeros(96, np.float32)[32:64], np.zeros(3, [("cells", "i8", 32)])[1:]
    missed = []
    for way, index in [*((way, 32) for way in range(5)), (0, -1), (2, -1)]:
        with contextlib.suppress(IndexError):
            _access(way, floats, records, index)
            missed.append((way, index))
    return missed


def random_rules(rng: random.Random) -> Rules:
    if rng.random() < 0.25:
        return Rules.preset(rng.choice(["classic", "pairs"]), players=rng.randint(2, 6))
    flags = ("must_hold", "lucky_draw_again", "show_draws", "books_face_up")
    while True:
        with contextlib.suppress(GoFishError):
            return Rules().replace(
                players=rng.randint(2, 6),
                book_size=rng.randint(2, 4),
                hand_size=rng.choice([None, rng.randint(1, 4), rng.randint(1, 26)]),
                ask=rng.choice(["rank", "card"]),
                refill=rng.choice([0, 1, rng.randint(0, 52)]),
                refill_when=rng.choice(["own_turn", "at_once"]),
                turn_passes_to=rng.choice(["left", "asked"]),
                ends=rng.choice(["all_books", "all_books", "first_out"]),
                stall_limit=rng.choice([200, rng.randint(1, 40)]),
                ranks=rng.choice([13, rng.randint(2, 13)]),
                suits=rng.randint(2, 4),
                **{flag: rng.random() < 0.5 for flag in flags},
            )


def random_policy(rules: Rules, rng: random.Random) -> Policy:
    layout = Layout(rules, rng.choice(["hand", "summary"]))
    network = Network(rng.choice(["shared", "flat"]), (rng.randint(1, 40),) * rng.randint(1, 2))
    numbers = np.random.default_rng(rng.getrandbits(32))
    shapes = network.shapes(layout).items()
    weights = {name: numbers.standard_normal(shape, np.float32) for name, shape in shapes}
    return Policy(network, weights, layout, sample=rng.random() < 0.5)


def play_round(seed: int) -> tuple[int, int]:
    """Play one seed's round, and return the vector environment's steps and finished games."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    rules, observation = random_rules(rng), rng.choice(["summary", *OBSERVATIONS.short_names()])
    shared: dict[str, Any] = {
        "observation": observation,
        "history_length": rng.randint(1, 9) if observation == "history" else None,
        "reward": rng.choice(["win", "books", {"win": 0.5, "books": 0.15}]),
        "threads": rng.choice([1, 1, 1, 3]),
    }
    mode = rng.choice(["next_step", "same_step", "disabled"])
    on_illegal = rng.choice(["raise", "forfeit", "random"])
    pool = Pool([*((bot, 1) for bot in BOTS), (random_policy(rules, rng), 0.3)])

    def choose(masks: Array, lawful: bool) -> Array:
        keys = numbers.integers(1, 256, masks.shape, np.uint8)
        keys[0 if lawful else 4 :] *= masks.view(np.uint8)[0 if lawful else 4 :]
        return keys.argmax(axis=1)

    batch = Batch(rules, 16, seed, **shared)
    step = batch.observe()
    for _ in range(STEPS // 4):
        step = batch.step(choose(step.action_mask, True))
        check(seed, step.observation, batch.hidden_hands())
    envs = GoFishVectorEnv(
        ENVS, rules, opponents=pool, autoreset_mode=mode, on_illegal=on_illegal, **shared
    )
    games, (_, info) = 0, envs.reset(seed=seed)
    for number in range(STEPS):
        actions = choose(info["action_mask"], on_illegal == "raise")
        seen, rewards, ended, _, info = envs.step(actions)
        games += int(ended.sum())
        check(seed, seen, abs(rewards) / (2 * rules.num_books))
        if mode == "disabled" and ended.any():
            _, info = envs.reset(options={"reset_mask": ended})
        if number == STEPS // 2:
            envs.set_opponents([rng.choice(BOTS) for _ in range(rules.players - 1)])
    return ENVS * STEPS, games


def check(seed: int, *arrays: Array) -> None:
    if not all(0 <= values.min() <= values.max() <= 1 for values in arrays):
        raise AssertionError(f"round {seed}: a number is out of range")


def soak(total: int) -> None:
    steps = games = rounds = unplayable = 0
    memory: list[float] = []
    while steps < total:
        try:
            stepped, finished = play_round(rounds + unplayable)
        except GoFishError as error:
            if "no ask to make" not in str(error):
                raise
            unplayable += 1
            continue
        steps, games, rounds = steps + stepped, games + finished, rounds + 1
        memory.append(psutil.Process().memory_info().rss / 2**20)
        if rounds % 100 == 0:
            print(f"{steps:,} steps, {memory[-1]:.0f} MB in use", file=sys.stderr)
    tenth = 1 + rounds // 10
    early, late = max(memory[:tenth]), max(memory[-tenth:])
    print(f"No fault in {steps:,} steps and {games:,} games, in {rounds:,} rounds.")
    print(f"{unplayable} more rounds were refused, because a seat never had an ask to make.")
    print(
        f"Most memory: {early:.0f} MB in the first tenth of the rounds, {late:.0f} MB in the last."
    )
    if late - early > MOST_GROWTH_MB:
        sys.exit("Memory grew.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=100_000_000, help="rounded up to whole rounds")
    steps = parser.parse_args().steps
    if unchecked_accesses():
        sys.exit("Bounds are not being checked: set NUMBA_BOUNDSCHECK=1.")
    soak(steps)


if __name__ == "__main__":
    main()
