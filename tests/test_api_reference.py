"""The API reference leaves out no public name for want of a docstring."""

import re
import runpy

import griffe

from tests.manual import ROOT

PUBLIC = runpy.run_path(ROOT / "docs" / "hooks.py")["PUBLIC"]


def undocumented(thing):
    """List `thing`, and each of its methods, properties and fields, that has no docstring."""
    thing = thing.final_target if thing.is_alias else thing
    if not thing.docstring:
        return [thing.path]
    if not thing.is_class:
        return []
    explained = re.findall(r"(?m)^    (\w+): ", thing.docstring.value)  # under "Attributes:"
    explained += [
        name for base in thing.mro() for name, one in base.members.items() if one.docstring
    ]
    return [
        path
        for name, member in thing.members.items()
        if is_declared(member) and not name.startswith("_") and name not in explained
        for path in undocumented(member)
    ]


def is_declared(member):
    """Whether a member is a method, a property, or a field that the class's body annotates."""
    if member.is_function or "property" in member.labels:
        return True
    line = member.lines_collection[member.filepath][member.lineno - 1]
    return line.startswith(f"    {member.name}:")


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
