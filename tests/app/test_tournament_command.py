"""`gofish tournament` and `gofish agents`."""

import json

import pytest

from gofish_agents import load, tournament
from gofish_agents.loading import BUILT_IN
from gofish_env import Rules
from tests.variants import DATA


def test_the_table_shows_every_share_with_its_interval_and_labels_the_cheater(gofish):
    names = ["random", "memory:recall=0.5", "cheater"]
    finished = gofish("tournament", *names, "--games", 400, "--players", 4, "--seed", 2)
    played, lines = tournament(names, games=400, players=4, seed=2), finished.out.splitlines()
    assert "the fair share is 25.0%" in lines[0]
    assert lines[4].startswith(" 1 cheater-v0 (sees all cards)")
    for number, name in enumerate(played.agents):
        cells = [cell for cell in played.table.values() if cell.agent == name]
        shares, margins = (lines[4 + 2 * number + row].split() for row in (0, 1))
        rating = f"{played.ratings[name]:+.0f}"
        assert shares[-3:] == [rating, *(f"{cell.win_share:.1%}" for cell in cells)]
        for cell, margin in zip(cells, margins, strict=True):
            reach = max(cell.ci95[1] - cell.win_share, cell.win_share - cell.ci95[0])
            assert margin == f"±{100 * reach:.1f}"


def test_json_goes_to_stdout_and_the_files_to_a_new_folder(gofish, tmp_path):
    out = tmp_path / "new" / "results"
    finished = gofish("tournament", "random,memory", "--rules", "tiny", "--json", "--out", out)
    assert json.loads(finished.out) == json.loads((out / "tournament.json").read_text())
    assert json.loads(finished.out)["rules"]["ranks"] == 3
    assert sorted(path.suffix for path in out.iterdir()) == [".csv", ".json", ".png"]
    before, again = (out / "tournament.csv").read_text(), ("tournament", "random,greedy", "--out")
    assert "add --overwrite" in gofish(*again, out).err
    assert (out / "tournament.csv").read_text() == before
    assert gofish(*again, out, "--games", 2, "--overwrite").code == 0
    assert "greedy-v0" in (out / "tournament.csv").read_text()


@pytest.mark.parametrize("command", ["tournament random --out .", "eval --by-deal tournament.csv"])
def test_results_that_another_command_wrote_meanwhile_are_kept(
    gofish, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rival.py").write_text(
        "import pathlib\nclass Rival:\n    def act(self, view, rng):\n"
        "        pathlib.Path('tournament.csv').write_text('theirs')\n"
        "        return view.legal_actions()[0]\n"
    )
    done = gofish(*command.split(), "rival.py:Rival", "--rules", "tiny", "--games", 4)
    assert (done.code, "already exists" in done.err, "Rival" in done.out) == (2, True, True)
    assert (tmp_path / "tournament.csv").read_text() == "theirs"


def test_a_policy_brings_its_own_rules(gofish):
    policy = DATA / "formats" / "policy-flat-v1.safetensors"
    played = tournament([policy, "random"], games=2)
    assert played.rules == load(policy).rules != Rules()
    assert gofish("tournament", policy, "random", "--games", 2).out.startswith(f"{played.rules};")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["memory"], "needs 2 to 64 agents"),
        (["memory", "nobody"], "unknown agent"),
        (["memory", "random", "--games", "1e12", "--out", f"{__file__}/results"], "not a folder"),
    ],
)
def test_bad_input_exits_before_any_game(gofish, arguments, message):
    finished = gofish("tournament", *arguments)
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err


def test_agents_lists_every_built_in_agent_with_its_settings(gofish):
    listed = {
        entry["name"]: entry for entry in json.loads(gofish("agents", "--json").out)["agents"]
    }
    assert list(listed) == BUILT_IN.short_names()
    assert listed["memory"]["settings"] == {"recall": 1}
    text = gofish("agents").out
    assert all(f"  {name} " in text for name in listed)
    assert "cheater sees all cards" in " ".join(text.split())
    assert "settings: rollouts=600, agent=expert-v0" in text
