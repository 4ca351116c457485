"""The native vector environment, against Gymnasium's own `SyncVectorEnv` of single games."""

import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

from gofish_agents.envs import learner_step
from gofish_agents.envs.vector_env import GoFishVectorEnv
from gofish_env import GoFishError, IllegalActionError
from tests.policies import random_policy
from tests.variants import bad_batches, legal_choice, plain

pytestmark = pytest.mark.filterwarnings("ignore:an illegal action forfeited")
every_mode = pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.value)


def make(count=4, **keywords):
    return gymnasium.make_vec("gofish_env:GoFish-v0", num_envs=count, **keywords)


def played(envs, steps):
    masks = envs.unwrapped.action_masks
    return [envs.step(legal_choice(masks(), number)) for number in range(steps)]


def until_an_ending(envs):
    while not (step := played(envs, 1)[0])[2].any():
        pass
    return step


def check_info(ours, theirs):
    """Whatever Gymnasium's own would report is in ours, for the same environments."""
    for key in (key for key in theirs if not key.startswith("_")):
        where = theirs[f"_{key}"]
        if key == "final_info":
            check_info(ours[key], theirs[key])
        elif key != "illegal_action" or "final_info" not in theirs:
            assert (np.stack(ours[key][where]) == np.stack(theirs[key][where])).all(), key
        assert (ours[f"_{key}"] >= where).all()
        if key == "final_obs":
            assert plain(ours[key]) == plain(theirs[key])
        if key in ("final_obs", "final_info"):
            assert (ours[f"_{key}"] == where).all()


@every_mode
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"on_illegal": "random"},
        {"max_episode_steps": 2},
        {"max_episode_steps": 2, "copy": False},
    ],
    ids=str,
)
def test_each_autoreset_mode_matches_gymnasiums_own(mode, more):
    more = more | {"on_illegal": "forfeit"}
    keywords = {"rules": "small", "players": 3, "reward": "books", "hidden_hands": True}
    keywords |= {"opponents": {"random": 1, "memory": 2}, **more}
    ours = make(autoreset_mode=mode, **keywords)
    theirs = make(vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **keywords)
    assert type(ours) is GoFishVectorEnv
    assert ours.metadata["autoreset_mode"] == ours.autoreset_mode == mode
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )

    def both(method, *arguments, **options):
        *mine, info = getattr(ours, method)(*arguments, **options)
        *expected, their_info = getattr(theirs, method)(*arguments, **options)
        assert plain(mine) == plain(expected)
        check_info(info, their_info)
        return mine

    both("reset", seed=[5, 3, 8, 1])
    games = 0
    for number in range(80):
        actions = legal_choice(ours.action_masks(), number)
        actions[0] = number % 8
        terminated = np.logical_or(*both("step", actions)[2:])
        games += terminated.sum()
        if mode == AutoresetMode.DISABLED and terminated.any():
            both("reset", options={"reset_mask": terminated})
    assert games > 30


@pytest.mark.parametrize("spelling", ["same_step", "SameStep", AutoresetMode.SAME_STEP])
def test_the_mode_is_a_plain_keyword(spelling):
    assert make(autoreset_mode=spelling).metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
    assert make().metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP


def test_under_next_step_the_action_after_an_ending_is_ignored():
    envs = make(rules="tiny", on_illegal="raise")
    envs.reset(seed=0)
    ended = until_an_ending(envs)[2]
    actions = np.where(ended, -77, legal_choice(envs.action_masks(), 0))
    _, rewards, terminated, _, info = envs.step(actions)
    assert not rewards[ended].any()
    assert not terminated[ended].any()
    assert info["action_mask"][ended].any(axis=1).all()


def test_without_autoreset_a_finished_game_waits_and_is_paid_once():
    envs = make(16, autoreset_mode="disabled", on_illegal="raise")
    envs.reset(seed=0)
    over, reports, steps = np.zeros(16, bool), 0, 0
    while not over.all():
        _, rewards, terminated, _, info = played(envs, 1)[0]
        assert not terminated[over].any()
        assert (abs(rewards) == terminated).all()
        over, reports, steps = over | terminated, reports + info["_win_share"], steps + over.any()
    assert (reports == 1).all()
    assert steps > 2
    with pytest.raises(GoFishError, match=r"call reset\(\)"):
        played(envs, 1)


def test_without_autoreset_a_truncated_game_is_reported_once():
    envs = make(2, autoreset_mode="disabled", max_episode_steps=3)
    envs.reset(seed=0)
    played(envs, 1)
    envs.reset(options={"reset_mask": np.array([False, True])})
    flags = [(step[2].tolist(), step[3].tolist()) for step in played(envs, 3)]
    assert flags == [([False] * 2, cut) for cut in ([False] * 2, [True, False], [False, True])]


