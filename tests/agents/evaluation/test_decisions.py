"""A row for each ask, and results as tables."""

import pytest

from gofish_agents import (
    FunctionAgent,
    UntrainedRulesWarning,
    decisions,
    evaluate,
    load,
    tournament,
)
from gofish_env import Game, GoFishError, Rules, read_records
from tests.agents.test_agents_with_notes import NoNotes, Notes
from tests.agents.test_agents_with_state import stateful
from tests.policies import random_policy

RULES = Rules(players=3)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "games.jsonl"
    evaluate("counter", "memory", RULES, games=3, record=path)
    return path


def test_a_row_tells_of_its_position_and_its_ask(path):
    records, rows = list(read_records(path)), list(decisions(path, "counter"))
    assert len(rows) == sum(len(record.actions) for record in records)
    for row in rows:
        record = records[row["game"]]
        before, after = record.game(row["move"]), record.game(row["move"] + 1)
        view = before.view(before.turn)
        assert (row["seat"], row["player"]) == (view.seat, record.names[view.seat])
        assert (row["hand"], row["stock_size"]) == (view.hand, before.stock_size)
        assert row["action"] == view.action(row["target"], row["want"]) == after.actions[-1]
        assert row["caught"] == sum(card // 4 == row["want"] for card in before.hand(row["target"]))
        assert row["win_share"] == record.game().win_shares()[view.seat]
        assert row["odds"] < 1 or row["caught"]
        if row["player"] == "counter-v0":
            assert row["probability"] > 0
            assert row["odds"] == pytest.approx(row["best_odds"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: "champion",
        stateful,
        lambda: FunctionAgent(lambda seen, masks: seen[:, :26], "sorted", sample=True),
    ],
    ids=["champion", "with a state", "sorted"],
)
def test_a_row_holds_the_agents_own_probabilities_and_value(make, path):
    record, agent = next(read_records(path)), load(make(), RULES)
    for row in list(decisions(record, agent))[::7]:
        view = record.game(row["move"]).view(row["seat"])
        assert row["probabilities"] == pytest.approx(agent.probabilities(view))
        value = agent.values(view.observation()[None])[0] if agent.has_critic else None
        assert row["value"] == value


def test_an_agent_with_no_probabilities_gives_its_own_ask(path):
    record = next(read_records(path))
    for row in decisions([record.game(30)], Notes()):
        view = record.game(row["move"]).view(row["seat"])
        assert (row["probability"], row["win_share"]) == (None, None)
        assert row["agent_action"] == NoNotes().act(view, None)
    assert next(decisions(record, "memory:recall=0.5"))["probabilities"] is None


def test_bad_input_is_refused():
    with pytest.raises(GoFishError, match="sees all cards"):
        decisions(Game(seed=0), "cheater")
    with pytest.raises(GoFishError, match="takes records or games"):
        list(decisions([3], "memory"))


def test_results_print_as_tables_in_which_a_name_stays_text():
    agent = NoNotes()
    agent.name = "<b>mine</b>"
    result, played = evaluate("memory", agent, games=4), tournament([agent, "memory"], games=4)
    assert repr(result).splitlines()[1].split()[:3] == ["against", "win", "share"]
    for shown in (result, played):
        assert f"{result.win_share:.1%}" in str(shown)
        assert f"<td>{result.win_share:.1%}</td>" in shown._repr_html_()
        assert "&lt;b&gt;mine" in shown._repr_html_()


def test_a_result_records_a_model_that_played_outside_its_training_rules():
    model = random_policy(Rules.preset("pairs"))
    at_home = evaluate("expert", model, games=4)
    assert (at_home.rules, at_home.untrained) == (Rules.preset("pairs"), ())
    with pytest.warns(UntrainedRulesWarning):
        away = evaluate("expert", model, "classic", 4), tournament(["expert", model], "classic", 4)
    for shown in away:
        assert shown.to_json()["untrained"] == (model.name,)
        assert f"{model.name} was not trained for these rules." in str(shown)
