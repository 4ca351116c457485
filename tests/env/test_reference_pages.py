"""The tables of the reference pages on the rules and the observations say what the code does."""

import dataclasses
import math
import re
from pathlib import Path

import pytest
from hypothesis import given

import gofish_env
from gofish_env import Layout, Rules
from gofish_env.observations.sorted_asks import ASK_FEATURES, TABLE_FEATURES
from gofish_env.rules import PRESETS
from tests.variants import OBSERVATIONS, any_rules, examples

RULES = Rules()


def tables(page, first_heading):
    """Each table with that first heading, as `{first cell: {heading: cell}}`."""
    text = (Path(__file__).parents[2] / "docs" / "reference" / page).read_text(encoding="utf-8")
    found = []
    for table in re.findall(rf"^\| {first_heading} \|.*\n(?:\|.*\n)+", text, re.MULTILINE):
        lines = [
            [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines()
        ]
        found.append({row[0]: dict(zip(lines[0], row, strict=True)) for row in lines[2:]})
    return found


def documented_blocks(observation):
    hand, summary, history, recent, sorted_asks = tables("observations.md", "block")
    added = {"hand": {}, "summary": summary, "history": summary | history, "recent": recent}
    return sorted_asks if observation == "sorted" else hand | added[observation]


def shape_of(formula, rules):
    sizes = {"P": rules.players, "R": rules.ranks, "W": rules.width, "D": rules.deck_size}
    sizes |= {"A": rules.num_actions, "L": 32, "S": Layout(rules).size}
    return eval(f"({formula.replace('×', ',')},)", sizes)


def check_indices(rows):
    """The rows' indices follow from their shapes, end to end. Returns each row's slice."""
    slices, start = {}, 0
    for name, row in rows.items():
        if row["indices"]:
            stop = start + math.prod(shape_of(row["shape"], RULES))
            assert row["indices"] == (f"{start}–{stop - 1}" if stop - start > 1 else f"{start}")
            slices[name], start = slice(start, stop), stop
    return slices


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_the_pages_indices_are_the_layouts(observation):
    assert check_indices(documented_blocks(observation)) == Layout(RULES, observation).blocks


@examples(20)
@given(any_rules())
def test_the_pages_shapes_hold_under_any_rules(rules):
    for observation in OBSERVATIONS:
        shapes = [
            (name, shape_of(row["shape"], rules))
            for name, row in documented_blocks(observation).items()
            if row["indices"] or rules.ask == "card"
        ]
        assert shapes == list(Layout(rules, observation).shapes.items())


def test_the_pages_event_row_holds_an_ask_where_it_says():
    parts = check_indices(*tables("observations.md", "part of a row"))
    game = gofish_env.Game(RULES, seed=0)
    game.step(game.legal_actions()[-1])
    view, layout = game.view(0), Layout(game.rules, "history")
    age, ask = next((n, e) for n, e in enumerate(reversed(view.events), 1) if e.kind == "ask")
    row = layout.split(view.observation("history"))["events"][-age]
    ones = [row[parts[name]].argmax() for name in ("kind", "seat", "target", "want")]
    assert ones == [1, ask.seat, ask.target, ask.want]
    assert row[parts["count"].start :].tolist() == [ask.count / 4, 1]


def test_the_page_lists_the_sorted_observations_numbers_in_order():
    for heading, names in (
        ("number of a row", ASK_FEATURES),
        ("number of the table", TABLE_FEATURES),
    ):
        (rows,) = tables("observations.md", heading)
        assert [(int(row["index"]), name) for name, row in rows.items()] == list(enumerate(names))


def test_the_pages_state_is_the_environments():
    parts = check_indices(*tables("observations.md", "part of the state"))
    env = gofish_env.env(RULES)
    env.reset(seed=0)
    state, seen = env.state(), env.observe("player_0")["observation"]
    assert state[parts["summary"].start :].tolist() == seen.tolist()
    assert (state[parts["hands"]][: env.rules.width] == env.layout.split(seen)["hand"]).all()
    assert not state[parts["laid"]].any()
    assert (state[parts["stock order"]] > 0).sum() == env.game.stock_size


def test_the_rules_page_has_every_option_and_preset():
    (options,), (presets,) = tables("rules.md", "option"), tables("rules.md", "preset")
    defaults = {name: eval(row["default"]) for name, row in options.items()}
    assert defaults == dataclasses.asdict(Rules())
    changes = {name: eval(f"dict({row['changes']})") for name, row in presets.items()}
    assert {"classic": {}} | changes == PRESETS
