"""The examples of whole experiments: over seeds, and from the champion's games."""

import re
import runpy
import sys

from gofish_agents import load
from tests.manual import ROOT, blocks, commands


def test_the_experiments_script_is_the_one_that_its_tutorial_runs():
    tutorial = blocks((ROOT / "docs/tutorials/experiment.md").read_text(encoding="utf-8"))[0]
    script = commands((ROOT / "examples/experiment.sh").read_text())
    assert tutorial.is_run
    assert script == [["set", "-eu"], *commands(tutorial.code)]


def test_imitating_the_champion_beats_the_fair_share_and_training_goes_on_from_there(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gofish_train.runs.curves.draw", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["imitate_champion.py", "--games", "200", "--steps", "1"])
    runpy.run_path(str(ROOT / "examples/imitate_champion.py"), run_name="__main__")
    lows = re.findall(r"([\d.]+)% to ", capsys.readouterr().out)
    assert [float(low) > 25 for low in lows] == [True, True]  # from nothing, one rollout wins 2%
    assert load("runs/imitation").provenance["steps"] > 0
