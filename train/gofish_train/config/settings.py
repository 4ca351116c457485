"""The one reader and checker of configs, built on pydantic."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pydantic
from pydantic import BeforeValidator, PlainValidator, ValidationInfo

from gofish_env import GoFishError, Rules
from gofish_env.errors import unknown
from gofish_env.io import (
    StrPath,
    below_a_table,
    clean_key,
    clean_keys,
    prefix_errors,
    read_versioned,
)


def checked(check: Callable[..., Any], *limits: Any) -> BeforeValidator:
    """Validate a field with one of our checks, which take its name and its value."""

    def validate(value: object, info: ValidationInfo) -> Any:
        return check(info.field_name, value, *limits)

    return BeforeValidator(validate)


def kept(check: Callable[..., Any]) -> PlainValidator:
    """Validate a field with one of our checks alone. pydantic would make an `ObjectName` text."""
    return PlainValidator(checked(check).func)


if TYPE_CHECKING:  # pydantic gives its metaclass no public name
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(pydantic.BaseModel)


class _OwnNamesOnly(ModelMetaclass):
    def __dir__(cls) -> list[str]:
        """Leave pydantic's many methods out of `help` and of a notebook's completions."""
        return [name for name in super().__dir__() if not hasattr(pydantic.BaseModel, name)]


class Settings(pydantic.BaseModel, metaclass=_OwnNamesOnly):
    """Frozen settings whose every fault is a `GoFishError`, and which ignore no key."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    VERSION: ClassVar[int] = 1
    """The newest version of the file's format, which is that of a file that names none."""

    def __init__(self, /, **settings: Any) -> None:
        settings, fields = clean_keys(settings), type(self).model_fields
        for key in settings.keys() - fields:
            if "rules" in fields and key in {"preset", *vars(Rules())}:
                raise GoFishError(f"{key} is a rule: put it under [rules], or set rules.{key}")
            raise unknown("setting", key, fields)
        try:
            super().__init__(**settings)
        except pydantic.ValidationError as faults:
            fault = faults.errors()[0]
            cause = fault.get("ctx", {}).get("error")
            name = str(fault["loc"][0]) if fault["loc"] else ""
            for key in settings[name] if isinstance(settings.get(name), dict) else ():
                stray = clean_key(str(key))
                if stray in fields and re.search(rf"(?i)\b{stray}'", str(cause)):
                    raise below_a_table(key, name) from None
            place = fault["loc"][: -1 if cause else None]
            raise GoFishError(": ".join(map(str, (*place, cause or fault["msg"])))) from None

    @classmethod
    def document_settings(cls) -> None:
        """List each setting in the class's docstring and signature, which `help` shows."""
        lines = []
        parameters = []
        for name, field in cls.model_fields.items():
            default = str(field.default) if isinstance(field.default, Rules) else field.default
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            )
            text = f"{name}: {' '.join(str(field.description).split())} Default: {default!r}."
            lines.append(textwrap.fill(text, 92, initial_indent=" " * 4, subsequent_indent=" " * 8))
        cls.__doc__ = "\n".join([inspect.cleandoc(str(cls.__doc__)), "", "Settings:", *lines])
        cls.__signature__ = inspect.Signature(parameters)

    @classmethod
    def from_file(cls, path: StrPath, /) -> Self:
        """Read a TOML file of any version up to `VERSION`."""
        settings, version = read_versioned(path, cls.VERSION)
        with prefix_errors(path):
            return cls(**cls.migrated(settings, version))

    @classmethod
    def migrated(cls, settings: dict[str, Any], version: int) -> dict[str, Any]:
        """Return the settings that mean today what a file of that version meant."""
        return settings
