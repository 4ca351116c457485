"""A report's tables for LaTeX. Any name compiles, with pdfLaTeX's own fonts."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from gofish_train.bench.reporting.tables import Table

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


def document(tables: Iterable[tuple[str, Table]]) -> str:
    """Each table under its caption, for `\\input`."""
    floats = [part for caption, table in tables for part in _floats(caption, table)]
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *floats]) + "\n"


def _floats(caption: str, table: Table) -> Iterator[str]:
    """A long table is split over pages, and a wide one is shrunk to the line."""
    header, *rows = (" & ".join(map(_escaped, line)) + r" \\" for line in (table[0], *table[1]))
    for start in range(0, len(rows), _ROWS_A_PAGE):
        part = rows[start : start + _ROWS_A_PAGE]
        lines = [
            *(r"\begin{table}[htbp]", r"\centering"),
            rf"\caption{{{_escaped(caption)}{' Continued.' * bool(start)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *part, r"\bottomrule"),
            *(r"\end{tabular}}", r"\end{table}"),
        ]
        # LaTeX can hold back only so many floats.
        yield "\n".join(lines + [r"\clearpage"] * (len(part) == _ROWS_A_PAGE))


def _escaped(text: str) -> str:
    """Of LaTeX's special characters, a name or a number can hold only `_` and `%`."""
    text = re.sub(r"(?<![\w.-])-(?=\d)", "$-$", re.sub(r"([_%])", r"\\\1", text))
    return re.sub(r"[^ -~]", _letter, re.sub(r"-(?=-)", "-{}", text))


def _letter(found: re.Match[str]) -> str:
    base, *marks = list(unicodedata.normalize("NFD", letter := found[0]))
    if base.isascii() and (accent := _ACCENTS.get("".join(marks))):
        return f"\\{accent}{{{base}}}"
    return _LETTERS.get(letter, f"(U+{ord(letter):04X})")
