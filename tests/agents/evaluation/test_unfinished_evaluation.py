"""An agent's error is raised as it is, and the same call goes on from the finished deals."""

import functools
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from gofish_agents import TextAgent, evaluate, tournament
from gofish_agents.evaluation import unfinished
from gofish_env import GoFishError, Rules, read_records
from tests.policies import random_policy

SAMPLES = Path(__file__).parents[2] / "data" / "formats"


def server(fails_after, error):
    """It stands for what lies outside the agent, and fails once."""
    while (prompts := (yield)) <= (fails_after or prompts):
        pass
    yield error("the server went away")
    while True:
        yield


class Model:
    """It makes the first legal ask of each prompt, or now and then says nothing."""

    def __init__(self, fails_after=None, error=ConnectionError):
        self.prompts = 0
        self.temperature = 1.0
        self.server = server(fails_after, error)
        next(self.server)

    def count(self, prompts):
        if error := self.server.send(self.prompts):
            raise error
        self.prompts += prompts

    def answer(self, prompts):
        self.count(len(prompts))
        return [f"Player {len(prompt) % 2}, any aces?" for prompt in prompts]

    def act(self, view, rng):
        self.count(1)
        return int(rng.choice(view.legal_actions()))


def as_text(model):
    return TextAgent(model.answer, on_bad_answer="random")


@pytest.mark.parametrize("seat", [as_text, lambda model: model], ids=["text", "object"])
@pytest.mark.parametrize("recorded", [False, True])
def test_the_same_call_goes_on_from_the_finished_deals(seat, recorded, tmp_path):
    def call(model, name):
        record = tmp_path / name if recorded else None
        return evaluate(seat(model), "random", "tiny", 200, record=record, by_deal=True)

    whole = call(steady := Model(), "whole")
    flaky = Model(fails_after=0.8 * steady.prompts)
    with pytest.raises(ConnectionError, match="the server went away") as raised:
        call(flaky, "games")
    kept = int(re.match(r"(\d+) of 200 games are kept", raised.value.__notes__[0])[1])
    assert 128 <= kept < 170
    if recorded:
        assert len(list(read_records(tmp_path / "games.unfinished"))) == kept
        flaky = Model()  # as in another process
    before = flaky.prompts
    finished = call(flaky, "games")
    assert finished == whole
    assert np.array_equal(finished.by_deal, whole.by_deal)
    assert flaky.prompts - before < 0.5 * steady.prompts
    assert f"{kept} of the games were kept" in str(finished)
    if recorded:
        assert (tmp_path / "games").read_bytes() == (tmp_path / "whole").read_bytes()
        assert sorted(path.name for path in tmp_path.iterdir()) == ["games", "whole"]
    assert call(flaky, "again").resumed_games == 0


def test_another_call_never_takes_the_kept_deals(tmp_path):
    model, record = Model(fails_after=150), tmp_path / "games"
    with pytest.raises(ConnectionError):
        evaluate(model, "random", "tiny", 400)
    before = model.prompts
    assert evaluate(model, "random", "tiny", 400, seed=1).resumed_games == 0
    model.prompts = before
    assert evaluate(Model(), "random", "tiny", 400).resumed_games == 0
    assert evaluate(model, "random", "tiny", 400).resumed_games > 0
    with pytest.raises(ConnectionError):
        evaluate(Model(fails_after=150), "random", "tiny", 400, record=record)
    with pytest.raises(GoFishError, match="unfinished evaluation with other agents"):
        evaluate(Model(), "memory", "tiny", 400, record=record)
    assert (
        evaluate(Model(), "memory", "tiny", 400, record=record, overwrite=True).resumed_games == 0
    )


@pytest.mark.parametrize("seat", [as_text, lambda model: model], ids=["text", "object"])
def test_an_agent_whose_settings_have_changed_is_another(seat, tmp_path):
    for record in (None, tmp_path / "games"):
        call = functools.partial(evaluate, vs="random", rules="tiny", games=200, record=record)
        model = Model(fails_after=700)
        with pytest.raises(ConnectionError):
            call(seat(model))
        model.temperature = 0.0
        if record:
            with pytest.raises(GoFishError, match=r"has changed since.*same_agents"):
                call(seat(model))
        else:
            assert call(seat(model)).resumed_games == 0
        assert call(seat(model), same_agents=True).resumed_games > 0


SOURCE = """
import os

class Mine:
    asks = 0

    def act(self, view, rng):
        self.asks += 1
        if self.asks > 50 and os.path.exists("outage"):
            raise ConnectionError
        return view.legal_actions()[0]
"""


@pytest.mark.parametrize("change", ["nothing", "a comment", "the code", "the model"])
@pytest.mark.parametrize("record", [None, "games"])
def test_an_agent_whose_file_has_changed_is_another(change, record, tmp_path, monkeypatch):
    def call():
        return evaluate("mine.py:Mine", "policy.safetensors", games=40, record=record)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(unfinished, "_kept", [])
    Path("mine.py").write_text(SOURCE)
    random_policy(Rules.preset("tiny"), seed=0).save("policy.safetensors")
    Path("outage").touch()
    with pytest.raises(ConnectionError):
        call()
    Path("outage").unlink()
    if change == "a comment":
        Path("mine.py").write_text(f"# mine\n{SOURCE}")
    if change == "the code":
        Path("mine.py").write_text(SOURCE.replace("[0]", "[-1]"))
    if change == "the model":
        random_policy(Rules.preset("tiny"), seed=1).save("policy.safetensors")
    if change in ("nothing", "a comment"):
        assert call().resumed_games > 0
    elif record:
        with pytest.raises(GoFishError, match="has changed since"):
            call()
    else:
        assert call().resumed_games == 0


def test_the_deals_of_an_agent_with_a_bug_are_dropped_since_it_will_be_changed(tmp_path):
    model = Model(fails_after=150, error=KeyError)
    with pytest.raises(KeyError):
        evaluate(model, "random", "tiny", 400, record=tmp_path / "games")
    assert not list(tmp_path.iterdir())


def test_the_stored_unfinished_file_goes_on(tmp_path):
    shutil.copy(SAMPLES / "unfinished-v1.jsonl", tmp_path / "games.unfinished")
    result = evaluate(Model(), "random", "tiny", 20, record=tmp_path / "games", same_agents=True)
    assert (result, result.resumed_games) == (evaluate(Model(), "random", "tiny", 20), 8)


def test_a_tournament_goes_on_from_its_finished_pairings():
    def call(model):
        return tournament([as_text(model), "random", "memory"], "tiny", 128)

    whole = call(steady := Model())
    flaky = Model(fails_after=0.9 * steady.prompts)
    with pytest.raises(ConnectionError):
        call(flaky)
    before = flaky.prompts
    assert call(flaky) == whole
    assert flaky.prompts - before < 0.4 * steady.prompts
