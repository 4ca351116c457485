"""A model that cannot play rightly gets one message, which names the file and the cause."""

import os
import random
import runpy
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from gofish_agents import evaluate, load
from gofish_agents.foreign.onnx import models, session
from gofish_env import GoFishError, Layout
from gofish_env.errors import MissingExtraError, NewerFormatError
from tests.damage import damaged_bytes, damaged_tables
from tests.onnx_samples import LINEAR, SIZE, weights, written
from tests.policies import scores_of
from tests.variants import DATA

STORED = DATA / "formats" / "onnx-shared-v1.onnx"
SEEN, SCORES = f"float[batch, {SIZE}] observation", "float[batch, 13] scores"
KEEP = f"{LINEAR} next_state = Identity(state)"
PRODUCT = "product = MatMul(observation, weights)"


def stateful(state, later=None, body=KEEP):
    signature = f"({SEEN}, {state} state) => ({SCORES}, {later or state} next_state)"
    return {"signature": signature, "body": body}


FAULTS = {
    r"inputs are \['x'\], but must be observation": {
        "signature": f"(float[batch, {SIZE}] x) => ({SCORES})",
        "body": "scores = MatMul(x, weights)",
    },
    r"inputs are \['observation', 'h'\]": {"signature": f"({SEEN}, float[1] h) => ({SCORES})"},
    "observation must be float32, not tensor.double": {
        "signature": f"(double[batch, {SIZE}] observation) => (double[batch, 13] scores)",
        "matrix": weights().astype(float),
    },
    r"observation must be shaped \[batch, size\]": {
        "signature": f"(float[{SIZE}] observation) => (float[13] scores)"
    },
    "batch must be of any size, or of 1 to 65,536": {
        "signature": f"(float[1000000000, {SIZE}] observation) => ({SCORES})"
    },
    f"takes 7 numbers, but in this game .* summary-v0 has {SIZE}": {
        "signature": f"(float[batch, 7] observation) => ({SCORES})",
        "matrix": weights(7),
    },
    r"each of this game's 13 actions, shaped \[1, 13\], not float32 shaped \[1, 26\]": {
        "signature": f"({SEEN}) => (float[batch, 26] scores)",
        "matrix": weights(actions=26),
    },
    r"first output must be a score .* not int64 shaped \[1\]": {
        "signature": f"({SEEN}) => (int64[batch] action)",
        "body": f"{PRODUCT} action = ArgMax <axis = 1, keepdims = 0> (product)",
    },
    "could not run it: .*action_mask": {
        "signature": f"({SEEN}, bool[batch, 5] action_mask) => ({SCORES})"
    },
    "must give an output named next_state": {
        "signature": f"({SEEN}, float[batch, 4] state) => ({SCORES})"
    },
    "state must have the batch first": stateful("float[1, batch, 4]"),
    "state is larger than the limit of 65,536": stateful("float[batch, 100000, 100000]"),
    r"next_state must be float32 shaped \[1, 4\]": stateful(
        "float[batch, 4]", "float[batch, 13]", f"{LINEAR} next_state = Identity(scores)"
    ),
    "next_state holds NaN": stateful(
        "float[batch, 4]", body=f"{LINEAR} next_state = Div(state, state)"
    ),
    "gives NaN": {"matrix": weights() * np.nan},
    "change from run to run": {
        "body": f"{PRODUCT} noise = RandomUniformLike(product) scores = Add(product, noise)"
    },
    "depend on the others in the batch": {
        "body": f"{PRODUCT} scores = LogSoftmax <axis = 0> (product)"
    },
    "scores are probabilities": {
        "body": f"{PRODUCT} scores = Softmax(product)",
        "about": {"sample": True},
    },
    "not an ONNX model that onnxruntime can load.*Script": {
        "body": "scores = mine.Script(observation)"
    },
    "metadata: not a JSON object": {"about": "[1]"},
    "metadata: unknown key 'rule'. Did you mean 'rules'": {"about": {"rule": {}}},
    "metadata: the format must be 'gofish-onnx'": {"about": {"format": "gofish-policy"}},
    f"takes {SIZE} numbers, but in this game .tiny": {"about": {"rules": {"preset": "tiny"}}},
    f"takes {SIZE} numbers, .* hand-v0 has": {"about": {"observation": "hand"}},
}


@pytest.mark.parametrize("cause", FAULTS, ids=range(len(FAULTS)))
def test_a_faulty_model_gets_one_message(tmp_path, capfd, cause):
    path = written(tmp_path / "bad.onnx", **FAULTS[cause])
    with pytest.raises(GoFishError, match=cause) as refusal:
        evaluate(path, rules="classic", games=2)
    assert str(refusal.value).startswith(f"{path}")
    assert str(refusal.value).count(path) == 1
    assert "\n" not in str(refusal.value)
    assert "onnxruntime" not in capfd.readouterr().err


