"""Open every stored sample in a later release, which has one more option or setting everywhere.

The fields are added to the classes' source as it is imported, so this needs a process of its own:
`python -m tests.later_release SCRATCH`. The files on disk, and so the compile cache, stay the same.
"""

import ast
import contextlib
import io
import json
import os
import shutil
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path

DATA = Path(__file__).resolve().parent / "data"
FORMATS = DATA / "formats"
GROWN = {"Rules", "Config", "LeagueConfig", "RulesetConfig", "Network", "Point"}
GROWN |= {"Spec", "Suite", "BenchRun", "Row"}


def grow_classes_on_import():
    usual = SourceFileLoader.get_code

    def get_code(loader, name):
        if not name.startswith("gofish_"):
            return usual(loader, name)
        tree = ast.parse(loader.get_source(name))
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and node.name in GROWN:
                node.body += ast.parse("later: int = 7").body
        return compile(tree, loader.path, "exec")

    SourceFileLoader.get_code = get_code


def gofish(*arguments):
    """What the command prints as JSON."""
    from gofish_app.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main([*map(str, arguments), "--json"])
    return json.loads(out.getvalue())


def stored(name):
    return json.loads((FORMATS / name).read_text())


def holds(new, old):
    """Whether `new` has all that `old` has, and perhaps more keys."""
    if isinstance(old, dict):
        return all(holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return abs(new - old) < 1e-9 if isinstance(old, float) else new == old


def rules():
    import tomllib

    from gofish_env import Rules

    read = Rules.from_file(FORMATS / "rules-v1.toml")
    written = tomllib.loads((FORMATS / "rules-v1.toml").read_text())
    assert read.later == 7
    assert holds(vars(read), {key: written[key] for key in written.keys() - {"version", "preset"}})


def records():
    from gofish_env import read_records

    sample = FORMATS / "records-v1.jsonl"
    assert [one.to_line() for one in read_records(sample)] == sample.read_text().splitlines()


def policies():
    from gofish_agents import load

    for path in DATA.parents[1].glob("agents/**/*.safetensors"):
        assert load(path).rules.later == 7
    for path in [*FORMATS.glob("policy-*.safetensors"), *DATA.glob("policies/*.safetensors")]:
        assert load(path).network.later == 7


def training_config():
    import tomllib

    from gofish_train import Config

    path = FORMATS / "run-v1/config.toml"
    config, written = Config.from_file(path), tomllib.loads(path.read_text())
    assert (config.later, config.league.later) == (7, 7)
    written |= {key: f"{written[key]}-v0" for key in ("observation", "network")}
    written["opponents"] = {f"{name}-v0": one for name, one in written["opponents"].items()}
    assert holds(config.to_table() | {"version": 1}, written)
    path = FORMATS / "run-v2/config.toml"
    assert holds(
        Config.from_file(path).to_table() | {"version": 2}, tomllib.loads(path.read_text())
    )


def run_and_checkpoint():
    from gofish_train.runs.curves import Point

    run = shutil.copytree(FORMATS / "run-v1", Path("run"))
    before = (run / "curve.csv").read_text().splitlines()
    report = gofish("train", "--resume", "--out", run, "--steps", 2049, "--set", "report_games=0")
    assert (report["steps"], Point._field_defaults["later"]) == (3072, 7)
    after = (run / "curve.csv").read_text().splitlines()
    assert len(after) > len(before)
    assert all(map(str.startswith, after, before))


def training_results():
    from gofish_env import Rules

    for result in stored("training-results-v1.json")["results"]:
        assert holds(vars(Rules(**result["rules"])), result["rules"])


def evaluation():
    from gofish_agents import evaluate
    from gofish_env import Rules

    old = stored("evaluation-v1.json")
    new = evaluate(old["agent"], old["vs"], Rules(**old["rules"]), old["games"], old["seed"])
    assert holds(new.to_json(), old)


def tournament():
    from gofish_agents import tournament
    from gofish_env import Rules

    old = stored("tournament-v1.json")
    agents = [name.removesuffix(" (sees all cards)") for name in old["ratings"]]
    new = tournament(agents, Rules(**old["rules"]), old["games"], old["seed"])
    assert holds(new.to_json(), old)


def exploitability():
    from gofish_env import Rules

    old, bound = stored("exploitability-exact-v1.json"), stored("exploitability-lower-v1.json")
    assert holds(gofish("exploit", old["agent"], "--rules", "tiny"), old)
    assert holds(vars(Rules(**bound["rules"])), bound["rules"])


def without_intervals(text):
    """A stored benchmark's summary, less what the way of finding intervals decides."""
    left_out = ("ci95", "notes")
    return json.loads(text, object_hook=lambda one: {k: one[k] for k in one if k not in left_out})


def benchmark():
    from gofish_train.bench.running import results
    from gofish_train.bench.tasks import suite
    from tests.train.bench.plans import plan

    for baseline in suite.BASELINES.values():
        baseline.settings["later"] = 0.5
    for sample in FORMATS.glob("benchmark-v*"):
        with contextlib.chdir(shutil.copytree(sample, sample.name)):
            new = gofish("bench", "config.toml", "--out", "out", "--minutes", 0)
        assert holds(new, without_intervals((sample / "summary.json").read_text()))

    shipped = results.shipped_curves()
    for run in (run for name in suite.SUITES for run in plan(name)):
        grown = (run, suite.TASKS[run.task], suite.SUITES["full-v3"], shipped[run.fingerprint][-1])
        assert ({one.later for one in grown}, run.settings["later"]) == ({7}, 0.5)
    changed = plan({"grid": {"later": [0.25]}})
    assert not shipped.keys() & {run.fingerprint for run in changed if not run.is_untrained}


CHECKS = (
    *(rules, records, policies, training_config, run_and_checkpoint, training_results),
    *(evaluation, tournament, exploitability, benchmark),
)

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    grow_classes_on_import()
    outcomes = {}
    for check in CHECKS:
        try:
            check()
            outcomes[check.__name__] = "opens"
        except Exception:
            outcomes[check.__name__] = traceback.format_exc()
    Path("outcomes.json").write_text(json.dumps(outcomes))
