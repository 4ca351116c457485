"""An agent's error is raised as it is, and the same call goes on from the finished deals."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from gofish_agents import TextAgent, evaluate, tournament
from gofish_env import GoFishError, read_records

SAMPLES = Path(__file__).parents[2] / "data" / "formats"


class Model:
    """It makes the first legal ask of each prompt, or now and then says nothing."""

    def __init__(self, fails_after=None, error=ConnectionError):
        self.prompts, self.fails_after, self.error = 0, fails_after, error

    def count(self, prompts):
        if self.fails_after is not None and self.prompts > self.fails_after:
            self.fails_after = None
            raise self.error("the server went away")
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
    flaky.prompts = 0
    finished = call(flaky, "games")
    assert finished == whole
    assert np.array_equal(finished.by_deal, whole.by_deal)
    assert flaky.prompts < 0.5 * steady.prompts
    assert f"{kept} of the games were kept" in str(finished)
    if recorded:
        assert (tmp_path / "games").read_bytes() == (tmp_path / "whole").read_bytes()
        assert sorted(path.name for path in tmp_path.iterdir()) == ["games", "whole"]
    assert call(flaky, "again").resumed_games == 0


def test_another_call_never_takes_the_kept_deals(tmp_path):
    model, record = Model(fails_after=150), tmp_path / "games"
    with pytest.raises(ConnectionError):
        evaluate(model, "random", "tiny", 400)
    assert evaluate(model, "random", "tiny", 400, seed=1).resumed_games == 0
    assert evaluate(Model(), "random", "tiny", 400).resumed_games == 0
    assert evaluate(model, "random", "tiny", 400).resumed_games > 0
    with pytest.raises(ConnectionError):
        evaluate(Model(fails_after=150), "random", "tiny", 400, record=record)
    with pytest.raises(GoFishError, match="unfinished evaluation with other agents"):
        evaluate(Model(), "memory", "tiny", 400, record=record)
    assert (
        evaluate(Model(), "memory", "tiny", 400, record=record, overwrite=True).resumed_games == 0
    )


def test_the_deals_of_an_agent_with_a_bug_are_dropped_since_it_will_be_changed(tmp_path):
    model = Model(fails_after=150, error=KeyError)
    with pytest.raises(KeyError):
        evaluate(model, "random", "tiny", 400, record=tmp_path / "games")
    assert not list(tmp_path.iterdir())


def test_the_stored_unfinished_file_goes_on(tmp_path):
    shutil.copy(SAMPLES / "unfinished-v1.jsonl", tmp_path / "games.unfinished")
    result = evaluate(Model(), "random", "tiny", 20, record=tmp_path / "games")
    assert (result, result.resumed_games) == (evaluate(Model(), "random", "tiny", 20), 8)


def test_a_tournament_goes_on_from_its_finished_pairings():
    def call(model):
        return tournament([as_text(model), "random", "memory"], "tiny", 128)

    whole = call(steady := Model())
    flaky = Model(fails_after=0.9 * steady.prompts)
    with pytest.raises(ConnectionError):
        call(flaky)
    flaky.prompts = 0
    assert call(flaky) == whole
    assert flaky.prompts < 0.4 * steady.prompts
