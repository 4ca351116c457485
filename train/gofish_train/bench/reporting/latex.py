"""A report's tables for LaTeX. Any name compiles, with pdfLaTeX's own fonts."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gofish_train.bench.reporting.tables import HIDDEN_HANDS_MARK, HIDDEN_HANDS_NOTE, Table

_ROWS_A_PAGE = 36
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
_LETTERS = {
    **{
        one: f"$\\{name}$"
        for one, name in zip("αβγδεζηθικλμνξπρστυφχψω", _GREEK.split(), strict=True)
    },
    **{
        one: f"{{\\{name}}}"
        for one, name in zip("ßæøłÆØŁ", ("ss", "ae", "o", "l", "AE", "O", "L"), strict=True)
    },
}


class Captioned(NamedTuple):
    """A table with its caption, and the end of its `\\label`."""

    label: str
    caption: str
    table: Table


def document(tables: Iterable[Captioned]) -> str:
    """Return the tables as LaTeX, for `\\input`. Each has the label `tab:gofish-` and its own."""
    floats = [part for table in tables for part in _floats(*table)]
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *floats]) + "\n"


def _floats(label: str, caption: str, table: Table) -> Iterator[str]:
    """Yield a table's floats. A long table is split over pages, and a wide one is shrunk."""
    cells = [list(map(_escaped, row)) for row in table.rows]
    for row, column in table.best:
        cells[row][column] = rf"\textbf{{{cells[row][column]}}}"
    if table.best:
        caption += " The best learner's score is in bold."
    if any(cell.endswith(HIDDEN_HANDS_MARK) for row in table.rows for cell in row):
        caption += f" {HIDDEN_HANDS_NOTE}"
    columns = "".join("r" if n in table.numbers else "l" for n in range(len(table.header)))
    for start in range(0, len(cells), _ROWS_A_PAGE):
        part = cells[start : start + _ROWS_A_PAGE]
        lines = [r"\begin{table}[htbp]", r"\centering"]
        if start:
            lines.append(rf"\caption{{Table~\ref{{tab:gofish-{label}}}, continued.}}")
        else:
            lines += [rf"\caption{{{_escaped(caption)}}}", rf"\label{{tab:gofish-{label}}}"]
        lines += [
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            _line(map(_escaped, table.header)),
            r"\midrule",
            *map(_line, part),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        if len(part) == _ROWS_A_PAGE:  # LaTeX can hold back only so many floats
            lines.append(r"\clearpage")
        yield "\n".join(lines)


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escaped(text: str) -> str:
    """Escape a name or a number, which can hold only `_` and `%` of LaTeX's special characters."""
    text = re.sub(r"(?<![\w.-])-(?=\d)", "$-$", re.sub(r"([_%])", r"\\\1", text))
    return re.sub(r"[^ -~]", _letter, re.sub(r"-(?=-)", "-{}", text))


def _letter(found: re.Match[str]) -> str:
    base, *marks = list(unicodedata.normalize("NFD", letter := found[0]))
    if base.isascii() and (accent := _ACCENTS.get("".join(marks))):
        return f"\\{accent}{{{base}}}"
    return _LETTERS.get(letter, f"(U+{ord(letter):04X})")
