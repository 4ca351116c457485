import types
from pathlib import Path

import numpy as np
import pytest

from gofish_env import GoFishError, Layout, Rules
from gofish_train import PPO, Algorithm, Config, Learner

RULES = Rules.preset("small", players=3)


def played(**settings):
    """A first rollout of random play, without the rows for waiting moves."""
    kept = []

    class Random(PPO):
        def act(self, positions):
            return (positions.masks * (1 + self.rng.random(positions.masks.shape))).argmax(axis=1)

        def update(self, rollout):
            kept.append(rollout)

    learner = Learner(Config(**{"algorithm": Random, "rules": RULES} | settings))
    outcome = learner.improve()
    arrays = {key: one[-32:] for key, one in vars(kept[0]).items() if isinstance(one, np.ndarray)}
    league = learner.rulesets.fixed[0].league
    return types.SimpleNamespace(**arrays), (outcome.games, outcome.wins), league


@pytest.mark.parametrize(("weight", "alone"), [(3, 6), (1e-6, 1), (1e6, 7)])
def test_self_gets_its_share_of_the_games_and_neither_side_gets_none(weight, alone):
    rollout, _, _ = played(opponents={"self": weight, "memory": 1}, num_envs=8)
    assert [len(set(seats)) for seats in rollout.seats.T] == [3] * alone + [1] * (8 - alone)


def test_a_stall_costs_the_seat_that_moves_in_proportion_to_its_count():
    free, costly = (played(opponents="self", num_envs=8, stall_cost=cost)[0] for cost in (0, 2))
    stall = Layout(RULES).split(free.observations)["stall"].reshape(*free.seats.shape, 1)
    assert stall.any()
    moved = np.eye(3)[free.seats]
    np.testing.assert_allclose(free.rewards - costly.rewards, 2 * stall * moved, atol=1e-6)


def test_in_a_mix_every_seat_is_paid_and_only_games_against_others_are_counted():
    settings = {"opponents": ["self", "memory"], "num_envs": 32, "reward": "win"}
    rollout, (games, wins), league = played(rules=RULES.replace(hand_size=2, ranks=9), **settings)
    own, others = rollout.rewards[:, :16], rollout.rewards[:, 16:]
    assert own.any(axis=(0, 1)).all()
    assert abs(own.sum(axis=2)).max() < 1e-6
    assert not rollout.rewards[~rollout.terminated].any()
    assert not others[..., 1:].any()
    assert games == rollout.terminated[:, 16:].sum() == league.standings["memory-v0"].games
    returns = others[..., 0][rollout.terminated[:, 16:]]
    assert wins == pytest.approx(np.where(returns == 0, 1 / 3, returns.clip(min=0)).sum())


def test_the_training_win_share_counts_games_that_end_before_the_learners_first_ask():
    rules = Rules.from_file(Path(__file__).parents[3] / "configs/rules/quick-pairs.toml")
    rollout, (games, wins), _ = played(rules=rules, opponents="random", num_envs=2048)
    assert games > 1.05 * rollout.terminated.sum()
    assert wins / games == pytest.approx(1 / rules.players, abs=0.015)


@pytest.mark.parametrize("players", [2, 4, 6])
@pytest.mark.parametrize("algorithm", ["ppo", "mmd", "nfsp"])
def test_self_play_learns_from_every_move_but_each_seats_latest(algorithm, players, monkeypatch):
    sizes = {"num_envs": 8, "rollout_steps": 4, "batch_size": 32, "rules": {"players": players}}
    more = {"replay_size": 1} if algorithm == "nfsp" else {"update_share": 1}
    learner = Learner(Config(algorithm=algorithm, opponents="self", **sizes, **more))
    learnt, outputs = [], Algorithm.outputs

    def spy(algorithm, moves, *network):
        learnt.extend(moves.indices)
        return outputs(algorithm, moves, *network)

    monkeypatch.setattr(Algorithm, "outputs", spy)
    for _ in range(20):
        learner.improve()
    assert learner.steps - 8 * players <= len(learnt) < learner.steps


