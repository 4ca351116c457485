"""Keeping the finished deals of a call that an agent's error stopped, so that it can go on."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gofish_agents.agent import Agent
from gofish_agents.loading import AgentLike
from gofish_agents.text_agent import TextAgent
from gofish_env import GameRecord, GoFishError, read_records, write_records
from gofish_env.io import StrPath, as_path, check_version, prefix_errors

VERSION = 1

_CALLS_KEPT = 16
_BUGS = (
    *(ArithmeticError, AssertionError, AttributeError, GoFishError, ImportError, LookupError),
    *(NameError, RuntimeError, TypeError, ValueError),
)


def is_worth_keeping(error: BaseException, agents: Sequence[Agent]) -> bool:
    """Tell whether the same agents may be expected to go on after this error.

    A lost connection passes. A bug passes only when the agent is changed, and the deals so far are
    then another agent's. A language model's deals are dear, so they are kept whatever happened.
    """
    if any(isinstance(agent, TextAgent) for agent in agents):
        return True
    return isinstance(error, Exception) and not isinstance(error, _BUGS)


class Call(NamedTuple):
    """A `Call` is what tells one evaluation or tournament from another in this process."""

    agents: Sequence[AgentLike]
    """These are the agents as the caller gave them."""
    settings: tuple[object, ...]

    def is_same(self, other: "Call") -> bool:
        """Tell whether both have equal settings, and the same names or the very same objects."""
        if self.settings != other.settings or len(self.agents) != len(other.agents):
            return False
        return all(map(_is_same_agent, self.agents, other.agents))


def _is_same_agent(one: AgentLike, other: AgentLike) -> bool:
    if isinstance(one, TextAgent) and type(other) is type(one):  # it is often made in the call
        return bool(one.function == other.function and one.name == other.name)
    return one is other or (isinstance(one, str | os.PathLike) and one == other)


_kept: list[tuple[Call, Any]] = []


def keep_in_memory(call: Call, progress: object) -> None:
    """Keep a call's progress for `take_from_memory`. Only the latest few calls are kept."""
    _kept.append((call, progress))
    del _kept[:-_CALLS_KEPT]


def take_from_memory(call: Call) -> Any:
    """Return and forget the progress that was kept for this call, or return None."""
    for index, (earlier, _) in enumerate(_kept):
        if earlier.is_same(call):
            return _kept.pop(index)[1]
    return None


class UnfinishedFile:
    """This file lies beside `record`, and holds the records of the deals that were finished.

    Its first record's `about` also says which call they are from, and what was counted in them.

    Args:
        call: JSON that tells this evaluation from any other that might use the same file.
    """

    def __init__(self, record: StrPath, call: dict[str, Any]) -> None:
        self.path = Path(f"{as_path(record)}.unfinished")
        self._call = call

    def write(self, records: Iterable[GameRecord], counts: dict[str, int]) -> None:
        """Replace the file with one or more records."""
        rest = iter(records)
        first = next(rest)
        mark = {"version": VERSION, "call": self._call, "counts": counts}
        marked = dataclasses.replace(first, about={**first.about, "unfinished": mark})
        write_records(self.path, itertools.chain([marked], rest))

    def read(self, overwrite: bool) -> tuple[Iterator[GameRecord], dict[str, int]]:
        """Return this call's kept records, and their counts. There are none for a new call.

        Raises `GoFishError` if the file is another call's, unless that may be overwritten.
        """
        rest = read_records(self.path) if self.path.is_file() else iter(())
        if (first := next(rest, None)) is None:
            return rest, {}
        about = dict(first.about)
        mark = about.pop("unfinished", None)
        if isinstance(mark, dict):
            with prefix_errors(self.path):
                check_version(mark.get("version"), VERSION)
            if mark.get("call") == self._call:
                unmarked = dataclasses.replace(first, about=about)
                return itertools.chain([unmarked], rest), mark["counts"]
        if not overwrite:
            raise GoFishError(
                f"{self.path} holds the games of an unfinished evaluation with other agents or "
                "settings: repeat that call to finish it, or choose another name, or overwrite it"
            )
        return iter(()), {}
