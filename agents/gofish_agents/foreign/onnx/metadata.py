"""What an ONNX model's metadata may say of it: its rules, its observation, and how it plays."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gofish_env import GoFishError, Layout, Rules
from gofish_env.errors import brief, unknown
from gofish_env.io import as_flag, check_version, clean_keys, prefix_errors
from gofish_env.rules import rules_from_table

FORMAT, VERSION = "gofish-onnx", 1
KEY, CHECKSUM_KEY = "gofish", "gofish_checksum"
BLANK_CHECKSUM = "?" * 74

_KEYS = (
    *("format", "version", "rules", "variants", "observation", "history_length", "sample"),
    "provenance",
)


class Metadata(NamedTuple):
    """None stands for what a file does not say."""

    rules: Rules | None = None
    observation: str | None = None
    history_length: int | None = None
    sample: bool = False
    variants: Sequence[Rules] = ()

    def to_json(self, provenance: Mapping[str, Any]) -> str:
        rules = self.rules and vars(self.rules)
        about: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            **self._asdict(),
            "rules": rules,
        }
        if variants := about.pop("variants"):
            about["variants"] = list(map(vars, variants))
        return json.dumps(about | {"provenance": provenance})


def read_metadata(contents: bytes, properties: Mapping[str, str]) -> Metadata:
    """Raises `GoFishError` if it is damaged or newer, or if the file fails its checksum."""
    # A file of another length was rewritten on purpose, by an optimiser, say.
    if (stated := properties.get(CHECKSUM_KEY, ""))[:10] == f"{len(contents):010}":
        blank = contents.replace(stated.encode(), BLANK_CHECKSUM.encode())
        if stated != _checksum(blank):
            raise GoFishError(
                "it does not match its checksum: copy or export it again. If you changed it "
                f"yourself, remove {CHECKSUM_KEY} from its metadata"
            )
    if KEY not in properties:
        return Metadata()
    with prefix_errors(f"its {KEY!r} metadata"):
        try:
            about = clean_keys(json.loads(properties[KEY]))
        except (ValueError, RecursionError, AttributeError):
            raise GoFishError(f"not a JSON object, but {brief(properties[KEY])}") from None
        if about.get("format", FORMAT) != FORMAT:
            raise GoFishError(f"the format must be {FORMAT!r}, not {brief(about['format'])}")
        check_version(about.get("version", 1), VERSION)
        for key in sorted(about.keys() - _KEYS):
            raise unknown("key", key, _KEYS)
        rules, observation, length = map(about.get, ("rules", "observation", "history_length"))
        if observation is not None or length is not None:
            layout = Layout(Rules(), "history" if observation is None else observation, length)
            observation, length = layout.name, None if length is None else layout.history_length
        if not isinstance(variants := about.get("variants", []), list):
            raise GoFishError(f"variants must be a list, not {brief(variants)}")
        return Metadata(
            None if rules is None else rules_from_table(rules),
            observation,
            length,
            as_flag("sample", about.get("sample", False)),
            tuple(map(rules_from_table, variants)),
        )


def with_checksum(contents: bytes) -> bytes:
    """A model whose metadata holds `BLANK_CHECKSUM`, with that filled in."""
    return contents.replace(BLANK_CHECKSUM.encode(), _checksum(contents).encode())


def _checksum(contents: bytes) -> str:
    return f"{len(contents):010}{hashlib.sha256(contents).hexdigest()}"
