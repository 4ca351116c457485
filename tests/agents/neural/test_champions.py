import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

from benchmarks.strength import HOUSE_RULES
from gofish_agents import UntrainedRulesWarning, evaluate, exploitability, held_out, load
from gofish_agents.neural import champions, conditioned
from gofish_env import Game, GoFishError, Rules
from gofish_train import Config
from gofish_train.learner import Learner
from tests.variants import any_rules, examples

CONFIG = Path(__file__).parents[3] / "configs" / "champion.toml"
FILES = sorted(champions.FOLDER.glob("*.safetensors"))
BOTS = ("random", "greedy", "memory", "counter", "expert")

for_any_rules = pytest.mark.parametrize("name", ["champion-v1", "champion-v2", "champion-v3"])
pytestmark = pytest.mark.filterwarnings("error::gofish_agents.UntrainedRulesWarning")


def test_the_shipped_policies_take_under_two_megabytes():
    assert 0 < sum(path.stat().st_size for path in FILES) < 2_000_000


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_shipped_policy_is_a_finished_run_and_holds_its_config(path):
    made = load(path).provenance
    version = 2 if path.stem in ("champion-v2", "champion-v3") else 1
    assert made["steps"] >= Config(**Config.migrated(made["config"], version)).steps


def test_the_champion_is_the_run_of_the_committed_config():
    made = load("champion", "classic").provenance["config"]
    assert Config(**made).differences(Config.from_file(CONFIG)) == {}


@pytest.mark.parametrize("name", ["champion-v2", "champion-v3"])
def test_a_conditioned_run_starts_from_all_of_a_champion(name):
    config = Config(algorithm="ppo", network="conditioned", start_from=name)
    started = Learner(config).algorithm.network.weights()[conditioned.CHANGES]
    shipped = load(champions.FOLDER / f"{name}.safetensors").weights[conditioned.CHANGES]
    np.testing.assert_allclose(started, shipped, atol=1e-4)


@pytest.mark.parametrize("players", range(2, 7))
def test_the_champion_beats_every_bot_at_classic(players):
    for bot in BOTS:
        assert evaluate("champion-v0", bot, games=4000, players=players).ci95[0] > 1 / players, bot


@pytest.mark.parametrize("players", range(2, 7))
def test_no_bot_beats_the_champion_at_pairs(players):
    for bot in BOTS:
        assert evaluate("champion-v0", bot, "pairs", 2000, players=players).ci95[1] > 1 / players, (
            bot
        )


def test_robust_samples_and_the_champion_does_not():
    game = Game(Rules(), seed=0)
    view = game.view(game.turn)
    assert np.count_nonzero(load("robust").probabilities(view)) == len(view.legal_actions())
    best, soft = (
        load(name).probabilities(view) for name in ("champion-v0", "champion-v0:sample=true")
    )
    assert set(np.flatnonzero(best)) == set(np.flatnonzero(soft == soft.max()))
    assert load("champion-v0").act(view, np.random.default_rng(0)) in np.flatnonzero(best)
    assert evaluate("champion-v0:sample=true", "robust", games=2).agent == "champion-v0:sample=true"


@pytest.mark.parametrize(
    ("name", "rules", "difference"),
    [("champion-v0", Rules(refill=3), "refill=1"), ("robust-v0", Rules(players=3), "players=2")],
)
def test_under_other_rules_that_fit_it_plays_and_says_so(name, rules, difference):
    with pytest.warns(UntrainedRulesWarning, match=f"{name} was not trained.*{difference}"):
        assert evaluate(name, "random", rules, 300).ci95[0] > 1 / rules.players


@pytest.mark.parametrize(
    ("rules", "difference"), [("tiny", "ranks=13"), (Rules(ask="card"), "ask")]
)
def test_under_rules_that_do_not_fit_it_is_refused(rules, difference):
    with pytest.raises(GoFishError, match=f"champion-v0 does not fit this game.*{difference}"):
        load("champion-v0", rules)


@for_any_rules
@examples(60)
@given(any_rules())
def test_it_plays_any_rules_without_a_warning(name, rules):
    assert evaluate(name, "random", rules, rules.players).agent == name


@pytest.mark.parametrize(
    "rules",
    [
        Rules(6, must_hold=False, ask="card", lucky_draw_again=False, books_face_up=False),
        Rules(4, must_hold=False, ask="card"),
        Rules(2, must_hold=False, ask="card"),
    ],
    ids=str,
)
def test_copies_of_the_champion_finish_where_they_could_ask_for_ever(rules):
    assert evaluate("champion", "champion", rules, 60).stalls <= 3


@pytest.mark.parametrize("rules", [Rules(), Rules(players=4), *HOUSE_RULES], ids=str)
@for_any_rules
def test_it_takes_more_than_its_share_from_the_best_bots(name, rules):
    shares = [evaluate(name, bot, rules, 600).win_share for bot in BOTS[2:]]
    assert np.mean(shares) > 1 / rules.players


def test_each_of_champion_v1s_files_is_chosen_for_the_rules_that_it_was_trained_for():
    for path in champions.FOLDER.glob("champion-v1-*"):
        file = load(path)
        rules = [file.rules, *file.description.variants][-1]
        for same in (rules, rules.replace(stall_limit=50, hand_size=rules.cards_each)):
            assert load("champion-v1", same).provenance == file.provenance


@for_any_rules
def test_it_is_near_an_equilibrium_on_tiny(name):
    assert exploitability(name, "tiny").exploitability < 0.01


@pytest.mark.parametrize(
    ("name", "at_four"), [("champion-v1", False), ("champion-v2", True), ("champion-v3", True)]
)
def test_it_samples_where_that_hides_its_hand(name, at_four):
    assert [load(name, Rules(players=n)).sample for n in (2, 4)] == [True, at_four]
    assert load(name, "classic").name == load(name, Rules(players=4)).name == name
    chosen = load(f"{name}:sample=no", "classic")
    assert (chosen.sample, chosen.name) == (False, f"{name}:sample=false")
    assert pickle.loads(pickle.dumps(load(name))).for_rules(Rules()).name == name


@pytest.mark.parametrize("name", held_out.FAMILIES)
def test_each_held_out_opponent_plays_in_its_own_way(name):
    rules = Rules(players=3)
    books = {evaluate(one, "random", rules, 60).mean_books for one in load(name).members}
    assert len(books) == 3
