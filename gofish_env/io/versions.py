"""Things whose behaviour is promised, and so is named with a version, as in `summary-v0`."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from gofish_env.errors import GoFishError, brief, unknown

Item = TypeVar("Item")

_NAME = re.compile(r"(.*?)(?:-(v\d+|latest))?", re.DOTALL)


class Registry(Mapping[str, Item]):
    """Items by their full names. A bare name means `v0` for good, and `NAME-latest` the newest.

    Args:
        what: the kind of item, for messages.
    """

    def __init__(self, what: str, items: Mapping[str, Item]) -> None:
        self._what, self._items = what, dict(items)
        self._versions: dict[str, list[str]] = {}
        for name in items:
            bare, version = _split(name)
            assert version.startswith("v"), f"{name} needs a version"
            self._versions.setdefault(bare, []).append(name)

    def knows(self, name: object) -> bool:
        """Whether a user's text names one of these items, even in a version that does not exist."""
        return isinstance(name, str) and _split(name)[0] in self._versions

    def full_name(self, name: object) -> str:
        """The name that files and results record, from a user's in any letter case."""
        if not (isinstance(name, str) and self.knows(name)):
            raise unknown(self._what, name, self.short_names())
        bare, version = _split(name)
        existing = sorted(self._versions[bare], key=lambda full: int(_split(full)[1][1:]))
        full = existing[-1] if version == "latest" else f"{bare}-{version or 'v0'}"
        if full not in existing:
            raise GoFishError(
                f"unknown version of {self._what} {brief(name)}: this release has "
                f"{', '.join(existing)}"
            )
        return full

    def pinned(self, name: str) -> str:
        """`NAME-latest` as what it means today, for a file to keep. Other text is left alone."""
        return self.full_name(name) if self.knows(name) and _split(name)[1] == "latest" else name

    def short_names(self) -> list[str]:
        """Every item's name as users write it, which is bare for `v0`."""
        return [name.removesuffix("-v0") for name in self]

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
