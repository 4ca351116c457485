"""Checks for single settings, which may come from code, a file or a command line.

Each takes the setting's name and value, and returns the clean value or raises `GoFishError`.
"""

import math
import numbers
import re
from collections.abc import Iterable
from decimal import Decimal

from gofish_env.errors import GoFishError, brief, unknown

THOUSANDS_POINT = r"[1-9]\d{0,2}\.000"
_NUMBER = re.compile(r"[+-]?(\d+(_\d+)*(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _exact(value: object) -> Decimal | None:
    """Return the finite number that `value` is or spells, without rounding, or else None."""
    if isinstance(value, str):
        text = value.strip()
        return Decimal(text) if len(text) < 100 and _NUMBER.fullmatch(text) else None
    if isinstance(value, bool):
        return None
    if isinstance(value, numbers.Integral):
        return Decimal(int(value)) if int(value).bit_length() < 1024 else None  # else very slow
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return Decimal(float(value))
    return None


def _comma_advice(value: object) -> str:
    has_comma = isinstance(value, str) and "," in value
    return ". Write a number with no comma, as 0.003 or 1000." if has_comma else ""


def as_count(name: str, value: object, low: int, high: int) -> int:
    """Check a whole number from `low` to `high`. `1e6` and `"1_000_000"` are whole numbers."""
    if type(value) is int and low <= value <= high:
        return value
    if isinstance(value, str) and re.fullmatch(THOUSANDS_POINT, value.strip()):
        raise GoFishError(f"{name} is ambiguous as {brief(value)}: write it without the point")
    number = _exact(value)
    if number is None or not low <= number <= high or number != int(number):
        raise GoFishError(
            f"{name} must be a whole number from {low:,} to {high:,}, not {brief(value)}"
            + _comma_advice(value)
        )
    return int(number)


def as_number(name: str, value: object, low: float, high: float) -> float:
    """Check a finite number from `low` to `high`."""
    number = _exact(value)
    if number is None or not low <= float(number) <= high:
        raise GoFishError(
            f"{name} must be a number from {low:g} to {high:g}, not {brief(value)}"
            + _comma_advice(value)
        )
    return float(number)


def as_flag(name: str, value: object) -> bool:
    """Check a truth value, which may be a word such as `true`, `no` or `on`."""
    if isinstance(value, str) and value.strip().lower() in _FLAGS:
        return _FLAGS[value.strip().lower()]
    if type(value).__name__ in ("bool", "bool_"):  # Python's or NumPy's
        return bool(value)
    raise GoFishError(f"{name} must be true or false, not {brief(value)}")


def as_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Check that a value is one of `choices`, in any letter case."""
    known = list(choices)
    if isinstance(value, str) and value.strip().lower() in known:
        return value.strip().lower()
    raise unknown(name, value, known)


def as_seed(value: object) -> int:
    """Check a seed, which is a whole number of up to 128 bits."""
    return as_count("seed", value, 0, 2**128 - 1)
