"""Training configs as people save them."""

import random

import pytest

from gofish_env import GoFishError, Rules
from gofish_train import Config
from tests.damage import damaged_bytes
from tests.env.io.test_rules_input import SAVED

CLEAN = """version = 1
steps = 1000
learning_rate = 0.001
gamma = 1.000
hidden = [16, 16]
sample = true

[rules]
hand_size = 4
ask = "card"
must_hold = false

[reward]
win = 2.000

[league]
current_share = 0.2
"""


@pytest.fixture
def read(tmp_path):
    def read(contents):
        path = tmp_path / "run.toml"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return Config.from_file(path)

    return read


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_config_is_the_same_however_it_was_saved(save, read):
    assert read(save(CLEAN)) == Config(
        steps=1000,
        learning_rate=0.001,
        hidden=[16, 16],
        sample=True,
        rules=Rules(hand_size=4, ask="card", must_hold=False),
        reward={"win": 2},
        league={"current_share": 0.2},
    )


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "is empty"),
        ("version = 3", "newer"),
        ("step = 5", "Did you mean 'steps'"),
        ("steps = 500.000", "steps is ambiguous"),
        ("steps = 1,000", "steps = 1,000"),
        ("learning_rate = '0,001'", "learning_rate must be.*no comma"),
        ("learning_rate = 0,003", "no comma"),
        ("[rules]\nplayer = 3", "Did you mean 'players'"),
        ("[reward]\nwins = 1", "Did you mean 'win'"),
        ("[league]\nsnapshot = 3", "Did you mean 'snapshots'"),
        ("[league]\nsteps = 5", r"steps does not belong to \[league\].*to the top"),
        ("[rules]\nplayers = 3\nSteps = 5", r"Steps does not belong to \[rules\]"),
        ("[reward]\nwin = 1\nentropy = 0.1", r"entropy does not belong to \[reward\]"),
        ("[opponents]\nmemory = 1\nsteps = 5e6", r"steps does not belong to \[opponents\]"),
        (r'start_from = "C:\Users\run"', "start_from.*'quotes'"),
        ("num_envs = 1e7", "num_envs must be a whole number from 1 to"),
        ("hidden = [4096, 4096, 4096, 4096]", "at most 50,000,000 parameters"),
    ],
)
def test_a_bad_config_is_refused_with_its_name_and_the_key(contents, message, read):
    with pytest.raises(GoFishError, match=rf"run\.toml.*{message}"):
        read(contents)


def test_a_damaged_config_is_refused_or_survives_being_saved(read):
    refused = 0
    for data in damaged_bytes(CLEAN.encode(), random.Random(0), 500):
        try:
            config = read(data)
        except GoFishError:
            refused += 1
        else:
            assert read(config.to_toml()) == config
    assert refused > 300
