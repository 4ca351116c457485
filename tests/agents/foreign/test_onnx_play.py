"""An ONNX model plays as its own library does, wherever an agent is accepted."""

import copy
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn

from gofish_agents import (
    FunctionAgent,
    Policy,
    Pool,
    UntrainedRulesWarning,
    evaluate,
    exploitability,
    load,
    tournament,
)
from gofish_agents.foreign.onnx.network import some_positions
from gofish_app.table.players import NamedAgent
from gofish_env import Game, GoFishError, Layout, Rules, read_records
from gofish_train.bench.tasks.evaluation import judge
from gofish_train.bench.tasks.spec import Spec
from tests.onnx_samples import SIZE, traced, weights, written
from tests.policies import scores_of
from tests.variants import DATA

RULES = Rules(players=3)
LAYOUT = Layout(RULES)
STORED = DATA / "formats" / "onnx-shared-v1.onnx"


class Stateless(nn.Module):
    """Its best action depends on its mask, so that a wrong mask would show."""

    def __init__(self):
        super().__init__()
        self.first = nn.Linear(LAYOUT.size + RULES.num_actions, 32)
        self.last = nn.Linear(32, RULES.num_actions, bias=False)

    def forward(self, observation, action_mask):
        return self.last(self.first(torch.cat([observation, action_mask.float()], 1)).tanh())


class Recurrent(nn.Module):
    """An LSTM, with both its halves in one state [batch, 2, 16]."""

    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(LAYOUT.size, 16)
        self.last = nn.Linear(16, RULES.num_actions, bias=False)

    def forward(self, observation, state):
        hidden, cell = self.cell(4 * observation, (state[:, 0], state[:, 1]))
        return self.last(hidden), torch.stack([hidden, cell], 1)


def exported(path, kind, fixed_batch=None):
    torch.manual_seed(0)
    module, rows = kind(), fixed_batch or 2
    inputs, outputs = {"observation": torch.zeros(rows, LAYOUT.size)}, ["scores"]
    if kind is Recurrent:
        inputs["state"], outputs = torch.zeros(rows, 2, 16), ["scores", "next_state"]
    else:
        inputs["action_mask"] = torch.ones(rows, RULES.num_actions, dtype=torch.bool)
    return module, traced(path, module, inputs, outputs, any_batch=not fixed_batch)


@torch.no_grad()
def own_move(module, observation, mask, state):
    """PyTorch's action, and the next state."""
    seen, legal = torch.tensor(observation)[None], torch.tensor(mask != 0)[None]
    if isinstance(module, Recurrent):
        scores, state = module(seen, torch.zeros(1, 2, 16) if state is None else state)
    else:
        scores = module(seen, legal)
    return int(scores.masked_fill(~legal, -torch.inf).argmax()), state


def disagreements(module, games, forget=False):
    """For each move of games between copies of one model, whether PyTorch would make another."""
    differs = []
    for game in games:
        replay, states = Game(RULES, deck=game.deck, dealer=game.dealer), {}
        for action in game.actions:
            view = replay.view(replay.turn)
            state = None if forget else states.get(view.seat)
            own, states[view.seat] = own_move(module, view.observation(), view.action_mask(), state)
            differs.append(own != action)
            replay.step(action)
    return differs


@pytest.mark.parametrize(
    ("kind", "fixed_batch"), [(Stateless, None), (Recurrent, None), (Recurrent, 1), (Stateless, 5)]
)
def test_every_move_is_the_one_that_pytorch_makes(tmp_path, kind, fixed_batch):
    module, path = exported(tmp_path / "policy.onnx", kind, fixed_batch)
    evaluate(path, path, RULES, games=9, record=tmp_path / "games.jsonl")
    games = [record.game() for record in read_records(tmp_path / "games.jsonl")]
    differs = disagreements(module, games)
    assert len(differs) >= 700
    assert not any(differs)
    assert kind is Stateless or any(disagreements(module, games[:1], forget=True))


def test_a_recurrent_opponent_starts_afresh_with_each_deal(tmp_path):
    module, path = exported(tmp_path / "policy.onnx", Recurrent)
    env = gymnasium.make("gofish_env:GoFish-v0", rules=RULES, opponents=path)
    env.reset(seed=0)
    games = []
    while sum(len(game.actions) for game in games) < 700:
        (seen, info), state, over = env.reset(), None, False
        while not over:
            action, state = own_move(module, seen, info["action_mask"], state)
            seen, _, over, _, info = env.step(action)
        games.append(env.unwrapped.game.clone())
    assert not any(disagreements(module, games))


