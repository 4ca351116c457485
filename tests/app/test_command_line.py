"""What every command does alike: its help, and its treatment of a repeated option."""

import itertools
import re

import pytest
from typer.main import get_command

from gofish_app.cli import build
from tests.manual import PAGES, blocks, commands

COMMANDS = get_command(build()).commands
OPTIONS = [
    (name, option)
    for name, command in COMMANDS.items()
    for option in command.params
    if option.param_type_name == "option" and not option.multiple
]


def check_parses(words):
    """Parse a command without running it. A wrong option or argument raises."""
    if not {"--help", "--version"} & {*words}:
        COMMANDS[words[1]].make_context(words[1], words[2:])


@pytest.mark.parametrize("name", ["", *sorted(COMMANDS)])
def test_the_help_ends_with_examples_that_parse_and_gives_flags_no_type(gofish, name):
    shown = gofish(*name.split(), "--help").out
    assert "<bool>" not in shown
    examples = commands(re.split(r"Examples?:\n", shown)[1])
    assert examples
    for words in examples:
        check_parses(words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_commands_parse(page):
    for block in blocks(page.read_text(encoding="utf-8")):
        for words in commands(block.code) if block.language == "sh" else ():
            if words[0] == "gofish":
                check_parses([*itertools.takewhile(lambda word: word[:1] not in "|>&", words)])


def test_every_option_that_takes_one_value_is_refused_when_it_is_given_twice():
    for name, option in OPTIONS:
        first, second = option.opts[0], (option.secondary_opts or option.opts)[0]
        arguments = [first, second] if option.is_flag else [first, "2", f"{second}=3"]
        with pytest.raises(Exception, match=f"{first}.* is given more than once"):
            COMMANDS[name].make_context(name, arguments)


def test_a_repeated_option_exits_2_and_says_what_to_do(gofish):
    done = gofish("eval", "memory", "--games", 2, "--games", 4)
    assert (done.code, done.out) == (2, "")
    assert "--games is given more than once: keep one" in done.err
