import itertools

import numpy as np
import pytest

from gofish_agents import Agent, evaluate
from gofish_env import GoFishError, read_records
from tests.variants import every_variant


class Lowest(Agent):
    thread_safe = True

    def act(self, view, rng):
        return view.legal_actions()[0]


@every_variant
def test_the_records_are_the_games_that_were_measured(rules, tmp_path):
    path = tmp_path / "games.jsonl"
    result = evaluate("memory", "random", rules, games=60, seed=4, record=path)
    assert result == evaluate("memory", "random", rules, games=60, seed=4)
    seated = [(one.game(), one.about["seat"]) for one in read_records(path)]
    assert len(seated) == result.games
    shares = [game.win_shares()[seat] for game, seat in seated]
    assert np.mean(shares) == pytest.approx(result.win_share)
    assert np.mean([game.books[seat] for game, seat in seated]) == pytest.approx(result.mean_books)


def test_each_name_is_that_of_the_agent_who_played_the_seat(tmp_path):
    path = tmp_path / "games.jsonl"
    evaluate("memory", [Lowest(), "random"], players=3, games=6, seed=9, record=path)
    records = list(read_records(path))
    assert [one.about for one in records] == [
        {"seed": 9, "deal": deal, "seat": seat} for deal in range(2) for seat in range(3)
    ]
    assert [len({one.deck for one in some}) for some in (records[:3], records)] == [1, 2]
    for record in records:
        assert record.names[record.about["seat"]] == "memory-v0"
        game, lowest = record.game(0), {name: [] for name in record.names}
        for action in record.actions:
            lowest[record.names[game.turn]].append(action == game.legal_actions()[0])
            game.step(action)
        assert [name for name, always in lowest.items() if all(always)] == ["Lowest"]


def test_the_file_is_the_same_at_any_number_of_threads(tmp_path):
    for threads in (1, 3):
        evaluate("memory", "random", "small", 500, threads=threads, record=tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_a_game_of_thousands_of_asks_is_recorded_whole(tmp_path):
    path = tmp_path / "games.jsonl"
    rules = {"must_hold": False, "stall_limit": 3000}
    assert evaluate(Lowest(), Lowest(), "tiny", 2, record=path, **rules).stalls == 2
    assert all(one.over and len(one.actions) > 3000 for one in read_records(path))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_run_that_fails_leaves_the_old_file(threads, failure, tmp_path):
    class Fails(Lowest):
        calls = itertools.count()

        def act(self, view, rng):
            if next(self.calls) == 500:
                raise failure
            return super().act(view, rng)

    path = tmp_path / "games.jsonl"
    path.write_text("earlier games")
    with pytest.raises(failure):
        evaluate(Fails(), "random", "small", 10**6, threads=threads, record=path, overwrite=True)
    assert path.read_text() == "earlier games"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_cannot_be_written_is_refused_before_any_play(tmp_path):
    played = []
    with pytest.raises(GoFishError, match="cannot write"):
        evaluate("memory", record=tmp_path, progress=played.append)
    assert not played


def test_a_file_that_was_written_during_play_is_kept(tmp_path):
    path = tmp_path / "games.jsonl"
    with pytest.raises(GoFishError, match="already exists"):
        evaluate("memory", games=2, record=path, progress=lambda _: path.write_text("other games"))
    assert path.read_text() == "other games"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_holds_anything_is_replaced_only_on_request(tmp_path):
    (path := tmp_path / "games.jsonl").touch()
    evaluate("memory", games=10, record=path)
    with pytest.raises(GoFishError, match="overwrite=True"):
        evaluate("memory", games=2, record=path)
    assert len(list(read_records(path))) == 10
    evaluate("memory", games=2, record=path, overwrite=True)
    assert len(list(read_records(path))) == 2
