import functools
import pickle
import random
import shutil
import sys
import types
from pathlib import Path

import gymnasium
import pytest

from gofish_agents import evaluate, load
from gofish_agents.loading import pinned, split_names, upgraded_name
from gofish_env import GoFishError
from tests.variants import DATA

BOT = """
class Bot:
    def __init__(self, pick=0, word="", loud=False):
        self.pick, self.word, self.loud = pick, word, loud
        1 / (pick - 7)

    def act(self, view, rng):
        return view.legal_actions()[self.pick]

ready = Bot()
number = 3

def make(pick):
    return Bot(pick)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A user's folder, which is also their home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    for name in ("runs/a", "runs/lr=0.1", "my runs/é", "memory"):
        Path(name).mkdir(parents=True)
        shutil.copy(DATA / "formats/policy-shared-v1.safetensors", f"{name}/policy.safetensors")
    Path("my_bots").mkdir()
    for name in ("bot.py", "my_bots/simple.py", "my runs/my_neighbour.py"):
        Path(name).write_text(BOT)
    Path("my runs/bot.py").write_text("from my_neighbour import Bot")
    Path("broken.py").write_text("import math\nmath.sqrt(-1)")
    Path("unfinished.py").write_text("class Bot(")
    yield
    for name in ("my_bots", "my_bots.simple", "my_neighbour"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("memory", "memory-v0"),  # though a folder has that name too
        (" Memory-V0\n", "memory-v0"),
        ("memory:recall=1", "memory-v0"),
        ("memory:recall=0.7", "memory-v0:recall=0.7"),
        ("MEMORY-v0 : Recall = 7e-1", "memory-v0:recall=0.7"),
        ("./memory", "./memory"),
        (Path("memory"), "./memory"),
        ("runs/a/", "runs/a/"),
        ("runs/a/policy.safetensors", "runs/a/policy.safetensors"),
        ("runs/a:sample=TRUE", "runs/a:sample=TRUE"),
        ("runs/lr=0.1", "runs/lr=0.1"),
        ("my runs/é:sample=no", "my runs/é:sample=no"),
        ("bot.py:Bot", "Bot"),
        ("bot.py:ready", "Bot"),
        ("bot.py:make:pick=-1", "Bot:pick=-1"),
        ("bot.py:Bot:pick=-1,loud=true", "Bot:pick=-1,loud=true"),
        ("~/bot.py:Bot", "Bot"),
        ("my runs/bot.py:Bot", "Bot"),
        ("my_bots.simple:Bot", "Bot"),
    ],
)
def test_every_form_of_name_gives_an_agent_that_plays(given, name):
    result = evaluate(given, vs=given, games=2)
    assert (result.agent, result.vs[0]) == (name, name)


@pytest.mark.parametrize(
    ("given", "today", "in_version_1"),
    [
        ("champion", "champion-v3", "champion-v0"),
        ("Champion-V0", "champion-v0", "champion-v0"),
        ("champion-latest", "champion-v3", "champion-v3"),
        ("memory", "memory-v0", "memory-v0"),  # though a folder has that name too
        ("easy", "random-v0", "./easy"),
        ("medium:recall=0.7", "memory-v0:recall=0.7", "./medium:recall=0.7"),
        ("Hard", "champion-v3", "./Hard"),
        ("master", "search-v3", "./master"),
        ("search-v0:Agent=champion", "search-v0:agent=champion-v3", "search-v0:agent=champion-v0"),
        ("search-v0:agent=easy", "search-v0:agent=random-v0", "search-v0:agent=./easy"),
    ],
)
def test_a_stored_name_is_full_and_keeps_its_meaning(given, today, in_version_1):
    assert pinned(given) == today == load(given).name
    assert upgraded_name(given) == in_version_1
    assert pinned(in_version_1) == in_version_1


@pytest.mark.parametrize("given", ["runs/a:sample=true", "bot.py:Bot:agent=hard", "hard:Bot", "x"])
def test_other_names_are_stored_as_they_are(given):
    assert pinned(given) == upgraded_name(given) == given


def test_a_users_run_keeps_its_name_though_a_level_has_it_too():
    shutil.copytree("runs/a", "hard")
    Path("easy").mkdir()
    assert (load("hard").rules.players, pinned("hard")) == (3, "./hard")
    assert load("easy").name == "random-v0"


def test_an_environment_takes_a_level():
    seen = [
        gymnasium.make("gofish_env:GoFish-v0", opponents=name).reset(seed=3)[0]
        for name in ("medium", "memory")
    ]
    assert (seen[0] == seen[1]).all()


def test_a_path_may_start_from_home(tmp_path):
    assert load("~/runs/a").metadata() == load(tmp_path / "runs/a").metadata()


def test_settings_reach_a_users_agent_as_numbers_flags_and_text():
    bot = load("bot.py:Bot:pick=-1,word=Hi,loud=True").player
    assert vars(bot) == {"pick": -1, "word": "Hi", "loud": True}


def test_a_script_can_name_its_own_class(monkeypatch):
    script = types.ModuleType("__main__")
    exec(BOT, vars(script))
    monkeypatch.setitem(sys.modules, "__main__", script)
    assert isinstance(load("__main__:Bot").player, script.Bot)


@pytest.mark.parametrize("library", ["gymnasium", "stable-baselines3"])
def test_a_files_agent_reaches_spawned_workers(library):
    agent = load("bot.py:Bot:pick=-1")
    make = functools.partial(gymnasium.make, "gofish_env:GoFish-v0", opponents=agent, seat=1)
    if library == "gymnasium":
        envs = gymnasium.vector.AsyncVectorEnv([make], context="spawn")
        seen = envs.reset(seed=5)[0]
    else:
        from stable_baselines3.common.vec_env import SubprocVecEnv

        envs = SubprocVecEnv([make], "spawn")
        envs.seed(5)
        seen = envs.reset()
    envs.close()
    assert (seen[0] == make().reset(seed=5)[0]).all()


def test_a_pickle_of_a_files_agent_never_runs_other_code():
    agent = load("bot.py:Bot")
    pickled = pickle.dumps(agent)
    del sys.modules[type(agent.player).__module__]
    assert pickle.loads(pickled).player.pick == 0
    del sys.modules[type(agent.player).__module__]
    Path("bot.py").write_text(BOT + "\n")
    with pytest.raises(GoFishError, match=r"bot\.py has changed"):
        pickle.loads(pickled)


@pytest.mark.parametrize("call", ["json.loads('{')", "numpy.stack([])"])
def test_an_error_inside_a_library_is_placed_at_the_users_line(call):
    Path("bad.py").write_text(f"import json, numpy\ndef make():\n    {call}\n")
    with pytest.raises(GoFishError, match=r"\(bad\.py, line 3\)$"):
        load("bad.py:make")


def test_an_edited_file_is_run_again():
    assert load("bot.py:ready").player.pick == 0
    Path("bot.py").write_text(BOT.replace("Bot()", "Bot(1)"))
    assert load("bot.py:ready").player.pick == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("memroy", "unknown agent 'memroy'. Did you mean 'memory'"),
        ("memory-v1", "unknown version of agent 'memory-v1'"),
        ("memory:recal=0.7", "unknown setting 'recal'. Did you mean 'recall'"),
        ("memory:recall=70", "recall must be a number from 0 to 1, not '70'"),
        ("memory:recall=nan", "recall must be a number"),
        ("memory:recall=0,7", "as name=value"),
        ("memory:recall=1,recall=0", "each setting once"),
        ("memory:0.7", "write settings as memory:name=value"),
        ("memory(recall=0.7)", "write settings as memory:name=value"),
        ("medium:0.7", "write settings as medium:name=value"),
        ("hadr", "Did you mean 'hard'"),
        ("random:recall=1", "unknown setting 'recall'"),
        ("", "not an agent's name"),
        ("a\0b", "not an agent's name"),
        pytest.param("x" * 4097, "not an agent's name", id="long"),
        ("runs", "holds no policy.safetensors"),
        ("runs/b", "runs/b does not exist"),
        ("runs/a:sampel=true", "Did you mean 'sample'"),
        ("bot.py", "as bot.py:Name"),
        ("bot.py:Bott", "Did you mean 'Bot'"),
        ("bot.py:number", "int is not an agent"),
        ("bot.py:ready:pick=1", "takes no settings"),
        ("bot.py:make", "missing a required argument: 'pick'"),
        ("bot.py:Bot:pick=7", r"ZeroDivisionError: .* \(bot.py, line 5\)"),
        ("missing.py:Bot", "missing.py does not exist"),
        ("broken.py:Bot", r"cannot import broken.py: ValueError: .* \(broken.py, line 2\)"),
        ("unfinished.py:Bot", r"SyntaxError: .* \(unfinished.py, line 1\)$"),
        ("my_bots.missing:Bot", "No module named 'my_bots.missing'$"),
        (None, "not an agent"),
    ],
)
def test_a_bad_name_gets_its_cause(given, message):
    with pytest.raises(GoFishError, match=message):
        load(given)


def test_an_error_in_a_users_code_keeps_its_traceback_for_python_callers():
    with pytest.raises(GoFishError) as refusal:
        load("bot.py:Bot:pick=7")
    assert isinstance(refusal.value.__cause__, ZeroDivisionError)


def test_commas_part_agents_but_not_one_agents_settings():
    names = ["random", "bot.py:Bot:pick=1,loud=true", "runs/lr=0.1", "memory:recall=0.5"]
    assert split_names(", ".join(names)) == names


def test_any_text_is_an_agent_or_is_refused_in_one_line():
    pieces = ["memory", "random", "-v0", "recall", "sample", "runs/a", "bot.py", "Bot", "pick"]
    pieces += ["0.5", "true", "1e999", "9" * 300, *"::==,. \\\n\0é\ud800", ".safetensors"]
    rng, loaded, refusals = random.Random(0), 0, []
    for _ in range(4000):
        for name in split_names("".join(rng.choices(pieces, k=rng.randint(1, 6)))):
            try:
                loaded += callable(load(name).act)
            except GoFishError as error:
                refusals.append(str(error))
    assert loaded > 50
    assert all(text.isprintable() for text in refusals)
