"""A table of results, which prints as text in a terminal and as HTML in a notebook."""

import html
from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    """A `Table` holds text, with lines above and below. Its first column names the rows."""

    title: Sequence[str]
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]

    def text(self) -> str:
        """Return the table with its columns lined up by spaces."""
        rows = [self.header, *self.rows]
        first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, cells, others)]).rstrip()
            for name, *cells in rows
        ]
        return "\n".join([*self.title, *lines, *self.notes])

    def html(self) -> str:
        """Return the table as HTML, in which an agent's name stays text."""
        rows = [_tagged("th", self.header), *(_tagged("td", row) for row in self.rows)]
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"{_tagged('p', self.title)}<table>{body}</table>{_tagged('p', self.notes)}"


def _tagged(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)


def interval(ends: tuple[float, float]) -> str:
    """Write an interval of win shares in percent."""
    return f"{ends[0]:.1%} to {ends[1]:.1%}"


def untrained_notes(names: Sequence[str]) -> list[str]:
    """Write a line about each model that played outside its training rules."""
    return [f"{name} was not trained for these rules." for name in dict.fromkeys(names)]
