"""Things whose behaviour is promised, and so is named with a version, as in `summary-v0`."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from gofish_env.errors import GoFishError, brief, unknown

Item = TypeVar("Item")

_NAME = re.compile(r"(.*?)(?:-(v\d+|latest))?", re.DOTALL)


class Registry(Mapping[str, Item]):
    """Items by their full names. A bare name, or `NAME-latest`, means the newest version.

    Args:
        what: the kind of item, for messages.
        retired: full names that this release no longer runs. Each has its successor's.
    """

    def __init__(
        self, what: str, items: Mapping[str, Item], retired: Mapping[str, str] | None = None
    ) -> None:
        self._what = what
        self._retired = retired or {}
        self._items: dict[str, Item] = {}
        self.add(items)

    def add(self, items: Mapping[str, Item]) -> None:
        """Enter more items, by their full names."""
        self._items.update(items)
        self._versions: dict[str, list[str]] = {}
        for name in sorted(self._items, key=lambda full: int(_split(full)[1][1:])):
            self._versions.setdefault(_split(name)[0], []).append(name)

    def knows(self, name: object) -> bool:
        """Whether a user's text names one of these items, even in a version that does not exist."""
        return isinstance(name, str) and _split(name)[0] in self._versions

    def full_name(self, name: object) -> str:
        """The name that files and results record, from a user's in any letter case."""
        bare, version = _split(name if isinstance(name, str) else "")
        existing = self._versions.get(bare, [])
        newest = existing[-1] if existing else f"{bare}-v0"
        full = newest if version in ("", "latest") else f"{bare}-{version}"
        if full in self._retired:
            raise GoFishError(f"the {self._what} {full} is retired: use {self._retired[full]}")
        if not existing:
            raise unknown(self._what, name, self.short_names())
        if full not in existing:
            raise GoFishError(
                f"unknown version of {self._what} {brief(name)}: this release has "
                f"{', '.join(existing)}"
            )
        return full

    def pinned(self, name: str) -> str:
        """Give the full name, for a file to keep. Text that names no item is left alone."""
        if not self.knows(name):
            return name
        bare, version = _split(name)
        return self.full_name(name) if version in ("", "latest") else f"{bare}-{version}"

    def upgraded(self, name: str) -> str:
        """Pin a name that was read from version 1 of any format, where a bare name means `v0`."""
        if not self.knows(name):
            return name
        bare, version = _split(name)
        return self.pinned(name) if version else f"{bare}-v0"

    def short_names(self) -> list[str]:
        """Every item's name as users write it, which is bare for the newest version."""
        newest = {versions[-1]: bare for bare, versions in self._versions.items()}
        return [newest.get(name, name) for name in self]

    def __getitem__(self, full_name: str) -> Item:
        return self._items[full_name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)


def _split(name: str) -> tuple[str, str]:
    found = _NAME.fullmatch(name.strip().lower())
    assert found
    return found[1], found[2] or ""
