"""A report's tables, and their text in Markdown."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gofish_train.bench.reporting.groups import Group
from gofish_train.bench.reporting.statistics import Estimate
from gofish_train.bench.running.results import TunedPoint

HIDDEN_HANDS_MARK = "*"
"""What follows the name of an algorithm that trained on the hidden hands."""
HIDDEN_HANDS_NOTE = (
    "An algorithm marked * saw the hidden hands in training. Its agent was scored without them."
)


class Table(NamedTuple):
    """A table of text, which can be printed, or written as Markdown or LaTeX."""

    header: list[str]
    rows: list[list[str]]
    numbers: Collection[int]
    """The columns that hold numbers. The others hold names or words."""
    best: Collection[tuple[int, int]] = ()
    """The row and column of each cell that holds a best score."""


def marked(group: Group, name: str) -> str:
    """Return an algorithm's name, with a mark if it trained on the hidden hands."""
    return name + HIDDEN_HANDS_MARK if name in group.saw_hidden_hands else name


def verdicts(groups: Sequence[Group]) -> Table:
    """Compare each algorithm with its group's best baseline, beside the controls and a bot."""
    rows: list[list[str]] = []
    best = []
    for group in groups:
        for name, found in group.overall.items():
            if name in group.ranked[:1]:
                best.append((len(rows), 2))
            if name in (*group.whole, *group.controls, group.best_bot):
                rows.append(
                    [group.name, marked(group, name), _shown(found), *_verdict(group, name)]
                )
        unfinished = (one for one in group.algorithms if one not in (*group.overall, *group.bots))
        rows += [[group.name, marked(group, name), "incomplete", "", ""] for name in unfinished]
    header = ["group", "algorithm", "score", "lead over the best baseline", "verdict"]
    return Table(header, rows, (2, 3), best)


def _verdict(group: Group, name: str) -> tuple[str, str]:
    """Return an algorithm's lead over the best baseline, and what that lead shows."""
    if name == group.best:
        return "", "the best baseline"
    if name == group.best_bot:
        return "", "the best scripted bot"
    if name in group.controls:
        return _shown(group.leads[name], "+.2f") if name in group.leads else "", "a control"
    if name not in group.leads:
        return "", "sees more" if group.best else ""
    lead = group.leads[name]
    if not lead.ci95:
        verdict = "too few seeds"
    elif lead.ci95[0] > 0:
        verdict = "better"
    elif lead.ci95[1] < 0:
        verdict = "worse"
    else:
        verdict = "inconclusive"
    return _shown(lead, "+.2f"), verdict


def scores(group: Group) -> Table:
    """Give each algorithm's score on each task, with the raw measure behind it."""

    def cell(name: str, task: str) -> str:
        if (name, task) not in group.cells:
            return ""
        if not (rows := group.cells[name, task]):
            return "no runs"
        value = np.mean([row.value for row in rows])
        raw = f"{value:.4f}" if rows[0].measure == "exploitability" else f"{value:.1%}"
        if rows[0].measure == "exploiter_win_share":
            raw += " to the exploiter"
        short = "" if group.is_done(name, task) else f", {len(rows)} of {group.seeds} seeds"
        return f"{_shown(group.means[name, task])}, {raw}{short}"

    def line(name: str) -> list[str]:
        plays = {row.plays for task in group.tasks for row in group.cells.get((name, task), [])}
        scored_by = "its script" if name in group.bots else " or ".join(sorted(plays))
        return [marked(group, name), *(cell(name, task) for task in group.tasks), scored_by]

    names = [name for name in group.algorithms if name not in group.bots] + group.bots
    best = [
        (names.index(max(group.ranked, key=lambda name: group.means[name, task].value)), column)
        for column, task in enumerate(group.tasks, 1)
        if group.ranked and task in group.scored
    ]
    tasks = [task if task in group.scored else f"{task} (a check)" for task in group.tasks]
    header = ["algorithm", *tasks, "scored by"]
    return Table(header, list(map(line, names)), range(1, len(header) - 1), best)


def improvement(group: Group) -> Table:
    """Give the chance that one algorithm's run beats another's, for each pair that is compared."""
    rows = [
        [marked(group, ours), marked(group, theirs), _shown(found)]
        for (ours, theirs), found in group.improvement.items()
    ]
    return Table(["algorithm", "beats", "probability"], rows, (2,))


def gaps(group: Group) -> Table:
    """Give how much of the way from the floor to the ceiling each memory has come."""
    rows = [
        [marked(group, name), task, _shown(gap.closed, "z.0%") if gap.closed else "no clear gap"]
        for (name, task), gap in group.gaps.items()
    ]
    return Table(["algorithm", "task", "gap closed"], rows, (2,))


def tuning(group: Group, points: Sequence[TunedPoint]) -> Table:
    """Give the settings that tuning tried in a group, and say which it chose."""
    rows = [
        [point.name, f"{point.score:z.2f}", str(point.trials), "yes" if point.chosen else ""]
        for point in points
        if point.group == group.name
    ]
    return Table(["settings", "score", "trials", "chosen"], rows, (1, 2))


def _shown(found: Estimate, style: str = "z.2f") -> str:
    ends = f" ({found.ci95[0]:{style}} to {found.ci95[1]:{style}})" if found.ci95 else ""
    return f"{found.value:{style}}{ends}"


def plain(text: str) -> str:
    """Escape a text, so that Markdown will not read it as markup."""
    return re.sub(r"([\\`*_\[\]<>&|~$!])", r"\\\1", text)


def as_markdown(table: Table) -> str:
    """Return a table as Markdown."""
    lines = [table.header, ["---"] * len(table.header), *table.rows]
    return "\n".join(f"| {' | '.join(map(plain, line))} |" for line in lines)
