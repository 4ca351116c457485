"""Keeping the finished deals of a call that an agent's error stopped, so that it can go on."""

import dataclasses
import functools
import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gofish_agents.agent import Agent, label
from gofish_agents.fingerprints import fingerprint
from gofish_agents.loading import AgentLike, expand, stored_file
from gofish_agents.text_agent import TextAgent
from gofish_env import GameRecord, GoFishError, read_records, write_records
from gofish_env.io import StrPath, as_path, check_version, prefix_errors

VERSION = 1

Fingerprints = list[list[str]]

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


class Call:
    """A `Call` is what tells one evaluation or tournament from another.

    Args:
        given: the agents as the caller gave them.
        loaded: the agent that each of those stands for.
        accepts_changes: whether to go on from a call whose agents have changed since.

    Attributes:
        fingerprints: those that each agent has had during the call.
    """

    def __init__(
        self,
        given: Sequence[AgentLike],
        loaded: Sequence[Agent],
        settings: tuple[object, ...],
        accepts_changes: bool = False,
    ) -> None:
        self._given = given
        self._loaded = loaded
        self._settings = settings
        self._accepts_changes = accepts_changes
        self.fingerprints: Fingerprints = [[] for _ in given]

    def take_fingerprints(self) -> None:
        """Note what the agents are now. This is done at the start, and again after an error.

        An agent changes as it plays, if only by counting. The next call may bring a new one, as
        this one was at the start, or the very same, as the error left it.
        """
        for taken, files, agent in zip(self.fingerprints, self._files, self._loaded, strict=True):
            player = agent.with_own_counts() if isinstance(agent, TextAgent) else agent.unwrapped
            taken.append(fingerprint(files or player))

    @functools.cached_property
    def _files(self) -> list[list[bytes]]:
        """These are checksums of each agent's model files, as they were at the start."""
        return [_checksums_of_files(agent) for agent in self._given]

    def accepts(self, earlier: Fingerprints | None) -> bool:
        """Tell whether this call may go on from one whose agents had these fingerprints."""
        if self._accepts_changes:
            return True
        if earlier is None or len(earlier) != len(self.fingerprints):
            return False
        pairs = zip(self.fingerprints, earlier, strict=True)
        return all({*ours} & {*theirs} for ours, theirs in pairs)

    def repeats(self, earlier: "Call") -> bool:
        """Tell whether this call has an earlier one's settings, and its agents, unchanged."""
        if self._settings != earlier._settings or not self.accepts(earlier.fingerprints):
            return False
        if self._accepts_changes:
            return [*map(label, self._loaded)] == [*map(label, earlier._loaded)]
        return all(map(_is_same_agent, self._given, earlier._given))


def _checksums_of_files(agent: AgentLike) -> list[bytes]:
    if not isinstance(agent, str | os.PathLike):
        return []
    files = (stored_file(name)[0] for name in expand(os.fsdecode(agent)))
    return [_checksum(file) for file in files if file and file.suffix != ".py"]


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _is_same_agent(one: AgentLike, other: AgentLike) -> bool:
    if isinstance(one, TextAgent) and type(other) is type(one):  # it is often made in the call
        return bool(one.function == other.function and one.name == other.name)
    return one is other or (isinstance(one, str | os.PathLike) and one == other)


_kept: list[tuple[Call, Any]] = []


def keep_in_memory(call: Call, progress: object) -> None:
    """Keep a call's progress for `take_from_memory`. Only the latest few calls are kept."""
    call.take_fingerprints()
    _kept.append((call, progress))
    del _kept[:-_CALLS_KEPT]


def take_from_memory(call: Call) -> Any:
    """Return and forget the progress that was kept for this call, or return None."""
    for index, (earlier, _) in enumerate(_kept):
        if call.repeats(earlier):
            return _kept.pop(index)[1]
    return None


class UnfinishedFile:
    """This file lies beside `record`, and holds the records of the deals that were finished.

    Its first record's `about` also says which call they are from, and what was counted in them.

    Args:
        settings: JSON that holds the call's settings, and its agents' names.
    """

    def __init__(self, record: StrPath, call: Call, settings: dict[str, Any]) -> None:
        self.path = Path(f"{as_path(record)}.unfinished")
        self._call = call
        self._settings = settings

    def write(self, records: Iterable[GameRecord], counts: dict[str, int]) -> None:
        """Replace the file with one or more records."""
        rest = iter(records)
        first = next(rest)
        self._call.take_fingerprints()
        mark = {
            "version": VERSION,
            "call": self._settings,
            "fingerprints": self._call.fingerprints,
            "counts": counts,
        }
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
        fault = "with other agents or settings: repeat that call to finish it"
        if isinstance(mark, dict):
            with prefix_errors(self.path):
                check_version(mark.get("version"), VERSION)
            if mark.get("call") == self._settings:
                if self._call.accepts(mark.get("fingerprints")):
                    unmarked = dataclasses.replace(first, about=about)
                    return itertools.chain([unmarked], rest), mark["counts"]
                fault = (
                    "by an agent that has changed since: if it still plays in the same way, pass "
                    "same_agents=True to evaluate"
                )
        if not overwrite:
            raise GoFishError(
                f"{self.path} holds the games of an unfinished evaluation {fault}. Otherwise "
                "choose another name, or overwrite it"
            )
        return iter(()), {}
