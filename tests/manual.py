"""Reading the manual's pages, and running their code as a reader would.

CONTRIBUTING.md says how to write a page for these tests.
"""

import contextlib
import io
import re
import runpy
import shlex
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

_BLOCK_OR_HEADING = re.compile(
    r"(?P<notes>(?:^<!-- test: [^\n]*-->\s*)*)^```(?P<info>[^\n]*)\n(?P<code>.*?)^```$|^#+ ",
    re.MULTILINE | re.DOTALL,
)
_DECIMAL = r"[-+]?\d+\.\d+"
_NOTES = {"skip", "run", "quick", "tolerance"}


class Block(NamedTuple):
    """A fenced block of a page."""

    line: int
    language: str
    title: str | None
    """The file that the reader is to save the block as."""
    code: str
    notes: list[tuple[str, str]]
    """Each `<!-- test: WORD REST -->` above the block or its output, as (WORD, REST)."""
    output: str | None = None

    def noted(self, word):
        return [rest for name, rest in self.notes if name == word]

    @property
    def is_run(self):
        if self.title or self.noted("skip"):
            return False
        if self.language == "sh":
            return self.output is not None or bool(self.noted("run") or self.noted("quick"))
        return self.language == "python"


def blocks(text):
    """Find a page's blocks. A `text` block becomes the output of the code that it follows."""
    found, awaits_output = [], False
    for match in _BLOCK_OR_HEADING.finditer(text):
        if match["info"] is None:
            awaits_output = False
            continue
        notes = re.findall(r"<!-- test: (\w+),? *(.*?) *-->", match["notes"])
        assert {word for word, _ in notes} <= _NOTES, f"unknown note among {notes}"
        language = match["info"].partition(" ")[0]
        title = re.search(r'title="(.+?)"', match["info"])
        if language == "text" and awaits_output and not title:
            found[-1] = found[-1]._replace(output=match["code"], notes=found[-1].notes + notes)
        else:
            line = text.count("\n", 0, match.start("code")) + 1
            found.append(Block(line, language, title and title[1], match["code"], notes))
        awaits_output = language in ("python", "sh") and not title
    return found


def matches(shown, printed, tolerance=0.0):
    """Whether a program printed what a page shows.

    `...` stands for any text, the amount of white space does not matter, and each number with a
    decimal point may be off by `tolerance`.
    """
    pattern, numbers = "", []
    for piece in re.split(rf"(\s*\.\.\.\s*|\s+|{_DECIMAL})", shown.strip()):
        if piece.strip() == "...":
            pattern += ".*?"
        elif piece.isspace():
            pattern += r"\s+"
        elif re.fullmatch(_DECIMAL, piece):
            pattern += rf"(?<!\d)({_DECIMAL})"
            numbers.append(float(piece))
        else:
            pattern += re.escape(piece)
    found = re.fullmatch(pattern, printed.strip(), re.DOTALL)
    return found is not None and all(
        abs(float(got) - number) <= tolerance + 1e-12
        for got, number in zip(found.groups(), numbers, strict=True)
    )


def commands(code):
    """Split a shell block into the words of each command."""
    lines = code.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def run_page(page, quick):
    """Run a page from top to bottom in the current folder, and check each output that it shows.

    With `quick`, a block's `quick OLD -> NEW` notes shorten it. The page's outputs no longer apply
    from there on, so they are checked only without `quick`.
    """
    names, shortened = {"__name__": "__main__"}, False
    for block in blocks(page.read_text(encoding="utf-8")):
        code, where = block.code, f"{page.name}, line {block.line}"
        for change in block.noted("quick") if quick else ():
            old, new = change.split(" -> ")
            assert old in code, f"{where} does not hold {old}"
            code, shortened = code.replace(old, new), True
        if block.title:
            Path(block.title).parent.mkdir(parents=True, exist_ok=True)
            Path(block.title).write_text(code, encoding="utf-8")
        if not block.is_run:
            continue
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if block.language == "python":
                exec(compile(code, where, "exec"), names)
            else:
                for words in commands(code):
                    _run_command(words)
        if block.output is not None and not shortened:
            tolerance = max(map(float, block.noted("tolerance")), default=0.0)
            assert matches(block.output, printed.getvalue(), tolerance), (
                f"{where} printed:\n{printed.getvalue()}\nbut the page shows:\n{block.output}"
            )


def _run_command(words):
    """Run `gofish …` or `python FILE …` in this process, which saves importing PyTorch again."""
    from gofish_app.cli import main

    program, *arguments = words
    assert program in ("gofish", "python"), f"the tests cannot run {shlex.join(words)}"
    status = None
    try:
        if program == "gofish":
            main([name for word in arguments for name in _expanded(word)])
        else:
            with mock.patch.object(sys, "argv", arguments):
                runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as stop:
        status = stop.code
    assert not status, f"{shlex.join(words)} exited with {status}"


def _expanded(word):
    """Expand a `*` as a shell does."""
    return (sorted(map(str, Path().glob(word))) if "*" in word else []) or [word]