def test_a_recurrent_model_plays_a_game_that_the_user_steps(tmp_path):
    module, path = exported(tmp_path / "policy.onnx", Recurrent)
    game, rng = Game(RULES, seed=0), np.random.default_rng(0)
    players = [load(path, RULES).for_game(), load(path).for_game(), load(path)]
    while len(game.actions) < 40:
        game.step(players[game.turn].act(game.view(game.turn), rng))
    assert not any(disagreements(module, [game]))


def linear(rules="classic", observation="summary", history_length=None, **settings):
    """The signature and the weights of a linear model, and the same model in NumPy."""
    layout = Layout(rules, observation, history_length)
    size, actions = matrix_shape = layout.size, layout.rules.num_actions
    signature = f"(float[batch, {size}] observation) => (float[batch, {actions}] scores)"
    matrix = weights(*matrix_shape)
    twin = FunctionAgent(
        lambda seen, _: seen @ matrix, observation, history_length=history_length, **settings
    )
    return {"signature": signature, "matrix": matrix}, twin


def books(agent, **options):
    return evaluate(agent, "memory", games=20, **{"rules": "classic"} | options).mean_books


@pytest.mark.parametrize(
    ("observation", "length", "setting", "about"),
    [
        ("hand", None, "", None),
        ("summary", None, "", None),
        ("history", None, "", None),
        ("history", 5, ":observation=History", None),
        ("history", 5, "", {"observation": "history"}),
        ("history", 5, "", {"Observation": "history-v0", "history_length": 5, "rules": {}}),
    ],
)
def test_the_observation_comes_from_the_size_a_setting_or_the_metadata(
    tmp_path, observation, length, setting, about
):
    model, twin = linear("classic", observation, length)
    assert books(written(tmp_path / "a.onnx", about=about, **model) + setting) == books(twin)


def test_a_size_that_tells_too_little_needs_the_setting(tmp_path):
    path = written(tmp_path / "a.onnx", **linear("classic", "history", 5)[0])
    with pytest.raises(GoFishError, match=r"a\.onnx: .* add :observation=history-v0"):
        load(path, "classic")
    path = written(path, "(float[batch, size] observation) => (float[batch, 13] scores)")
    with pytest.raises(GoFishError, match=r"a\.onnx: .*no fixed size: add :observation="):
        load(path, "classic")
    assert books(f"{path}:observation=summary") == books(linear()[1])


def test_sample_comes_from_the_metadata_unless_it_is_set(tmp_path):
    path, view = written(tmp_path / "a.onnx", about={"sample": True}), Game(seed=0).view(0)
    for name, sample in ((path, True), (f"{path}:sample=false", False)):
        agent, twin = load(name), linear(sample=sample)[1]
        assert agent.name == name
        np.testing.assert_allclose(agent.probabilities(view), twin.probabilities(view), atol=1e-6)


def test_rules_in_the_metadata_are_honoured_as_a_policys_are(tmp_path):
    path = written(tmp_path / "a.onnx", about={"rules": {"preset": "pairs"}})
    assert evaluate(path, games=2).rules == Rules.preset("pairs")
    with pytest.warns(UntrainedRulesWarning, match=r"a\.onnx .*book_size=2 \(this game has 4\)"):
        load(path, "classic")
    with pytest.raises(GoFishError, match=r"a\.onnx does not fit .* players=2 \(this game has 3\)"):
        load(path, Rules.preset("pairs", players=3))
    with pytest.raises(GoFishError, match="does not fit"):
        load(path).act(Game("tiny", seed=0).view(0), np.random.default_rng(0))


def test_a_batch_of_one_that_is_fixed_inside_a_model_plays_row_by_row(tmp_path):
    body = f"""shape = Constant <value_ints = [1, {SIZE}]> ()
        row = Reshape(observation, shape)
        scores = MatMul(row, weights)"""
    assert books(written(tmp_path / "a.onnx", body=body)) == books(linear()[1])


@pytest.mark.parametrize("batch", ["batch", 4])
@pytest.mark.parametrize("how", ["operator", "by hand"])
def test_a_dynamically_quantised_model_plays_alike_in_any_batch(tmp_path, how, batch):
    rounding = {
        "operator": """levels, scale, zero = DynamicQuantizeLinear(product)
            scores = DequantizeLinear(levels, scale, zero)""",
        "by hand": """most = ReduceMax(product) steps = Constant <value_float = 99.0> ()
            scale = Div(most, steps) scaled = Div(product, scale) levels = Round(scaled)
            scores = Mul(levels, scale)""",
    }
    signature = f"(float[{batch}, {SIZE}] observation) => (float[{batch}, 13] scores)"
    body = f"product = MatMul(observation, weights) {rounding[how]}"
    agent = load(written(tmp_path / "a.onnx", signature, body), "classic")
    seen, masks = some_positions(Layout("classic"), games=5, steps=10)
    alone = [scores_of(agent, Rules(), seen[[row]], masks[[row]])[0] for row in range(50)]
    assert np.array_equal(scores_of(agent, Rules(), seen, masks), alone)


