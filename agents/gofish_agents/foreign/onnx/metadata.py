"""What an ONNX model's metadata may say of it: its rules, its observation, and how it plays."""

import hashlib
import json
from collections.abc import Mapping

from gofish_agents.description import Description
from gofish_env import GoFishError
from gofish_env.errors import brief
from gofish_env.io import check_version, clean_keys, prefix_errors

FORMAT = "gofish-onnx"
VERSION = 1
KEY = "gofish"
CHECKSUM_KEY = "gofish_checksum"
BLANK_CHECKSUM = "?" * 74


def to_json(description: Description) -> str:
    """Give the text for a model's metadata to hold under `KEY`."""
    return json.dumps({"format": FORMAT, "version": VERSION, **description.to_json()})


def read_metadata(contents: bytes, properties: Mapping[str, str]) -> Description:
    """Read what a model says of itself. Raises `GoFishError` if it is damaged or newer."""
    # A file of another length was rewritten on purpose, by an optimiser, say.
    if (stated := properties.get(CHECKSUM_KEY, ""))[:10] == f"{len(contents):010}":
        blank = contents.replace(stated.encode(), BLANK_CHECKSUM.encode())
        if stated != _checksum(blank):
            raise GoFishError(
                "it does not match its checksum: copy or export it again. If you changed it "
                f"yourself, remove {CHECKSUM_KEY} from its metadata"
            )
    if KEY not in properties:
        return Description()
    with prefix_errors(f"its {KEY!r} metadata"):
        try:
            about = clean_keys(json.loads(properties[KEY]))
        except (ValueError, RecursionError, AttributeError):
            raise GoFishError(f"not a JSON object, but {brief(properties[KEY])}") from None
        if (found := about.pop("format", FORMAT)) != FORMAT:
            raise GoFishError(f"the format must be {FORMAT!r}, not {brief(found)}")
        check_version(about.pop("version", 1), VERSION)
        return Description.from_json(about)


def with_checksum(contents: bytes) -> bytes:
    """Fill in the checksum of a model whose metadata holds `BLANK_CHECKSUM`."""
    return contents.replace(BLANK_CHECKSUM.encode(), _checksum(contents).encode())


def _checksum(contents: bytes) -> str:
    return f"{len(contents):010}{hashlib.sha256(contents).hexdigest()}"
