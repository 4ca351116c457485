"""One run of a benchmark, and the fingerprint that its results are kept under."""

import dataclasses
import functools
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from gofish_train.bench.tasks import own_tasks
from gofish_train.bench.tasks.suite import (
    ALWAYS_FINGERPRINTED,
    BOTS,
    CEILING,
    DEALS,
    EVERY_BASELINE,
    RETIRED,
    SPECS,
    Spec,
    fields_in_use,
    unversioned,
)

TRIAL_SEEDS = 1000
"""Added to a trial's seed, so that tuning gains nothing from a lucky one."""
_LABELS = ("family", "trial", "ranges", "replaces", "suite")


@dataclasses.dataclass(frozen=True)
class Run:
    """All that a worker needs. JSON can hold it."""

    algorithm: str
    """A label. The fingerprint leaves it out, and the last five fields too."""
    function: str
    """A baseline's name, or `file.py:function`."""
    sources: Mapping[str, str]
    settings: Mapping[str, Any]
    task: str
    seed: int
    budget: int
    games: int
    deals: str
    own_task: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """What `OwnTask.measured` made of a task that a config defines."""
    family: str = ""
    """The label, less the settings that tuning adds to it."""
    trial: bool = False
    """Whether it serves only to choose settings."""
    ranges: Mapping[str, list[Any]] = dataclasses.field(default_factory=dict)
    """The values to try, if this stands for the run that will have the tuned settings."""
    replaces: str = ""
    """A suite's retired baseline. This run is needed only if results of that one are missing."""
    suite: str = ""
    """The one that chose its task, if any did."""

    @functools.cached_property
    def spec(self) -> Spec:
        """The task as this run meets it."""
        spec = own_tasks.as_spec(self.own_task) if self.own_task else SPECS[self.task]
        if unversioned(self.function) == CEILING:
            return dataclasses.replace(spec, observation="summary-v0")
        return spec

    @functools.cached_property
    def fingerprint(self) -> str:
        facts = {key: value for key, value in fields_in_use(self).items() if key not in _LABELS}
        usual = {} if self.sources else EVERY_BASELINE[self.function].settings
        facts |= {"algorithm": None, "deals": DEALS[self.deals]}
        facts["settings"] = {
            key: value
            for key, value in self.settings.items()
            if key in ALWAYS_FINGERPRINTED or key not in usual or value != usual[key]
        }
        if self.own_task:
            facts["own_task"] = own_tasks.describe(self.own_task)
        else:
            # A plug-in can tell such twins apart by `task.name`, so only baselines share runs.
            twin = "" if self.sources else self.spec.same_runs
            facts["task"] = SPECS[twin or self.task].describe()
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def names(self) -> tuple[str, ...]:
        return self.task, self.family, self.algorithm

    @property
    def is_bot(self) -> bool:
        return self.function in BOTS

    @property
    def is_baseline(self) -> bool:
        """Whether it is one of our learners, as the suites enter it."""
        return self.algorithm == self.function and not (self.sources or self.is_bot)

    @property
    def on_retired_task(self) -> bool:
        return self.task in RETIRED and not self.own_task

    @property
    def retired(self) -> bool:
        return self.on_retired_task or self.function in RETIRED

    @property
    def has_users_code(self) -> bool:
        """An own task's opponents may be code too."""
        return bool(self.sources or self.own_task)

    def at(self, point: Mapping[str, Any]) -> "Run":
        """With these settings changed, and named in its label."""
        tags = [re.sub(r"[^\w.,=+-]+", "", f"{key}={value}") for key, value in point.items()]
        label, settings = " ".join([self.family, *tags]), {**self.settings, **point}
        return dataclasses.replace(self, algorithm=label, settings=settings, ranges={})

    def as_trial(self) -> "Run":
        seed = (self.seed + TRIAL_SEEDS) % 2**32
        return dataclasses.replace(self, seed=seed, deals="validation", trial=True)

    def as_test(self) -> "Run":
        """The inverse of `as_trial`."""
        seed = (self.seed - TRIAL_SEEDS) % 2**32
        return dataclasses.replace(self, seed=seed, deals="test", trial=False)

    def __str__(self) -> str:
        return f"{self.algorithm} on {self.task}, seed {self.seed}"
