"""What a release wrote, a later one reads whole, and writes again with no key lost."""

import json
from pathlib import Path

import pytest

from tests.variants import DATA

FORMATS = DATA / "formats"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rounded(text):
    return json.loads(text, parse_float=lambda number: round(float(number), 9))


def kinds(value, path=""):
    """Each leaf's place and type."""
    if isinstance(value, dict):
        return {kind for key in value for kind in kinds(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {kind for item in value for kind in kinds(item, f"{path}[]")}
    return {(path, type(value))}


def test_a_stored_exact_exploitability_is_reproduced(gofish):
    stored = rounded((FORMATS / "exploitability-exact-v1.json").read_text())
    done = gofish("exploit", stored["agent"], "--rules", "tiny", "--json")
    assert rounded(done.out).items() >= stored.items()


@pytest.mark.parametrize(
    ("sample", "command"),
    [
        (
            "exploitability-lower-v1",  # which started from scratch
            "exploit greedy --rules tiny --train --games 100 --set start_from=",
        ),
        ("training-results-v1", "train --set report_games=2 --set curve_games=0"),
    ],
)
def test_a_report_of_training_keeps_its_keys_and_their_types(gofish, sample, command):
    stored = json.loads((FORMATS / f"{sample}.json").read_text())
    done = gofish(*command.split(), "--steps", 1, "--set", "num_envs=64", "--json")
    found = json.loads(done.out)
    assert (found["format"], found["version"]) == (stored["format"], stored["version"])
    assert kinds(found) >= kinds(stored)
    if sample.startswith("training"):
        assert json.loads(Path(found["run"], "results.json").read_text()) == found
