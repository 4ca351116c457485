"""`TextAgent` and `TextEnv`. Scripts stand in for the models."""

import csv
import inspect
import json
import re

import numpy as np
import pytest

from gofish_agents import TextAgent, TextEnv, evaluate, tournament
from gofish_env import FORFEIT, Game, GoFishError
from tests.variants import Dice, every_variant


def lowest_ask(prompt):
    whom, what = re.findall(r"You may ask (Player \d).*? for (.*?)(?:,| or |\.)", prompt)[-1]
    return f"Hard to say.\n{whom}, do you have {what}?"


def reader(prompts):
    return [lowest_ask(prompt) for prompt in prompts]


def silent(prompts):
    return [None] * len(prompts)


class Lowest:
    asks = 0
    thread_safe = True

    def act(self, view, rng):
        self.asks += 1
        return min(view.legal_actions(), key=view.ask_of)


@every_variant
def test_a_model_that_reads_its_prompts_plays_as_it_says(rules):
    bot = Lowest()
    got, expected = (evaluate(one, "memory", rules, 2) for one in (TextAgent(reader), bot))
    assert (got.by_seat, got.mean_books) == (expected.by_seat, expected.mean_books)
    assert (got.answers, got.bad_answers) == (bot.asks, 0)


def test_only_bad_answers_get_a_second_try_with_the_reason_and_then_forfeit():
    view, calls = Game("tiny", seed=1).view(0), []
    replies = [["threes", "twos", "1J"], ["threes", ""]]

    def model(prompts):
        calls.append(prompts)
        return replies.pop(0)

    agent = TextAgent(model)
    actions = agent.act_batch([view] * 3, [np.random.default_rng(0)] * 3)
    assert actions == [2, 2, FORFEIT]
    assert calls[0] == [view.text()] * 3
    assert all(prompt.startswith(view.text()) for prompt in calls[1])
    assert "You hold no twos" in calls[1][0]
    assert "did not understand '1J'" in calls[1][1]
    assert (agent.answers, agent.bad_answers) == (3, 1)


def test_a_model_that_never_answers_ranks_below_any_that_plays_legally():
    mute, legal = (evaluate(TextAgent(one), "greedy", games=20) for one in (silent, reader))
    assert mute.win_share == 0 < legal.win_share
    assert mute.bad_answers == mute.answers == 20
    assert evaluate("greedy", TextAgent(silent), games=20).win_share == 1


def test_on_request_a_bad_answer_becomes_a_random_ask_and_each_evaluation_counts_its_own():
    agent = TextAgent(silent, on_bad_answer="random")
    expected = evaluate(Dice(), "memory", "small", 40)
    first, second = (evaluate(agent, "memory", "small", 40) for _ in range(2))
    assert (first.by_seat, first.mean_books) == (expected.by_seat, expected.mean_books)
    assert first == second
    assert first.bad_answers == first.answers == agent.bad_answers / 2 > 40
    assert f" {first.answers} of {first.answers} " in str(first)
    assert (expected.bad_answers, "answers" in str(expected)) == (0, False)


def test_a_model_that_meets_itself_is_counted_on_each_side_apart():
    agent = TextAgent(silent)
    itself = evaluate(agent, agent, "small", 9, players=3)
    assert itself == evaluate(TextAgent(silent), TextAgent(silent), "small", 9, players=3)
    assert itself.vs_bad_answers > itself.bad_answers > 0


@pytest.mark.parametrize("function", [lambda _: "aces", lambda _: [], lambda p: [{}] * len(p)])
def test_a_function_that_returns_no_list_of_answers_is_an_error(function):
    with pytest.raises(GoFishError, match="a string for each prompt"):
        evaluate(TextAgent(function), games=2)


def test_every_report_shows_the_bad_answers(gofish, tmp_path):
    source = "import gofish_agents\nmute = gofish_agents.TextAgent(lambda p: [''] * len(p))"
    (tmp_path / "model.py").write_text(source)
    model, game = f"{tmp_path}/model.py:mute", ("--rules", "tiny", "--games", 10)
    bad = json.loads(gofish("eval", model, *game, "--json").out)["bad_answers"]
    assert bad > 0
    assert re.search(rf"% +{bad} of {bad} ", gofish("eval", model, *game).out)
    assert "opponents' bad answers" in gofish("eval", "memory", "--vs", model, *game).out
    out = gofish("tournament", model, "memory", *game).out
    assert re.search(rf"bad answers +{bad}/{bad}", out)
    assert re.search(rf"opponents' bad +{bad}/{bad}", out)
    played = tournament([TextAgent(silent), "memory"], "tiny", 10)
    for rows in (played.to_json()["pairings"], csv.DictReader(played.to_csv().splitlines())):
        counts = {r["agent"]: (int(r["bad_answers"]), int(r["vs_bad_answers"])) for r in rows}
        assert counts == {"silent": (bad, 0), "memory-v0": (0, bad)}


@pytest.mark.parametrize("seed", range(4))
def test_the_environments_replies_tell_the_whole_game_once_and_it_pays_the_return(seed):
    env = TextEnv("small", players=3, opponents="random")
    replies = [env.reset(seed=seed, prompt=[{"role": "user", "content": ""}])]
    assert (
        replies[0] == env.view.text() == TextEnv("small", players=3, opponents="random").reset(seed)
    )
    while not env.done:
        assert env.get_reward() == -1
        replies.append(env.step(lowest_ask(replies[-1])))
    history = "".join(reply.partition("\nTable:")[0] for reply in replies)
    assert history == env.view.text().partition("\nTable:")[0]
    winners = re.findall(r"\d", replies[-1].partition("Game over:")[2])
    won = str(env.view.seat) in winners
    paid = 1 / len(winners) if won else -1 / (3 - len(winners))
    assert env.get_reward() == pytest.approx(paid * (len(winners) < 3))


def test_two_refused_answers_in_a_row_forfeit():
    env = TextEnv(seat=1)
    prompt = env.reset(seed=0)
    assert "You cannot ask yourself" in env.step("Player 1, any aces?")
    assert env.view.text() == prompt
    env.step(lowest_ask(prompt))
    assert "was refused" in env.step({"not": "text"})
    assert "Game over" in env.step("")
    assert (env.done, env.get_reward()) == (True, -1)
    with pytest.raises(GoFishError, match="the game is over"):
        env.step("aces")
    assert (env.reset(seed=0), env.done) == (prompt, False)


def test_step_is_the_only_method_that_trl_would_offer_as_a_tool():
    methods = [name for name, _ in inspect.getmembers(TextEnv, inspect.isfunction)]
    assert [name for name in methods if name[0] != "_"] == ["get_reward", "reset", "step"]
