"""Each piece of our work, and the peer's work that it is timed beside."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pettingzoo

import gofish_env
from benchmarks import peers, workloads
from benchmarks.timing import Work
from gofish_env import Rules

_LEDUC = "classic/leduc_holdem-v4"


class Comparison(NamedTuple):
    """A comparison names two pieces of work, and can make each. Both count in the same unit."""

    name: str
    ours: Callable[[], Work]
    peer_name: str
    peer: Callable[[], Work]
    most_rounds: int = 1000


def _headlines(players: int) -> list[Comparison]:
    return [
        Comparison(
            f"games of `random` in `evaluate`, {players} players",
            partial(workloads.whole_games, players, 100_000),
            "OpenSpiel's C++ `evaluate_bots`",
            partial(peers.open_spiel_games, players),
        ),
        Comparison(
            f"`VectorEnv` steps of 1,024 games, {players} players",
            partial(workloads.vector_steps, players=players),
            "OpenSpiel's Python loop, with tensors",
            partial(peers.open_spiel_decisions, players),
        ),
        Comparison(
            f"AEC steps, {players} players",
            lambda: workloads.aec_steps(gofish_env.env(players=players)),
            "PettingZoo's `leduc_holdem`",
            lambda: workloads.aec_steps(pettingzoo.make("aec", _LEDUC)),
        ),
    ]


HEADLINES = [
    *_headlines(2),
    *_headlines(4),
    Comparison(
        "games in `evaluate` on two threads",
        partial(workloads.whole_games, 2, threads=2),
        "one thread",
        partial(workloads.whole_games, 2),
    ),
]

_IN_A_LARGE_BATCH = "one among 1,024 games"
_A_VIEW = ("making the view", workloads.views)
_A_GAME = ("playing it in `evaluate`", partial(workloads.whole_games, 2, 50_000))

INTERFACES = [
    Comparison(
        "a Gymnasium step",
        workloads.gymnasium_steps,
        "an AEC step",
        lambda: workloads.aec_steps(gofish_env.env()),
    ),
    Comparison(
        "a `VectorEnv` step, for each of 8 games",
        partial(workloads.vector_steps, 8),
        _IN_A_LARGE_BATCH,
        workloads.vector_steps,
    ),
    Comparison(
        "a `VecEnv` step, for each of 8 games",
        partial(workloads.steps_against, "random", num_envs=8),
        _IN_A_LARGE_BATCH,
        partial(workloads.steps_against, "random"),
    ),
    Comparison(
        "`champion.act(view)`",
        partial(workloads.single_decisions, "champion-v2"),
        _IN_A_LARGE_BATCH,
        partial(workloads.decisions, "champion-v2", Rules()),
    ),
    Comparison(
        "`view.events`", partial(workloads.on_new_views, lambda view: view.events), *_A_VIEW
    ),
    Comparison("`view.text()`", partial(workloads.on_new_views, gofish_env.View.text), *_A_VIEW),
    Comparison("`copy.deepcopy(game)`", workloads.copies, "OpenSpiel's `clone`", peers.clones),
    Comparison("writing a game's record", workloads.records_written, *_A_GAME),
    Comparison("reading a game's record", workloads.records_read, *_A_GAME),
    Comparison(
        "a game through our OpenSpiel adapter",
        partial(peers.python_games, ours=True),
        "OpenSpiel's own `go_fish`",
        partial(peers.python_games, ours=False),
    ),
    Comparison(
        "an `rgb_array` frame",
        lambda: workloads.frames(gofish_env.env(render_mode="rgb_array")),
        "one of `leduc_holdem`",
        lambda: workloads.frames(pettingzoo.make("aec", _LEDUC, render_mode="rgb_array")),
    ),
    Comparison(
        "beliefs, late in four-player pairs with face-down books",
        partial(workloads.beliefs, tight=True),
        "beliefs in `classic`",
        partial(workloads.beliefs, tight=False),
        most_rounds=3,
    ),
]

OURS = {comparison.name: comparison.ours for comparison in (*HEADLINES, *INTERFACES)}
