"""Reading what users give us: files, settings, arguments and versioned names."""

from gofish_env.io.files import (
    SCRATCH,
    Ambiguous,
    StrPath,
    as_path,
    below_a_table,
    best_effort,
    check_version,
    clean_key,
    clean_keys,
    prefix_errors,
    read_bytes,
    read_text,
    read_versioned,
    replacing,
    toml_value,
    write_atomically,
    write_together,
)
from gofish_env.io.values import as_choice, as_count, as_flag, as_number, as_seed
from gofish_env.io.versions import Registry

__all__ = [
    "SCRATCH",
    "Ambiguous",
    "Registry",
    "StrPath",
    "as_choice",
    "as_count",
    "as_flag",
    "as_number",
    "as_path",
    "as_seed",
    "below_a_table",
    "best_effort",
    "check_version",
    "clean_key",
    "clean_keys",
    "prefix_errors",
    "read_bytes",
    "read_text",
    "read_versioned",
    "replacing",
    "toml_value",
    "write_atomically",
    "write_together",
]
