import json
import subprocess
import sys
from pathlib import Path

from tests.later_release import CHECKS


def test_every_format_opens_whole_after_an_option_or_a_setting_is_added(tmp_path):
    command = [sys.executable, "-m", "tests.later_release", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    outcomes = json.loads((tmp_path / "outcomes.json").read_text())
    faults = [f"{name}: {outcome}" for name, outcome in outcomes.items() if outcome != "opens"]
    assert not faults, "\n".join(faults)
    assert len(outcomes) == len(CHECKS)
