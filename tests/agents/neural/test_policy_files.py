import json
import pickle
import random

import numpy as np
import pytest
import safetensors.numpy

from gofish_agents import Policy, load
from gofish_agents.files.tensors import write_tensors
from gofish_agents.neural.networks import Network
from gofish_env import Game, GoFishError, Layout, Rules, read_records
from tests.damage import damaged_bytes, damaged_tables
from tests.variants import DATA

FORMATS = DATA / "formats"
SHARED, FLAT = FORMATS / "policy-shared-v1.safetensors", FORMATS / "policy-flat-v1.safetensors"
RECURRENT = FORMATS / "policy-recurrent-v1.safetensors"

each_sample = pytest.mark.parametrize("sample", [SHARED, FLAT, RECURRENT], ids=lambda p: p.stem)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "policy.safetensors"


def about_of(sample):
    with safetensors.safe_open(sample, "numpy") as file:
        return json.loads(file.metadata()["gofish"])


def save_with(about, sample, path):
    weights = safetensors.numpy.load_file(sample)
    safetensors.numpy.save_file(weights, path, {"gofish": json.dumps(about)})


def opening_probs(policy):
    game = Game(policy.rules, seed=0)
    return policy.sampling(True).probabilities(game.view(game.turn))


def test_the_stored_samples_open_whole():
    shared, flat = load(SHARED), load(FLAT)
    assert (shared.network, shared.observation) == (Network("shared", (8, 8)), "summary-v0")
    assert (shared.rules, shared.sample) == (Rules(players=3), False)
    assert shared.description.variants == (Rules(players=2),)
    assert (flat.network, flat.observation) == (Network("flat", (8, 6), "tanh"), "history-v0")
    assert (flat.rules, flat.history_length, flat.sample) == (Rules.preset("small"), 2, True)
    recurrent = load(RECURRENT)
    assert (recurrent.network, recurrent.observation) == (Network("recurrent", (8, 8)), "recent-v0")
    assert recurrent.description.variants[-1] == recurrent.rules.replace(ask="card")
    for policy in (shared, flat):
        assert policy.provenance == {"weights": "random"}
        assert policy.weights["value.bias"].tolist() == [0.25]


@each_sample
def test_the_stored_samples_play_as_they_did_when_saved(sample):
    records = read_records(FORMATS / "policy-play.jsonl")
    (record,) = (one for one in records if one.about["policy"] == sample.name)
    best, sampling, game = Policy.load(sample, False), Policy.load(sample, True), record.game(0)
    for action, prob in zip(record.actions, record.about["chances"], strict=True):
        view = game.view(game.turn)
        assert best.probabilities(view)[action] > 0
        assert sampling.probabilities(view)[action] == pytest.approx(prob, abs=1e-4)
        game.step(action)


@each_sample
def test_saving_again_loses_nothing(sample, path):
    load(sample).save(path)
    assert about_of(path)["version"] == 3
    assert load(path).metadata() == load(sample).metadata()
    assert load(path).weights.keys() == load(sample).weights.keys()
    assert np.array_equal(opening_probs(load(path)), opening_probs(load(sample)))


@each_sample
def test_a_file_cut_anywhere_is_refused(sample, path):
    data = sample.read_bytes()
    for length in [*range(10), *range(10, len(data), 37), len(data) - 1]:
        path.write_bytes(data[:length])
        with pytest.raises(GoFishError, match=r"policy\.safetensors: not a whole .* again"):
            load(path)


def test_one_changed_bit_in_the_weights_is_refused(path):
    data = bytearray(SHARED.read_bytes())
    data[-8] ^= 1
    path.write_bytes(data)
    with pytest.raises(GoFishError, match="do not match their checksum"):
        load(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'book_size\\": 4', b'book_size\\": 2'), (b'version\\": 3', b'version\\": 1')],
    ids=["rules", "version"],
)
def test_one_changed_digit_in_the_metadata_is_refused(old, new, path):
    load(SHARED).save(path)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(GoFishError, match="do not match their checksum"):
        load(path)


def test_the_conditioned_sample_reads_the_rules_as_it_did_when_saved():
    policy = load(FORMATS / "policy-conditioned-v2.safetensors")
    for line in (FORMATS / "policy-conditioned-probs.jsonl").read_text().splitlines():
        changes, expected = json.loads(line).values()
        game = Game(Rules.preset(changes.pop("preset", "classic"), **changes), 0)
        probs = policy.for_rules(game.rules).probabilities(game.view(game.turn))
        assert probs[probs > 0][:4] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("version", [2, 3])
