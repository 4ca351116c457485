"""OpenSpiel's work that is timed beside ours, through its own public interface."""

import itertools
import random
from typing import Any

import pyspiel

from benchmarks.timing import Work, for_each, timed
from gofish_env import Rules


def _open_spiel(players: int) -> Any:
    dealt = Rules(players=players).cards_each
    return pyspiel.load_game("go_fish", {"players": players, "initial_cards": dealt})


def open_spiel_games(players: int) -> Work:
    """Return whole games of random bots, played in C++."""
    game, seeds = _open_spiel(players), itertools.count()
    bots = [pyspiel.make_uniform_random_bot(seat, seat) for seat in range(players)]

    def play() -> int:
        for _ in range(100):
            pyspiel.evaluate_bots(game.new_initial_state(), bots, next(seeds))
        return 100

    return timed(play)


def open_spiel_decisions(players: int) -> Work:
    """Return decisions from Python, each with its tensor, its legal actions and any chance."""
    game = _open_spiel(players)
    rng = random.Random(0)
    return timed(lambda: _play(game, rng, observe=True)[1])


def open_spiel_ppo(games: int, epochs: int) -> Work:
    """Return steps of its PPO. That has one seat, so a random player makes the other's asks."""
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


def _play(
    game: Any, rng: random.Random, asks: int | None = None, observe: bool = False
) -> tuple[Any, int]:
    """Play at random from Python, and return the state and the number of asks made."""
    state = game.new_initial_state()
    made = 0
    while not state.is_terminal() and made != asks:
        if state.is_chance_node():
            state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
        else:
            if observe:
                state.observation_tensor()
            state.apply_action(rng.choice(state.legal_actions()))
            made += 1
    return state, made


def python_games(ours: bool) -> Work:
    """Return whole games from Python, in our OpenSpiel game or in its own."""
    from gofish_env.openspiel import GoFishGame

    game = GoFishGame() if ours else _open_spiel(2)
    return for_each(lambda rng: _play(game, rng), [random.Random(0)] * 10)


def clones() -> Work:
    """Return clones of its states after 25 asks."""
    rng = random.Random(0)
    return for_each(pyspiel.State.clone, [_play(_open_spiel(2), rng, 25)[0] for _ in range(200)])
