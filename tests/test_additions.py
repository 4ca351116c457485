"""The additions that docs/architecture.md works through, made to a copy of the source."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
STEPS = r"Write `(\S+)`:\n\n```python\n(.*?)```\n\nAdd `(.*?)` to `(\w+)` in `(\S+)`"

USE = """
from gofish_agents import evaluate, load
from gofish_env import Game, Layout, Rules
from gofish_train import make_network

layout = Layout(Rules(players=3), "dealt-latest")
make_network("flat", layout).to_policy().save("new.safetensors")
game = Game(layout.rules, seed=0, dealer=1)
view = game.view(game.turn)
seen = view.observation("dealt")[None]
assert layout.split(seen)["dealer"].tolist() == [[0, 0, 1]]
game.step(view.legal_actions()[0])
while len(set(game.view(0).hand_sizes)) < 3:
    game.step(game.legal_actions()[0])
view = game.view(game.turn)
fullest = max({0, 1, 2} - {view.seat}, key=view.hand_sizes.__getitem__)
assert {view.ask_of(a)[0] for a in load("crowded").probabilities(view).nonzero()[0]} == {fullest}
print(evaluate("new.safetensors", "crowded", games=3).vs[0], layout.name)
"""


def test_a_bot_and_an_observation_each_take_a_file_and_an_entry(tmp_path):
    for package in ("gofish_env", "agents/gofish_agents", "train/gofish_train"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=lambda *_: ["__pycache__"])
    steps = re.findall(STEPS, (ROOT / "docs/architecture.md").read_text("utf-8"), re.DOTALL)
    assert len(steps) == 2
    for file, code, entry, registry, home in steps:
        (tmp_path / file).write_text(code)
        package = ".".join(Path(file.removeprefix("agents/")).parent.parts)
        added = rf"from {package} import {Path(file).stem}\n\1{entry},"
        pattern = rf"(?ms)^({registry} = Registry\(.*?)(?=^    }},)"
        source, found = re.subn(pattern, added + "\n", (tmp_path / home).read_text())
        assert found == 1
        (tmp_path / home).write_text(source)
    path = os.pathsep.join(str(tmp_path / folder) for folder in ("", "agents", "train"))
    done = subprocess.run(
        [sys.executable, "-c", USE],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout.split() == ["crowded-v0", "dealt-v0"], done.stderr
