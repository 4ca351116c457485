"""A group's tables, and their text in Markdown."""

import re
from collections.abc import Sequence

import numpy as np

from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.reporting.statistics import Estimate
from gofish_train.bench.running.results import Row

Table = tuple[list[str], list[list[str]]]
"""A header and rows."""


def scores(group: Group) -> Table:
    def cell(name: str, task: str) -> str:
        if (name, task) not in group.cells:
            return ""
        done = len(group.cells[name, task])
        short = f", {done} of {group.seeds} seeds" if done < group.seeds else ""
        return _shown(group.means[name, task]) + short if done else "no runs"

    return ["algorithm", "IQM", *group.tasks], [
        [
            name,
            _shown(group.iqm[name]) if name in group.iqm else "incomplete",
            *(cell(name, task) for task in group.tasks),
        ]
        for name in group.algorithms
    ]


def measures(group: Group) -> Table:
    def cell(rows: Sequence[Row]) -> str:
        if not rows:
            return ""
        value = np.mean([row.value for row in rows])
        return f"{value:.1%}" if rows[0].games else f"{value:.4f}"

    def line(name: str) -> list[str]:
        cells = [group.cells.get((name, task), []) for task in group.tasks]
        plays = " or ".join(sorted({row.plays for rows in cells for row in rows}))
        return [name, *map(cell, cells), plays]

    return ["algorithm", *group.tasks, "scored by"], list(map(line, group.algorithms))


def improvement(group: Group) -> Table:
    pairs = group.improvement.items()
    return ["algorithm", "beats", "probability"], [[*pair, _shown(one)] for pair, one in pairs]


def gaps(group: Group) -> Table:
    rows = [
        [
            *cell,
            *(_shown(share, "z.1%") for share in (gap.floor, gap.win_share, gap.ceiling)),
            _shown(gap.closed, "z.0%") if gap.closed else "no clear gap",
        ]
        for cell, gap in group.gaps.items()
    ]
    header = ["algorithm", "task", str(group.floor), "win share", str(group.ceiling), "gap closed"]
    return header, rows


def _shown(found: Estimate, style: str = "z.2f") -> str:
    ends = f" ({found.ci95[0]:{style}} to {found.ci95[1]:{style}})" if found.ci95 else ""
    return f"{found.value:{style}}{ends}"


def plain(text: str) -> str:
    """Text that Markdown will not read as markup."""
    return re.sub(r"([\\`*_\[\]<>&|~$!])", r"\\\1", text)


def as_markdown(table: Table) -> str:
    header, rows = table
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(plain, line))} |" for line in lines)
