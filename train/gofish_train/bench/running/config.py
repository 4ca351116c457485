"""A benchmark's config."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import as_choice, as_count, below_a_table, clean_key, prefix_errors
from gofish_train.bench.tasks.own_tasks import OwnTask, Steps
from gofish_train.bench.tasks.retired import RETIRED_SUITES
from gofish_train.bench.tasks.spec import DEALS, GROUPS
from gofish_train.bench.tasks.suite import SUITES, TUNING_TRIALS
from gofish_train.config.settings import Settings, checked


def _as_list(name: str, value: object) -> tuple[Any, ...]:
    if not isinstance(value, str | list | tuple):
        raise GoFishError(f"{name} must be a list, not {brief(value)}")
    return tuple(value.split(",") if isinstance(value, str) else value)


def _as_groups(name: str, value: object) -> tuple[str, ...]:
    if not (groups := _as_list(name, value)):
        raise GoFishError(f"{name} needs at least one of {', '.join(GROUPS)}")
    return tuple(as_choice("group", group, GROUPS) for group in groups)


def _as_seeds(name: str, value: object) -> tuple[int, ...]:
    if not isinstance(value, list | tuple):
        return tuple(range(as_count(name, value, 1, 1000)))
    return tuple(dict.fromkeys(as_count(f"each of {name}", seed, 0, 2**32 - 1) for seed in value))


def _as_section(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise GoFishError(f"{name} must be a table, not {brief(value)}")
    return value


def _check_belong(section: str, keys: Iterable[str], own: Iterable[str] = ()) -> None:
    for key in keys:
        if clean_key(key) in BenchConfig.model_fields.keys() - own:
            raise below_a_table(key, section)


def _as_grid(name: str, value: object) -> dict[str, Any]:
    _check_belong(name, grid := _as_section(name, value))
    return grid


def _as_entries(name: str, value: object, kind: type[Settings], what: str) -> dict[str, Any]:
    """Return the sections [name.KEY], by their keys."""
    entries = {}
    for key, given in _as_section(name, value).items():
        is_short = kind is AlgorithmEntry and isinstance(given, str)
        entry = {"function": given} if is_short else given
        if not isinstance(entry, dict | kind):
            _check_belong(name, [key])
        with prefix_errors(f"{what} {brief(key)}"):
            if not isinstance(entry, kind):
                _check_belong(f"{name}.{key}", _as_section("it", entry), kind.model_fields)
                entry = kind(**entry)
        entries[key] = entry
    return entries


def _as_function(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise GoFishError(
            f"it needs a {name}: file.py:function, file.py:Class, or a baseline's name"
        )
    return value


_Section = Annotated[dict[str, Any], checked(_as_section)]
_Names = Annotated[tuple[Any, ...] | None, checked(_as_list)]
_Groups = Annotated[tuple[str, ...], checked(_as_groups)]


class AlgorithmEntry(Settings):
    """One algorithm of a config, which is a section [algorithms.NAME]."""

    function: Annotated[str, checked(_as_function)] = Field(default=None, validate_default=True)
    settings: _Section = Field(default={})
    grid: _Section = Field(default={})
    tune: _Section = Field(default={})
    groups: _Groups = ()


class BenchConfig(Settings):
    """The settings of a benchmark. One that is None takes the suite's value."""

    VERSION: ClassVar[int] = 2

    version: int = VERSION
    """A config of version 1 describes the retired `v0` suites, so it only opens stored results."""
    suite: Any = "quick"
    tasks: _Names = None
    own_tasks: Annotated[dict[str, Any], checked(_as_entries, OwnTask, "task")] = Field(default={})
    groups: _Groups = GROUPS
    steps: Steps = None
    seeds: Annotated[tuple[int, ...] | None, checked(_as_seeds)] = None
    games: Annotated[int | None, checked(as_count, 16, 10**9)] = None
    deals: Annotated[str, checked(as_choice, DEALS)] = "test"
    baselines: _Names = None
    tuning_trials: Annotated[int | None, checked(as_count, TUNING_TRIALS, 1000)] = None
    """Every tuned algorithm's budget. If it is given, the baselines are tuned again with it."""
    grid: Annotated[dict[str, Any], checked(_as_grid)] = Field(default={})
    algorithms: Annotated[dict[str, Any], checked(_as_entries, AlgorithmEntry, "algorithm")] = (
        Field(default={})
    )

    @classmethod
    def migrated(cls, settings: dict[str, Any], version: int) -> dict[str, Any]:
        """Return a file's settings with its version among them."""
        return settings | {"version": version}

    @classmethod
    def named(cls, config: str) -> tuple["BenchConfig", str]:
        """Return the config of a suite's name or a TOML file, and the name of its folder."""
        if (suite := config.strip().lower()) not in RETIRED_SUITES:
            try:
                suite = SUITES.full_name(config)
            except GoFishError:
                if re.fullmatch(r"[\w-]*", suite) and not Path(config).is_file():
                    raise
                return cls.from_file(config), Path(config).stem
        return cls(suite=suite), suite

    def replace(self, **changes: Any) -> "BenchConfig":
        """Return a copy with these settings changed."""
        return type(self)(**{key: getattr(self, key) for key in self.model_fields_set} | changes)

    def with_steps(self, steps: object) -> "BenchConfig":
        """Return a copy in which every task has this budget, even one that sets its own."""
        own = {name: one.model_copy(update={"steps": None}) for name, one in self.own_tasks.items()}
        return self.replace(steps=steps, own_tasks=own)
