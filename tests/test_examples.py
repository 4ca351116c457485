import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gofish_agents
import gofish_env
from tests.variants import VARIANTS

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run an example as `python NAME.py ARGUMENTS` does, and return its variables."""

    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    return run


def test_the_aec_loop_pays_each_seat_its_result(run):
    left = run("aec_loop")
    assert left["env"].game.over
    assert list(left["returns"].values()) == pytest.approx(left["env"].game.returns())


def test_the_custom_bot_beats_random_players(run, capsys):
    run("custom_bot")
    assert float(re.search(r"interval ([\d.]+)%", capsys.readouterr().out)[1]) > 50


def test_a_state_kept_from_recent_is_all_that_memory_knows(run):
    stateful_agent, memory = run("hidden_state")["stateful_agent"], gofish_agents.load("memory")
    for rules in VARIANTS.values():
        batch, agent = gofish_env.Batch(rules, 8, seed=0), stateful_agent(rules)
        rng, states = np.random.default_rng(0), {}
        for _ in range(100):
            views = [batch.view(index) for index in range(8)]
            seen = np.array([view.observation("recent") for view in views])
            keys = [(view.seat, tuple(batch.game(n).deck)) for n, view in enumerate(views)]
            hidden = np.array([states.get(key, agent.state) for key in keys])
            probs, hidden = agent.recurring_probabilities(
                rules, seen, batch.observe().action_mask, hidden
            )
            states |= zip(keys, hidden, strict=True)
            np.testing.assert_allclose(probs, [memory.probabilities(view) for view in views])
            batch.step(gofish_agents.choose("counter", batch, rng))


def test_the_custom_bots_commands_work(gofish, monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    commands = re.findall("^gofish (.*)", (EXAMPLES / "custom_bot.py").read_text(), re.MULTILINE)
    names = [gofish(*command.split(), "--games", 4).out.split()[0] for command in commands]
    assert names == ["Listener", "Listener:asks=3"]


def test_tianshou_trains_on_legal_actions(run, capsys):
    collector = run("tianshou_dqn", 400)["collector"]
    steps, _ = collector.buffer.sample(0)
    assert len(steps) == 400
    assert steps.obs.mask[np.arange(400), steps.act].all()
    assert steps.rew.any()
    assert "dqn against random-v0" in capsys.readouterr().out


def test_tianshous_pettingzoo_wrapper_pays_each_seat_its_result():
    from tianshou.env import PettingZooEnv

    env, rng = PettingZooEnv(gofish_env.env(players=3)), np.random.default_rng(0)
    (seen, _), paid, over = env.reset(seed=0), np.zeros(3), False
    while not over:
        seen, rewards, over, _, _ = env.step(rng.choice(np.flatnonzero(seen["mask"])))
        paid += rewards
    assert paid.tolist() == pytest.approx(env.env.game.returns())


def test_torchrl_credits_each_ask_and_each_reward_to_its_seat(run):
    left = run("torchrl_self_play", 3)
    game, seats = left["table"].game, left["seats"]
    assert game.over
    lead = game.books[0] - game.books[1]
    assert left["rewards"].sum(dim=0).tolist() == [lead, -lead]
    assert seats["action"][seats["mask"]].tolist() == game.actions


def test_minari_gives_back_the_games_that_were_recorded(run, monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    dataset = run("minari_dataset", 3)["dataset"]
    assert dataset.total_episodes == 3
    env = dataset.recover_environment()
    for seed, game in enumerate(dataset):
        assert game.infos["win_share"].tolist() == [0, *(game.rewards > 0)]
        seen = [env.reset(seed=seed)[0], *(env.step(action)[0] for action in game.actions)]
        assert np.array_equal(seen, game.observations)


def test_the_readmes_picture_is_what_the_example_draws(run, tmp_path):
    run("table_picture")
    stored = EXAMPLES.parent / "docs" / "images" / "table.png"
    new, old = (np.array(Image.open(path), int) for path in (tmp_path / "table.png", stored))
    assert (abs(new - old) > 64).mean() < 0.01  # releases of FreeType shade letters differently


def test_jax_plays_every_game_to_its_end_inside_a_scan(run):
    left = run("jax_scan")
    actions, rewards = (np.asarray(left[name]) for name in ("actions", "rewards"))
    assert actions.shape == rewards.shape == (left["STEPS"], left["GAMES"])
    assert set(np.unique(rewards)) == {-1, 0, 1}  # and no action was illegal, which would raise
    assert np.count_nonzero(rewards, axis=0).all()
