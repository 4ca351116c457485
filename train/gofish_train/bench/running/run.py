"""One run of a benchmark, and the fingerprint that its results are kept under."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from gofish_train.bench.tasks import own_tasks
from gofish_train.bench.tasks.suite import (
    ALWAYS_FINGERPRINTED,
    BASELINES,
    CEILING,
    DEALS,
    TASKS,
    Spec,
    fields_in_use,
)


@dataclasses.dataclass(frozen=True)
class Run:
    """All that a worker needs. JSON can hold it."""

    algorithm: str
    """A label, which the fingerprint leaves out."""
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
    """What `own_tasks.read` made of a task that a config defines."""

    @functools.cached_property
    def spec(self) -> Spec:
        """The task as this run meets it."""
        spec = own_tasks.as_spec(self.own_task) if self.own_task else TASKS[self.task]
        if self.function == CEILING:
            return dataclasses.replace(spec, observation="summary-v0")
        return spec

    @functools.cached_property
    def fingerprint(self) -> str:
        facts = fields_in_use(self) | {"algorithm": None, "deals": DEALS[self.deals]}
        usual = BASELINES.get(self.function, {})
        facts["settings"] = {
            key: value
            for key, value in self.settings.items()
            if key in ALWAYS_FINGERPRINTED or key not in usual or value != usual[key]
        }
        if self.own_task:
            facts["own_task"] = own_tasks.without_scale(self.own_task)
        else:
            # A plug-in can tell such twins apart by `task.name`, so only baselines share runs.
            twin = "" if self.sources else self.spec.same_runs
            facts["task"] = TASKS[twin or self.task].describe()
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        return f"{self.algorithm} on {self.task}, seed {self.seed}"
