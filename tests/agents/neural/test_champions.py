from pathlib import Path

import numpy as np
import pytest

from gofish_agents import UntrainedRulesWarning, evaluate, load
from gofish_agents.neural import champions
from gofish_env import Game, GoFishError, Rules
from gofish_train import Config

CONFIGS = Path(__file__).parents[3] / "configs" / "champions"
FILES = sorted(champions.FOLDER.glob("*.safetensors"))
BOTS = ("random", "greedy", "memory", "counter", "expert")

pytestmark = pytest.mark.filterwarnings("error::gofish_agents.UntrainedRulesWarning")


def test_the_shipped_policies_take_under_two_megabytes():
    assert 0 < sum(path.stat().st_size for path in FILES) < 2_000_000


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_shipped_policy_is_the_finished_run_of_its_committed_config(path):
    config, made = Config.from_file(CONFIGS / f"{path.stem}.toml"), load(path).provenance
    assert Config(**made["config"]) == config
    assert made["steps"] >= config.steps


@pytest.mark.parametrize("players", range(2, 7))
def test_the_champion_beats_every_bot_at_classic(players):
    for bot in BOTS:
        assert evaluate("champion", bot, games=4000, players=players).ci95[0] > 1 / players, bot


@pytest.mark.parametrize("players", range(2, 7))
def test_no_bot_beats_the_champion_at_pairs(players):
    for bot in BOTS:
        assert evaluate("champion", bot, "pairs", 2000, players=players).ci95[1] > 1 / players, bot


def test_robust_samples_and_the_champion_does_not():
    game = Game(Rules(), seed=0)
    view = game.view(game.turn)
    assert np.count_nonzero(load("robust").probabilities(view)) == len(view.legal_actions())
    best, soft = (load(name).probabilities(view) for name in ("champion", "champion:sample=true"))
    assert set(np.flatnonzero(best)) == set(np.flatnonzero(soft == soft.max()))
    assert load("champion").act(view, np.random.default_rng(0)) in np.flatnonzero(best)
    assert evaluate("champion:sample=true", "robust", games=2).agent == "champion-v0:sample=true"


@pytest.mark.parametrize(
    ("name", "rules", "difference"),
    [("champion", Rules(refill=3), "refill=1"), ("robust", Rules(players=3), "players=2")],
)
def test_under_other_rules_that_fit_it_plays_and_says_so(name, rules, difference):
    with pytest.warns(UntrainedRulesWarning, match=f"{name}-v0 was not trained.*{difference}"):
        assert evaluate(name, "random", rules, 300).ci95[0] > 1 / rules.players


@pytest.mark.parametrize(
    ("rules", "difference"), [("tiny", "ranks=13"), (Rules(ask="card"), "ask")]
)
def test_under_rules_that_do_not_fit_it_is_refused(rules, difference):
    with pytest.raises(GoFishError, match=f"champion-v0 does not fit this game.*{difference}"):
        load("champion", rules)
