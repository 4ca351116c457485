"""Printing a comparison of training runs, as tables that fit the terminal."""

from collections.abc import Sequence
from pathlib import Path

from gofish_app import output
from gofish_env.errors import visible
from gofish_env.io import StrPath
from gofish_train.runs import comparing
from gofish_train.runs.comparing import SeedGroup, Subject


def show_comparison(runs: Sequence[StrPath], picture: Path, as_json: bool) -> None:
    """Draw the runs' curves in `picture`, and print their settings and results."""
    groups = comparing.read_groups(runs)
    output.save_then_print(
        lambda: comparing.draw(groups, picture),
        lambda: output.print_json(comparing.to_json(groups)) if as_json else _print_tables(groups),
    )
    if not as_json:
        print(f"The curves are in {visible(str(picture))}.")


def _print_tables(groups: Sequence[SeedGroup]) -> None:
    """Print the settings that differ, and then the final results under each set of rules."""
    rows = [
        [key, *("" if value is None else str(value) for value in values)]
        for key, values in comparing.differences(groups).items()
    ]
    rows.append(["seeds", *(str(len(group.runs)) for group in groups)])
    rows.append(["steps done", *(_span([run.steps for run in group.runs]) for group in groups)])
    _print_columns("setting", groups, rows)
    subjects = dict.fromkeys(subject for group in groups for subject in group.results())
    for rules in dict.fromkeys(subject.rules for subject in subjects):
        here = [subject for subject in subjects if subject.rules == rules]
        rows = [
            [subject.opponent or str(subject), *(_cell(group, subject) for group in groups)]
            for subject in here
        ]
        print()
        if rules is None:
            _print_columns("exact", groups, rows)
            continue
        games = [one.games for group in groups for each in here for one in group.measured(each)]
        fair = 1 / rules.players
        print(f"Win share in {rules}, from {_span(games)} games; the fair share is {fair:.1%}")
        _print_columns("against", groups, rows)
    if subjects:
        print("\nEach result is the mean over the seeds, ± its 95% interval.")


def _span(counts: Sequence[int]) -> str:
    least, most = min(counts), max(counts)
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def _cell(group: SeedGroup, subject: Subject) -> str:
    if not (finished := len(group.measured(subject))):
        return ""
    mean = group.results()[subject]
    margin = max(abs(end - mean.value) for end in mean.ci95 or [mean.value])
    if subject.rules:
        text = f"{mean.value:.1%} ±{100 * margin:.1f}"
    else:
        text = f"{mean.value:.4f} ±{margin:.4f}" if mean.ci95 else f"{mean.value:.4f}"
    return text if finished == len(group.runs) else f"{text} ({finished} of {len(group.runs)})"


def _print_columns(title: str, groups: Sequence[SeedGroup], rows: list[list[str]]) -> None:
    header = [title, *(group.name for group in groups)]
    output.print_wide_table([*map(visible, header)], [[*map(visible, row)] for row in rows])