def test_the_sample_of_each_later_version_is_that_of_version_1(version):
    old, new = load(RECURRENT), load(FORMATS / f"policy-recurrent-v{version}.safetensors")
    assert new.metadata() == old.metadata()
    assert np.array_equal(opening_probs(new), opening_probs(old))


@pytest.mark.parametrize(
    ("name", "cause"), [("memory", "our own networks"), ("champion", "name the rules")]
)
def test_saving_any_other_agent_says_why_it_cannot(name, cause, path):
    with pytest.raises(GoFishError, match=f"cannot be saved as a policy file.*{cause}"):
        load(name).save(path)


def test_foreign_files_are_refused_and_a_pickle_is_never_run(path, tmp_path):
    class Marks:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    path.write_bytes(pickle.dumps(Marks()))
    with pytest.raises(GoFishError, match="name a gofish-policy file"):
        load(path)
    assert not (tmp_path / "unpickled").exists()
    safetensors.numpy.save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(GoFishError, match="no gofish metadata"):
        load(path)
    write_tensors(path, "gofish-other", 1, {}, {})
    with pytest.raises(GoFishError, match="not a gofish-policy file, but 'gofish-other'"):
        load(path)


@pytest.mark.parametrize(
    ("section", "changes", "message"),
    [
        (None, {"version": 4, "network": "new"}, "version 4 is newer .*upgrade"),
        (None, {"rules": {}}, "'rules' is missing or damaged"),
        ("rules", {"players": 3}, "layout is not that of history-v0"),
        ("observation", {"name": "history-v1"}, "'history-v1': this release has history-v0"),
        ("network", {"kind": "flat-v1"}, "'flat-v1': this release has flat-v0"),
        ("network", {"hidden": [8, 7]}, "has shape"),
        ("network", {"hidden": [4097]}, "from 1 to 4,096"),
        ("network", {"hidden": [8] * 9}, "1 to 8 hidden layers"),
        ("network", {"hidden": [4096] * 8}, "at most 50,000,000 parameters"),
    ],
)
def test_metadata_that_is_newer_wrong_or_past_a_limit_is_refused(section, changes, message, path):
    about = about_of(FLAT)
    (about[section] if section else about).update(changes)
    save_with(about, FLAT, path)
    with pytest.raises(GoFishError, match=rf"policy\.safetensors: .*{message}"):
        load(path)


def test_weights_that_are_not_finite_are_refused():
    policy = load(SHARED)
    weights = policy.weights | {"layers.0.bias": np.full(8, np.nan)}
    with pytest.raises(GoFishError, match=r"layers\.0\.bias holds a number that is not finite"):
        Policy(policy.network, weights, Layout(policy.rules))


@each_sample
def test_damaged_bytes_are_refused_or_change_no_play(sample, path):
    expected, refusals = opening_probs(load(sample)), []
    for data in damaged_bytes(sample.read_bytes(), random.Random(0), 500):
        path.write_bytes(data)
        try:
            assert np.array_equal(opening_probs(load(path)), expected)
        except GoFishError as error:
            refusals.append(str(error))
    assert len(refusals) > 450
    assert all(text.startswith(str(path)) and "\n" not in text for text in refusals)


@each_sample
def test_any_value_in_the_metadata_is_refused_or_gives_a_policy_that_plays(sample, path):
    refused = 0
    for about in damaged_tables(about_of(sample), random.Random(0), 600):
        save_with(about, sample, path)
        try:
            policy = load(path)
        except GoFishError:
            refused += 1
        else:
            assert opening_probs(policy).sum() == pytest.approx(1)
    assert refused > 450


def test_any_value_in_todays_metadata_is_refused_or_gives_a_policy_that_plays(path):
    sample, refused = FORMATS / "policy-recurrent-v3.safetensors", 0
    weights = safetensors.numpy.load_file(sample)
    for about in damaged_tables(about_of(sample), random.Random(0), 100):
        write_tensors(path, "gofish-policy", 3, weights, about if isinstance(about, dict) else {})
        try:
            policy = load(path)
        except GoFishError:
            refused += 1
        else:
            assert opening_probs(policy).sum() == pytest.approx(1)
    assert refused > 25
