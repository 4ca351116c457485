"""Tasks that a config defines, under [own_tasks.NAME]."""

import hashlib
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any

from gofish_agents import Agent, evaluate, exploitability, load
from gofish_agents.neural.policy import POLICY_FILE
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io.files import blaming, read_bytes
from gofish_env.io.values import as_choice, as_count
from gofish_env.observations.registry import OBSERVATIONS
from gofish_env.rules import changes_from
from gofish_train.bench.tasks.suite import BASELINE_ROLLOUT, CONTROL, GROUPS, SELF_PLAY, TASKS, Spec
from gofish_train.config import values
from gofish_train.config.settings import Settings, checked

SCALE_GAMES, SCALE_SEED = 100_000, 6
_SCALE = ("random", "reference")
_NARROWEST_SCALE = 0.01
_MAX_AGENT_BYTES = 2**30


def _as_agents(name: str, value: object) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        raise GoFishError(f"{name} must be a list, whose agents all count equally")
    return () if value == [] else tuple(values.as_opponents(name, value))


_Agents = Annotated[tuple[str, ...] | None, checked(_as_agents)]


class _Entry(Settings):
    rules: values.RulesSetting = Rules()
    observation: Annotated[str, checked(values.as_versioned, OBSERVATIONS)] = "summary"
    group: Annotated[str, checked(as_choice, GROUPS)] = CONTROL
    opponents: _Agents = None
    judges: _Agents = None
    reference: Annotated[str, checked(values.as_agent_name)] = "expert-v0"
    steps: Annotated[int | None, checked(as_count, BASELINE_ROLLOUT, 10**12)] = None


def read(name: str, table: Mapping[str, Any]) -> tuple[dict[str, Any], int | None]:
    """A task as JSON can hold it, with its scale measured; and its budget, if it has its own."""
    if TASKS.knows(name) or not re.fullmatch(r"[^\W_][\w.-]{0,59}", name):
        raise GoFishError(
            "a task's name must not be a built-in task's, and holds at most 60 letters, digits and "
            "_.-, of which the first is a letter or a digit"
        )
    entry = _Entry(**table)
    self_play = entry.group == SELF_PLAY
    opponents = entry.opponents or (("random-v0",) if self_play else ("memory-v0",))
    judges = entry.judges if entry.judges is not None else () if self_play else opponents
    if not judges and not self_play:
        raise GoFishError(f"only a task in the group {SELF_PLAY} can do without judges")
    for agent in (*opponents, *judges):
        load(agent, entry.rules)
    task = {
        "name": name,
        "rules": changes_from("classic", entry.rules),
        "observation": Layout(entry.rules, entry.observation).name,
        "opponents": list(opponents),
        "judges": list(judges),
        "group": entry.group,
        "files": _digests((*opponents, *judges)),
    }
    return task | dict(zip(_SCALE, _scale(entry, judges), strict=True)), entry.steps


def _scale(entry: _Entry, judges: tuple[str, ...]) -> tuple[float, float]:
    def share(agent: Agent) -> float:
        met = [evaluate(agent, judge, entry.rules, SCALE_GAMES, SCALE_SEED) for judge in judges]
        return sum(result.win_share for result in met) / len(met)

    if not judges:
        if "reference" in entry.model_fields_set:
            raise GoFishError("with no judges the reference is an equilibrium: leave it out")
        with blaming("with no judges it is scored by exact exploitability"):
            low, high = exploitability("random-v0", entry.rules).exploitability, 0.0
        gap = low
    else:
        low, high = (share(load(one, entry.rules)) for one in ("random-v0", entry.reference))
        gap = high - low
    if gap < _NARROWEST_SCALE:
        raise GoFishError(
            f"the reference measures {high:.4f} and random {low:.4f}, which leaves no scale for "
            "scores: choose a stronger reference, or other rules"
        )
    return low, high


def _digests(agents: tuple[str, ...]) -> dict[str, str]:
    """Of the files that these agents come from, so that a changed one changes the fingerprint."""
    digests = {}
    for agent in agents:
        for stem in (agent, agent.rpartition(":")[0], agent.partition(":")[0]):
            stem = os.path.expanduser(stem)
            for path in filter(
                os.path.isfile, (stem, f"{stem}.zip", os.path.join(stem, POLICY_FILE))
            ):
                digests[agent] = hashlib.sha256(read_bytes(path, _MAX_AGENT_BYTES)).hexdigest()
    return digests


def without_scale(task: Mapping[str, Any]) -> dict[str, Any]:
    """All that a run's raw result depends on."""
    return {key: value for key, value in task.items() if key not in _SCALE}


def as_spec(task: Mapping[str, Any]) -> Spec:
    fields = {key: value for key, value in task.items() if key != "files"}
    fields |= {key: tuple(task[key]) for key in ("opponents", "judges")}
    fields["rules"] = Rules(**task["rules"])
    return Spec(**fields)
