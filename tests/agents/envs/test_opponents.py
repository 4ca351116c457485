"""Who sits opposite a learner: lists, pools, swaps, and agents written in Python."""

from collections import Counter

import gymnasium
import numpy as np
import pytest

from gofish_agents import Agent, Pool, choose, evaluate, load
from gofish_env import Game, GoFishError, IllegalActionError
from tests.policies import random_policy
from tests.variants import NOT_ACTIONS, legal_choice, plain


class Witness(Agent):
    """Writes down each seat that it plays, by the hand first dealt to that seat."""

    def __init__(self):
        self.games, self.seats = set(), set()

    def for_game(self):
        return self

    def act(self, view, rng):
        self.games.add((view.seat, view.events[view.seat].cards))
        self.seats.add(view.seat)
        return view.legal_actions()[-1]


def played(envs, steps):
    return [envs.step(legal_choice(envs.action_masks(), number)) for number in range(steps)]


def test_a_list_of_opponents_sits_clockwise_from_the_learner():
    opponents = [Witness(), Witness(), Witness()]
    env = gymnasium.make("GoFish-v0", players=4, seat=2, opponents=opponents)
    env.reset(seed=0)
    played(env, 8)
    assert [opponent.seats for opponent in opponents] == [{3}, {0}, {1}]


@pytest.mark.parametrize("mixed", [True, False])
def test_a_pool_is_drawn_by_weight_for_each_game(mixed):
    rare, common, absent = Witness(), Witness(), Witness()
    pool = Pool({rare: 1, absent: 0, common: 3}, mixed=mixed)
    env = gymnasium.make("GoFish-v0", players=3, seat=2, opponents=pool)
    tables = Counter()
    for game in range(600):
        rare.seats, common.seats = set(), set()
        env.reset(seed=None if game else 0)
        assert sorted([*rare.seats, *common.seats]) == [0, 1]
        tables[len(rare.seats)] += 1 / 600
    expected = [9 / 16, 6 / 16, 1 / 16] if mixed else [3 / 4, 0, 1 / 4]
    assert [tables[count] for count in range(3)] == pytest.approx(expected, abs=0.06)
    assert not absent.games


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_swapped_opponents_take_over_between_games_and_never_within_one(mode):
    first, second, third = Witness(), Witness(), Witness()
    envs = gymnasium.make_vec("GoFish-v0", 6, seat=1, opponents=first, autoreset_mode=mode)
    envs.reset(seed=0)
    played(envs, 3)
    envs.set_opponents(second)
    envs.set_opponents({third: 1})
    endings = sum(step[2] for step in played(envs, 70))
    assert endings.min() >= 1
    assert (len(first.games), len(second.games)) == (6, 0)
    assert len(third.games) >= 6
    assert not first.games & third.games


def test_swapping_compiled_opponents_changes_the_next_game_only():
    env, old = gymnasium.make("GoFish-v0"), gymnasium.make("GoFish-v0")
    new = gymnasium.make("GoFish-v0", opponents=random_policy())
    for one in (env, old, new):
        one.reset(seed=0)
    env.set_opponents(random_policy())
    assert plain(played(env, 10)) == plain(played(old, 10))
    assert plain([env.reset(), played(env, 10)]) == plain([new.reset(), played(new, 10)])


def test_an_agent_in_python_swapped_in_for_a_bot_sees_its_whole_game():
    class Historian:
        turns = 0
        thread_safe = True

        def act(self, view, rng):
            self.turns += 1
            assert [event.kind for event in view.events[:2]] == ["deal", "deal"]
            return view.legal_actions()[0]

    keywords = {"observation": "history", "history_length": 3}
    envs, twin = (gymnasium.make_vec("GoFish-v0", 4, **keywords) for _ in range(2))
    for one in (envs, twin):
        one.reset(seed=0)
        played(one, 5)
    envs.set_opponents(historian := Historian())
    assert plain(played(envs, 3)) == plain(played(twin, 3))
    played(envs, 50)
    assert historian.turns > 20


@pytest.mark.parametrize(
    "opponents",
    ["memroy", [], ["random"] * 2, {}, {"random": 0}, {"random": -1}, {"random": "x"}, object()],
    ids=lambda value: repr(value)[:14],
)
def test_bad_opponents_are_refused_and_the_old_ones_stay(opponents):
    env, twin = gymnasium.make("GoFish-v0"), gymnasium.make("GoFish-v0")
    with pytest.raises(GoFishError):
        env.set_opponents(opponents)
    assert plain([env.reset(seed=0), played(env, 9)]) == plain(
        [twin.reset(seed=0), played(twin, 9)]
    )


def test_a_policy_file_sits_as_an_opponent_unless_it_does_not_fit(tmp_path):
    random_policy().save(tmp_path / "policy.safetensors")
    envs = [gymnasium.make("GoFish-v0", opponents=one) for one in (str(tmp_path), random_policy())]
    from_file, made = (plain([env.reset(seed=0), played(env, 9)]) for env in envs)
    assert from_file == made
    with pytest.raises(GoFishError, match="ask=rank"):
        gymnasium.make_vec("GoFish-v0", 2, ask="card", opponents={str(tmp_path): 1})


def test_an_agent_that_keeps_state_gets_a_fresh_one_for_each_seat_of_each_game():
    class Counting(Agent):
        def __init__(self):
            self.asks = 0

        def for_game(self):
            return Counting()

        def act(self, view, rng):
            mine = [
                event for event in view.events if (event.kind, event.seat) == ("ask", view.seat)
            ]
            assert self.asks == len(mine)
            self.asks += 1
            return view.legal_actions()[0]

    envs = gymnasium.make_vec("GoFish-v0", 3, rules="small", players=3, opponents=Counting())
    for _ in range(2):
        envs.reset(seed=0)
        assert sum(step[2].sum() for step in played(envs, 25)) > 6
    assert evaluate(Counting(), Counting(), "small", games=80).games == 80


class Wrong:
    def __init__(self, answer):
        self.answer = answer

    def act(self, view, rng):
        return view.action_mask().argmin() if self.answer is ... else self.answer


@pytest.mark.parametrize("answer", [..., *NOT_ACTIONS], ids=repr)
def test_a_custom_bots_bad_answer_is_refused_wherever_it_plays(answer):
    envs = gymnasium.make_vec("GoFish-v0", 3, seat=1, opponents=Wrong(answer))
    for call in (
        lambda: evaluate("random", Wrong(answer), games=4),
        lambda: choose(load(Wrong(answer)), Game(seed=0), np.random.default_rng(0)),
        lambda: envs.reset(seed=0),
    ):
        with pytest.raises(IllegalActionError, match="agent Wrong: "):
            call()
    with pytest.raises(GoFishError, match=r"call reset\(\)"):
        envs.step([0] * 3)
    envs.set_opponents("memory")
    assert plain(envs.reset(seed=0)) == plain(
        gymnasium.make_vec("GoFish-v0", 3, seat=1).reset(seed=0)
    )


@pytest.mark.parametrize(
    "spoil", [lambda good: good[1:], lambda good: None, lambda good: [good] * 4]
)
def test_a_custom_bots_bad_batch_is_refused(spoil):
    class Batched(Witness):
        def act_batch(self, views, rngs):
            return spoil(super().act_batch(views, rngs))

    with pytest.raises(IllegalActionError, match="agent Batched: "):
        gymnasium.make_vec("GoFish-v0", 4, seat=1, opponents=Batched()).reset(seed=0)