def test_a_runs_folder_may_hold_it_with_the_rules_that_it_was_trained_under(tmp_path):
    about = {"rules": {}, "variants": [{"must_hold": False}]}
    written(tmp_path / "policy.onnx", about=about)
    with warnings.catch_warnings(action="error"):
        assert load(tmp_path, Rules(must_hold=False)).name == str(tmp_path)
    assert books(str(tmp_path)) == books(linear()[1])


def test_a_large_batch_is_scored_whole(tmp_path):
    seen = np.random.default_rng(0).random((1100, SIZE), np.float32)
    agent = load(written(tmp_path / "a.onnx"), "classic")
    scores = scores_of(agent, Rules(), seen, np.ones((1100, 13), np.int8))
    np.testing.assert_allclose(scores, seen @ weights(), atol=1e-4)


@pytest.mark.parametrize("about", [None, {"rules": {}}])
def test_a_copy_plays_alike_when_the_files_have_gone(tmp_path, about):
    agent = load(written(tmp_path / "a.onnx", about=about, save_as_external_data=True))
    assert len([file.unlink() for file in list(tmp_path.iterdir())]) == 2
    for twin in (pickle.loads(pickle.dumps(agent)), copy.deepcopy(agent)):
        assert books(twin, threads=2) == books(linear()[1])


def test_it_is_accepted_wherever_an_agent_is(tmp_path, gofish):
    model, twin = linear("tiny", sample=True)
    about = {"rules": {"preset": "tiny"}, "sample": True}
    path = written(tmp_path / "A.ONNX", about=about, format="protobuf", **model)
    assert exploitability(path).exploitability == pytest.approx(
        exploitability(twin, "tiny").exploitability, abs=1e-5
    )
    assert path in str(tournament([Path(path), "random"], "tiny", games=4))
    assert "tiny" in gofish("eval", path, "--games", 4).out

    def first_sights(opponent):
        pool = Pool({opponent: 3, "random": 1})
        envs = gymnasium.make_vec("gofish_env:GoFish-v0", 64, rules="tiny", opponents=pool)
        return envs.reset(seed=0)[0]

    assert np.array_equal(first_sights(path), first_sights(twin))


def test_the_benchmark_and_the_tables_seat_it(tmp_path):
    path, twin = written(tmp_path / "a.onnx"), linear()[1]
    spec = Spec("mine", Rules(), 0, 1)
    assert judge(path, spec, 20, 0) == judge(twin, spec, 20, 0)
    game, rng = Game(seed=0), np.random.default_rng(0)
    player = NamedAgent(path).for_another_thread().player(Rules(), rng)
    assert player.choose(game) == twin.act(game.view(0), rng)


def test_the_stored_sample_plays_as_the_policy_that_it_came_from():
    policy = Policy.load(DATA / "formats" / "policy-shared-v1.safetensors")
    agent, game = load(STORED), Game(policy.rules, seed=0)
    assert (agent.rules, agent.observation) == (policy.rules, policy.observation)
    while not game.over:
        view = game.view(game.turn)
        np.testing.assert_allclose(agent.probabilities(view), policy.probabilities(view), atol=1e-5)
        game.step(agent.act(view, np.random.default_rng(len(game.actions))))


def test_loading_needs_neither_pytorch_nor_the_onnx_package():
    code = """import sys
sys.modules["torch"] = sys.modules["onnx"] = None
import gofish_agents
for name in sys.argv[1:]:
    print(gofish_agents.load(name).observation)"""
    files = [STORED, *DATA.glob("formats/checkpoint-*"), *DATA.glob("formats/run-v1/checkpoints/*")]
    done = subprocess.run([sys.executable, "-c", code, *files], capture_output=True, text=True)
    assert done.stdout.split() == ["summary-v0"] * len(files), done.stderr


def test_a_table_gives_it_a_short_tag_and_says_when_the_rules_are_not_its_own():
    named = NamedAgent(str(DATA / "formats" / "onnx-shared-v1.onnx"))
    with pytest.warns(UntrainedRulesWarning):
        player = named.player(named.agent.rules.replace(stall_limit=7))
    assert player.note == "onnx-shared-v1 was not trained for these house rules."
