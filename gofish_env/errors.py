"""The exceptions that bad input raises, and how users' text is shown."""

import difflib
import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class GoFishError(ValueError):
    """Bad input raises this. Its message names the cause, and `gofish` prints that alone."""


class IllegalActionError(GoFishError):
    """An action raises this if the rules forbid it, or if it is no action at all."""


class NewerFormatError(GoFishError):
    """A later release wrote this file. It is not damaged, so nothing may skip or replace it."""


class MissingExtraError(GoFishError, ImportError):
    """An optional dependency is not installed."""


def missing_extra(feature: str, extra: str) -> MissingExtraError:
    """Make the error that tells the user which extra to install for a feature."""
    return MissingExtraError(
        f"{feature} needs the '{extra}' extra: in the gofish-env folder, "
        f'run pip install ".[{extra}]"'
    )


def brief(value: object) -> str:
    """Quote a user's value for a message, on one line and never very long."""
    try:
        text = " ".join(repr(value).split())
    except (ValueError, RecursionError):  # a huge integer, or a deeply nested list
        text = f"<a very large {type(value).__name__}>"
    return text if len(text) <= 80 else text[:77] + "..."


def visible(text: str) -> str:
    """Spell out whatever a terminal would obey in a user's text, as `\\x1b` for an escape code."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def unknown(what: str, name: object, known: Iterable[str]) -> GoFishError:
    """Make the error for a name that is not among `known`, and suggest the nearest."""
    names = list(known)
    lowered = {choice.lower(): choice for choice in names}
    nearest = difflib.get_close_matches(name[:80].lower(), lowered, 1) if type(name) is str else []
    hint = f"Did you mean {lowered[nearest[0]]!r}? " if nearest else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none to choose from."
    return GoFishError(f"unknown {what} {brief(name)}. {hint}{choices}")