def test_nan_late_in_a_game_is_reported(tmp_path):
    matrix = np.zeros_like(weights())
    matrix[Layout("classic").blocks["stock"]] = 1
    path = written(
        tmp_path / "bad.onnx", body=f"{PRODUCT} scores = Div(product, product)", matrix=matrix
    )
    agent = load(path, "classic")
    with pytest.raises(GoFishError, match=r"bad\.onnx .*NaN"):
        evaluate(agent, games=40)


def test_settings_are_checked(tmp_path):
    path = written(tmp_path / "a.onnx", about={"observation": "summary"})
    for setting, cause in {
        "observation=hand": "trained on summary-v0, not hand-v0",
        "observation=sumary": "Did you mean 'summary'",
        "sample=maybe": "sample must be",
        "trust=true": "unknown setting 'trust'",
    }.items():
        with pytest.raises(GoFishError, match=cause):
            load(f"{path}:{setting}")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(NewerFormatError, match=r"a\.onnx: .*upgrade"):
        load(written(tmp_path / "a.onnx", about={"version": 2, "frames": 4}))


@pytest.mark.parametrize(
    "contents", [b"", b"version https://git-lfs", STORED.read_bytes()[:5000]], ids=len
)
def test_a_file_that_is_no_whole_model_is_refused(tmp_path, contents):
    (tmp_path / "a.onnx").write_bytes(contents)
    with pytest.raises(GoFishError, match=r"a\.onnx: not an ONNX model"):
        load(tmp_path / "a.onnx")


def test_a_changed_weight_fails_the_checksum_but_a_rewritten_model_loads(tmp_path):
    model, contents = onnx.load(STORED), bytearray(STORED.read_bytes())
    contents[contents.index(max((one.raw_data for one in model.graph.initializer), key=len))] ^= 1
    (tmp_path / "a.onnx").write_bytes(contents)
    with pytest.raises(GoFishError, match=r"a\.onnx: it does not match its checksum"):
        load(tmp_path / "a.onnx")
    model.doc_string = "mine"
    onnx.save_model(model, tmp_path / "a.onnx")
    assert load(tmp_path / "a.onnx").rules == load(STORED).rules


def test_damage_gives_a_model_or_a_message(tmp_path):
    about = {"version": 1, "rules": {"players": 2}, "observation": "summary", "sample": False}
    path, rng, refused = tmp_path / "a.onnx", random.Random(0), 0
    tables = [about, *damaged_tables(about, rng, 60)]
    files = [Path(written(path, about=table)).read_bytes() for table in tables]
    for contents in (*files, *damaged_bytes(files[0], rng, 100)):
        path.write_bytes(contents)
        try:
            load(path)
        except GoFishError as error:
            refused += str(error).startswith(f"{path}: ")
    assert refused > 60


def test_the_limit_counts_the_weights_beside_a_model(tmp_path, monkeypatch):
    whole = written(tmp_path / "whole.onnx")
    split = written(tmp_path / "split.onnx", save_as_external_data=True)
    monkeypatch.setattr(models, "MAX_BYTES", weights().nbytes)
    for path in (whole, split):
        with pytest.raises(GoFishError, match=r"\.onnx.* larger than the limit"):
            load(path)


