"""The baselines' training must not change, because published scores depend on it.

`tests/data/pinned_baselines.json` holds what each baseline learnt in short seeded runs of the
first release. A change that moves one needs a new version of that baseline, and not new numbers.
"""

import json

import numpy as np
import pytest
import torch

from gofish_env import Game
from gofish_train.bench import Task
from gofish_train.bench.baselines import FUNCTIONS
from gofish_train.bench.running.results import shipped_curves
from gofish_train.bench.running.run_process import perform
from gofish_train.bench.tasks.spec import unversioned
from gofish_train.bench.tasks.suite import BASELINES, TASKS
from tests.train.bench.plans import plan
from tests.variants import DATA

PINNED = json.loads((DATA / "pinned_baselines.json").read_text())
TOLERANCE = 0.002
"""As a share of the size of the pinned logits. Rounding moves them by about 0.00001, and a change
of 5% to one setting by 0.03 or more."""


def learnt_logits(baseline, task_name, steps, seed):
    """Train a baseline, and return a centred logit from each of the first asks of one game."""
    task = Task(TASKS[task_name], seed, steps, lambda *_: None)
    torch.manual_seed(seed)
    agent = FUNCTIONS[unversioned(baseline)](task, seed, steps, **BASELINES[baseline].settings)
    assert task.steps_left == 0
    agent.sample = True  # so that its probabilities show its logits
    game = Game(task.rules, seed=0)
    found = []
    while len(found) < 16 and not game.over:
        view = game.view(game.turn)
        legal = list(view.legal_actions())
        logits = np.log(agent.probabilities(view)[legal])
        chosen = len(found) % len(legal)
        found.append(logits[chosen] - logits.mean())
        game.step(legal[chosen])
    return np.array(found)


@pytest.mark.parametrize("pin", PINNED, ids=lambda pin: f"{pin['baseline']}-{pin['task']}")
def test_a_short_run_learns_what_it_learnt_in_the_first_release(pin):
    """One seed that agrees is enough, because a changed algorithm moves them all.

    Another processor's rounding sends about one run in seven its own way, since training has
    thresholds, such as a ReLU's, a clip's and those of a drawn action.
    """
    errors = []
    for seed, pinned in enumerate(pin["logits"]):
        found = learnt_logits(pin["baseline"], pin["task"], pin["steps"], seed)
        errors.append(np.linalg.norm(found - pinned) / np.linalg.norm(pinned))
        if errors[-1] < TOLERANCE:
            break
    assert min(errors) < TOLERANCE, errors


@pytest.mark.long
@pytest.mark.parametrize(
    ("baseline", "task"), [("ppo-v0", "duel-v2"), ("mmd-v3", "selfplay-exact-v0")]
)
def test_a_shipped_run_scores_as_it_did(baseline, task, tmp_path):
    """Rounding grows over a whole run, so the end is only as near as another seed's would be."""
    (run,) = plan({"tasks": [task], "baselines": [baseline], "seeds": 1})
    shipped = shipped_curves()[run.fingerprint]
    rows, _ = perform(run, tmp_path)
    assert rows[0].low <= shipped[0].value <= rows[0].high
    assert rows[-1].steps == shipped[-1].steps
    assert rows[-1].score == pytest.approx(shipped[-1].score, abs=0.2)
