"""Tables of settings, checked by pydantic, whose every fault is a `GoFishError`."""

import re
from collections.abc import Callable
from typing import Any

import pydantic
from pydantic import BeforeValidator, ValidationInfo

from gofish_env import GoFishError, Rules
from gofish_env.errors import unknown
from gofish_env.io.files import below_a_table, clean_key, clean_keys


def checked(check: Callable[..., Any], *limits: Any) -> BeforeValidator:
    """Validate a field with one of our checks, which take its name and its value."""

    def validate(value: object, info: ValidationInfo) -> Any:
        return check(info.field_name, value, *limits)

    return BeforeValidator(validate)


class Settings(pydantic.BaseModel):
    """Frozen settings whose every fault is a `GoFishError`, and which ignore no key."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **settings: Any) -> None:
        settings = clean_keys(settings)
        for key in settings.keys() - type(self).model_fields:
            if key in {"preset", *vars(Rules())}:
                raise GoFishError(f"{key} is a rule: put it under [rules], or set rules.{key}")
            raise unknown("setting", key, type(self).model_fields)
        try:
            super().__init__(**settings)
        except pydantic.ValidationError as faults:
            fault = faults.errors()[0]
            cause = fault.get("ctx", {}).get("error")
            name = str(fault["loc"][0]) if fault["loc"] else ""
            for key in settings[name] if isinstance(settings.get(name), dict) else ():
                stray = clean_key(str(key))
                if stray in type(self).model_fields and re.search(rf"(?i)\b{stray}'", str(cause)):
                    raise below_a_table(key, name) from None
            place = fault["loc"][: -1 if cause else None]
            raise GoFishError(": ".join(map(str, (*place, cause or fault["msg"])))) from None
