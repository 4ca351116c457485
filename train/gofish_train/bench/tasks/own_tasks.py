"""Tasks that a config defines, under [own_tasks.NAME]."""

import hashlib
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any

from gofish_agents import evaluate, exploitability, load
from gofish_agents.files import POLICY_FILE
from gofish_agents.loading import expand, pinned, split_names, upgraded_name
from gofish_env import GoFishError, Layout, Rules
from gofish_env.io import as_choice, as_count, prefix_errors, read_bytes
from gofish_env.observations import OBSERVATIONS
from gofish_env.rules import changes_from
from gofish_train.bench.tasks.evaluation import exploited
from gofish_train.bench.tasks.spec import BASELINE_ROLLOUT, CONTROL, GROUPS, SELF_PLAY, Spec
from gofish_train.bench.tasks.suite import TASKS
from gofish_train.config import values
from gofish_train.config.settings import Settings, checked

SCALE_GAMES = 100_000
SCALE_SEED = 6
_SCALE = ("random", "reference")
_NARROWEST_SCALE = 0.01
_MAX_AGENT_BYTES = 2**30


def _as_agents(name: str, value: object) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        raise GoFishError(f"{name} must be a list, whose agents all count equally")
    named = split_names(value) if isinstance(value, str) else value
    listed = named if isinstance(named, list | tuple) else [named]
    return tuple(dict.fromkeys(values.as_text(f"each of {name}", one, True) for one in listed))


_Agents = Annotated[tuple[str, ...] | None, checked(_as_agents)]
Steps = Annotated[int | None, checked(as_count, BASELINE_ROLLOUT, 10**12)]


class OwnTask(Settings):
    """A task of a user's own: a section [own_tasks.NAME], with its agents' names as typed."""

    rules: values.RulesSetting = Rules()
    observation: Annotated[str, checked(values.as_versioned, OBSERVATIONS)] = "summary-v0"
    group: Annotated[str, checked(as_choice, GROUPS)] = CONTROL
    opponents: _Agents = None
    judges: _Agents = None
    reference: Annotated[str, checked(values.as_text, True)] = "expert-v0"
    steps: Steps = None
    exploiter_steps: Steps = None
    """In self-play, score by what exploiters win after this many steps of training."""

    def measured(self, name: str) -> dict[str, Any]:
        """Return the task as JSON can hold it, with the two ends of its scale measured."""
        if TASKS.knows(name) or not re.fullmatch(r"[^\W_][\w.-]{0,59}", name):
            raise GoFishError(
                "a task's name must not be a built-in task's, and holds at most 60 letters, digits "
                "and _.-, of which the first is a letter or a digit"
            )
        self_play = self.group == SELF_PLAY
        opponents = self.opponents or (("random-v0",) if self_play else ("memory-v0",))
        judges = self.judges if self.judges is not None else () if self_play else opponents
        if not judges and not self_play:
            raise GoFishError(f"only a task in the group {SELF_PLAY} can do without judges")
        if judges and self.exploiter_steps:
            raise GoFishError(f"exploiter_steps is for a task of {SELF_PLAY} that has no judges")
        typed = {"opponents": opponents, "judges": judges}
        agents = {key: [pinned(one) for one in names] for key, names in typed.items()}
        for agent in (*agents["opponents"], *agents["judges"]):
            load(agent, self.rules)
        scale = self._scale(agents["judges"], pinned(self.reference))
        exploiter = {"exploiter_steps": self.exploiter_steps} if self.exploiter_steps else {}
        return {
            "name": name,
            "rules": changes_from("classic", self.rules),
            "observation": Layout(self.rules, self.observation).name,
            "group": self.group,
            "files": _digests((*opponents, *judges)),
            "spelling": {key: [_spelling(one) for one in typed[key]] for key in typed},
            **agents,
            **exploiter,
            **dict(zip(_SCALE, scale, strict=True)),
        }

    def _scale(self, judges: list[str], reference: str) -> tuple[float, float]:
        """Return the measures that score 0 and 1: `random`'s, and the reference's."""

        def share(agent: str) -> float:
            met = [evaluate(agent, judge, self.rules, SCALE_GAMES, SCALE_SEED) for judge in judges]
            return sum(result.win_share for result in met) / len(met)

        if judges:
            zero = share("random-v0")
            one = share(reference)
        elif "reference" in self.model_fields_set:
            raise GoFishError("with no judges the reference is an equilibrium: leave it out")
        elif steps := self.exploiter_steps:
            zero = exploited("random-v0", self.rules, steps, SCALE_GAMES, SCALE_SEED, 0).win_share
            one = 1 / self.rules.players
        else:
            with prefix_errors(
                "without judges or exploiter_steps it is scored by exact exploitability"
            ):
                zero = exploitability("random-v0", self.rules).exploitability
            one = 0.0
        if (one - zero if judges else zero - one) < _NARROWEST_SCALE:
            raise GoFishError(
                f"the reference measures {one:.4f} and random {zero:.4f}, which leaves no scale "
                "for scores: choose a stronger reference, or other rules"
            )
        return zero, one


def _spelling(agent: str) -> str:
    """Return an agent's name for a fingerprint, where a bare one means `v0` for good."""
    full = pinned(agent)
    return agent if full == upgraded_name(agent) and "-latest" not in agent.lower() else full


def _digests(agents: tuple[str, ...]) -> dict[str, str]:
    """Return the digests of these agents' files, so that a change alters the fingerprint."""
    digests = {}
    for agent in (member for name in agents for member in expand(name)):
        for stem in (agent, agent.rpartition(":")[0], agent.partition(":")[0]):
            stem = os.path.expanduser(stem)
            for path in filter(
                os.path.isfile, (stem, f"{stem}.zip", os.path.join(stem, POLICY_FILE))
            ):
                digests[agent] = hashlib.sha256(read_bytes(path, _MAX_AGENT_BYTES)).hexdigest()
    return digests


def describe(task: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a run's fingerprint covers of a measured task, which omits its scale."""
    facts = {key: value for key, value in task.items() if key not in (*_SCALE, "spelling")}
    return facts | dict(task["spelling"])


def as_spec(task: Mapping[str, Any]) -> Spec:
    """Return a measured task in the form that the built-in tasks have."""
    fields = {key: value for key, value in task.items() if key not in ("files", "spelling")}
    fields |= {key: tuple(task[key]) for key in ("opponents", "judges")}
    fields["rules"] = Rules(**task["rules"])
    return Spec(**fields)