def test_without_autoreset_each_episode_is_counted_once():
    envs = wrappers.RecordEpisodeStatistics(make(16, autoreset_mode="disabled"))
    envs.reset(seed=0)
    while envs.unwrapped.action_masks().any():
        played(envs, 1)
    assert envs.episode_count == 16
    assert set(envs.return_queue) == {-1, 1}


def test_call_and_get_attr_answer_as_gymnasiums_own_do():
    ours, theirs = (make(vectorization_mode=mode, render_mode="ansi") for mode in (None, "sync"))
    ours.reset(seed=[0, 1, 2, 3]), theirs.reset(seed=0)
    for name in ("rules", "layout", "render_mode", "action_space", "observation_space", "render"):
        assert ours.get_attr(name) == theirs.get_attr(name)
    assert ours.call("set_opponents", "random") == theirs.call("set_opponents", "random")
    assert plain(ours.call("action_masks")) == plain(theirs.call("action_masks"))
    with pytest.raises(AttributeError, match="no 'fly'"):
        ours.call("fly")
    with pytest.raises(GoFishError, match="use set_opponents"):
        ours.set_attr("opponents", "random")


def test_gymnasiums_episode_statistics_add_up_to_the_results():
    envs = wrappers.RecordEpisodeStatistics(make(rules="tiny"))
    envs.reset(seed=0)
    endings = [info for *_, info in played(envs, 40) if "episode" in info]
    assert len(endings) > 10
    for info in endings:
        ended = info["_episode"]
        assert (info["episode"]["r"][ended] == 2 * info["win_share"][ended] - 1).all()


@every_mode
@pytest.mark.parametrize("on_illegal", ["raise", "forfeit", "random"])
def test_one_bad_action_leaves_the_whole_batch_unmoved(mode, on_illegal):
    envs, twin = (make(autoreset_mode=mode, on_illegal=on_illegal, threads=n) for n in (2, 1))
    masks = envs.reset(seed=0)[1]["action_mask"]
    twin.reset(seed=0)
    good = legal_choice(masks, 0)
    for actions in bad_batches(good):
        with pytest.raises(IllegalActionError):
            envs.step(actions)
    if on_illegal == "raise":
        with pytest.raises(IllegalActionError, match=r"environment 3: action \d+ is illegal"):
            envs.step([*good[:-1], masks[-1].argmin()])
    for bad in ({"decks": [list(range(52))]}, {"dealer": [0]}, {"reset_mask": [1, 0, 0, 1]}):
        with pytest.raises(GoFishError):
            envs.reset(seed=1, options=bad)
    assert plain(played(envs, 8)) == plain(played(twin, 8))


def test_stepping_before_reset_is_refused():
    with pytest.raises(GoFishError, match=r"call reset\(\) first"):
        make().step([0] * 4)


def arrays_in(value):
    if isinstance(value, np.ndarray) and value.dtype != object:
        return [value]
    parts = value.values() if isinstance(value, dict) else () if value is None else value
    return [array for part in parts for array in arrays_in(part)]


def test_successive_steps_share_no_arrays_unless_copy_is_off():
    keywords = {"rules": "tiny", "autoreset_mode": "same_step", "hidden_hands": True}
    envs, reusing = make(**keywords), make(**keywords, copy=False)
    envs.reset(seed=0)
    reusing.reset(seed=0)
    steps = played(envs, 12)
    for first, second in itertools.pairwise(map(arrays_in, steps)):
        assert not any(np.shares_memory(*pair) for pair in itertools.product(first, second))
    reused = played(reusing, 12)
    assert reused[0][0] is reused[-1][0]
    assert plain(reused[-1]) == plain(steps[-1])


def test_the_true_hands_are_in_the_info_only_on_request():
    assert "hidden_hands" not in make().reset(seed=0)[1]
    envs = make(players=3, hidden_hands=True, autoreset_mode="same_step")
    envs.reset(seed=0)
    for seen, *_, info in played(envs, 60):
        blocks = envs.layout.split(seen)
        assert (info["hidden_hands"][:, 0] == blocks["hand"]).all()
        assert np.allclose(info["hidden_hands"].sum(axis=2) * 4, blocks["hand_sizes"] * 52)


def test_a_step_against_compiled_opponents_is_one_compiled_call(monkeypatch):
    opponents = {"expert": 1, "memory": 1, random_policy("tiny"): 1}
    envs, calls = make(64, rules="tiny", opponents=opponents), []
    envs.reset(seed=0)
    advance = learner_step.ADVANCE[True]
    monkeypatch.setitem(learner_step.ADVANCE, True, lambda *job: calls.append(1) or advance(*job))
    assert sum(step[2].sum() for step in played(envs, 20)) > 64
    assert len(calls) == 20
