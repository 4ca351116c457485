"""Tournaments, their ratings and their files."""

import csv
import io
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gofish_agents import Agent, evaluate, tournament
from gofish_agents.evaluation import ratings
from gofish_env import GoFishError

SAMPLES = Path(__file__).parents[2] / "data" / "formats"


class First(Agent):
    def __init__(self, name):
        self.name, self.deals = name, set()
        self.thread_safe = True

    def act(self, view, rng):
        if view.seat == 0:
            self.deals.add(view.events[0].cards)
        return view.legal_actions()[0]


@pytest.mark.parametrize("players", range(2, 7))
def test_each_cell_is_one_agent_against_copies_of_the_other(players):
    names, done = ["random-v0", "memory-v0", "expert-v0"], []
    played = tournament(names, games=601, seed=3, players=players, progress=done.append)
    assert played.agents == names[::-1]
    assert list(played.table) == list(itertools.permutations(played.agents, 2))
    assert sum(done) == played.games * (3 if players == 2 else 6)
    for one, other in (itertools.combinations if players == 2 else itertools.permutations)(
        names, 2
    ):
        cell, alone = played.table[one, other], evaluate(one, other, None, 601, 3, players=players)
        assert (cell.win_share, cell.ci95, cell.games) == (alone.win_share, alone.ci95, alone.games)


def test_two_players_cells_are_the_same_games_from_each_side():
    played = tournament([First("a"), "greedy"], "pairs", games=60)
    one, other = played.table.values()
    assert one.win_share + other.win_share == pytest.approx(1)
    assert other.ci95 == pytest.approx((1 - one.ci95[1], 1 - one.ci95[0]))
    assert (one.agent, one.vs) == (other.vs, other.agent)


def test_every_pairing_gets_the_same_deals_and_namesakes_are_numbered():
    agents = [First("same") for _ in range(3)]
    played = tournament(agents, games=10, stall_limit=5)
    assert agents[0].deals == agents[1].deals == agents[2].deals
    assert len(agents[0].deals) == 5
    assert played.ratings == pytest.approx({"same": 0, "same #2": 0, "same #3": 0})


@pytest.mark.parametrize("players", [2, 4, 6])
def test_ratings_recover_the_strengths_behind_a_table(players):
    points = np.array([700.0, 50, -150, -600])
    strength = 10 ** (points / 400)
    shares = strength[:, None] / (strength[:, None] + (players - 1) * strength)
    assert ratings.fit(shares, 10**12, players) == pytest.approx(points, abs=0.01)


def test_a_cycle_rates_all_alike_and_a_clean_sweep_stays_finite():
    cycle = np.array([[0.5, 0.9, 0.1], [0.1, 0.5, 0.9], [0.9, 0.1, 0.5]])
    assert ratings.fit(cycle, 1000, 2) == pytest.approx([0, 0, 0], abs=1e-6)
    gap = 400 * np.log10(100.5 / 0.5)
    assert ratings.fit(np.array([[0, 1.0], [0, 0]]), 100, 2) == pytest.approx([gap / 2, -gap / 2])


def test_the_files_match_their_stored_samples(tmp_path):
    stored = json.loads((SAMPLES / "tournament-v1.json").read_text())
    agents = ["random", "memory", "cheater"]
    tournament(agents, games=stored["games"], seed=stored["seed"], **stored["rules"]).save(tmp_path)
    written = json.loads((tmp_path / "tournament.json").read_text())
    assert (written["format"], written["version"]) == ("gofish-tournament", 1)
    added = dict.fromkeys(("answers", "bad_answers", "vs_answers", "vs_bad_answers"), 0)
    added |= {"forfeits": 0, "vs_forfeits": 0}
    stored["pairings"] = [pairing | added for pairing in stored["pairings"]]
    stored["untrained"] = []
    assert rounded(written) == rounded(stored)
    tables = [
        rounded(list(csv.reader(path.read_text().splitlines())))
        for path in (tmp_path / "tournament.csv", SAMPLES / "tournament-v1.csv")
    ]
    assert [row[: len(tables[1][0])] for row in tables[0]] == tables[1]
    assert tables[0][1][0] == "cheater-v0 (sees all cards)"


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    try:
        return round(float(value), 6)
    except (TypeError, ValueError):
        return value


def test_the_heat_map_is_blue_above_the_fair_share_and_red_below(tmp_path):
    tournament(["random", "cheater"], games=200).save(tmp_path)
    red, _, blue = np.moveaxis(
        np.asarray(Image.open(tmp_path / "tournament.png"), int)[..., :3], 2, 0
    )
    (blue_y, blue_x), (red_y, red_x) = (
        np.median(np.argwhere(more > less + 50), axis=0)
        for more, less in ((blue, red), (red, blue))
    )
    assert blue_y < red_y
    assert blue_x > red_x


def test_names_stay_text_in_every_file(tmp_path):
    names = ["=1+1", ' @a,"b"', r"$\nonsense$"]
    played = tournament([First(name) for name in names], "tiny", games=2)
    played.save(tmp_path)
    rows = list(csv.DictReader(io.StringIO(played.to_csv())))
    for column in ("agent", "vs"):
        assert {row[column] for row in rows} == {"'" + names[0], "'" + names[1], names[2]}
    assert set(json.loads((tmp_path / "tournament.json").read_text())["ratings"]) == set(names)


@pytest.mark.parametrize(
    ("agents", "options", "message"),
    [
        (["memory"], {}, "needs 2 to 64 agents"),
        (None, {}, "needs 2 to 64 agents"),
        (["random", "memory", "exprt"], {}, "Did you mean 'expert'"),
        (["random", "memory"], {"games": 0}, "games must be"),
        (["random", "memory"], {"game": 5}, "Did you mean 'games'"),
    ],
)
def test_bad_input_is_refused_before_any_game(agents, options, message):
    with pytest.raises(GoFishError, match=message):
        tournament(agents, progress=lambda _: pytest.fail("a game was played"), **options)
