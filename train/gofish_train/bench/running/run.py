"""One run of a benchmark, and the fingerprint that its results are kept under."""

import dataclasses
import functools
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from gofish_train.bench.tasks import own_tasks
from gofish_train.bench.tasks.spec import DEALS, Spec, fields_in_use, unversioned
from gofish_train.bench.tasks.suite import (
    ALWAYS_FINGERPRINTED,
    BASELINES,
    CEILING,
    TASKS,
    UNTRAINED,
)

TRIAL_SEEDS = 1000
"""What is added to a trial's seed, so that tuning gains nothing from a lucky test seed."""
_NOT_FINGERPRINTED = ("family", "trial", "ranges")


@dataclasses.dataclass(frozen=True)
class BenchRun:
    """One algorithm on one task with one seed. JSON can hold it, so it can go to any machine."""

    algorithm: str
    """The name in the report. Changing it changes no fingerprint."""
    function: str
    """A baseline's name, or `file.py:name`."""
    sources: Mapping[str, str]
    """The text of a user's files, by their names. A baseline has none."""
    settings: Mapping[str, Any]
    task: str
    seed: int
    budget: int
    games: int
    deals: str
    own_task: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """What `OwnTask.measured` made of a task that a config defines."""
    family: str = ""
    """The algorithm's name without the settings that tuning adds to it."""
    trial: bool = False
    """Whether the run serves only to choose settings."""
    ranges: Mapping[str, list[Any]] = dataclasses.field(default_factory=dict)
    """The values to try, if this stands for the run that will have the tuned settings."""

    @functools.cached_property
    def spec(self) -> Spec:
        """The task as this run meets it."""
        spec = own_tasks.as_spec(self.own_task) if self.own_task else TASKS[self.task]
        if unversioned(self.function) == CEILING:
            return dataclasses.replace(spec, observation="summary-v0")
        return spec

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of all that the run's result depends on, but for its `dependencies`."""
        facts = {
            key: value
            for key, value in fields_in_use(self).items()
            if key not in _NOT_FINGERPRINTED
        }
        usual = {} if self.sources else BASELINES[self.function].settings
        facts["algorithm"] = None
        facts["deals"] = DEALS[self.deals]
        facts["settings"] = {
            key: value
            for key, value in self.settings.items()
            if key in ALWAYS_FINGERPRINTED or key not in usual or value != usual[key]
        }
        if self.own_task:
            facts["own_task"] = own_tasks.describe(self.own_task)
        else:
            # A plug-in can tell two such tasks apart by `task.name`, so only baselines share runs.
            shared = "" if self.sources else self.spec.same_runs
            facts["task"] = TASKS[shared or self.task].describe()
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def names(self) -> tuple[str, ...]:
        """The names by which `--only` can choose this run."""
        return self.task, self.family, self.algorithm

    @property
    def is_untrained(self) -> bool:
        """Whether the run only scores a scripted bot or a formula."""
        return self.function in UNTRAINED

    @property
    def has_users_code(self) -> bool:
        """Whether the run may use a user's files. An own task's opponents may be code too."""
        return bool(self.sources or self.own_task)

    def at(self, point: Mapping[str, Any]) -> "BenchRun":
        """Return the run with these settings changed, and added to its name."""
        tags = [re.sub(r"[^\w.,=+-]+", "", f"{key}={value}") for key, value in point.items()]
        name = " ".join([self.family, *tags])
        settings = {**self.settings, **point}
        return dataclasses.replace(self, algorithm=name, settings=settings, ranges={})

    def as_trial(self, repeat: int = 0) -> "BenchRun":
        """Return the run on the validation deals. Each `repeat` has another seed."""
        seed = (self.seed + TRIAL_SEEDS + repeat) % 2**32
        return dataclasses.replace(self, seed=seed, deals="validation", trial=True)

    def as_test(self) -> "BenchRun":
        """Return the run that tests this trial's settings, under the algorithm's own name."""
        seed = (self.seed - TRIAL_SEEDS) % 2**32
        return dataclasses.replace(
            self, algorithm=self.family, seed=seed, deals="test", trial=False
        )

    def __str__(self) -> str:
        return f"{self.algorithm} on {self.task}, seed {self.seed}"
