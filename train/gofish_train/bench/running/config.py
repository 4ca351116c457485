"""A benchmark's config."""

import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import Registry, as_choice, as_count, below_a_table, clean_key, prefix_errors
from gofish_train.bench.tasks.own_tasks import OwnTask, Steps
from gofish_train.bench.tasks.suite import DEALS, EVERY_SUITE, GROUPS, SUITES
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
    """The sections [name.KEY], by their keys."""
    entries = {}
    for key, given in _as_section(name, value).items():
        entry = {"function": given} if kind is Algorithm and isinstance(given, str) else given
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
        raise GoFishError(f"it needs a {name}: file.py:function, or a baseline's name")
    return value


_Section = Annotated[dict[str, Any], checked(_as_section)]
_Names = Annotated[tuple[Any, ...] | None, checked(_as_list)]
_Groups = Annotated[tuple[str, ...], checked(_as_groups)]


class Algorithm(Settings):
    """A section [algorithms.NAME]."""

    function: Annotated[str, checked(_as_function)] = Field(default=None, validate_default=True)
    settings: _Section = Field(default={})
    grid: _Section = Field(default={})
    tune: _Section = Field(default={})
    groups: _Groups = ()


class BenchConfig(Settings):
    """None leaves a setting to the suite."""

    VERSION: ClassVar[int] = 2

    version: int = VERSION
    """In version 1 a bare name means `v0`, and every point of a grid is scored on `deals`."""
    suite: Any = "quick"
    tasks: _Names = None
    own_tasks: Annotated[dict[str, Any], checked(_as_entries, OwnTask, "task")] = Field(default={})
    groups: _Groups = GROUPS
    steps: Steps = None
    seeds: Annotated[tuple[int, ...] | None, checked(_as_seeds)] = None
    games: Annotated[int | None, checked(as_count, 16, 10**9)] = None
    deals: Annotated[str, checked(as_choice, DEALS)] = "test"
    baselines: _Names = None
    grid: Annotated[dict[str, Any], checked(_as_grid)] = Field(default={})
    algorithms: Annotated[dict[str, Any], checked(_as_entries, Algorithm, "algorithm")] = Field(
        default={}
    )

    @classmethod
    def migrated(cls, settings: dict[str, Any], version: int) -> dict[str, Any]:
        return settings | {"version": version}

    @classmethod
    def named(cls, config: str) -> tuple["BenchConfig", str]:
        """That of a suite's name or of a TOML file, and the name of its folder of results."""
        try:
            suite = cls().full_name(SUITES, EVERY_SUITE, config)
        except GoFishError:
            if re.fullmatch(r"[\w-]*", config.strip()) and not Path(config).is_file():
                raise
            return cls.from_file(config), Path(config).stem
        return cls(suite=suite), suite

    def replace(self, **changes: Any) -> "BenchConfig":
        return type(self)(**{key: getattr(self, key) for key in self.model_fields_set} | changes)

    @property
    def bare(self) -> str:
        """The version that a bare name means."""
        return "v0" if self.version == 1 else "latest"

    def full_name(self, registry: Registry[Any], every: Container[str], name: Any) -> str:
        """`every` has the retired names too. They pass, since a folder may hold their results."""
        if isinstance(name, str):
            typed = name.strip().lower()
            for full in (typed, f"{typed}-{self.bare}"):
                if full in every:
                    return full
            name = registry.pinned(name, self.bare)
        return registry.full_name(name)
