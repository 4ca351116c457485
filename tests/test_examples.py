import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest
import torch
from PIL import Image

import gofish_agents
import gofish_env
from gofish_train import Config
from gofish_train.learner import Learner
from gofish_train.networks.exporting import Exporter
from tests.policies import probabilities_from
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
    assert float(re.search(r"([\d.]+)% to ", capsys.readouterr().out)[1]) > 50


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
            masks = batch.observe().action_mask
            scores, hidden = agent.recur(rules, seen, masks, hidden)
            probs = probabilities_from(scores, masks, agent.sample)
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
    assert "dqn in classic" in capsys.readouterr().out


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
    again = gofish_env.env("pairs", observation="sorted")
    again.reset(options={"deck": game.deck})
    for action in seats["action"][seats["mask"]].tolist():
        again.step(action)
    assert again.game.actions == game.actions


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
    left = run("jax_scan", 64)
    actions, rewards = (np.asarray(left[name]) for name in ("actions", "rewards"))
    assert actions.shape == rewards.shape == (left["STEPS"], left["GAMES"])
    assert set(np.unique(rewards)) == {-1, 0, 1}  # and no action was illegal, which would raise
    assert np.count_nonzero(rewards, axis=0).all()


def test_self_play_ppo_learns_to_beat_random_and_drops_no_move(run, capsys):
    left = run("self_play_ppo", "--rules", "pairs", "--updates", 8, "--games", 256)
    assert float(re.search(r"([\d.]+)% to ", capsys.readouterr().out)[1]) > 55
    waiting = sum((row[0] >= 0).sum() for row in left["rollout"])
    assert left["known"].sum() + waiting == (left["seats"] >= 0).sum() > 256 * left["STEPS"]


def test_a_sweep_keeps_each_trial_as_a_run_prunes_and_can_be_continued(run, capsys, monkeypatch):
    for prunes in (False, True):
        monkeypatch.setattr(optuna.pruners.MedianPruner, "prune", lambda *_, p=prunes: p)
        run("optuna_sweep", "--trials", 1, "--steps", 40_000, "--games", 40)
    first, second = (gofish_agents.load(f"runs/sweep/trial-{n}").provenance for n in range(2))
    assert first["config"]["entropy"] != second["config"]["entropy"]
    assert (first["steps"], second["steps"]) == (65_536, 32_768)
    assert re.search(r"memory-v0 .*% +40 ", capsys.readouterr().out)


@pytest.mark.parametrize("name", ["transformer", "gru", "own_observation"])
def test_an_example_network_learns_by_its_command_and_is_exported(name, monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    source = (EXAMPLES / f"{name}.py").read_text()
    assert len(source.splitlines()) < 60
    command = re.search(r"gofish train (.*?)\n(\n|\")", source, re.DOTALL)[1]
    file, *words = shlex.split(command.replace("\\\n", ""))
    config = Config.from_file(file, num_envs=16, rollout_steps=8, batch_size=32)
    learner = Learner(config.with_assignments(words[1::2]))
    before = learner.policy().weights
    learner.improve()
    for key, _ in learner.algorithm.network.named_parameters():
        assert not np.array_equal(learner.policy().weights[key], before[key]), key
    assert Exporter(learner.config.layouts[0]).contents(learner.policy())


def test_the_examples_observation_holds_the_asks_that_the_view_tells_of(run):
    batch = gofish_env.Batch(games=1, seed=0, players=3, observation="history")
    step = batch.observe()
    for _ in range(9):
        step = batch.step(step.action_mask.argmax(axis=1))
    view, expected = batch.view(0), np.zeros((13, 3))
    for age, event in enumerate(view.events[::-1][:32]):
        if event.kind == "ask":
            expected[event.want, (event.seat - view.seat) % 3] += 0.9**age
    rows = run("own_observation")["FadingAsks"](batch.layout, 0.9)(torch.tensor(step.observation))
    np.testing.assert_allclose(rows[0, :, 1:], expected, atol=1e-5)
