"""Recorded playthroughs. Trained policies depend on these numbers, so a version never changes."""

import hashlib

import numpy as np
import pytest

import gofish_env
from gofish_env import Rules
from tests.variants import sample_lines

PLAYTHROUGHS = sample_lines("playthroughs.jsonl")


def fingerprints(entry, observation):
    """Each block's start, shape, and a hash of its values for every seat at every move."""
    env = gofish_env.env(Rules(**entry["rules"]), observation=observation)
    env.reset(options={"deck": entry["deck"], "dealer": entry["dealer"]})
    seen, states = [], []
    for action in [None, *entry["actions"]]:
        if action is not None:
            env.step(action)
        seen += [env.observe(agent)["observation"] for agent in env.possible_agents]
        states.append(env.state())
    assert env.game.over
    found = {}
    for name, values in env.layout.split(np.array(seen)).items():
        found[name] = [env.layout.blocks[name].start, list(values.shape[1:]), digest(values)]
    return found | {"state()": digest(np.array(states))}


def digest(values):
    """Every number to 4 places. The odd offset keeps simple fractions off the edges."""
    rounded = np.floor(values.astype(float) * 10_000 + 0.37).astype("<i4")
    return hashlib.sha256(rounded.tobytes()).hexdigest()[:12]


@pytest.mark.parametrize("observation", ["hand-v0", "summary-v0", "history-v0"])
@pytest.mark.parametrize("entry", PLAYTHROUGHS, ids=lambda entry: entry["name"])
def test_a_version_of_an_observation_never_changes(entry, observation):
    assert fingerprints(entry, observation) == entry[observation]


def sorted_fingerprints(entry):
    """Hashes of every seat's `sorted` observation at every move, and of what its actions mean."""
    game = gofish_env.Game(Rules(**entry["rules"]), deck=entry["deck"], dealer=entry["dealer"])
    views = []
    for action in entry["actions"]:
        views += [game.view(seat) for seat in range(game.rules.players)]
        game.step(action)
    return {
        "numbers": digest(np.array([view.observation("sorted-v0") for view in views])),
        "order": digest(np.array([view.action_order("sorted-v0") for view in views])),
    }


@pytest.mark.parametrize("entry", PLAYTHROUGHS, ids=lambda entry: entry["name"])
def test_the_sorted_observation_and_its_order_never_change(entry):
    assert sorted_fingerprints(entry) == entry["sorted-v0"]


@pytest.mark.parametrize("entry", PLAYTHROUGHS, ids=lambda entry: entry["name"])
def test_a_seed_always_deals_the_same_deck(entry):
    assert gofish_env.Game(Rules(**entry["rules"]), entry["seed"]).deck == entry["deck"]


@pytest.mark.parametrize("name", ["hand", "summary", "history"])
def test_a_bare_name_means_the_first_version(name):
    assert gofish_env.Layout(Rules(), name).name == f"{name}-v0"