ALL = {
    "maskable-ppo": {"opponents": "memory"},
    "ppo": {"opponents": ["self", "memory"]},
    "mmd": {},
    "nfsp": {},
}


def shaped(algorithm, reward, rollouts=1):
    sizes = {"num_envs": 6, "rollout_steps": 5, "batch_size": 30}
    config = Config(algorithm=algorithm, rules=RULES, reward=reward, **sizes, **ALL[algorithm])
    learner = Learner(config)
    for _ in range(rollouts):
        learner.improve()
    return learner


@pytest.mark.parametrize("algorithm", ALL)
def test_a_reward_function_gets_each_ask_and_the_same_seats_next_position(algorithm):
    calls = []

    def spy(*arrays):
        calls.append(arrays)
        return arrays[3]

    steps = shaped(algorithm, spy, rollouts=15).steps
    before, actions, after, rewards = map(np.concatenate, zip(*calls, strict=True))
    assert steps - 6 * 3 <= len(actions) <= steps
    was, now = Layout(RULES).split(before), Layout(RULES).split(after)
    ranks = actions % RULES.ranks
    assert was["hand"][np.arange(len(ranks)), ranks].all()
    assert (now["books"] >= was["books"]).all()
    # By the rules: the game is over when every book is laid, and the most books win it.
    over = np.isclose(now["books"].sum(axis=1), 1)
    assert over.sum() > 20
    assert not rewards[~over].any()
    best = now["books"][over] == now["books"][over].max(axis=1, keepdims=True)
    assert np.array_equal(rewards[over] > 0, best[:, 0] & ~best.all(axis=1))
    # The observer asked for that rank, so its own row of asks has grown, unless a book wiped it.
    grown = (now["asks"] > was["asks"])[np.arange(len(ranks)), 0, ranks]
    assert (grown | (now["booked"][np.arange(len(ranks)), ranks] > 0))[~over].all()


@pytest.mark.parametrize("algorithm", ALL)
def test_a_learner_does_what_its_reward_function_pays_for(algorithm):
    def first_opponent(before, actions, after, rewards):
        return actions < RULES.ranks

    settings = {"num_envs": 64, "rollout_steps": 8, "batch_size": 32, "learning_rate": 0.01}
    settings |= {"anticipation": 0.9} if algorithm == "nfsp" else {"gae_lambda": 0}
    config = Config(algorithm=algorithm, rules=RULES, reward=first_opponent, gamma=0, **settings)
    learner = Learner(config.replace(**ALL[algorithm]))
    for _ in range(6):
        learner.improve()
    rollout, _, _ = played(opponents="self", num_envs=16)
    seen, masks = rollout.observations[1], rollout.masks[1]
    free = masks[:, : RULES.ranks].any(axis=1)
    # The reward reaches `nfsp`'s best response. Its average also remembers the untrained one.
    network = learner.algorithm.q if algorithm == "nfsp" else learner.algorithm.policy_network()
    logits, _, _ = learner.algorithm.actor(network)(seen[free], masks[free])
    assert (logits.argmax(axis=1) < RULES.ranks).mean() > 0.9


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (lambda before, actions, after, rewards: None, r"for each move, shaped \[\d+\], not None"),
        (lambda before, actions, after, rewards: rewards[:, None], r"not shaped \[\d+, 1\]"),
        (lambda before, actions, after, rewards: rewards * np.nan, "returned NaN"),
        (lambda rewards: rewards, r"called with \(before, actions, after, rewards\).*TypeError"),
    ],
)
@pytest.mark.parametrize("algorithm", ["maskable-ppo", "mmd"])
def test_a_bad_reward_function_is_named(algorithm, reward, message):
    with pytest.raises(GoFishError, match=f"reward .*:lambda: .*{message}"):
        shaped(algorithm, reward)
