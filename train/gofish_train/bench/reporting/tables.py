"""A report's tables, and their text in Markdown."""

import re
from collections.abc import Sequence

import numpy as np

from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.reporting.statistics import Estimate

Table = tuple[list[str], list[list[str]]]
"""A header and rows."""


def verdicts(groups: Sequence[Group]) -> Table:
    """Each algorithm against its group's best baseline, and the best scripted bot beside them."""

    def compared(group: Group, name: str) -> list[str]:
        if name not in group.leads:
            roles = {group.best: "the best baseline", group.best_bot: "the best scripted bot"}
            return ["", roles.get(name, "sees more" if group.best else "")]
        lead = group.leads[name]
        if not lead.ci95:
            return [_shown(lead, "+z.2f"), "too few seeds"]
        verdict = "better" if lead.ci95[0] > 0 else "worse" if lead.ci95[1] < 0 else "a tie"
        return [_shown(lead, "+z.2f"), verdict]

    rows = []
    for group in groups:
        rows += [
            [group.name, name, _shown(found), *compared(group, name)]
            for name, found in group.overall.items()
            if name in group.whole or name == group.best_bot
        ]
        unfinished = (one for one in group.algorithms if one not in (*group.overall, *group.bots))
        rows += [[group.name, name, "incomplete", "", ""] for name in unfinished]
    return ["group", "algorithm", "score", "lead over the best baseline", "verdict"], rows


def scores(group: Group) -> Table:
    def cell(name: str, task: str) -> str:
        if not (rows := group.cells.get((name, task))):
            return "no runs" * ((name, task) in group.cells)
        value = np.mean([row.value for row in rows])
        raw = f"{value:.1%}" if rows[0].measure == "win_share" else f"{value:.4f}"
        short = "" if group.is_done(name, task) else f", {len(rows)} of {group.seeds} seeds"
        return f"{_shown(group.means[name, task])}, {raw}{short}"

    def line(name: str) -> list[str]:
        plays = {row.plays for task in group.tasks for row in group.cells.get((name, task), [])}
        scored_by = "its script" if name in group.bots else " or ".join(sorted(plays))
        return [name, *(cell(name, task) for task in group.tasks), scored_by]

    learners = [name for name in group.algorithms if name not in group.bots]
    return ["algorithm", *group.tasks, "scored by"], list(map(line, (*learners, *group.bots)))


def improvement(group: Group) -> Table:
    pairs = group.improvement.items()
    return ["algorithm", "beats", "probability"], [[*pair, _shown(one)] for pair, one in pairs]


def gaps(group: Group) -> Table:
    rows = [
        [*cell, _shown(gap.closed, "z.0%") if gap.closed else "no clear gap"]
        for cell, gap in group.gaps.items()
    ]
    return ["algorithm", "task", "gap closed"], rows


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
