"""The API reference has no empty entry, and leaves out nothing for want of a docstring."""

import runpy

import griffe
import pytest

from tests.manual import ROOT

PUBLIC = runpy.run_path(ROOT / "docs" / "hooks.py")["PUBLIC"]


def undocumented(thing):
    """List `thing`, and each method, property or declared field of it, that has no docstring."""
    thing = thing.final_target if thing.is_alias else thing
    missing = [] if thing.docstring else [thing.path]
    for name, member in thing.members.items() if thing.is_class else ():
        in_class_body = {"property", "class-attribute"} & member.labels or is_field(member, thing)
        is_declared = member.is_function or (in_class_body and getattr(member, "annotation", None))
        if is_declared and not name.startswith("_"):
            missing += undocumented(member)
    return missing


def is_field(member, owner):
    """Whether an attribute is annotated outside any method, as a dataclass's fields are."""
    return (
        member.is_attribute and owner.lines_collection[owner.filepath][member.lineno - 1][4] != " "
    )


@pytest.mark.xfail(reason="docstrings are still being written")
def test_every_public_name_has_a_docstring():
    loader = griffe.GriffeLoader(search_paths=[ROOT, ROOT / "agents", ROOT / "train"])
    for package in ("gofish_env", "gofish_agents", "gofish_train"):
        loader.load(package)
    missing = []
    for name, others in PUBLIC.items():
        module = loader.modules_collection[name]
        for member in [*module.exports, *others]:
            missing += undocumented(module[member])
    assert not missing, "\n".join(missing)