@pytest.fixture
def keeping_weights_in(tmp_path):
    """Makes `model/a.onnx`, whose weights are said to be in a given place."""
    (tmp_path / "model").mkdir()
    path = tmp_path / "model" / "a.onnx"
    written(path, save_as_external_data=True, location="a.onnx.data")

    def make(location):
        model = onnx.load(path, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = str(location)
        path.write_bytes(model.SerializeToString())
        return path

    return make


def test_weights_are_read_only_from_beside_the_model(tmp_path, keeping_weights_in):
    outside = (tmp_path / "model" / "a.onnx.data").rename(tmp_path / "outside")
    (tmp_path / "model" / "link").symlink_to(outside)
    for location in ("../outside", outside, "link"):
        with pytest.raises(GoFishError, match=r"a\.onnx: .*only a file beside it may be read"):
            load(keeping_weights_in(location))


def test_no_weights_are_read_but_those_given(tmp_path, keeping_weights_in, monkeypatch):
    monkeypatch.chdir(tmp_path / "model")
    for location in ("a.onnx.data", tmp_path / "model" / "a.onnx.data"):
        with pytest.raises(GoFishError, match="damaged"):
            models.from_bytes(keeping_weights_in(location).read_bytes(), "a")


def test_weights_that_are_missing_or_cut_short_are_reported(tmp_path, keeping_weights_in):
    with pytest.raises(GoFishError, match=r"a\.onnx: .*'b\.data': put that file beside it"):
        load(keeping_weights_in("b.data"))
    os.truncate(tmp_path / "model" / "a.onnx.data", 100)
    with pytest.raises(GoFishError, match=r"a\.onnx: .*damaged"):
        load(keeping_weights_in("a.onnx.data"))


def test_weights_of_subgraphs_and_constants_may_be_beside_the_model_too(tmp_path):
    def branch(name):
        return (
            f"{name} () => (float[batch, 13] {name}_out) {{ {name}_out = MatMul(observation, w) }}"
        )

    body = f"""yes = Constant <value = bool {{1}}> ()
        bias = Constant <value = float {{0}}> ()
        chosen = If <then_branch = {branch("a")}, else_branch = {branch("b")}> (yes)
        scores = Add(chosen, bias)"""
    model = onnx.load(written(tmp_path / "a.onnx", body=body))
    _, bias, choice, _ = model.graph.node
    bias.attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(weights()[0], "bias"))
    for sign, one in zip((2, -1), choice.attribute, strict=True):
        one.g.initializer.append(onnx.numpy_helper.from_array(sign * weights(), "w"))
    saving = {"save_as_external_data": True, "size_threshold": 8, "convert_attribute": True}
    onnx.save_model(model, tmp_path / "a.onnx", **saving)
    assert (tmp_path / "a.onnx").stat().st_size < weights().nbytes
    seen = np.random.default_rng(0).random((3, SIZE), np.float32)
    agent = load(tmp_path / "a.onnx", "classic")
    scores = scores_of(agent, agent.rules, seen, np.ones((3, 13), np.int8))
    np.testing.assert_allclose(scores, 2 * seen @ weights() + weights()[0], atol=1e-4)


def test_a_damaged_model_with_weights_beside_it_gives_a_model_or_a_message(keeping_weights_in):
    path, refused = keeping_weights_in("a.onnx.data"), 0
    for contents in damaged_bytes(path.read_bytes(), random.Random(0), 200):
        path.write_bytes(contents)
        try:
            load(path)
        except GoFishError as error:
            refused += str(error).startswith(f"{path}: ")
    assert refused > 150


def test_a_model_and_its_weights_may_be_links_into_one_folder(tmp_path, keeping_weights_in):
    path = keeping_weights_in("a.onnx.data")
    for name in ("a.onnx", "a.onnx.data"):
        (tmp_path / name).symlink_to(path.with_name(name))
    assert load(tmp_path / "a.onnx", "classic").observation == "summary-v0"


def test_onnxruntime_starts_with_its_telemetry_off(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text("import os\nat_start = dict(os.environ)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "onnxruntime")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    stand_in = runpy.run_path(session.__file__)["onnxruntime"]
    assert stand_in.at_start["ORT_DISABLE_TELEMETRY"] == "1"


def test_without_onnxruntime_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, session.__name__)
    monkeypatch.delitem(sys.modules, "gofish_agents.foreign.onnx.models", raising=False)
    with pytest.raises(MissingExtraError, match="'onnx' extra"):
        load(STORED)


@pytest.mark.parametrize("folder", ["", "onnx"])
def test_weights_load_from_where_the_hubs_cache_keeps_large_files(
    tmp_path, keeping_weights_in, folder
):
    """A large file's link in the repository's blobs leads on to a store that all of them share."""
    path, repo = keeping_weights_in("a.onnx.data"), tmp_path / "hub" / "models--me--fish"
    snapshot, store = repo / "snapshots" / ("a" * 40) / folder, tmp_path / "hub" / "blobs" / "ab"
    for place in (snapshot, store, repo / "blobs"):
        place.mkdir(parents=True)
    (repo / "blobs" / "2").symlink_to(path.with_suffix(".onnx.data").rename(store / "ab12"))
    (snapshot / "a.onnx").symlink_to(path.rename(repo / "blobs" / "1"))
    (snapshot / "a.onnx.data").symlink_to(repo / "blobs" / "2")
    assert load(snapshot / "a.onnx", "classic").observation == "summary-v0"
    (store / "ab12").symlink_to((store / "ab12").rename(tmp_path / "outside"))
    with pytest.raises(GoFishError, match="only a file beside it may be read"):
        load(snapshot / "a.onnx")
